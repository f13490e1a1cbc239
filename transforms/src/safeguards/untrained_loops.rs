//! Gives some weight to the edges that lead to a loop which training never reached.
//!
//! With a count of zero, the loop's calls get none of the inliner's bonuses, and the loop is not
//! unswitched. Later the code generator does not align it, and spills its values before those of any
//! warmer code. The edges stay unlikely, so the loop still moves out of the hot path.

use pgokit_cfg::BlockId;
use pgokit_counter_plan::graph_of;
use pgokit_llvm::{Analyses, Function, Kind, Module, ModulePass, Preserved};
use pgokit_profile_use::set_weights;

/// Without weights, LLVM expects a loop to run this many times.
const STATIC_TRIP_COUNT: f64 = 32.0;

/// What an untrained edge counts during inlining. It still rounds to zero, so the edge can be told
/// from a trained one later, but the blocks of its loop do not.
const PSEUDO_COUNT: f64 = 0.25;

/// The most that all the untrained edges of one branch get together.
const MAX_TOTAL_SHARE: f64 = 1.0 / 8.0;

#[derive(Clone, Copy)]
pub enum Warmth {
    /// Just enough not to be cold. More would have the inliner treat the loop as hot.
    ForInlining,
    /// The loop becomes about as frequent as the branch that leads to it.
    ForCodeGeneration,
}

pub struct WarmUntrainedLoops(pub Warmth);

impl ModulePass for WarmUntrainedLoops {
    const NAME: &'static str = "pgokit-warm-untrained-loops";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let changed = module.definitions().into_iter().filter(|&it| warm(it, analyses, self.0));
        Ok(if changed.count() > 0 { Preserved::Nothing } else { Preserved::All })
    }
}

/// Returns whether it changed a weight.
pub fn warm<'ir>(function: Function<'ir>, analyses: &Analyses<'ir>, warmth: Warmth) -> bool {
    let Some(entry_count) = function.entry_count() else { return false };
    let Some((blocks, cfg)) = graph_of(function) else { return false };
    let mut pending =
        Vec::from_iter(cfg.blocks().filter(|&block| analyses.heads_loop(blocks[block])));
    let frequency = |block: BlockId| analyses.block_frequency(blocks[block]) as f64;
    let count = |block| entry_count as f64 * frequency(block) / frequency(BlockId::ENTRY);

    // LLVM gives an edge of weight zero a probability of about 2^-31, which adds up in a long run.
    let residue = cfg.blocks().map(count).fold(0.0, f64::max) / f64::from(1 << 24);
    let untrained_count = PSEUDO_COUNT * STATIC_TRIP_COUNT + 1.0 + residue;
    let mut leads_to_loop = cfg.per_block(false);
    while let Some(block) = pending.pop() {
        if !leads_to_loop[block] && count(block) <= untrained_count {
            leads_to_loop[block] = true;
            pending.extend(cfg.predecessors(block));
        }
    }
    let mut has_changed = false;
    for block in cfg.blocks().filter(|&block| cfg.successors(block).any(|next| leads_to_loop[next]))
    {
        let branch = blocks[block].terminator();
        if !matches!(branch.kind(), Kind::Branch | Kind::Switch) {
            continue;
        }
        // Scaled up, since small counts leave no room for a weight between zero and one.
        let weights =
            Vec::from_iter(branch.weights().into_iter().map(|weight| u64::from(weight) << 16));
        let (total, runs) = (weights.iter().sum::<u64>() as f64, count(block));
        let edges = || cfg.successors(block).zip(weights.iter().copied());
        let is_untrained = |(next, weight): (BlockId, u64)| {
            leads_to_loop[next] && runs * (weight as f64) < total / 2.0
        };
        // An interpreter's switch may have a hundred such cases, which must not outweigh the others.
        let fair_share = 1.0 / edges().filter(|&edge| is_untrained(edge)).count().max(1) as f64;
        let share = match warmth {
            Warmth::ForInlining => (PSEUDO_COUNT / runs).min(1.0 / STATIC_TRIP_COUNT),
            Warmth::ForCodeGeneration => {
                (entry_count as f64 / runs).max(fair_share).min(1.0) / STATIC_TRIP_COUNT
            }
        };
        let share = share.min(fair_share * MAX_TOTAL_SHARE);
        let floor = |edge| if is_untrained(edge) { (total * share) as u64 } else { 0 };
        let warmed = Vec::from_iter(edges().map(|edge| edge.1.max(floor(edge))));
        if warmed != weights {
            set_weights(branch, &warmed);
            has_changed = true;
        }
    }
    has_changed
}
