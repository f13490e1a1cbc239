//! Basic blocks.

use crate::cxx::{EMPTY_TWINE, LIST_NODE_OFFSET, Opaque, cxx};
use crate::ffi::walk;
use crate::handles::{Block, Function, Instruction, Module, Value};
use crate::instruction::Kind;
use llvm_sys::core::*;

impl<'ir> Block<'ir> {
    pub fn name(self) -> Vec<u8> {
        // SAFETY: the block is live.
        Value::new(unsafe { LLVMBasicBlockAsValue(self.raw) }).name()
    }

    pub fn function(self) -> Function<'ir> {
        // SAFETY: the block is live, and lies in a function.
        Function::new(unsafe { LLVMGetBasicBlockParent(self.raw) })
    }

    pub fn module(self) -> Module<'ir> {
        self.function().module()
    }

    pub fn instructions(self) -> impl Iterator<Item = Instruction<'ir>> {
        // SAFETY: the block is live.
        let first = unsafe { LLVMGetFirstInstruction(self.raw) };
        // SAFETY: and so are its instructions.
        walk(first, |raw| unsafe { LLVMGetNextInstruction(raw) }).map(Instruction::new)
    }

    pub fn terminator(self) -> Instruction<'ir> {
        // SAFETY: the block is live.
        let raw = unsafe { LLVMGetBasicBlockTerminator(self.raw) };
        assert!(!raw.is_null(), "a finished block ends in a terminator");
        Instruction::new(raw)
    }

    pub fn successors(self) -> impl ExactSizeIterator<Item = Block<'ir>> {
        let terminator = self.terminator().raw;
        // SAFETY: the instruction is a live terminator.
        let count = unsafe { LLVMGetNumSuccessors(terminator) };
        // SAFETY: the slot is below its number of successors.
        (0..count).map(move |slot| Block::new(unsafe { LLVMGetSuccessor(terminator, slot) }))
    }

    /// The first instruction after any phis and exception pads, before which code may be inserted.
    pub fn first_insertion_point(self) -> Option<Instruction<'ir>> {
        self.instructions().find(|instruction| instruction.is_insertion_point())
    }

    /// Puts a new block on the edge to one successor, if that edge is critical and can be split.
    pub fn split_critical_edge(self, slot: usize) -> Option<Block<'ir>> {
        let terminator = self.terminator();
        if slot >= self.successors().len() || terminator.kind() == Kind::IndirectBranch {
            return None;
        }
        let options: Opaque = [0; _];
        // SAFETY: the terminator is live and has that slot, and zeroed options update no analysis.
        let raw = unsafe {
            (cxx().split_critical_edge)(terminator.raw, slot as u32, &options, EMPTY_TWINE.as_ptr())
        };
        (!raw.is_null()).then(|| Block::new(raw))
    }

    /// An insertion point that is reached only through this successor edge, which must not be the
    /// block's only one. A critical edge is split.
    pub fn insertion_point_on_edge(self, slot: usize) -> Option<Instruction<'ir>> {
        self.split_critical_edge(slot).or(self.successors().nth(slot))?.first_insertion_point()
    }

    /// Moves `first` and all after it to a new block, to which this one then jumps.
    pub(crate) fn split_before(self, first: Instruction<'ir>) -> Self {
        assert!(first.block() == self && first.is_insertion_point());
        let (node, name) =
            (first.raw.wrapping_byte_add(LIST_NODE_OFFSET).cast(), EMPTY_TWINE.as_ptr());
        // SAFETY: both are live, and the iterator points into this block.
        Self::new(unsafe {
            match (cxx().split_block, cxx().split_block_before_19) {
                (Some(split), _) => split(self.raw, node, 0, name, false),
                (_, Some(split)) => split(self.raw, node, name, false),
                _ => unreachable!("the table is not loaded without one of them"),
            }
        })
    }
}
