//! The words with a meaning of their own in text.

pub(super) const VTABLES: &[u8] = b"vtables";
pub(super) const CHECKSUM: &[u8] = b"!CFGChecksum:";
pub(super) const ATTRIBUTES: &[u8] = b"!Attributes:";
/// Marks a function with nothing inlined. It is only for people to read.
pub(super) const FLAT: &[u8] = b"!Flat";
