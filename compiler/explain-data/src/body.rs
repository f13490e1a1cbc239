//! Describes the blocks of a function: their steps, calls, debug locations and terminators.

use crate::choice::choice;
use crate::tables::Sites;
use pgokit_llvm::{Block, Function, Instruction, Kind, Operation, Value};
use pgokit_protocol::explain_data::{self, Call, Mark, Returns, Step};
use std::collections::HashMap;

/// Whether the instruction ends a step by calling a function.
pub fn is_call(instruction: Instruction) -> bool {
    instruction.is_real_call() && !instruction.is_assembly()
}

/// Whether the instruction stands for something that the source does. A phi does not: it has the
/// line of its variable's first value, which may lie outside the loop.
pub fn is_code(instruction: Instruction) -> bool {
    instruction.kind() != Kind::Phi
        && !instruction.is_only_a_hint()
        && !instruction.is_static_alloca()
}

/// Tells function types apart, also between modules. This is FNV-1a.
pub fn signature_hash(signature: &[u8]) -> u32 {
    let mix = |hash: u32, &byte: &u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    signature.iter().fold(0x811c_9dc5, mix)
}

pub fn is_rust(function: Function) -> bool {
    function.subprogram().is_some_and(|subprogram| subprogram.file().ends_with(b".rs"))
}

/// Whether the instruction runs when the code at its debug location does.
fn speaks_for_location(instruction: Instruction, is_rust: bool) -> bool {
    match instruction.kind() {
        // clang puts a branch at the `for` or the `&&`, not at the condition that it follows.
        Kind::Branch => is_rust && instruction.condition().is_some(),
        _ => !(is_rust && is_spill(instruction)),
    }
}

/// Whether it helps to store a variable only for the debugger. rustc does that wherever the value
/// is first known, which for a constant is the function's entry.
fn is_spill(instruction: Instruction) -> bool {
    let is_store_to = |user: Instruction, address: Instruction| {
        user.operation() == Operation::Store && user.operand(1) == Some(address.value())
    };
    let address = match instruction.operation() {
        Operation::Store => instruction.operand(1).and_then(Value::as_instruction),
        _ => instruction.is_gep().then_some(instruction),
    };
    let slot = match address {
        Some(field) if field.is_gep() => field.operand(0).and_then(Value::as_instruction),
        whole => whole,
    };
    slot.is_some_and(|slot| {
        slot.is_static_alloca()
            && slot.users().all(|user| {
                is_store_to(user, slot)
                    || user.is_gep() && user.users().all(|it| is_store_to(it, user))
            })
    })
}

/// `visit` sees each instruction of code, with the number of its step, and may give it a mark.
pub fn describe_blocks<'ir>(
    function: Function<'ir>,
    sites: &mut Sites<'ir>,
    mut visit: impl FnMut(Instruction<'ir>, u32, &mut Sites<'ir>) -> Option<Mark>,
) -> Vec<explain_data::Block> {
    let blocks = function.blocks();
    let ids: HashMap<Block, u32> = blocks.iter().copied().zip(0..).collect();
    let (mut step_number, is_rust) = (0, is_rust(function));
    let describe = |block: Block<'ir>| {
        let (terminator, mut steps, mut step) = (block.terminator(), Vec::new(), Step::default());
        for instruction in block.instructions().filter(|&it| is_code(it)) {
            if speaks_for_location(instruction, is_rust) {
                step.sites.extend(sites.site(instruction.debug_location()));
            }
            step.marks.extend(visit(instruction, step_number, sites));
            if is_call(instruction) {
                step.call = Some(call(instruction, sites));
            }
            if is_call(instruction) || instruction == terminator {
                step.sites.sort_unstable();
                step.sites.dedup();
                step.marks.dedup();
                steps.push(std::mem::take(&mut step));
                step_number += 1;
            }
        }
        explain_data::Block {
            steps,
            successors: block.successors().map(|next| ids[&next]).collect(),
            site: sites.site(terminator.debug_location()),
            choice: choice(block, sites),
        }
    };
    blocks.iter().copied().map(describe).collect()
}

fn call<'ir>(call: Instruction<'ir>, sites: &mut Sites<'ir>) -> Call {
    let has = |attribute| call.call_has_attribute(attribute);
    let aliased = || call.called_value()?.as_global()?.aliasee()?.as_function();
    let callee = call.called_function().or_else(aliased);
    let signature = if callee.is_none() { call.called_signature() } else { None };
    Call {
        callee: callee.map(|callee| sites.tables.text(callee.name())),
        signature: signature.map_or(0, |signature| signature_hash(&signature)),
        site: sites.site(call.debug_location()),
        returns: match (has("noreturn"), has("returns_twice")) {
            (true, _) => Returns::Never,
            (_, true) => Returns::Twice,
            _ => Returns::Once,
        },
        may_unwind: !has("nounwind"),
        is_removable: ["willreturn", "builtin", "allockind"].into_iter().any(has),
    }
}
