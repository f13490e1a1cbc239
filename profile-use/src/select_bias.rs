//! Keeps a profile from turning selects into branches.
//!
//! LLVM takes a condition that went one way 99% of the time for predictable. It then turns its select
//! into a branch (`CodeGenPrepare.cpp`), or leaves a small diamond as one (`SimplifyCFG.cpp`). That
//! saves a cycle or so, and costs a misprediction on each input where the condition is less regular
//! than in training. So the weights of such conditions stay just below that threshold.

use pgokit_cfg::BlockId;
use pgokit_counter_plan::Plan;
use pgokit_llvm::{Analyses, Instruction};

/// 63 to 1 is 98.4%.
const MAX_ODDS: u64 = 63;

/// More than LLVM speculates, since an arm may still shrink.
const MAX_ARM_INSTRUCTIONS: usize = 8;

/// Limits the odds of a select, or of a branch that may become one.
pub fn limit<'ir>(instruction: Instruction<'ir>, counts: &mut [u64], analyses: &Analyses<'ir>) {
    let block = instruction.block();
    let runs_once = block.function().name() == b"main" && !analyses.is_in_loop(block);
    // That is the source's own `__builtin_expect`, which also holds without a profile.
    let is_expected = is_biased(&Vec::from_iter(instruction.weights().into_iter().map(u64::from)));
    if let [first, second] = counts
        && is_biased(&[*first, *second])
        && !runs_once
        && !is_expected
    {
        (*first, *second) = if first > second { (MAX_ODDS, 1) } else { (1, MAX_ODDS) };
    }
}

fn is_biased(counts: &[u64]) -> bool {
    matches!(*counts, [first, second] if first.max(second) > first.min(second).saturating_mul(MAX_ODDS))
}

/// Whether the block's branch starts a triangle or a diamond that if-conversion may flatten.
pub fn may_become_select(plan: &Plan, block: BlockId) -> bool {
    let cfg = &plan.cfg;
    let join_of = |arm: BlockId| {
        let code = || plan.blocks[arm].instructions().filter(|it| !it.is_only_a_hint());
        let is_arm = cfg.incoming(arm).len() == 1
            && cfg.successors(arm).len() == 1
            && code().count() <= MAX_ARM_INSTRUCTIONS
            && !code().any(Instruction::is_real_call);
        if is_arm { cfg.successors(arm).next() } else { Some(arm) }
    };
    let successors = Vec::from_iter(cfg.successors(block));
    matches!(successors[..], [first, second] if join_of(first) == join_of(second))
}
