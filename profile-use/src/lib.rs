//! The pass that attaches a profile to the IR.

#![forbid(unsafe_code)]

mod annotate;
mod counted;
mod identity;
mod profile;
mod report;
mod resolve;
mod stale;
mod summary;

use annotate::Heat;
use pgokit_cfg::Counts;
use pgokit_counter_plan::Plan;
use pgokit_llvm::{Analyses, Module, ModulePass, Preserved};
use pgokit_protocol::applied::ModuleReport;
use pgokit_protocol::settings::ProfileUseSettings;
use profile::Profile;
use resolve::{Resolution, resolve};
use std::sync::OnceLock;

pub struct ProfileUse {
    settings: ProfileUseSettings,
    /// Opened once for all the modules of one compiler run.
    profile: OnceLock<Result<Profile, String>>,
}

impl ProfileUse {
    pub fn new(settings: ProfileUseSettings) -> Self {
        Self { settings, profile: OnceLock::new() }
    }
}

impl ModulePass for ProfileUse {
    const NAME: &'static str = "pgokit-profile-use";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        self.apply(module, analyses, |_, _, _| {})
    }
}

impl ProfileUse {
    /// `observe` sees the counts of each function that ran, and whether they were inferred.
    pub fn apply<'ir>(
        &self,
        module: Module<'ir>,
        analyses: &Analyses<'ir>,
        mut observe: impl FnMut(&Plan<'ir>, &Counts, bool),
    ) -> Result<Preserved, String> {
        // IR that was saved with a profile may be compiled again.
        if module.has_flag(summary::FLAG) {
            return Ok(Preserved::All);
        }
        let profile =
            self.profile.get_or_init(|| Profile::open(&self.settings.profile)).as_ref()?;
        module.add_flag(summary::FLAG, &summary::metadata(profile.summary()));
        analyses.refresh_summary();

        let plans: Vec<Plan> = module
            .functions()
            .into_iter()
            .filter_map(|function| Plan::new(function, analyses, profile.placement()))
            .collect();
        let (resolutions, claims) =
            resolve(profile, module, &plans, analyses, self.settings.exact)?;
        let mut heats = Vec::new();
        for (plan, resolution) in plans.iter().zip(resolutions) {
            let heat = match resolution {
                Resolution::Ran(counted) => {
                    observe(plan, &counted.counts, counted.is_inferred);
                    annotate::function(plan, &counted, analyses)?
                }
                Resolution::Marked(record) => Heat::marked(&record),
                Resolution::NeverRan if !self.settings.partial => {
                    annotate::never_run(plan, profile.summary().max_function_count > 0)?
                }
                Resolution::NeverRan | Resolution::Unknown => Heat::Neither,
            };
            heats.push((plan.function, heat));
        }
        // A callee's attributes sway the static estimates that place its callers' counters.
        for (function, heat) in heats {
            heat.mark(function);
        }
        report::deliver(module, &ModuleReport { functions: plans.len() as u64, claims })?;
        Ok(Preserved::Nothing)
    }
}
