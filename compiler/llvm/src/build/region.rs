//! Copies a region of blocks within its function, for versioning.

use super::code::{Builder, Phi, UNNAMED};
use crate::handles::{Block, Instruction, Value};
use crate::instruction::Kind;
use llvm_sys::core::*;
use std::collections::HashMap;

/// Returns a copy of each block. Nothing leads to the first copy yet.
///
/// The first block must have no phis, and be the only one that is entered from outside. The last
/// one must be the only way out, and the only predecessor of its one successor. Values that are used
/// after the region get a phi there.
pub(super) fn copy_region<'ir>(blocks: &[Block<'ir>]) -> Vec<Block<'ir>> {
    let last = blocks[blocks.len() - 1];
    let join = last.successors().next().expect("the region has a successor");
    let originals = Vec::from_iter(blocks.iter().flat_map(|block| block.instructions()));
    let (phis, others): (Vec<_>, Vec<_>) = originals.iter().partition(|it| it.kind() == Kind::Phi);
    let mut copies = HashMap::new();
    let builder = Builder::before(last.terminator());
    // SAFETY: all are live. Each copy is put in its block at once, and each block gets a terminator.
    let new_blocks = Vec::from_iter(blocks.iter().map(|&block| unsafe {
        let new = LLVMInsertBasicBlockInContext(block.module().context(), join.raw, UNNAMED);
        copies.insert(
            Value::new(LLVMBasicBlockAsValue(block.raw)),
            Value::new(LLVMBasicBlockAsValue(new)),
        );
        LLVMPositionBuilderAtEnd(builder.raw, new);
        LLVMSetCurrentDebugLocation2(builder.raw, std::ptr::null_mut());
        for code in block.instructions().filter(|code| code.kind() != Kind::Phi) {
            let copy = LLVMInstructionClone(code.raw);
            LLVMInsertIntoBuilder(builder.raw, copy);
            copies.insert(code.value(), Value::new(copy));
        }
        Block::new(new)
    }));
    let block_copies = HashMap::<_, _>::from_iter(blocks.iter().zip(&new_blocks));
    let new_phi = |phi: &Instruction<'ir>| Phi::like(*block_copies[&phi.block()], phi.value());
    let new_phis = Vec::from_iter(phis.iter().map(new_phi));
    copies.extend(phis.iter().zip(&new_phis).map(|(old, new)| (old.value(), new.value())));
    let copy_of = |value: Value<'ir>| copies.get(&value).copied().unwrap_or(value);
    for (old, new) in phis.iter().zip(new_phis) {
        old.incoming()
            .into_iter()
            .for_each(|(from, it)| new.add(*block_copies[&from], copy_of(it)));
    }
    for copy in others.iter().filter_map(|old: &Instruction| copy_of(old.value()).as_instruction())
    {
        copy.operands().enumerate().for_each(|(index, it)| copy.set_operand(index, copy_of(it)));
    }
    for value in originals.iter().map(|original| original.value()) {
        let later = Vec::from_iter(value.users().filter(|user| !blocks.contains(&user.block())));
        if later.is_empty() {
            continue;
        }
        let merged = Phi::like(join, value);
        merged.add(last, value);
        merged.add(*block_copies[&last], copy_of(value));
        for user in later {
            let uses = user.operands().enumerate().filter(|&(_, operand)| operand == value);
            uses.for_each(|(index, _)| user.set_operand(index, merged.value()));
        }
    }
    new_blocks
}
