//! pgokit's runtime writes a raw file as a sequence of segments. A segment is a [`SegmentHeader`]
//! followed by a complete raw profile, and only one thread at a time counts in it.
//!
//! LLVM's tools read a segment header as a profile without functions, and our fields as its
//! padding. In a *retired* segment that padding extends over the whole segment, so that readers
//! skip it.

use crate::profile::Header;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The [`SegmentHeader::tag`] of a segment of version 1.
pub const SEGMENT_TAG: u64 = u64::from_le_bytes(*b"pgokit\0\x01");
/// The [`SegmentHeader::tag`] of the snapshot that `pgokit reset` saves. The snapshot is a single
/// retired segment whose padding holds copies of the segments that were in use.
pub const SNAPSHOT_TAG: u64 = u64::from_le_bytes(*b"pgokit\0\x02");
/// The snapshot's name, in the folder of the raw files.
pub const SNAPSHOT_FILE_NAME: &str = "pgokit-reset.profraw";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct SegmentHeader {
    /// The header of the empty profile that LLVM's tools see.
    pub raw: Header,
    pub tag: u64,
    /// The segment's length, including this header. Zero in a snapshot.
    pub bytes: u64,
    /// Identifies the segment. In a snapshot, this is the CRC-32 of everything after the header.
    pub id: u64,
    /// Equal for two builds of a module only if their counts can be added up.
    pub signature: u64,
    /// Identifies the executable or shared library, and stays the same when that is rebuilt.
    pub module: u64,
    pub owner: Owner,
    pub reserved: [u64; 4],
}

/// The process that most recently claimed a segment. Only the runtime reads this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Owner {
    /// Identifies the executable that the process ran.
    pub program: u64,
    pub process_id: u64,
    /// Changes at `exec`, which the process id does not.
    pub exec_token: u64,
    /// Nonzero once the process has released the segment.
    pub has_left: u64,
    /// Identifies the host and the PID namespace of `process_id`. Zero if not recorded.
    pub namespace: u64,
    /// Not zero if the process holds a lock on the segment's first byte for as long as it maps it.
    pub holds_lock: u64,
    /// Not zero while the process rearranges the value data.
    pub is_rearranging: u64,
}

impl SegmentHeader {
    /// The value of `padding_before_counters` in a segment that is in use.
    pub const PADDING_IN_USE: u64 = (size_of::<Self>() - size_of::<Header>()) as u64;

    /// A header that makes readers skip a segment of this many bytes.
    pub fn retired(version: u64, bytes: u64) -> Self {
        let padding_before_counters = bytes.saturating_sub(size_of::<Header>() as u64);
        let raw = Header { padding_before_counters, ..Header::empty(version) };
        Self { raw, tag: SEGMENT_TAG, bytes, ..Self::default() }
    }

    /// Reads the header at the start of `bytes`, without checking its tag.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        Some(Self::read_from_prefix(bytes).ok()?.0)
    }

    pub fn is_in_use(&self) -> bool {
        self.raw.padding_before_counters == Self::PADDING_IN_USE
    }
}

// Files written by released versions depend on this size.
const _: () = assert!(size_of::<SegmentHeader>() == 256);
