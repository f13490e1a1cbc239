//! The pass that attaches a profile to the IR.

#![forbid(unsafe_code)]

mod annotate;
mod counted;
mod profile;
mod report;
mod summary;

use annotate::Heat;
use counted::FunctionProfile;
use pgokit_exchange::applied::{Claim, DropReason, ModuleReport, Outcome};
use pgokit_exchange::settings::ProfileUseSettings;
use pgokit_llvm::{Analyses, Module, ModulePass, Preserved};
use pgokit_plan::Plan;
use pgokit_profdata::Record;
use profile::Profile;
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
        // IR that was saved with a profile may be compiled again.
        if module.has_flag(summary::FLAG) {
            return Ok(Preserved::All);
        }
        let profile =
            self.profile.get_or_init(|| Profile::open(&self.settings.profile)).as_ref()?;
        module.add_flag(summary::FLAG, &summary::metadata(profile.summary()));
        analyses.refresh_summary();

        let mut report = ModuleReport::default();
        let mut heats = Vec::new();
        for function in module.functions() {
            let Some(plan) = Plan::new(function, analyses, profile.placement()) else { continue };
            report.functions += 1;
            let records = profile.records_of(&plan.name)?;
            let claim = |record: &Record, outcome| Claim {
                name_hash: record.name_hash(),
                cfg_hash: record.hash,
                outcome,
            };
            match records.iter().find(|record| record.hash == plan.cfg_hash) {
                Some(record) if record.is_pseudo() => heats.push((function, Heat::marked(record))),
                Some(record) if record.counters.len() != plan.counter_count() => {
                    report
                        .claims
                        .push(claim(record, Outcome::Dropped(DropReason::CounterMismatch)));
                }
                Some(record) => {
                    report.claims.push(claim(record, Outcome::Exact));
                    let heat = if record.ran() {
                        annotate::function(&plan, &FunctionProfile::of(&plan, record), analyses)?
                    } else if self.settings.partial {
                        Heat::Neither
                    } else {
                        annotate::never_run(&plan, profile.summary().max_function_count > 0)?
                    };
                    heats.push((function, heat));
                }
                None => {
                    let changed = Outcome::Dropped(DropReason::ControlFlowChanged);
                    report.claims.extend(records.iter().map(|record| claim(record, changed)));
                }
            }
        }
        // A callee's attributes sway the static estimates that place its callers' counters.
        for (function, heat) in heats {
            heat.mark(function);
        }
        report::deliver(module, &report)?;
        Ok(Preserved::Nothing)
    }
}
