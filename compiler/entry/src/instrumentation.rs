//! Where the instrumentation passes run.

use crate::source_name::WithRelativeName;
use pgokit_instrument::{Instrument, LowerMarkers, PromoteCounters, PromoteInShortLoops};
use pgokit_llvm::{Analyses, Module, ModulePass, Preserved, Registry};
use pgokit_protocol::settings::InstrumentSettings;
use pgokit_transforms::standard_library::{self, Calls};

pub fn add_instrumentation(passes: &mut Registry, settings: InstrumentSettings) {
    let (project, pass) = (settings.project.clone(), Instrument(settings.clone()));
    passes.instead_of("pgo-instr-gen", WithRelativeName { project, pass });
    if let Some(bitcode) = &settings.standard_library {
        standard_library::register(passes, "pgo-instr-gen", bitcode, Calls::All);
    }
    passes.instead_of("instrprof", LowerLater);
    // `indvars` replaces a count of a loop's iterations by a closed form, and unrolling comes next.
    passes.before_loop_pass("indvars", PromoteInShortLoops);
    // This is the last pass before the vectorizer in all pipelines.
    passes.before_function_pass("loop-distribute", PromoteCounters);
    // `constmerge` runs only in a pipeline that ends in code generation. Keeping the markers until
    // then keeps counter updates from hindering cross-module inlining.
    passes.before("constmerge", LowerMarkers(settings.clone()));
    // Under full LTO, `constmerge` runs before context-sensitive instrumentation. The markers must
    // be gone before `cg-profile`, which would list them as callees and so leave undefined symbols.
    passes.before("cg-profile", LowerMarkers(settings.clone()));
    if !settings.runs_thinlto_backend {
        // Before a ThinLTO link, the vectorizer has not run yet.
        passes.at_end(PromoteCounters);
        passes.at_end(LowerMarkers(settings));
    }
}

/// Replaces LLVM's counter lowering by nothing, since our markers stay until the optimizer is done.
struct LowerLater;

impl ModulePass for LowerLater {
    const NAME: &'static str = "pgokit-lower-later";

    fn run<'ir>(&self, _: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        Ok(Preserved::All)
    }
}
