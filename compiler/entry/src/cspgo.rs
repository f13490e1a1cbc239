//! Context-sensitive PGO (CSPGO): a second instrumentation and a second annotation, after inlining.
//!
//! clang schedules `pgo-instr-gen` and `pgo-instr-use` once more for it, and our passes replace those
//! as they do the first time. `PgoVariant` tells the two kinds of record apart, and
//! `driver/optimize/src/optimized.rs` runs the extra build and training.

use crate::instrumentation::add_instrumentation;
use pgokit_instrument::{Instrument, LowerMarkers};
use pgokit_llvm::{ModulePass, Registry};
use pgokit_protocol::settings::ProfileUseSettings;
use pgokit_transforms::recipe::Recipe;
use pgokit_transforms::safeguards::{WarmUntrainedLoops, Warmth};

/// rustc has no passes for CSPGO, so ours run before this one. It ends each pipeline that goes on to
/// machine code, under any kind of LTO, so block placement gets counts for the final blocks.
pub const ANCHOR_IN_RUSTC: &str = "cg-profile";

/// `annotate` applies the context-sensitive counts.
pub fn add_cspgo(
    passes: &mut Registry,
    settings: &ProfileUseSettings,
    recipe: &Recipe,
    annotate: impl ModulePass,
) {
    match (settings.cs_instrumentation.clone(), settings.adds_cspgo) {
        (Some(instrumentation), false) => add_instrumentation(passes, instrumentation),
        (Some(instrumentation), true) => {
            passes.before(ANCHOR_IN_RUSTC, Instrument(instrumentation.clone()));
            passes.before(ANCHOR_IN_RUSTC, LowerMarkers(instrumentation));
        }
        (None, true) => {
            passes.before(ANCHOR_IN_RUSTC, annotate);
            // That comes after vectorization, and has replaced the weights that the safeguards gave.
            if recipe.keeps_cold_code_fast() {
                passes.before(ANCHOR_IN_RUSTC, WarmUntrainedLoops(Warmth::ForCodeGeneration));
            }
        }
        (None, false) => {}
    }
}
