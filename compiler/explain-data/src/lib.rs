//! Passes that record the data for `pgokit explain` from annotated IR. They change no code.

#![forbid(unsafe_code)]

mod body;
mod choice;
mod cleanups;
mod collector;
mod recorded;
mod sources;
mod tables;
mod variants;

pub use recorded::RecordedCounts;

use collector::Collector;
use pgokit_llvm::{Analyses, Module, ModulePass, Preserved};
use pgokit_protocol::explain_data::{ExplainData, FILE_VARIABLE};
use pgokit_protocol::section::{self, Payload};
use sources::{Sources, Survivors};
use std::cell::Cell;

thread_local! {
    /// Set until the profile is applied. A module goes through its pipeline on one thread.
    static SOURCES: Cell<Option<Sources>> = const { Cell::new(None) };
}

/// Remembers the functions as the front end emitted them.
pub struct RememberSources;

impl ModulePass for RememberSources {
    const NAME: &'static str = "pgokit-remember-sources";

    fn run<'ir>(&self, module: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        let has_profile = module.has_flag("ProfileSummary");
        SOURCES.set((!has_profile).then(|| Sources::remember(module)));
        Ok(Preserved::All)
    }
}

/// Removes the tags of [`RememberSources`] from a module that got no profile after all.
pub struct ForgetSources;

impl ModulePass for ForgetSources {
    const NAME: &'static str = "pgokit-forget-sources";

    fn run<'ir>(&self, module: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        if let Some(sources) = SOURCES.take() {
            Survivors::of(module, sources);
        }
        Ok(Preserved::All)
    }
}

/// Records the branch weights and the counts in the object file. This must run right after the
/// profile was applied.
pub fn record_weights<'ir>(
    module: Module<'ir>,
    analyses: &Analyses<'ir>,
    recorded: &RecordedCounts<'ir>,
) {
    // At `-O0` no pass has remembered the functions, but none has changed them either.
    let sources = SOURCES.take().unwrap_or_else(|| Sources::remember(module));
    let mut collector = Collector::new(module, Survivors::of(module, sources));
    for function in module.definitions() {
        let ran = function.entry_count().is_some_and(|count| count > 0);
        collector.add_function(function, ran, recorded, analyses);
    }
    module.append_unloaded(ExplainData::SECTION, &section::encode(&collector.finish()));
}

/// Records the calls that indirect-call promotion has just promoted.
pub struct RecordPromotions;

impl ModulePass for RecordPromotions {
    const NAME: &'static str = "pgokit-keep-promotions";

    fn run<'ir>(&self, module: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        let mut collector = Collector::new(module, Survivors::default());
        collector.add_promotions();
        let data = collector.finish();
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
        let mut collector = Collector::new(module, Survivors::default());
        for function in module.definitions() {
            collector.add_function(function, true, &RecordedCounts::default(), analyses);
        }
        collector.add_promotions();
        let path =
            std::env::var_os(FILE_VARIABLE).ok_or("this pass is for `pgokit explain FILE.ll`")?;
        std::fs::write(&path, section::encode(&collector.finish()))
            .map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(Preserved::All)
    }
}
