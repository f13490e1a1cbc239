//! Corrects the branch weights that would have a loop compiled worse than without a profile.
//!
//! This runs after inlining and context-sensitive PGO, so those still see the true counts.

use pgokit_cfg::{BlockId, Cfg, PerBlock};
use pgokit_counter_plan::graph_of;
use pgokit_llvm::{
    Analyses, Block, Function, FunctionPass, Instruction, Kind, Preserved, Registry, Value,
};
use pgokit_profile_use::set_weights;

/// From this mean trip count on, even the widest vector loop runs several times, so that the weights
/// which LLVM derives for it and for its epilogue do no harm.
const LONG_TRIP_COUNT: u64 = 256;

/// Without weights, LLVM expects a loop to run this many times.
const STATIC_TRIP_COUNT: u64 = 32;

/// An edge with less than one part in this many was never taken, or as good as never.
const UNTRAINED_ODDS: u64 = 10_000;

pub fn register(passes: &mut Registry, keeps_cold_code_fast: bool) {
    passes.before_function_pass("loop-vectorize", ReweighLoops { keeps_cold_code_fast });
}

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
        if function.entry_count().is_none() {
            return Ok(Preserved::All);
        }
        let Some((blocks, cfg)) = graph_of(function) else { return Ok(Preserved::All) };
        let loops = Vec::from_iter(
            cfg.blocks()
                .filter_map(|header| Some((header, analyses.loop_headed_by(blocks[header])?))),
        );
        if loops.is_empty() {
            return Ok(Preserved::All);
        }
        if self.keeps_cold_code_fast {
            warm_paths_to(loops.iter().map(|(header, _)| *header), &cfg, &blocks, analyses);
        }
        for (_, body) in &loops {
            forget_short_trip_count(body);
        }
        Ok(Preserved::Nothing)
    }
}

/// A mean trip count hides a mixture of short and long runs, and says nothing of other inputs. Yet
/// LLVM peels a loop by it, does not unroll it, and takes its vector loop for cold. So a loop that
/// could be vectorized or unrolled loses the weights of its latch, unless they show long runs.
fn forget_short_trip_count(body: &[Block]) {
    let header = body[0];
    let mut latches = body.iter().filter(|block| block.successors().any(|next| next == header));
    let (Some(latch), None) = (latches.next(), latches.next()) else { return };
    let branch = latch.terminator();
    let (back, exit) = match branch.weights()[..] {
        [back, exit] if latch.successors().next() == Some(header) => (back, exit),
        [exit, back] => (back, exit),
        _ => return,
    };
    let has_call =
        || body.iter().flat_map(|block| block.instructions()).any(Instruction::is_real_call);
    if u64::from(back) < LONG_TRIP_COUNT * u64::from(exit)
        && is_counted(branch, body)
        && !has_call()
    {
        branch.remove_metadata("prof");
    }
}

/// Whether the branch compares an induction variable with a loop-invariant bound.
fn is_counted<'ir>(branch: Instruction<'ir>, body: &[Block<'ir>]) -> bool {
    let in_loop =
        |value: Value<'ir>| value.as_instruction().filter(|it| body.contains(&it.block()));
    let only_variable = |instruction: Instruction<'ir>| {
        let mut variables = instruction.operands().filter_map(in_loop);
        let first = variables.next();
        if variables.next().is_none() { first } else { None }
    };
    let steps = |step: Instruction<'ir>, phi: Instruction<'ir>| {
        step.is_addition()
            && phi.kind() == Kind::Phi
            && only_variable(step) == Some(phi)
            && only_variable(phi) == Some(step)
    };
    let comparison = branch.condition().and_then(in_loop).filter(|it| it.kind() == Kind::Compare);
    let Some(compared) = comparison.and_then(only_variable) else { return false };
    only_variable(compared).is_some_and(|other| steps(compared, other) || steps(other, compared))
}

/// The code generator does not align a loop that is much colder than its function's entry, and
/// spills its values before those of any warmer code. So each untrained edge that leads to such a
/// loop gets enough weight to make the loop about as frequent as the branch. The edge stays unlikely,
/// and the loop out of the hot path.
fn warm_paths_to<'ir>(
    headers: impl Iterator<Item = BlockId>,
    cfg: &Cfg,
    blocks: &PerBlock<Block<'ir>>,
    analyses: &Analyses<'ir>,
) {
    let frequency = |block: BlockId| analyses.block_frequency(blocks[block]);
    let entry = frequency(BlockId::ENTRY);
    let is_cold = |block: BlockId| frequency(block) < entry / STATIC_TRIP_COUNT;
    let mut leads_to_loop = cfg.per_block(false);
    let mut pending = Vec::from_iter(headers);
    while let Some(block) = pending.pop() {
        if !leads_to_loop[block] && is_cold(block) {
            leads_to_loop[block] = true;
            pending.extend(cfg.predecessors(block));
        }
    }
    for block in cfg.blocks().filter(|&block| cfg.successors(block).any(|next| leads_to_loop[next]))
    {
        let branch = blocks[block].terminator();
        let weights = branch.weights();
        if !matches!(branch.kind(), Kind::Branch | Kind::Switch) || weights.is_empty() {
            continue;
        }
        // Small counts leave no room for a weight between zero and one.
        let weights = Vec::from_iter(weights.iter().map(|&weight| u64::from(weight) << 16));
        let total: u64 = weights.iter().sum();
        let is_untrained = |(next, &weight): (BlockId, &u64)| {
            leads_to_loop[next] && weight < total / UNTRAINED_ODDS
        };
        let edges = || cfg.successors(block).zip(&weights);
        // An interpreter's switch may have a hundred such cases, which must not outweigh the others.
        let untrained = edges().filter(|&edge| is_untrained(edge)).count().max(1) as f64;
        let like_entry = entry as f64 / frequency(block) as f64;
        let share = like_entry.clamp(1.0 / untrained, 1.0) / STATIC_TRIP_COUNT as f64;
        let floor = (total as f64 * share) as u64;
        let warmed = edges().map(|edge| if is_untrained(edge) { floor } else { *edge.1 });
        let warmed = Vec::from_iter(warmed);
        if warmed != weights {
            set_weights(branch, &warmed);
        }
    }
}
