//! The formats of instrumentation profiles, and what each indexed version added.

/// The first indexed version with each part of the format.
pub(crate) mod since {
    pub const SEVERAL_HASHES: u32 = 2;
    pub const VALUES: u32 = 3;
    pub const SUMMARY: u32 = 4;
    pub const MEMPROF: u32 = 8;
    pub const BINARY_IDS: u32 = 9;
    pub const TRACES: u32 = 10;
    pub const BITMAPS: u32 = 11;
    pub const VTABLES: u32 = 12;
    /// Bitmaps take one byte for each byte, not a word, and a GPU's uniformity bits follow them.
    pub const MASKED_HASHES: u32 = 13;
    pub const UNIFORMITY: u32 = 14;
}

pub(crate) const NEWEST_VERSION: u32 = 14;
/// The oldest indexed version that can be written.
pub(crate) const OLDEST_WRITTEN: u32 = 7;

/// A file format, with its version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Format {
    /// What instrumented programs write. Versions 4 to 11 can be read.
    Raw(u32),
    /// What compilers read. Versions 1 to 14 can be read, and 7 to 14 written.
    Indexed(u32),
    /// LLVM's text format.
    Text,
}

impl Format {
    /// The newest indexed format that this major version of LLVM reads; `None` before LLVM 12.
    pub fn for_llvm(major: u32) -> Option<Self> {
        Some(Self::Indexed(match major {
            ..12 => return None,
            12..=14 => 7,
            15..=18 => major - 7,
            19..=21 => 12,
            22 => 13,
            23.. => NEWEST_VERSION,
        }))
    }
}
