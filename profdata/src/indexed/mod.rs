//! Indexed profiles: what compilers and `llvm-cov` read.

mod header;
mod read;
mod table;
mod write;

pub use read::IndexedProfile;
pub(crate) use read::read;
pub(crate) use table::PlainRecord;
pub(crate) use write::{MAX_SITE_VALUES, write};

/// The first version with each part of the format.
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
    pub const UNIFORMITY: u32 = 14;
}

pub(crate) const NEWEST_VERSION: u32 = 14;
