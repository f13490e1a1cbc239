//! Strip mining: turns a counted loop into a nest, whose inner loop runs a limited number of
//! iterations at a time. Only the inner loop's bound changes, so it vectorizes as it did.
//!
//! ```text
//! do { body; i += step } while (i < bound)
//!
//! do {
//!     limit = bound - i > span ? i + span : bound
//!     do { body; i += step } while (i < limit)
//! } while (i < bound)
//! ```

use super::bytes::Operation;
use super::code::{Builder, Phi, UNNAMED};
use crate::handles::{Block, Instruction, Value};
use crate::induction::CountedLoop;
use crate::instruction::Kind;
use llvm_sys::LLVMIntPredicate;
use llvm_sys::core::*;

impl<'ir> CountedLoop<'ir> {
    /// Limits the inner loop to `iterations`, and returns its new preheader. Returns `None` and
    /// changes nothing if the variable is too narrow for that.
    pub fn strip_mine(self, iterations: u32) -> Option<Block<'ir>> {
        let span = self.step.checked_mul(iterations.into())?;
        let width = self.variable.value().integer_width().unwrap_or(64);
        let can_split = matches!(self.entry.terminator().kind(), Kind::Branch | Kind::Switch);
        if !can_split || width > 64 || span.unsigned_abs() >> (width - 1) != 0 {
            return None;
        }
        let slot = self.entry.successors().position(|next| next == self.header)?;
        let before = match self.entry.successors().len() {
            1 => self.entry,
            _ => self.entry.split_critical_edge(slot)?,
        };
        let after = self.latch.insertion_point_on_edge(1 - self.back_slot)?;
        let (outer_header, outer_latch) = (before.split_before(before.terminator()), after.block());
        for phi in self.header.instructions().take_while(|it| it.kind() == Kind::Phi) {
            let outer = Phi::like(outer_header, phi.value());
            for (index, (from, value)) in phi.incoming().into_iter().enumerate() {
                outer.add(if from == self.latch { outer_latch } else { before }, value);
                if from != self.latch {
                    set_operand(phi, index, outer.value());
                }
            }
        }
        let start = self.variable.incoming_from(outer_header)?;
        let limit = self.limit(&Builder::before(outer_header.terminator()), start, span);
        let (branch, compared) =
            (self.latch.terminator(), self.comparison.operand(1 - self.bound_operand)?);
        set_operand(branch, 0, self.compare(&Builder::before(branch), compared, limit));
        let builder = Builder::before(after);
        let is_done = not(&builder, self.goes_on(&builder, compared));
        builder.continue_if(is_done, outer_header);
        Some(outer_header)
    }

    /// The bound of the strip that begins at `start`.
    fn limit(&self, builder: &Builder<'ir>, start: Value<'ir>, span: i64) -> Value<'ir> {
        let bound = self.bound();
        let number =
            |value: Value<'ir>| if value.is_pointer() { builder.to_word(value) } else { value };
        let [low, high] = if span > 0 { [start, bound] } else { [bound, start] }.map(number);
        // SAFETY: the value is live, and is an integer.
        let constant =
            |value: i64| Value::new(unsafe { LLVMConstInt(LLVMTypeOf(low.raw), value as u64, 1) });
        let distance = builder.apply(Operation::Subtract, high, low);
        let is_far = builder.compare(LLVMIntPredicate::LLVMIntUGT, distance, constant(span.abs()));
        let is_cut = builder.apply(Operation::And, self.goes_on(builder, start), is_far);
        let end = match start.is_pointer() {
            true => builder.offset(start, constant(span)),
            false => builder.add(start, constant(span)),
        };
        builder.select(is_cut, end, bound)
    }

    /// Whether the original loop goes on if it compares `value` with its bound.
    fn goes_on(&self, builder: &Builder<'ir>, value: Value<'ir>) -> Value<'ir> {
        let holds = self.compare(builder, value, self.bound());
        if self.back_slot == 0 { holds } else { not(builder, holds) }
    }

    /// The latch's comparison, for other operands.
    fn compare(&self, builder: &Builder<'ir>, value: Value<'ir>, bound: Value<'ir>) -> Value<'ir> {
        let [left, right] = if self.bound_operand == 1 { [value, bound] } else { [bound, value] };
        // SAFETY: the instruction is a live comparison of integers or pointers.
        builder.compare(unsafe { LLVMGetICmpPredicate(self.comparison.raw) }, left, right)
    }
}

fn not<'ir>(builder: &Builder<'ir>, condition: Value<'ir>) -> Value<'ir> {
    // SAFETY: the builder and the value are live.
    Value::new(unsafe { LLVMBuildNot(builder.raw, condition.raw, UNNAMED) })
}

fn set_operand<'ir>(user: Instruction<'ir>, index: usize, value: Value<'ir>) {
    assert!(index < user.operands().len());
    // SAFETY: both are live, and the instruction has that operand.
    unsafe { LLVMSetOperand(user.raw, index as u32, value.raw) }
}
