//! Places in a function that are finer than a line.
//!
//! LLVM's format knows lines and discriminators. A program that was built without
//! `-fdebug-info-for-profiling` has no discriminators, as does any from stable rustc, but it has
//! columns. So a profile of ours lists each place a second time, with its column in the high bits of a
//! discriminator that no compiler looks up.

use crate::samples::{Location, Samples};
use serde::{Deserialize, Serialize};

const HAS_COLUMN: u32 = 1 << 31;
const DISCRIMINATOR_BITS: u32 = 12;
const DISCRIMINATOR_MASK: u32 = (1 << DISCRIMINATOR_BITS) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Point {
    /// Counted from the function's first line, modulo 2^16 as in LLVM.
    pub line: u16,
    /// Zero if it is unknown.
    pub column: u16,
    /// The base discriminator.
    pub discriminator: u16,
}

/// The first two numbers that LLVM packs into a discriminator: the base discriminator, and the factor
/// by which the code was unrolled or vectorized. `llvm/Support/Discriminator.h` defines the encoding.
pub fn unpack_discriminator(packed: u32) -> (u16, u16) {
    let split = |bits: u32| match (bits & 1, bits & 0x40) {
        (1, _) => (0, bits >> 1),
        (_, 0) => (bits >> 1 & 0x1f, bits >> 7),
        _ => (bits >> 1 & 0x1f | bits >> 2 & 0xfe0, bits >> 14),
    };
    let (base, rest) = split(packed);
    (base as u16, split(rest).0.max(1) as u16)
}

impl Point {
    /// `discriminator` is as the debug information has it.
    pub fn new(first_line: u32, line: u32, column: u32, discriminator: u32) -> Self {
        let (line, column) = (line.wrapping_sub(first_line) as u16, column as u16);
        Self { line, column, discriminator: unpack_discriminator(discriminator).0 }
    }

    pub(crate) fn of(Location { line, discriminator }: Location) -> Self {
        let column =
            if has_column(discriminator) { discriminator >> DISCRIMINATOR_BITS } else { 0 };
        let discriminator = (discriminator & DISCRIMINATOR_MASK) as u16;
        Self { line: line as u16, column: column as u16, discriminator }
    }

    /// The location that compilers look up.
    pub(crate) fn without_column(self) -> Location {
        Location { line: self.line.into(), discriminator: self.discriminator.into() }
    }

    pub(crate) fn with_column(self) -> Location {
        let mut location = self.without_column();
        location.discriminator |= HAS_COLUMN | u32::from(self.column) << DISCRIMINATOR_BITS;
        location
    }
}

fn has_column(discriminator: u32) -> bool {
    discriminator & HAS_COLUMN != 0
}

impl Location {
    pub(crate) fn has_column(self) -> bool {
        has_column(self.discriminator)
    }
}

impl Samples {
    /// The function's own counts, by column where it has columns.
    pub(crate) fn points(&self) -> impl Iterator<Item = (Point, u64)> {
        let has_columns = self.has_columns();
        let finest = self.lines.iter().filter(move |(at, _)| at.has_column() == has_columns);
        finest.map(|&(location, count)| (Point::of(location), count))
    }

    pub(crate) fn has_columns(&self) -> bool {
        self.lines.iter().any(|(location, _)| location.has_column())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discriminators_unpack_as_in_llvm() {
        let packed = [0, 2, 0x3e, 0xc0, 0x3ffe, 0x11, 0x404];
        let expected = [(0, 1), (1, 1), (31, 1), (32, 1), (4095, 1), (0, 4), (2, 4)];
        assert_eq!(packed.map(unpack_discriminator), expected);
    }
}
