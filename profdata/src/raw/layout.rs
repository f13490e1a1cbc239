//! How each raw version and target differs from the structs of `pgokit_raw_format`, which describe
//! version 10 with 64-bit pointers. Every file is converted into those structs. The reference is
//! `InstrProfData.inc` in each LLVM release.

use crate::cursor::{Cursor, Endian};
use crate::error::{Error, ErrorKind, Result};
use crate::kind::{UPGRADE, unsupported};
use crate::record::VALUE_KINDS;
use pgokit_raw_format::values::PerKind;
use pgokit_raw_format::{Header, ProfileData, VERSION, VTableRecord};
use std::mem::offset_of;
use zerocopy::FromBytes;

const VERSIONS: std::ops::RangeInclusive<u32> = 4..=11;

/// The first version with each part of the format.
pub(super) mod since {
    pub const PADDING: u32 = 5;
    pub const BINARY_IDS_LAST: u32 = 6;
    pub const BINARY_IDS_FIRST: u32 = 7;
    pub const RELATIVE_POINTERS: u32 = 8;
    pub const BITMAPS: u32 = 9;
    pub const VTABLES: u32 = 10;
    pub const UNIFORM_COUNTERS: u32 = 11;
}

/// The fields of the header that older versions lack, and the first version with each.
const LATER_FIELDS: [(usize, u32); 8] = [
    (offset_of!(Header, binary_ids_bytes), since::BINARY_IDS_FIRST),
    (offset_of!(Header, padding_before_counters), since::PADDING),
    (offset_of!(Header, padding_after_counters), since::PADDING),
    (offset_of!(Header, bitmap_bytes), since::BITMAPS),
    (offset_of!(Header, padding_after_bitmaps), since::BITMAPS),
    (offset_of!(Header, bitmaps_delta), since::BITMAPS),
    (offset_of!(Header, vtable_count), since::VTABLES),
    (offset_of!(Header, vtable_names_bytes), since::VTABLES),
];

/// Reads a header of any version. The fields that it lacks are zero.
pub(super) fn read_header(cursor: &mut Cursor<'_>) -> Result<Header> {
    const WHAT: &str = "the header";
    let mut ahead = *cursor;
    ahead.take(offset_of!(Header, version) as u64, WHAT)?;
    let (version_at, version) = (ahead.offset(), ahead.u64(WHAT)? as u32);
    if !VERSIONS.contains(&version) {
        let (oldest, newest) = VERSIONS.into_inner();
        let cause =
            format!("raw profile version {version} is unknown ({oldest} to {newest} are known)");
        return Err(Error::new(ErrorKind::Unsupported, cause).at(version_at).fix(UPGRADE));
    }
    let mut words = [0; size_of::<Header>() / 8];
    let [mut uniform_counters, mut padding_after_uniform] = [0; 2];
    for (field, word) in (0..).step_by(8).zip(&mut words) {
        if field == offset_of!(Header, names_bytes) && version >= since::UNIFORM_COUNTERS {
            [uniform_counters, padding_after_uniform] = [cursor.u64(WHAT)?, cursor.u64(WHAT)?];
            let _their_origin = cursor.u64(WHAT)?;
        }
        if !LATER_FIELDS.iter().any(|&(later, since)| later == field && version < since) {
            *word = cursor.u64(WHAT)?;
        }
    }
    let mut header: Header = zerocopy::transmute!(words);
    if version == since::BINARY_IDS_LAST {
        header.binary_ids_bytes = cursor.u64(WHAT)?;
    }
    if header.last_value_kind >= VALUE_KINDS as u64 {
        let cause = format!("value kind {} is unknown", header.last_value_kind);
        return Err(Error::damaged(cursor.offset() - 8, cause));
    }
    if uniform_counters > 0 {
        return Err(unsupported("GPU profiles with uniform counters"));
    }
    header.padding_after_bitmaps =
        header.padding_after_bitmaps.saturating_add(padding_after_uniform);
    Ok(header)
}

/// Where the fields of a function's record lie in one file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    pub version: u32,
    endian: Endian,
    pub pointer_bytes: usize,
    value_kinds: usize,
    pub has_relative_pointers: bool,
    /// Whether the bytes are a [`ProfileData`] as they stand.
    is_native: bool,
    bitmap: usize,
    function: usize,
    counter_count: usize,
    sites: usize,
    bitmap_bytes: usize,
    pub record_bytes: usize,
}

impl Layout {
    pub fn new(header: &Header, endian: Endian, pointer_bytes: usize) -> Self {
        let version = header.version as u32;
        let has = |since| usize::from(version >= since);
        // Hand-made files of later versions leave the last kind at zero, and LLVM ignores it.
        let value_kinds = match version {
            since::VTABLES.. => 3,
            since::PADDING.. => 2,
            _ => header.last_value_kind as usize + 1,
        };
        // The pointer fields are adjacent. In versions with uniform counters, their pointer comes
        // second.
        let among_pointers = |field: usize| {
            let first = offset_of!(ProfileData, counters);
            let missing =
                if field > offset_of!(ProfileData, bitmap) { 1 - has(since::BITMAPS) } else { 0 };
            first + pointer_bytes * ((field - first) / 8 + has(since::UNIFORM_COUNTERS) - missing)
        };
        let counter_count = among_pointers(offset_of!(ProfileData, counter_count));
        let sites =
            counter_count + offset_of!(ProfileData, sites) - offset_of!(ProfileData, counter_count);
        // A GPU's wave size follows the numbers of sites.
        let bitmap_bytes =
            (sites + 2 * (value_kinds + has(since::UNIFORM_COUNTERS))).next_multiple_of(4);
        Self {
            version,
            endian,
            pointer_bytes,
            value_kinds,
            has_relative_pointers: version >= since::RELATIVE_POINTERS,
            is_native: version == VERSION
                && pointer_bytes == 8
                && endian.u16(&1_u16.to_ne_bytes()) == 1,
            bitmap: among_pointers(offset_of!(ProfileData, bitmap)),
            function: among_pointers(offset_of!(ProfileData, function)),
            counter_count,
            sites,
            bitmap_bytes,
            record_bytes: (bitmap_bytes + 4 * has(since::BITMAPS)).next_multiple_of(8),
        }
    }

    /// `bytes` has [`Self::record_bytes`].
    #[inline(always)]
    pub fn record(&self, bytes: &[u8]) -> ProfileData {
        if self.is_native
            && let Ok(record) = ProfileData::read_from_bytes(bytes)
        {
            return record;
        }
        let (endian, has_bitmaps) = (self.endian, self.version >= since::BITMAPS);
        let sites = |kind| {
            if kind < self.value_kinds { endian.u16(&bytes[self.sites + 2 * kind..]) } else { 0 }
        };
        ProfileData {
            name_hash: endian.u64(&bytes[offset_of!(ProfileData, name_hash)..]),
            cfg_hash: endian.u64(&bytes[offset_of!(ProfileData, cfg_hash)..]),
            counters: self.pointer(bytes, offset_of!(ProfileData, counters)),
            bitmap: if has_bitmaps { self.pointer(bytes, self.bitmap) } else { 0 },
            function: self.pointer(bytes, self.function),
            counter_count: endian.u32(&bytes[self.counter_count..]),
            sites: PerKind(std::array::from_fn(sites)),
            bitmap_bytes: if has_bitmaps { endian.u32(&bytes[self.bitmap_bytes..]) } else { 0 },
            ..ProfileData::default()
        }
    }

    fn vtable_size_at(&self) -> usize {
        offset_of!(VTableRecord, address) + self.pointer_bytes
    }

    pub fn vtable_bytes(&self) -> usize {
        (self.vtable_size_at() + 4).next_multiple_of(8)
    }

    pub fn vtable(&self, bytes: &[u8]) -> VTableRecord {
        VTableRecord {
            name_hash: self.endian.u64(&bytes[offset_of!(VTableRecord, name_hash)..]),
            address: self.pointer(bytes, offset_of!(VTableRecord, address)),
            bytes: self.endian.u32(&bytes[self.vtable_size_at()..]),
            padding: 0,
        }
    }

    #[inline(always)]
    fn pointer(&self, bytes: &[u8], at: usize) -> u64 {
        match self.pointer_bytes {
            8 => self.endian.u64(&bytes[at..]),
            _ => self.endian.u32(&bytes[at..]).into(),
        }
    }
}
