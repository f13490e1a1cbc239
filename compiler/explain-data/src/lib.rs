//! Passes that record the data for `pgokit explain` from annotated IR. They change no code.

#![forbid(unsafe_code)]

mod choice;
mod collector;
mod files;
mod recorded;

pub use recorded::RecordedCounts;

use collector::Collector;
use pgokit_llvm::{Analyses, Module, ModulePass, Preserved};
use pgokit_protocol::explain_data::{ExplainData, FILE_VARIABLE};
use pgokit_protocol::section::{self, Payload};

/// Records the branch weights and the counts in the object file. This must run before inlining
/// mixes the code of different functions.
pub fn record_weights<'ir>(
    module: Module<'ir>,
    analyses: &Analyses<'ir>,
    profile_id: u64,
    recorded: &RecordedCounts<'ir>,
) {
    let mut collector = Collector::default();
    for function in module.definitions() {
        let ran = function.entry_count().is_some_and(|count| count > 0);
        collector.add_function(function, ran, recorded, analyses);
    }
    module.append_unloaded(ExplainData::SECTION, &section::encode(&collector.finish(profile_id)));
}

/// Records the calls that indirect-call promotion has just promoted.
pub struct RecordPromotions {
    pub profile_id: u64,
}

impl ModulePass for RecordPromotions {
    const NAME: &'static str = "pgokit-keep-promotions";

    fn run<'ir>(&self, module: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        let mut collector = Collector::default();
        collector.add_promotions(module);
        let data = collector.finish(self.profile_id);
        if !data.promotions.is_empty() {
            module.append_unloaded(ExplainData::SECTION, &section::encode(&data));
        }
        Ok(Preserved::All)
    }
}

/// Writes the explain data of a whole IR file to the file that [`FILE_VARIABLE`] names.
pub struct Describe;

impl ModulePass for Describe {
    const NAME: &'static str = "pgokit-describe";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let mut collector = Collector::default();
        for function in module.definitions() {
            collector.add_function(function, true, &RecordedCounts::default(), analyses);
        }
        collector.add_promotions(module);
        let path =
            std::env::var_os(FILE_VARIABLE).ok_or("this pass is for `pgokit explain FILE.ll`")?;
        std::fs::write(&path, section::encode(&collector.finish(0)))
            .map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(Preserved::All)
    }
}
