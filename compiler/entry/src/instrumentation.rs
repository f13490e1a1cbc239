//! Where the instrumentation passes run.

use crate::source_name::WithRelativeName;
use pgokit_instrument::{Instrument, LowerMarkers, PromoteCounters};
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
    // Counter promotion must run after inlining into the loop, and before unrolling and
    // vectorization. `indvars` then replaces a count of the loop's iterations by a closed form. If
    // the 64-bit sum stayed in the loop, it would lower the vectorization factor.
    passes.before_loop_pass("indvars", PromoteCounters);
    // `constmerge` runs only in a pipeline that ends in code generation. Keeping the markers until
    // then keeps counter updates from hindering cross-module inlining.
    passes.before("constmerge", LowerMarkers(settings.clone()));
    // Under full LTO, `constmerge` runs before context-sensitive instrumentation. The markers must
    // be gone before `cg-profile`, which would list them as callees and so leave undefined symbols.
    passes.before("cg-profile", LowerMarkers(settings.clone()));
    if !settings.runs_thinlto_backend {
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
