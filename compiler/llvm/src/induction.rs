//! Recognizes counted loops: those whose latch compares an induction variable with a bound.

use crate::handles::{Block, Instruction, Value};
use crate::instruction::Kind;
use llvm_sys::LLVMOpcode;
use llvm_sys::core::*;
use llvm_sys::target::{LLVMABISizeOfType, LLVMGetModuleDataLayout};

/// A loop that goes on while a variable, which moves by a constant step, has not reached a
/// loop-invariant bound. It may have other exits too.
pub struct CountedLoop<'ir> {
    pub(crate) header: Block<'ir>,
    pub(crate) latch: Block<'ir>,
    /// The only block outside the loop that leads to the header.
    pub(crate) entry: Block<'ir>,
    /// The phi of the induction variable.
    pub(crate) variable: Instruction<'ir>,
    /// In bytes, if the variable is a pointer.
    pub(crate) step: i64,
    pub(crate) comparison: Instruction<'ir>,
    /// Which of the comparison's operands is the bound.
    pub(crate) bound_operand: usize,
    /// Which of the latch's successors is the header.
    pub(crate) back_slot: usize,
}

impl<'ir> CountedLoop<'ir> {
    /// `blocks` are those of a natural loop, header first.
    pub fn of(blocks: &[Block<'ir>]) -> Option<Self> {
        let header = *blocks.first()?;
        let mut edges = header.instructions().next()?.incoming();
        edges.sort_by_key(|(from, _)| blocks.contains(from));
        let [(entry, _), (latch, _)] = edges[..] else { return None };
        let branch = latch.terminator();
        let back_slot = latch.successors().position(|next| next == header)?;
        if branch.kind() != Kind::Branch
            || blocks.contains(&entry)
            || latch.successors().all(|next| blocks.contains(&next))
        {
            return None;
        }
        let comparison = branch.condition()?.as_instruction()?;
        let relation = comparison.relation()?;
        let is_invariant = |value: Value<'ir>| {
            value.as_instruction().is_none_or(|it| !blocks.contains(&it.block()))
        };
        let bound_operand = comparison.operands().position(is_invariant)?;
        let compared = comparison.operand(1 - bound_operand)?;
        let (variable, step) = header.instructions().find_map(|phi| {
            let next = phi.incoming_from(latch)?;
            let (base, step) = next.as_instruction()?.as_constant_offset()?;
            (base == phi.value() && [base, next].contains(&compared)).then_some((phi, step))
        })?;
        let holds_before_bound =
            if (step > 0) == (bound_operand == 1) { relation.less } else { relation.greater };
        (step != 0 && holds_before_bound == (back_slot == 0)).then_some(Self {
            header,
            latch,
            entry,
            variable,
            step,
            comparison,
            bound_operand,
            back_slot,
        })
    }

    /// The variable's value in the first iteration.
    pub(crate) fn start(&self) -> Option<Value<'ir>> {
        let mut edges = self.variable.incoming().into_iter();
        edges.find(|&(from, _)| from != self.latch).map(|(_, value)| value)
    }

    pub(crate) fn bound(&self) -> Value<'ir> {
        self.comparison.operand(self.bound_operand).expect("a comparison has two operands")
    }

    /// The number of iterations, give or take one, if the start and the bound are constants.
    pub fn constant_trip_count(&self) -> Option<u64> {
        let start = self.start()?.as_integer()?;
        self.bound().as_integer()?.checked_sub(start)?.checked_div(self.step)?.try_into().ok()
    }
}

impl<'ir> Instruction<'ir> {
    /// Each edge of a phi, with its value. Other instructions have none.
    pub fn incoming(self) -> Vec<(Block<'ir>, Value<'ir>)> {
        if self.kind() != Kind::Phi {
            return Vec::new();
        }
        // SAFETY: the instruction is a live phi, which has a block for each operand.
        let block = |index| Block::new(unsafe { LLVMGetIncomingBlock(self.raw, index) });
        self.operands().zip(0..).map(|(value, index)| (block(index), value)).collect()
    }

    pub fn incoming_from(self, block: Block<'ir>) -> Option<Value<'ir>> {
        self.incoming().into_iter().find(|&(from, _)| from == block).map(|(_, value)| value)
    }

    /// If this adds a constant to an integer or a pointer: that value, and the constant.
    fn as_constant_offset(self) -> Option<(Value<'ir>, i64)> {
        let (base, constant) = (self.operand(0)?, self.operand(1)?.as_integer()?);
        if self.opcode() == LLVMOpcode::LLVMAdd as u32 {
            return Some((base, constant));
        }
        if !self.is_gep() || self.operands().len() != 2 {
            return None;
        }
        // SAFETY: the instruction is a live GEP, whose element type has a size.
        let size = unsafe {
            let layout = LLVMGetModuleDataLayout(self.block().module().raw);
            LLVMABISizeOfType(layout, LLVMGetGEPSourceElementType(self.raw))
        };
        Some((base, constant.checked_mul(size.try_into().ok()?)?))
    }
}
