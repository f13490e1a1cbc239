//! The binary formats of sample profiles, in which every number is a LEB128.
//!
//! The plain format is a summary, a table of names, and the functions. The extensible one has the
//! same parts and more as sections, each of which may be compressed.

mod read;
mod sections;
mod write;

pub(super) use read::{read_extensible, read_plain};
pub use sections::SectionTable;
pub use write::{BinaryOptions, write_extensible, write_plain};
