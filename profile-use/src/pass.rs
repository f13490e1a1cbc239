//! Plans each function of a module, finds its record, and annotates it.

use crate::annotate::{Annotator, Hotness};
use crate::codegen_units::{self, ImportHotCallees, KeepTrainedCalls};
use crate::reader::SharedProfile;
use crate::resolve::{Resolution, resolve, resolve_exactly};
use crate::{estimate, export, instruction_mix, report, samples, summary, untrained};
use pgokit_cfg::Counts;
use pgokit_counter_plan::{PgoVariant, Plan, Rules, must_split_edges_first};
use pgokit_llvm::{Analyses, Module, ModulePass, Preserved, Registry};
use pgokit_objfile::names::is_library_copy;
use pgokit_profdata::name_hash;
use pgokit_protocol::applied::ModuleReport;
use pgokit_protocol::log;
use pgokit_protocol::settings::ProfileUseSettings;
use std::collections::BTreeSet;

pub struct ProfileUse {
    settings: ProfileUseSettings,
    /// Whether to attach all sizes of memory operations, and not only those that LLVM looks at.
    keeps_all_sizes: bool,
    variants: &'static [PgoVariant],
    profile: SharedProfile,
}

impl ModulePass for ProfileUse {
    const NAME: &'static str = "pgokit-profile-use";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        self.apply(module, analyses, |_, _, _| {}).map(|_| Preserved::Nothing)
    }
}

impl ProfileUse {
    pub fn new(settings: ProfileUseSettings, keeps_all_sizes: bool) -> Self {
        let variants = &[PgoVariant::Regular, PgoVariant::ContextSensitive];
        Self { profile: SharedProfile::at(&settings.profile), settings, keeps_all_sizes, variants }
    }

    /// Registers the passes that prepare for this one and follow it up, where the profile is stale.
    pub fn register_helpers(&self, passes: &mut Registry) {
        if self.settings.exact {
            return;
        }
        // A compiler without pgokit inlines as it likes, and an export must fit that.
        if !self.settings.exports {
            passes.before("inliner-wrapper", KeepTrainedCalls(self.profile.clone()));
        }
        passes.at_end(ImportHotCallees(self.profile.clone()));
    }

    /// For a pipeline after a link, which may also see modules that never got the regular profile.
    #[must_use]
    pub fn context_sensitive_only(self) -> Self {
        Self { variants: &[PgoVariant::ContextSensitive], ..self }
    }

    /// Applies the first variant of the profile that the module does not have yet, and returns
    /// which. The compiler runs the pass a second time, after inlining, if the profile has
    /// context-sensitive counts. `observe` sees the counts of each function that ran, and whether
    /// they were inferred.
    pub fn apply<'ir>(
        &self,
        module: Module<'ir>,
        analyses: &Analyses<'ir>,
        mut observe: impl FnMut(&Plan<'ir>, &Counts, bool),
    ) -> Result<Option<PgoVariant>, String> {
        let settings = &self.settings;
        let profile = self.profile.get()?;
        codegen_units::release_kept(module);
        // IR that was saved with a profile may be compiled again, and is then left alone.
        let due = self.variants.iter().copied().find(|&it| !module.has_flag(summary::flag(it)));
        let Some((variant, totals)) = due.and_then(|due| Some((due, profile.summary(due)?))) else {
            return Ok(None);
        };
        // Only `optimize` trains these copies. Otherwise they are neither missing nor stale.
        let (functions, untrained_copies): (Vec<_>, _) =
            module.functions().into_iter().partition(|function| {
                let name = function.name();
                !is_library_copy(&name)
                    || profile.records_of(&name, variant).is_ok_and(|it| !it.is_empty())
            });
        if must_split_edges_first(&functions, analyses, &settings.plan) {
            return Ok(None);
        }
        module.add_flag(summary::flag(variant), &summary::metadata(totals, variant));
        analyses.refresh_summary();

        let is_regular = variant == PgoVariant::Regular;
        let rules = Rules { options: settings.plan, placement: profile.placement(), variant };
        let plans =
            Vec::from_iter(functions.iter().filter_map(|&it| Plan::new(it, analyses, &rules)));
        let mut resolved = match (is_regular, &settings.samples) {
            (true, None) => resolve(profile, module, &plans, analyses, settings)?,
            (true, Some(file)) => samples::resolve(file, module, &plans, analyses, settings)?,
            (false, _) => resolve_exactly(profile, &plans, variant)?,
        };
        if is_regular && settings.other_target.is_some() && !settings.exact {
            untrained::spread(&plans, &mut resolved.resolutions);
        }
        if !settings.exact && resolved.is_stale {
            estimate::from_callers(&plans, &mut resolved.resolutions, analyses);
        }
        let exports = settings.exports && is_regular;
        let export = exports.then(|| export::of(&plans, &resolved, settings.partial));
        let annotator = Annotator { analyses, settings, keeps_all_sizes: self.keeps_all_sizes };
        let (mut hotnesses, mut instruction_mixes) = (Vec::new(), Vec::new());
        for (plan, resolution) in plans.iter().zip(resolved.resolutions) {
            log::line(|| {
                let (name, cs) =
                    (plan.name.escape_ascii(), if is_regular { "" } else { " (CSPGO)" });
                format!("{name}{cs}: {resolution}; hash {:#x}", plan.cfg_hash)
            });
            let hotness = match resolution {
                Resolution::Ran(counted) => {
                    observe(plan, &counted.counts, counted.is_inferred);
                    instruction_mixes.push(instruction_mix::of(plan, &counted.counts));
                    annotator.ran(plan, &counted)?
                }
                Resolution::Marked(record) => Hotness::marked(&record),
                Resolution::NeverRan if settings.partial => Hotness::Neither,
                Resolution::NeverRan => annotator.never_ran(plan, totals.max_function_count > 0)?,
                Resolution::Unknown => {
                    if settings.options.warn_of_missing && is_regular {
                        report::warn_of_missing(module, plan);
                    }
                    Hotness::Neither
                }
            };
            hotnesses.push((plan.function, hotness));
        }
        // These come last, since a callee's attributes change the static estimates that place its
        // callers' counters.
        for (function, hotness) in hotnesses {
            hotness.mark(function);
            analyses.invalidate(function);
        }
        annotator.name_vtables(module);
        if is_regular {
            let records = resolved.record_uses;
            let copies = untrained_copies.iter().map(|copy| name_hash(&copy.name()));
            let mut missing =
                BTreeSet::from_iter(plans.iter().map(|plan| name_hash(&plan.name)).chain(copies));
            records.iter().for_each(|record| _ = missing.remove(&record.name_hash));
            let mut report = ModuleReport {
                profile_id: settings.profile_id,
                records_digest: 0,
                functions: plans.len() as u64,
                records,
                missing: Vec::from_iter(missing),
                instruction_mixes,
                other_target: settings.other_target.clone(),
                has_other_cxx_library: resolved.has_other_cxx_library,
                export,
            };
            let digest = profile.indexed().digest_of(report.name_hashes());
            report.records_digest = digest.map_err(|error| error.to_string())?;
            report::deliver(module, &report)?;
        }
        Ok(Some(variant))
    }
}
