//! Where the passes of the safeguards run.

use super::short_loops::forget_short_trip_counts;
use super::small_loops::forget_untrained_paths;
use super::untrained_loops::{WarmUntrainedLoops, Warmth, warm};
use crate::recipe::Recipe;
use pgokit_llvm::{Analyses, Function, FunctionPass, Preserved, Registry};

pub fn register(passes: &mut Registry, recipe: &Recipe) {
    if !recipe.has_safeguards() {
        return;
    }
    let keeps_cold_code_fast = recipe.keeps_cold_code_fast();
    if keeps_cold_code_fast {
        passes.before("inliner-wrapper", WarmUntrainedLoops(Warmth::ForInlining));
    }
    passes.before_function_pass("loop-vectorize", ReweighLoops { keeps_cold_code_fast });
}

/// This runs after inlining and clang's CSPGO, so those still see the true trip counts.
struct ReweighLoops {
    keeps_cold_code_fast: bool,
}

impl FunctionPass for ReweighLoops {
    const NAME: &'static str = "pgokit-reweigh-loops";

    fn run<'ir>(
        &self,
        function: Function<'ir>,
        analyses: &Analyses<'ir>,
    ) -> Result<Preserved, String> {
        let has_warmed =
            self.keeps_cold_code_fast && warm(function, analyses, Warmth::ForCodeGeneration);
        let has_forgotten = forget_short_trip_counts(function, analyses)
            | (self.keeps_cold_code_fast && forget_untrained_paths(function, analyses));
        Ok(if has_warmed || has_forgotten { Preserved::Nothing } else { Preserved::All })
    }
}
