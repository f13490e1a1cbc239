//! Describes the condition on which a block's terminator branches.

use crate::files::Files;
use pgokit_llvm::{Block, Instruction, Kind, Value};
use pgokit_protocol::explain_data::{Choice, Operand, Relation, Test};

/// A chain of `&&` or `||` is split into at most this many tests. The rest of a longer chain counts
/// as one test.
const MAX_TESTS: usize = 8;

pub fn choice(block: Block, files: &mut Files) -> Choice {
    let (terminator, slots) = (block.terminator(), block.successors().len());
    match (terminator.kind(), terminator.condition()) {
        _ if slots < 2 => Choice::None,
        (Kind::Branch, Some(condition)) => tests(condition, files),
        (Kind::Switch, Some(condition)) => Choice::Cases {
            values: (1..slots).map(|slot| terminator.case_value(slot)?.as_integer()).collect(),
            bits: condition.integer_width().unwrap_or(0),
        },
        (Kind::Invoke, _) => Choice::Call,
        _ => Choice::Goto,
    }
}

fn tests(condition: Value, files: &mut Files) -> Choice {
    let needs_all = logical_operands(condition).is_none_or(|(needs_all, _)| needs_all);
    let (mut tests, mut pending) = (Vec::new(), vec![condition]);
    while let Some(value) = pending.pop() {
        match logical_operands(value) {
            Some((all, [first, second]))
                if all == needs_all && tests.len() + pending.len() + 2 <= MAX_TESTS =>
            {
                pending.extend([second, first]);
            }
            _ => tests.push(test(value, files)),
        }
    }
    Choice::Tests { tests, needs_all }
}

/// If `value` is `&&` or `||`, returns whether it is `&&`, and its operands. LLVM may write either
/// operator as a select.
fn logical_operands(value: Value<'_>) -> Option<(bool, [Value<'_>; 2])> {
    let join = value.as_instruction()?;
    let constant = |index| Some(join.operand(index)?.as_integer()? != 0);
    let (needs_all, second) = match join.kind() {
        Kind::And => (true, 1),
        Kind::Or => (false, 1),
        Kind::Select if constant(2) == Some(false) => (true, 1),
        Kind::Select if constant(1) == Some(true) => (false, 2),
        _ => return None,
    };
    Some((needs_all, [join.operand(0)?, join.operand(second)?]))
}

fn test(value: Value, files: &mut Files) -> Test {
    let compared = value.as_instruction().and_then(|compare| {
        let pgokit_llvm::Relation { less, equal, greater } = compare.relation()?;
        Some((compare.operand(0)?, Relation { less, equal, greater }, compare.operand(1)?))
    });
    Test {
        left: operand(compared.map_or(value, |(left, ..)| left)),
        comparison: compared.map(|(_, relation, right)| (relation, operand(right))),
        location: files.locate(value.source_location()),
    }
}

fn operand(value: Value) -> Operand {
    let callee = value.as_instruction().and_then(Instruction::called_function);
    match (value.as_integer(), callee) {
        (Some(number), _) => Operand::Number(number),
        (_, Some(callee)) if !callee.is_intrinsic() => Operand::Call(callee.name()),
        _ if value.is_constant() => Operand::OtherConstant,
        _ => Operand::Other,
    }
}
