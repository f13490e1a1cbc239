//! Plans each function of a module, finds its record, and annotates it.

use crate::annotate::{Annotator, Heat};
use crate::profile::Profile;
use crate::resolve::{Resolution, resolve, resolve_exactly};
use crate::{prospects, report, summary};
use pgokit_cfg::Counts;
use pgokit_counter_plan::{Plan, Round, Rules};
use pgokit_llvm::{Analyses, Module, ModulePass, Preserved};
use pgokit_protocol::applied::ModuleReport;
use pgokit_protocol::log;
use pgokit_protocol::settings::ProfileUseSettings;
use std::sync::OnceLock;

pub struct ProfileUse {
    settings: ProfileUseSettings,
    rounds: &'static [Round],
    /// Opened once for all the modules of one compiler run.
    profile: OnceLock<Result<Profile, String>>,
}

impl ModulePass for ProfileUse {
    const NAME: &'static str = "pgokit-profile-use";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        self.apply(module, analyses, |_, _, _| {}).map(|_| Preserved::Nothing)
    }
}

impl ProfileUse {
    pub fn new(settings: ProfileUseSettings) -> Self {
        let rounds = &[Round::BeforeInlining, Round::AfterInlining];
        Self { settings, rounds, profile: OnceLock::new() }
    }

    /// For a place after a link, where modules turn up that never had the first round.
    #[must_use]
    pub fn second_round(self) -> Self {
        Self { rounds: &[Round::AfterInlining], ..self }
    }

    /// Applies the round of the profile that is due, and tells which that was. The compiler comes
    /// here a second time, after inlining, if the profile has counts from there. `observe` sees the
    /// counts of each function that ran, and whether they were inferred.
    pub fn apply<'ir>(
        &self,
        module: Module<'ir>,
        analyses: &Analyses<'ir>,
        mut observe: impl FnMut(&Plan<'ir>, &Counts, bool),
    ) -> Result<Option<Round>, String> {
        let settings = &self.settings;
        let profile = self.profile.get_or_init(|| Profile::open(&settings.profile)).as_ref()?;
        // IR that was saved with a profile may be compiled again, and is then left alone.
        let is_due = |round: &Round| !module.has_flag(summary::flag(*round));
        let due = self.rounds.iter().copied().find(is_due);
        let Some((round, totals)) = due.and_then(|round| Some((round, profile.summary(round)?)))
        else {
            return Ok(None);
        };
        module.add_flag(summary::flag(round), &summary::metadata(totals, round));
        analyses.refresh_summary();

        let rules = Rules { options: settings.plan, placement: profile.placement(), round };
        let functions = module.functions().into_iter();
        let plans: Vec<Plan> =
            functions.filter_map(|function| Plan::new(function, analyses, &rules)).collect();
        let resolutions = match round {
            Round::BeforeInlining => {
                let (resolutions, claims) = resolve(profile, module, &plans, analyses, settings)?;
                let (profile_id, functions) = (settings.profile_id, plans.len() as u64);
                report::deliver(module, &ModuleReport { profile_id, functions, claims })?;
                resolutions
            }
            Round::AfterInlining => resolve_exactly(profile, &plans, round)?,
        };
        let annotator = Annotator { analyses, settings };
        let (mut heats, mut work) = (Vec::new(), Vec::new());
        for (plan, resolution) in plans.iter().zip(resolutions) {
            log::line(|| {
                let when = if round == Round::AfterInlining { " in the second round" } else { "" };
                format!(
                    "{}{when}: {resolution}; hash {:#x}",
                    plan.name.escape_ascii(),
                    plan.cfg_hash
                )
            });
            let heat = match resolution {
                Resolution::Ran(counted) => {
                    observe(plan, &counted.counts, counted.is_inferred);
                    work.push(prospects::work_of(plan, &counted.counts));
                    annotator.ran(plan, &counted)?
                }
                Resolution::Marked(record) => Heat::marked(&record),
                Resolution::NeverRan if settings.partial => Heat::Neither,
                Resolution::NeverRan => annotator.never_ran(plan, totals.max_function_count > 0)?,
                Resolution::Unknown => {
                    if settings.options.warn_of_missing && round == Round::BeforeInlining {
                        report::warn_of_missing(module, plan);
                    }
                    Heat::Neither
                }
            };
            heats.push((plan.function, heat));
        }
        // A callee's attributes sway the static estimates that place its callers' counters.
        for (function, heat) in heats {
            heat.mark(function);
            analyses.forget(function);
        }
        annotator.name_vtables(module);
        if round == Round::BeforeInlining && !work.is_empty() {
            report::deliver_work(module, &work)?;
        }
        Ok(Some(round))
    }
}
