//! Counts how often the condition of a select holds.
//!
//! `a && b` and `a || b` are selects on `a` by now. Where one decides a branch, one side tells what
//! `a` was. If that is the usual side, as in a loop's test, only the other turns `a` into a number.

use crate::marker::{Marker, may_leave};
use pgokit_llvm::build::Builder;
use pgokit_llvm::{Analyses, Block, Instruction, Kind, Value};

/// One in eight, of LLVM's 2³¹.
const UNLIKELY: u32 = 1 << 28;

/// A branch on a select. Sides are given by their slots.
struct ShortCircuit {
    telling_side: usize,
    /// Whether the select's condition holds on that side.
    holds: bool,
}

pub fn count<'ir>(
    select: Instruction<'ir>,
    condition: Value<'ir>,
    counter: Value<'ir>,
    analyses: &Analyses<'ir>,
) {
    let mut place = select;
    if let Some(ShortCircuit { telling_side, holds }) = short_circuit(select, analyses)
        && let Some(telling) = place_on_side(select.block(), telling_side)
        && let Some(other) = place_on_side(select.block(), 1 - telling_side)
    {
        let builder = Builder::before(telling);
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
        [_, Some(0)] => ShortCircuit { telling_side: 0, holds: true },
        [Some(when_true), _] if when_true != 0 => ShortCircuit { telling_side: 1, holds: false },
        _ => return None,
    };
    // With both sides the same block, this probability is 1.
    let other = block.successors().nth(1 - found.telling_side)?;
    let gets_there = !block.instructions().skip_while(|&code| code != select).any(may_leave);
    (gets_there && analyses.edge_probability(block, other) < UNLIKELY).then_some(found)
}

/// A place that only this side of the branch leads to.
fn place_on_side(block: Block<'_>, slot: usize) -> Option<Instruction<'_>> {
    block.split_critical_edge(slot).or(block.successors().nth(slot))?.first_insertion_point()
}
