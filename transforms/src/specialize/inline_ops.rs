//! Generates inline code that copies, fills or compares a few bytes.
//!
//! Every access lies within the buffers that the call was given, so the inline code touches no
//! memory that the call could not touch.

use super::sizes::SizeRange;
use pgokit_llvm::Value;
use pgokit_llvm::build::{Builder, InlineCase, Operation, VersionedCall};

/// The arguments that `memcpy`, `memmove`, `memset`, `memcmp` and `bcmp` share.
#[derive(Clone, Copy)]
pub struct Arguments<'ir> {
    pub first: Value<'ir>,
    /// For `memset`, the byte.
    pub second: Value<'ir>,
    pub size: Value<'ir>,
}

/// Builds the inline case for one range of sizes.
pub struct Pieces<'ir> {
    pub case: InlineCase<'ir>,
    arguments: Arguments<'ir>,
    bytes: u64,
    /// The offset of each piece, in ascending order. Pieces may overlap, but leave no gap.
    offsets: Vec<Value<'ir>>,
}

impl<'ir> Pieces<'ir> {
    pub fn new(
        versioned: &VersionedCall<'ir>,
        arguments: Arguments<'ir>,
        size_range: SizeRange,
        weights: [u32; 2],
    ) -> Self {
        let (before, bytes) = (versioned.builder(), size_range.piece_bytes);
        // A smaller size wraps around, and so fails the test too.
        let last = before.apply(Operation::Subtract, arguments.size, before.word(bytes));
        let fits = before.is_at_most(last, before.word(size_range.sizes().end() - bytes));
        let case = versioned.when(fits, weights);
        let offset = |piece| match piece {
            0 => case.builder.word(0),
            _ if piece + 1 == size_range.pieces => last,
            _ => case.builder.umin(case.builder.word(piece * bytes), last),
        };
        let offsets = (0..size_range.pieces).map(offset).collect();
        Self { case, arguments, bytes, offsets }
    }

    fn read(&self, start: Value<'ir>) -> Vec<Value<'ir>> {
        let builder = &self.case.builder;
        self.offsets.iter().map(|&at| builder.read(builder.offset(start, at), self.bytes)).collect()
    }

    fn write(&self, values: impl IntoIterator<Item = Value<'ir>>) {
        let builder = &self.case.builder;
        for (&at, value) in self.offsets.iter().zip(values) {
            builder.write(builder.offset(self.arguments.first, at), value);
        }
    }

    /// All loads come before the first store, since the buffers of `memmove` may overlap.
    pub fn copy(&self) {
        self.write(self.read(self.arguments.second));
    }

    pub fn fill(&self) {
        if self.bytes > 0 {
            let value = self.case.builder.splat(self.arguments.second, self.bytes);
            self.write(std::iter::repeat(value));
        }
    }

    fn pairs(&self) -> impl DoubleEndedIterator<Item = (Value<'ir>, Value<'ir>)> {
        self.read(self.arguments.first).into_iter().zip(self.read(self.arguments.second))
    }

    /// The result of `bcmp`.
    pub fn bcmp(&self) -> Value<'ir> {
        let builder = &self.case.builder;
        let xor = self.pairs().map(|(left, right)| builder.apply(Operation::Xor, left, right));
        let any = xor.reduce(|some, more| builder.apply(Operation::Or, some, more));
        builder.to_int(any.map_or(builder.word(0), |any| builder.any_bit_set(any, self.bytes)))
    }

    /// The result of `memcmp`, for pieces of at most a word.
    pub fn memcmp(&self) -> Value<'ir> {
        let builder = &self.case.builder;
        let words =
            self.pairs().map(|(left, right)| (builder.to_word(left), builder.to_word(right)));
        let deciding = words.rev().reduce(|later, (left, right)| {
            let is_tied = builder.is_equal(left, right);
            (builder.select(is_tied, later.0, left), builder.select(is_tied, later.1, right))
        });
        builder.to_int(deciding.map_or(builder.word(0), |pair| first_difference(builder, pair)))
    }
}

/// The difference between the first bytes in which two little-endian words differ. C specifies only
/// the sign of the result of `memcmp`, but glibc and musl return exactly this number.
fn first_difference<'ir>(builder: &Builder<'ir>, pair: (Value<'ir>, Value<'ir>)) -> Value<'ir> {
    let xor = builder.apply(Operation::Xor, pair.0, pair.1);
    // Setting the top bit makes equal words select their last bytes, whose difference is zero.
    let bit = builder.trailing_zeros(builder.apply(Operation::Or, xor, builder.word(1 << 63)));
    let shift = builder.apply(Operation::And, bit, builder.word(0b11_1000));
    let [left, right] = [pair.0, pair.1].map(|word| {
        let shifted = builder.apply(Operation::ShiftRight, word, shift);
        builder.apply(Operation::And, shifted, builder.word(0xff))
    });
    builder.apply(Operation::Subtract, left, right)
}
