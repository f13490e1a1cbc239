//! Sees through the cleanup blocks of clang.
//!
//! Every way out of a scope with variables goes through one shared block, which ends their
//! lifetimes and then switches on a slot that says where to continue. In the CFG that looks as if
//! a `return` could go on with the next statement. So where the shared block does nothing else,
//! the edges into it are redirected to where they really lead.

use crate::body::is_code;
use pgokit_llvm::{Block, Function, Instruction, Kind, Operation, Value};
use pgokit_protocol::explain_data::{self, Choice};
use std::collections::HashMap;

/// Scopes are not nested deeper than this, and empty blocks may form a loop.
const MAX_CHAIN: usize = 64;

pub struct Cleanups<'ir> {
    slot: Option<Value<'ir>>,
}

fn switched_variable(terminator: Instruction<'_>) -> Option<Value<'_>> {
    let load = terminator.condition()?.as_instruction()?;
    let is_switch_on_load =
        terminator.kind() == Kind::Switch && load.operation() == Operation::Load;
    if is_switch_on_load { load.operand(0) } else { None }
}

/// clang does not name its values, so the slot is known by its use: it is set only to constants,
/// and only switches without a debug location read it.
fn is_slot(variable: Value) -> bool {
    let is_internal_switch =
        |it: Instruction| it.kind() == Kind::Switch && it.debug_location().is_none();
    let fits = |user: Instruction| match user.operation() {
        Operation::Store => user.operand(0).is_some_and(Value::is_constant_integer),
        Operation::Load => user.users().all(is_internal_switch),
        _ => false,
    };
    variable.as_instruction().is_some_and(Instruction::is_static_alloca)
        && variable.users().all(fits)
}

impl<'ir> Cleanups<'ir> {
    pub fn of(function: Function<'ir>) -> Self {
        let terminators = function.blocks().into_iter().map(Block::terminator);
        Self { slot: terminators.filter_map(switched_variable).find(|&it| is_slot(it)) }
    }

    /// Whether the instruction only sets, reads or switches on the slot.
    pub fn owns(&self, instruction: Instruction<'ir>) -> bool {
        self.slot.is_some()
            && [instruction.accessed_address(), switched_variable(instruction)].contains(&self.slot)
    }

    /// `described` has one element for each block of the function.
    pub fn redirect(&self, function: Function<'ir>, described: &mut [explain_data::Block]) {
        if self.slot.is_none() {
            return;
        }
        let blocks = function.blocks();
        let ids: HashMap<Block, u32> = blocks.iter().copied().zip(0..).collect();
        for (&block, described) in blocks.iter().zip(described) {
            if self.owns(block.terminator()) {
                described.choice = Choice::Cleanup;
            }
            let stores = block.instructions().filter(|&it| self.owns(it));
            let stores = stores.filter(|it| it.operation() == Operation::Store);
            let stored = stores.filter_map(|store| store.operand(0)?.as_integer()).last();
            if let Some(target) = stored.and_then(|value| self.destination(block, value)) {
                (described.successors, described.choice) = (vec![ids[&target]], Choice::None);
            }
        }
    }

    /// The block after the last switch that control passes, once `from` has set the slot.
    fn destination(&self, from: Block<'ir>, value: i64) -> Option<Block<'ir>> {
        let (mut block, mut destination) = (from, None);
        for _ in 0..MAX_CHAIN {
            let terminator = block.terminator();
            let next = match block.successors().len() {
                _ if self.owns(terminator) => {
                    let is_case = |&slot: &usize| {
                        terminator.case_value(slot).and_then(Value::as_integer) == Some(value)
                    };
                    let slot = (1..block.successors().len()).find(is_case).unwrap_or(0);
                    destination = block.successors().nth(slot);
                    destination
                }
                1 => block.successors().next(),
                _ => None,
            };
            let Some(next) = next.filter(|&next| self.only_cleans_up(next)) else { break };
            block = next;
        }
        destination
    }

    fn only_cleans_up(&self, block: Block<'ir>) -> bool {
        let reads_slot = |it: Instruction<'ir>| self.owns(it) && it.operation() == Operation::Load;
        let mut code = block.instructions().filter(|&it| is_code(it));
        code.all(|it| it == block.terminator() || reads_slot(it))
    }
}
