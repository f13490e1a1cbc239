//! pgokit's runtime writes a raw file as a list of segments, in each of which one thread at a time
//! counts. A segment is a [`SegmentHeader`] followed by a profile.
//!
//! To LLVM, a segment header is a profile without functions, whose padding happens to hold our fields. The
//! padding of a *retired* segment header takes in the whole segment, so that readers skip it.

use crate::profile::Header;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The [`SegmentHeader::tag`] of a segment of version 1.
pub const SEGMENT_TAG: u64 = u64::from_le_bytes(*b"pgokit\0\x01");
/// The [`SegmentHeader::tag`] of the snapshot that `pgokit reset` saves: one retired segment header, over copies of
/// the segments that were in use.
pub const SNAPSHOT_TAG: u64 = u64::from_le_bytes(*b"pgokit\0\x02");
/// The snapshot's name, in the folder of the raw files.
pub const SNAPSHOT_FILE_NAME: &str = "pgokit-reset.profraw";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct SegmentHeader {
    pub header: Header,
    pub tag: u64,
    /// The segment's length with this segment header. Zero in a snapshot.
    pub bytes: u64,
    /// Tells the segment from all others. In a snapshot, the CRC-32 of what follows the segment header.
    pub id: u64,
    /// Equal for two builds of a module only if their counts can be added up.
    pub signature: u64,
    /// Stands for the executable or library, whichever build of it.
    pub module: u64,
    pub owner: Owner,
    pub reserved: [u64; 4],
}

/// The process that took a segment last. Only the runtime reads this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Owner {
    /// Stands for the executable that it ran.
    pub program: u64,
    pub process_id: u64,
    /// Changes at `exec`, which the process id does not.
    pub exec_token: u64,
    /// Not zero once the process has let go of the segment.
    pub has_left: u64,
    /// Stands for the host and the PID namespace in which the id is valid. Zero if not recorded.
    pub namespace: u64,
    /// Not zero if the process holds a lock on the segment's first byte for as long as it maps it.
    pub holds_lock: u64,
    /// Not zero while the process rearranges the value data.
    pub is_rearranging: u64,
}

impl SegmentHeader {
    /// The header's `padding_before_counters` in a segment that is in use.
    pub const PADDING_IN_USE: u64 = (size_of::<Self>() - size_of::<Header>()) as u64;

    /// The segment header that makes readers skip a segment of this many bytes.
    pub fn retired(version: u64, bytes: u64) -> Self {
        let padding_before_counters = bytes.saturating_sub(size_of::<Header>() as u64);
        let header = Header { padding_before_counters, ..Header::empty(version) };
        Self { header, tag: SEGMENT_TAG, bytes, ..Self::default() }
    }

    /// The segment header at the start of `bytes`, whatever its tag.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        Some(Self::read_from_prefix(bytes).ok()?.0)
    }

    pub fn is_in_use(&self) -> bool {
        self.header.padding_before_counters == Self::PADDING_IN_USE
    }
}

// Released files have this size.
const _: () = assert!(size_of::<SegmentHeader>() == 256);
