//! Passes that describe annotated IR as plain data. They change no code.

#![forbid(unsafe_code)]

mod choice;
mod collector;
mod files;
mod recorded;

pub use recorded::Recorded;

use collector::Collector;
use pgokit_llvm::{Analyses, Module, ModulePass, Preserved};
use pgokit_protocol::explain_data::{ExplainData, FILE_VARIABLE};
use pgokit_protocol::section::{self, Payload};

/// Keeps the weights and the counts in the object file, before inlining mixes functions.
pub fn keep_weights<'ir>(
    module: Module<'ir>,
    analyses: &Analyses<'ir>,
    profile_id: u64,
    recorded: &Recorded<'ir>,
) {
    let mut collector = Collector::default();
    for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        let ran = function.entry_count().is_some_and(|count| count > 0);
        collector.add_function(function, ran, recorded, analyses);
    }
    module.append_unloaded(ExplainData::SECTION, &section::encode(&collector.finish(profile_id)));
}

/// Keeps what indirect-call promotion has just done.
pub struct KeepPromotions {
    pub profile_id: u64,
}

impl ModulePass for KeepPromotions {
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

/// Writes all of one IR file's survey to the file that [`FILE_VARIABLE`] names.
pub struct Describe;

impl ModulePass for Describe {
    const NAME: &'static str = "pgokit-describe";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let mut collector = Collector::default();
        module.functions().into_iter().filter(|function| !function.is_declaration()).for_each(
            |function| collector.add_function(function, true, &Recorded::default(), analyses),
        );
        collector.add_promotions(module);
        let path =
            std::env::var_os(FILE_VARIABLE).ok_or("this pass is for `pgokit explain FILE.ll`")?;
        std::fs::write(&path, section::encode(&collector.finish(0)))
            .map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(Preserved::All)
    }
}
