//! Keeps a profile from turning selects into branches.
//!
//! LLVM takes a condition that went one way 99% of the time for predictable. It then turns its select
//! into a branch (`CodeGenPrepare.cpp`), or leaves a small diamond as one (`SimplifyCFG.cpp`). That
//! saves a cycle or so, and costs a misprediction on each input where the condition is less regular
//! than in training. So the weights of such conditions stay just below that threshold.

use pgokit_cfg::{BlockId, Cfg, PerBlock};
use pgokit_counter_plan::graph_of;
use pgokit_llvm::{Analyses, Block, Function, Instruction, Kind};
use pgokit_profile_use::set_weights;
use std::collections::HashSet;

/// 63 to 1 is 98.4%.
const MAX_ODDS: u64 = 63;

/// More than LLVM speculates, since an arm may still shrink.
const MAX_ARM_INSTRUCTIONS: usize = 8;

/// The selects and two-way branches whose odds are above the limit.
pub fn biased_in(function: Function<'_>) -> impl Iterator<Item = Instruction<'_>> {
    function.instructions().filter(|&instruction| is_biased(instruction))
}

fn is_biased(instruction: Instruction) -> bool {
    matches!(instruction.kind(), Kind::Select | Kind::Branch)
        && matches!(instruction.weights()[..], [a, b] if u64::from(a.max(b)) > u64::from(a.min(b)) * MAX_ODDS)
}

/// Limits the odds of each select, and of each branch that may become one, except those `expected`.
pub fn limit_bias<'ir>(
    function: Function<'ir>,
    expected: &HashSet<Instruction<'ir>>,
    analyses: &Analyses<'ir>,
) {
    if function.entry_count().unwrap_or(0) == 0 {
        return;
    }
    let Some((blocks, cfg)) = graph_of(function) else { return };
    let is_main = function.name() == b"main";
    // What runs once for each process cannot be mispredicted often.
    for block in cfg.blocks().filter(|&block| !is_main || analyses.is_in_loop(blocks[block])) {
        for instruction in
            blocks[block].instructions().filter(|it| is_biased(*it) && !expected.contains(it))
        {
            if instruction.kind() == Kind::Select || may_become_select(block, &cfg, &blocks) {
                let is_true_likelier = instruction.weights()[0] > instruction.weights()[1];
                set_weights(
                    instruction,
                    &if is_true_likelier { [MAX_ODDS, 1] } else { [1, MAX_ODDS] },
                );
            }
        }
    }
}

/// Whether the block's branch starts a triangle or a diamond that if-conversion may flatten. A plain
/// store is no obstacle, since its variable may still be promoted to a register.
fn may_become_select(block: BlockId, cfg: &Cfg, blocks: &PerBlock<Block>) -> bool {
    let is_obstacle = |it: Instruction| {
        it.is_real_call() || it.has_side_effects() && it.written_address().is_none()
    };
    let join_of = |arm: BlockId| {
        let code = || blocks[arm].instructions().filter(|it| !it.is_only_a_hint());
        let is_arm = cfg.incoming(arm).len() == 1
            && cfg.successors(arm).len() == 1
            && code().count() <= MAX_ARM_INSTRUCTIONS
            && !code().any(is_obstacle);
        if is_arm { cfg.successors(arm).next() } else { Some(arm) }
    };
    let successors = Vec::from_iter(cfg.successors(block));
    matches!(successors[..], [first, second] if join_of(first) == join_of(second))
}
