//! Counts how often the condition of a select holds.
//!
//! `a && b` and `a || b` are selects on `a` by now. Where one only decides a branch, the side taken
//! mostly tells `a`. Counting there spares the code from turning `a` into a number.

use crate::marker::{Marker, may_leave};
use pgokit_llvm::build::Builder;
use pgokit_llvm::{Instruction, Value};

pub fn count<'ir>(select: Instruction<'ir>, condition: Value<'ir>, counter: Value<'ir>) {
    let add_condition = |place| {
        let builder = Builder::before(place);
        Marker::Count { counter, step: builder.to_word(condition) }.insert(&builder);
    };
    let arm = |index| select.operand(index).and_then(Value::as_integer);
    let is_and = arm(2) == Some(0);
    let is_or = arm(1).is_some_and(|value| value != 0);
    match ((is_and || is_or) && decides_branch(select)).then(|| sides(select)).flatten() {
        Some([taken, not_taken]) if is_and => {
            let builder = Builder::before(taken);
            Marker::Count { counter, step: builder.word(1) }.insert(&builder);
            add_condition(not_taken);
        }
        Some([taken, _]) => add_condition(taken),
        None => add_condition(select),
    }
}

/// Whether the block ends in a branch on `select`, and is sure to get there.
fn decides_branch(select: Instruction) -> bool {
    let block = select.block();
    let targets = Vec::from_iter(block.successors());
    matches!(targets[..], [first, second] if first != second)
        && block.terminator().kind() == pgokit_llvm::Kind::Branch
        && block.terminator().condition() == Some(select.value())
        && !block.instructions().skip_while(|&code| code != select).any(may_leave)
}

/// For each side of the branch, a place that only it leads to.
fn sides(select: Instruction<'_>) -> Option<[Instruction<'_>; 2]> {
    let block = select.block();
    let place = |slot| {
        block.split_critical_edge(slot).or(block.successors().nth(slot))?.first_insertion_point()
    };
    Some([place(0)?, place(1)?])
}
