//! The header of a profile, and its records.

use crate::values::{SiteCounts, ValueKind};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Starts a profile from a target with 64-bit pointers.
pub const MAGIC: u64 = u64::from_be_bytes(*b"\xfflprofr\x81");

/// The version that these structs describe, which LLVM 19 to 22 write.
pub const VERSION: u32 = 10;

/// The bits of [`Header::version`] that say how the program was instrumented.
pub mod flag {
    /// The edges that enter loops always have counters.
    pub const LOOP_ENTRIES: u64 = 1 << 55;
    /// Counters were placed in the IR, and not by the front end.
    pub const IR_LEVEL: u64 = 1 << 56;
    /// Counters were placed after inlining.
    pub const CONTEXT_SENSITIVE: u64 = 1 << 57;
    /// Each function's first counter is that of its entry.
    pub const ENTRY_FIRST: u64 = 1 << 58;
    /// Records and names are in the program's debug information.
    pub const DEBUG_INFO_CORRELATION: u64 = 1 << 59;
    /// A counter is one byte, which changes from 255 to zero when its code runs.
    pub const SINGLE_BYTE_COVERAGE: u64 = 1 << 60;
    /// Only the entries of functions have counters.
    pub const FUNCTION_ENTRY_ONLY: u64 = 1 << 61;
    /// The first eight bytes of each function's counters are the timestamp of its first call.
    pub const TEMPORAL: u64 = 1 << 63;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Header {
    pub magic: u64,
    /// The version in the low half, and [`flag`]s in the high half.
    pub version: u64,
    pub binary_ids_bytes: u64,
    pub record_count: u64,
    pub padding_before_counters: u64,
    pub counter_count: u64,
    pub padding_after_counters: u64,
    pub bitmap_bytes: u64,
    pub padding_after_bitmaps: u64,
    pub names_bytes: u64,
    /// The offset of the counters section from the first record: LLVM's `CountersDelta`. Readers
    /// subtract it from each record's relative counter pointer.
    pub counters_delta: u64,
    /// The same for the bitmaps: LLVM's `BitmapDelta`.
    pub bitmaps_delta: u64,
    /// The address of the names, which no reader needs.
    pub names_delta: u64,
    pub vtable_count: u64,
    pub vtable_names_bytes: u64,
    pub last_value_kind: u64,
}

impl Header {
    /// The header of a profile without functions.
    pub fn empty(version: u64) -> Self {
        Self { magic: MAGIC, version, last_value_kind: ValueKind::VTable as u64, ..Self::default() }
    }
}

/// Describes one function, both in the section `__llvm_prf_data` and in a profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct ProfileData {
    /// The first eight bytes of the name's MD5.
    pub name_hash: u64,
    /// The hash of the function's CFG.
    pub cfg_hash: u64,
    /// The distance from this record to the function's counters.
    pub counters: u64,
    /// The distance from this record to the function's MC/DC bitmap.
    pub bitmap: u64,
    /// The function's address, by which indirect call targets are resolved to names, or zero.
    pub function: u64,
    /// For the runtime's own use. It means nothing in a file.
    pub values: u64,
    pub counter_count: u32,
    pub sites: SiteCounts,
    pub padding: u16,
    pub bitmap_bytes: u32,
}

/// Describes one vtable, both in the section `__llvm_prf_vtab` and in a profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct VTableRecord {
    pub name_hash: u64,
    /// Where the vtable starts. Objects point into its middle.
    pub address: u64,
    pub bytes: u32,
    pub padding: u32,
}

// The sizes that follow from LLVM's `InstrProfData.inc`.
const _: () = assert!(size_of::<Header>() == 128);
const _: () = assert!(size_of::<ProfileData>() == 64);
const _: () = assert!(size_of::<VTableRecord>() == 24);
