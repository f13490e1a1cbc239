//! Hides the trip counts of short loops from the vectorizer and the unroller.
//!
//! A mean trip count hides a mixture of short and long runs, and says nothing of other inputs. Yet
//! LLVM peels a loop by it, does not unroll it, and takes its vector loop for cold. So a loop that
//! could be vectorized or unrolled loses the weights of its latch, unless they show long runs. It is
//! then compiled as without a profile.

use pgokit_llvm::{Analyses, Block, Function, Instruction, Kind, Value};
use std::collections::HashSet;

/// From this mean trip count on, even the widest vector loop runs several times, so that the weights
/// which LLVM derives for it and for its epilogue do no harm.
const LONG_TRIP_COUNT: u64 = 256;

/// Returns whether it removed any weights.
pub fn forget_short_trip_counts<'ir>(function: Function<'ir>, analyses: &Analyses<'ir>) -> bool {
    let loops =
        Vec::from_iter(function.blocks().into_iter().filter_map(|it| analyses.loop_headed_by(it)));
    let count_loops =
        |body: &[Block<'ir>]| body.iter().filter(|&&it| analyses.heads_loop(it)).count();
    let innermost = loops.iter().filter(|body| count_loops(body) == 1);
    let latches = HashSet::<Instruction>::from_iter(innermost.filter_map(|body| short_latch(body)));
    let mut forgotten = latches.clone();
    // A nest that has only latches and guards loses all its weights. The true ones of the outer loops,
    // beside the static ones of the inner loop, would only mislead the register allocator.
    for body in &loops {
        let branching = body.iter().filter(|block| block.successors().len() > 1);
        let branches = Vec::from_iter(branching.map(|block| block.terminator()));
        if branches.iter().any(|it| latches.contains(it))
            && branches.len() < 2 * count_loops(body)
            && !has_call(body)
        {
            forgotten.extend(branches);
        }
    }
    forgotten.iter().for_each(|branch| branch.remove_metadata("prof"));
    !forgotten.is_empty()
}

fn has_call(body: &[Block]) -> bool {
    body.iter().flat_map(|block| block.instructions()).any(Instruction::is_real_call)
}

/// The branch that closes the loop, if that is short, counted and free of calls.
fn short_latch<'ir>(body: &[Block<'ir>]) -> Option<Instruction<'ir>> {
    let header = body[0];
    let mut latches = body.iter().filter(|block| block.successors().any(|next| next == header));
    let (Some(latch), None) = (latches.next(), latches.next()) else { return None };
    let branch = latch.terminator();
    let (back, exit) = match branch.weights()[..] {
        [back, exit] if latch.successors().next() == Some(header) => (back, exit),
        [exit, back] => (back, exit),
        _ => return None,
    };
    let is_short = u64::from(back) < LONG_TRIP_COUNT * u64::from(exit);
    (is_short && is_counted(branch, body) && !has_call(body)).then_some(branch)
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
