//! Copies, fills and compares a few bytes in place, without a call.
//!
//! Every piece lies within the call's own bytes, so nothing is touched that the call would not touch.

use super::sizes::Window;
use pgokit_llvm::Value;
use pgokit_llvm::build::{Builder, Bypass, Operation, Way};

/// The arguments that `memcpy`, `memmove`, `memset`, `memcmp` and `bcmp` share.
#[derive(Clone, Copy)]
pub struct Arguments<'ir> {
    pub first: Value<'ir>,
    /// For `memset`, the byte.
    pub second: Value<'ir>,
    pub size: Value<'ir>,
}

/// The way round a call for the sizes of one window.
pub struct Pieces<'ir> {
    pub way: Way<'ir>,
    arguments: Arguments<'ir>,
    bytes: u64,
    /// In rising order, and with no gap between the pieces.
    offsets: Vec<Value<'ir>>,
}

impl<'ir> Pieces<'ir> {
    pub fn open(
        bypass: &Bypass<'ir>,
        arguments: Arguments<'ir>,
        window: Window,
        weights: [u32; 2],
    ) -> Self {
        let (before, bytes) = (bypass.builder(), window.piece_bytes);
        // A smaller size wraps around, and so fails the test too.
        let last = before.apply(Operation::Subtract, arguments.size, before.word(bytes));
        let fits = before.is_at_most(last, before.word(window.sizes().end() - bytes));
        let way = bypass.when(fits, weights);
        let offset = |piece| match piece {
            0 => way.builder.word(0),
            _ if piece + 1 == window.pieces => last,
            _ => way.builder.least(way.builder.word(piece * bytes), last),
        };
        let offsets = (0..window.pieces).map(offset).collect();
        Self { way, arguments, bytes, offsets }
    }

    fn read(&self, start: Value<'ir>) -> Vec<Value<'ir>> {
        let builder = &self.way.builder;
        self.offsets.iter().map(|&at| builder.read(builder.offset(start, at), self.bytes)).collect()
    }

    fn write(&self, values: impl IntoIterator<Item = Value<'ir>>) {
        let builder = &self.way.builder;
        for (&at, value) in self.offsets.iter().zip(values) {
            builder.write(builder.offset(self.arguments.first, at), value);
        }
    }

    /// All is read before anything is written, since the two sides may overlap.
    pub fn copy(&self) {
        self.write(self.read(self.arguments.second));
    }

    pub fn fill(&self) {
        if self.bytes > 0 {
            self.write(std::iter::repeat(
                self.way.builder.repeated(self.arguments.second, self.bytes),
            ));
        }
    }

    fn pairs(&self) -> impl DoubleEndedIterator<Item = (Value<'ir>, Value<'ir>)> {
        self.read(self.arguments.first).into_iter().zip(self.read(self.arguments.second))
    }

    /// The result of `bcmp`.
    pub fn differ(&self) -> Value<'ir> {
        let builder = &self.way.builder;
        let unlike = self.pairs().map(|(left, right)| builder.apply(Operation::Xor, left, right));
        let any = unlike.reduce(|some, more| builder.apply(Operation::Or, some, more));
        builder.to_int(any.map_or(builder.word(0), |any| builder.has_bits(any, self.bytes)))
    }

    /// The result of `memcmp`, for pieces of at most a word.
    pub fn order(&self) -> Value<'ir> {
        let builder = &self.way.builder;
        let words =
            self.pairs().map(|(left, right)| (builder.to_word(left), builder.to_word(right)));
        let deciding = words.rev().reduce(|later, (left, right)| {
            let is_tied = builder.is_equal(left, right);
            (builder.choose(is_tied, later.0, left), builder.choose(is_tied, later.1, right))
        });
        builder.to_int(deciding.map_or(builder.word(0), |pair| first_difference(builder, pair)))
    }
}

/// The first byte that differs, of one little-endian word minus that of the other. C promises only
/// its sign, but this is the very number that glibc and musl return.
fn first_difference<'ir>(builder: &Builder<'ir>, pair: (Value<'ir>, Value<'ir>)) -> Value<'ir> {
    let unlike = builder.apply(Operation::Xor, pair.0, pair.1);
    // Equal words come to their last bytes, whose difference is zero.
    let bit = builder.trailing_zeros(builder.apply(Operation::Or, unlike, builder.word(1 << 63)));
    let shift = builder.apply(Operation::And, bit, builder.word(0b11_1000));
    let [left, right] = [pair.0, pair.1].map(|word| {
        let shifted = builder.apply(Operation::ShiftRight, word, shift);
        builder.apply(Operation::And, shifted, builder.word(0xff))
    });
    builder.apply(Operation::Subtract, left, right)
}
