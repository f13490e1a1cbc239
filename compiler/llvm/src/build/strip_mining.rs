//! Strip mining: turns a counted loop into a nest, whose inner loop runs a limited number of
//! iterations at a time. Only the inner loop's bound changes, so it vectorizes as it did.
//! The nest is a second version of the loop, since setting it up would slow down short runs.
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
use super::region::copy_region;
use crate::handles::{Block, Value};
use crate::induction::CountedLoop;
use crate::instruction::Kind;
use llvm_sys::LLVMIntPredicate;
use llvm_sys::core::*;

/// The two versions of a loop, with blocks in the same order.
pub struct Versions<'ir> {
    /// That of the original loop, which now runs only if it is short.
    pub short_preheader: Block<'ir>,
    /// Those of the inner loop of the nest.
    pub long_preheader: Block<'ir>,
    pub long_blocks: Vec<Block<'ir>>,
}

impl<'ir> CountedLoop<'ir> {
    /// Adds a strip-mined version for runs of over `iterations`. `blocks` are those of the loop, header
    /// first, and only the latch may leave them. Returns `None` if the variable is too narrow, or the
    /// entry edge cannot be split.
    pub fn strip_mine(self, blocks: &[Block<'ir>], iterations: u32) -> Option<Versions<'ir>> {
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
        let (short_preheader, exit) = (before.split_before(before.terminator()), after.block());
        exit.split_before(after);
        let copies = copy_region(&[&[short_preheader], blocks, &[exit]].concat());
        let builder = Builder::before(before.terminator());
        let is_short = not(&builder, self.is_far(&builder, self.start()?, span));
        builder.continue_if(is_short, copies[0]);
        // Neither version may look cold, or it would lose its alignment and its registers.
        before.terminator().remove_metadata("prof");
        let long_blocks = copies[1..=blocks.len()].to_vec();
        let long_preheader = Self::of(&long_blocks)?.nest(span)?;
        Some(Versions { short_preheader, long_preheader, long_blocks })
    }

    /// The loop must have a preheader and a dedicated exit. Returns the inner loop's preheader.
    fn nest(self, span: i64) -> Option<Block<'ir>> {
        let (before, after) = (self.entry, self.latch.insertion_point_on_edge(1 - self.back_slot)?);
        let (outer_header, outer_latch) = (before.split_before(before.terminator()), after.block());
        for phi in self.header.instructions().take_while(|it| it.kind() == Kind::Phi) {
            let outer = Phi::like(outer_header, phi.value());
            for (index, (from, value)) in phi.incoming().into_iter().enumerate() {
                outer.add(if from == self.latch { outer_latch } else { before }, value);
                if from != self.latch {
                    phi.set_operand(index, outer.value());
                }
            }
        }
        let start = self.start()?;
        let limit = self.limit(&Builder::before(outer_header.terminator()), start, span);
        let (branch, compared) =
            (self.latch.terminator(), self.comparison.operand(1 - self.bound_operand)?);
        branch.set_operand(0, self.compare(&Builder::before(branch), compared, limit));
        let builder = Builder::before(after);
        let is_done = not(&builder, self.goes_on(&builder, compared));
        builder.continue_if(is_done, outer_header);
        Some(outer_header)
    }

    /// The bound of the strip that begins at `start`.
    fn limit(&self, builder: &Builder<'ir>, start: Value<'ir>, span: i64) -> Value<'ir> {
        let is_far = self.is_far(builder, start, span);
        let is_cut = builder.apply(Operation::And, self.goes_on(builder, start), is_far);
        let end = match start.is_pointer() {
            true => builder.offset(start, builder.word(span as u64)),
            false => builder.add(start, constant_like(start, span)),
        };
        builder.select(is_cut, end, self.bound())
    }

    /// Whether the bound is more than `span` ahead of `start`, or behind it.
    fn is_far(&self, builder: &Builder<'ir>, start: Value<'ir>, span: i64) -> Value<'ir> {
        let number =
            |value: Value<'ir>| if value.is_pointer() { builder.to_word(value) } else { value };
        let [low, high] =
            if span > 0 { [start, self.bound()] } else { [self.bound(), start] }.map(number);
        let distance = builder.apply(Operation::Subtract, high, low);
        builder.compare(LLVMIntPredicate::LLVMIntUGT, distance, constant_like(distance, span.abs()))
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

fn constant_like(integer: Value<'_>, value: i64) -> Value<'_> {
    assert!(integer.integer_width().is_some());
    // SAFETY: the value is a live integer.
    Value::new(unsafe { LLVMConstInt(LLVMTypeOf(integer.raw), value as u64, 1) })
}
