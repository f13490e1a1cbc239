//! Leaves the layout of a small loop alone where training took only some of its paths.
//!
//! Block placement moves an untrained path out of its loop, at the price of one more taken jump on
//! that path. In a loop of a few cycles, that jump is a tenth to a quarter of the time.

use pgokit_llvm::{Analyses, Block, Function};

/// In a longer loop, one jump costs less than 5%.
const MAX_INSTRUCTIONS: usize = 64;

/// An edge with less than this share of its branch's weight counts as untrained. Inlining and
/// cloning scale weights, so that zero does not stay exactly zero.
const UNTRAINED_ODDS: u64 = 1 << 20;

/// Removes the weights of each branch that has an untrained edge within a small, call-free loop.
/// Returns whether there was one.
pub fn forget_untrained_paths<'ir>(function: Function<'ir>, analyses: &Analyses<'ir>) -> bool {
    let loops = function.blocks().into_iter().filter_map(|it| analyses.loop_headed_by(it));
    let mut has_forgotten = false;
    for body in loops.filter(|body| is_small(body, analyses)) {
        for block in body.iter().filter(|block| block.successors().all(|next| body.contains(&next)))
        {
            let weights = block.terminator().weights();
            let total: u64 = weights.iter().copied().map(u64::from).sum();
            if weights.iter().any(|&weight| u64::from(weight) * UNTRAINED_ODDS < total) {
                block.terminator().remove_metadata("prof");
                has_forgotten = true;
            }
        }
    }
    has_forgotten
}

fn is_small<'ir>(body: &[Block<'ir>], analyses: &Analyses<'ir>) -> bool {
    let code =
        || body.iter().flat_map(|block| block.instructions()).filter(|it| !it.is_only_a_hint());
    !body[1..].iter().any(|&block| analyses.heads_loop(block))
        && code().count() <= MAX_INSTRUCTIONS
        && !code().any(|it| it.is_real_call())
}
