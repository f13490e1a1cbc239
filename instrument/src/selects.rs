//! Counts how often the condition of a select holds.
//!
//! By now, `a && b` and `a || b` are selects on `a`. If a branch tests such a select, then one of
//! its successors implies the value of `a`: for `a && b`, the true successor implies that `a` is
//! true. If that successor is the likely one, as in a loop condition, it gets a constant increment
//! or none. Only the unlikely successor then has to convert `a` to an integer.

use crate::marker::{Marker, may_leave};
use pgokit_llvm::build::Builder;
use pgokit_llvm::{Analyses, Instruction, Kind, Value};

/// A probability of 1/8, as a numerator over 2^31.
const UNLIKELY: u32 = 1 << 28;

/// A branch on a select, where taking the successor with index `implying_slot` implies the value of
/// the select's condition.
struct ShortCircuit {
    implying_slot: usize,
    /// The value of the select's condition in that successor.
    holds: bool,
}

pub fn count<'ir>(
    select: Instruction<'ir>,
    condition: Value<'ir>,
    counter: Value<'ir>,
    analyses: &Analyses<'ir>,
) {
    let mut place = select;
    if let Some(ShortCircuit { implying_slot, holds }) = short_circuit(select, analyses)
        && let Some(implying) = select.block().insertion_point_on_edge(implying_slot)
        && let Some(other) = select.block().insertion_point_on_edge(1 - implying_slot)
    {
        let builder = Builder::before(implying);
        if holds {
            Marker::Count { counter, step: builder.word(1) }.insert(&builder);
        }
        place = other;
    }
    let builder = Builder::before(place);
    Marker::Count { counter, step: builder.to_word(condition) }.insert(&builder);
}

fn short_circuit<'ir>(select: Instruction<'ir>, analyses: &Analyses<'ir>) -> Option<ShortCircuit> {
    let (block, branch) = (select.block(), select.block().terminator());
    if branch.kind() != Kind::Branch || branch.condition() != Some(select.value()) {
        return None;
    }
    let found = match [1, 2].map(|arm| select.operand(arm).and_then(Value::as_integer)) {
        [_, Some(0)] => ShortCircuit { implying_slot: 0, holds: true },
        [Some(when_true), _] if when_true != 0 => ShortCircuit { implying_slot: 1, holds: false },
        _ => return None,
    };
    // If both successors are the same block, the probability is 1, and so the test fails.
    let other = block.successors().nth(1 - found.implying_slot)?;
    let gets_there = !block.instructions().skip_while(|&code| code != select).any(may_leave);
    (gets_there && analyses.edge_probability(block, other) < UNLIKELY).then_some(found)
}
