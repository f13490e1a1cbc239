//! Describes the condition on which a block's terminator branches.

use crate::tables::Sites;
use pgokit_llvm::{Block, Instruction, Kind, Operation, Value};
use pgokit_protocol::explain_data::{Choice, Operand, Relation, Test};

/// A chain of `&&` or `||` is split into at most this many tests. The rest of a longer chain counts
/// as one test.
const MAX_TESTS: usize = 8;

pub fn choice<'ir>(block: Block<'ir>, sites: &mut Sites<'ir>) -> Choice {
    let (terminator, slots) = (block.terminator(), block.successors().len());
    match (terminator.kind(), terminator.condition()) {
        (Kind::Return, _) => Choice::Return,
        _ if terminator.operation() == Operation::Resume => Choice::Resume,
        _ if slots < 2 => Choice::None,
        (Kind::Branch, Some(condition)) => tests(condition, sites),
        (Kind::Switch, Some(condition)) => Choice::Cases {
            values: (1..slots).map(|slot| terminator.case_value(slot)?.as_integer()).collect(),
            bits: condition.integer_width().unwrap_or(0),
        },
        (Kind::Invoke, _) => Choice::Call,
        _ => Choice::Goto,
    }
}

fn tests<'ir>(condition: Value<'ir>, sites: &mut Sites<'ir>) -> Choice {
    let needs_all = logical_operands(condition).is_none_or(|(needs_all, _)| needs_all);
    let (mut tests, mut pending) = (Vec::new(), vec![condition]);
    while let Some(value) = pending.pop() {
        match logical_operands(value) {
            Some((all, [first, second]))
                if all == needs_all && tests.len() + pending.len() + 2 <= MAX_TESTS =>
            {
                pending.extend([second, first]);
            }
            _ => tests.push(test(value, sites)),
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

fn test<'ir>(value: Value<'ir>, sites: &mut Sites<'ir>) -> Test {
    let compared = value.as_instruction().and_then(|compare| {
        let pgokit_llvm::Relation { less, equal, greater } = compare.relation()?;
        Some((compare.operand(0)?, Relation { less, equal, greater }, compare.operand(1)?))
    });
    Test {
        left: operand(compared.map_or(value, |(left, ..)| left), sites),
        comparison: compared.map(|(_, relation, right)| (relation, operand(right, sites))),
        site: sites.site(value.as_instruction().and_then(Instruction::debug_location)),
    }
}

fn operand(value: Value, sites: &mut Sites) -> Operand {
    let Some(instruction) = value.as_instruction() else {
        return match value.as_integer() {
            Some(number) => Operand::Number(number),
            None if value.is_constant() => Operand::OtherConstant,
            None => Operand::Other,
        };
    };
    let is_logical = instruction.kind() == Kind::Phi || instruction.operation() == Operation::Xor;
    match instruction.called_function() {
        Some(callee) if !callee.is_intrinsic() => Operand::Call(sites.tables.text(callee.name())),
        Some(callee) if callee.name().starts_with(b"llvm.expect.") => Operand::Expected,
        None if is_logical && value.integer_width() == Some(1) => Operand::Logical,
        _ => Operand::Other,
    }
}
