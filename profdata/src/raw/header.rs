//! Finds the sections of a raw profile, and reads its fixed-size records.

use crate::cursor::{Cursor, Endian, padding};
use crate::detect::raw_target;
use crate::error::{Error, ErrorKind, Result};
use crate::kind::{Kind, UPGRADE, unsupported};
use crate::record::VALUE_KINDS;
use crate::sections::read_binary_ids;

const VERSIONS: std::ops::RangeInclusive<u32> = 4..=11;

/// The first version with each part of the format.
mod since {
    pub const PADDING: u32 = 5;
    pub const BINARY_IDS_LAST: u32 = 6;
    pub const BINARY_IDS_FIRST: u32 = 7;
    pub const RELATIVE_POINTERS: u32 = 8;
    pub const BITMAPS: u32 = 9;
    pub const VTABLES: u32 = 10;
    pub const UNIFORM_COUNTERS: u32 = 11;
}

/// Where the fields of a function's record lie, which depends on the version and the target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Shape {
    pub version: u32,
    endian: Endian,
    pointer: usize,
    value_kinds: usize,
    has_relative_pointers: bool,
    bitmap_pointer: usize,
    function: usize,
    counter_count: usize,
    bitmap_bytes: usize,
    size: usize,
}

impl Shape {
    fn new(version: u32, endian: Endian, pointer: usize, value_kinds: usize) -> Self {
        let has = |since| usize::from(version >= since);
        let bitmap_pointer = 16 + pointer * (1 + has(since::UNIFORM_COUNTERS));
        let function = bitmap_pointer + pointer * has(since::BITMAPS);
        let counter_count = function + 2 * pointer;
        // A GPU's wave size follows the numbers of sites.
        let sites_end = counter_count + 4 + 2 * (value_kinds + has(since::UNIFORM_COUNTERS));
        let bitmap_bytes = sites_end.next_multiple_of(4);
        let size = (bitmap_bytes + 4 * has(since::BITMAPS)).next_multiple_of(8);
        Self {
            version,
            endian,
            pointer,
            value_kinds,
            has_relative_pointers: version >= since::RELATIVE_POINTERS,
            bitmap_pointer,
            function,
            counter_count,
            bitmap_bytes,
            size,
        }
    }

    #[inline(always)]
    fn u64(&self, record: &[u8], at: usize) -> u64 {
        self.endian.u64(field(record, at))
    }

    #[inline(always)]
    fn u32(&self, record: &[u8], at: usize) -> u32 {
        self.endian.u32(field(record, at))
    }

    #[inline(always)]
    fn address(&self, record: &[u8], at: usize) -> u64 {
        if self.pointer == 8 { self.u64(record, at) } else { self.u32(record, at).into() }
    }
}

#[inline(always)]
fn field<const N: usize>(record: &[u8], at: usize) -> [u8; N] {
    record.get(at..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}

/// What a function's record says, apart from its address. It is the same in every run of a binary.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stored {
    pub name_hash: u64,
    pub hash: u64,
    /// Bytes into the counters and the bitmaps.
    pub counters_at: u64,
    pub bitmap_at: u64,
    pub counter_count: u32,
    pub bitmap_bytes: u32,
    pub sites: [u16; VALUE_KINDS],
}

/// A vtable's name hash, address and size.
pub(crate) type StoredVTable = (u64, u64, u32);

/// One profile of a raw file, checked as far as its header goes.
pub(crate) struct RawProfile<'a> {
    pub shape: Shape,
    pub kind: Kind,
    ids: Cursor<'a>,
    pub data: Cursor<'a>,
    pub counters: Cursor<'a>,
    pub bitmaps: &'a [u8],
    pub names: Cursor<'a>,
    vtables: &'a [u8],
    pub vtable_names: Cursor<'a>,
    /// What a record's counter and bitmap pointers are measured from.
    pub origins: [u64; 2],
    /// The rest of the file, which starts with the value data. Only the records tell its length.
    pub values: Cursor<'a>,
}

/// Shows `visit` each profile. It must read the value data, so that the next profile can be found.
pub(crate) fn for_each_profile<'a>(
    file: &'a [u8],
    mut visit: impl FnMut(&mut RawProfile<'a>) -> Result<()>,
) -> Result<()> {
    let mut cursor = Cursor::new(file, Endian::Little);
    while !cursor.is_empty() {
        let mut profile = RawProfile::parse(cursor)?;
        visit(&mut profile)?;
        cursor = profile.values;
        let before_padding = cursor;
        cursor.skip_padding();
        // A running program may have begun a new profile in the zeros while we were reading them.
        if raw_target(cursor.rest()).is_none() {
            cursor = before_padding;
            cursor.skip_padding();
        }
    }
    Ok(())
}

impl<'a> RawProfile<'a> {
    pub fn parse(mut cursor: Cursor<'a>) -> Result<Self> {
        const WHAT: &str = "the header";
        let start = cursor.offset();
        let Some((endian, pointer)) = raw_target(cursor.rest()).filter(|_| start.is_multiple_of(8))
        else {
            return Err(Error::damaged(start, "what follows a profile is not another one"));
        };
        cursor.endian = endian;
        cursor.u64(WHAT)?;
        let word = cursor.u64(WHAT)?;
        let version = word as u32;
        if !VERSIONS.contains(&version) {
            let (oldest, newest) = VERSIONS.into_inner();
            let cause = format!(
                "raw profile version {version} is unknown ({oldest} to {newest} are known)"
            );
            return Err(Error::new(ErrorKind::Unsupported, cause).at(start + 8).mend(UPGRADE));
        }
        let kind = Kind::from_version_word(word, start + 8)?;
        let mut field = |since| if version >= since { cursor.u64(WHAT) } else { Ok(0) };
        let mut ids_bytes = field(since::BINARY_IDS_FIRST)?;
        let (functions, before_counters) = (field(0)?, field(since::PADDING)?);
        let (counters, after_counters) = (field(0)?, field(since::PADDING)?);
        let (bitmap_bytes, after_bitmaps) = (field(since::BITMAPS)?, field(since::BITMAPS)?);
        let (uniform, after_uniform) =
            (field(since::UNIFORM_COUNTERS)?, field(since::UNIFORM_COUNTERS)?);
        let (_uniform_origin, names_bytes) = (field(since::UNIFORM_COUNTERS)?, field(0)?);
        let (origins, _names_origin) = ([field(0)?, field(since::BITMAPS)?], field(0)?);
        let (vtables, vtable_names_bytes) = (field(since::VTABLES)?, field(since::VTABLES)?);
        let last_kind = field(0)?;
        if version == since::BINARY_IDS_LAST {
            ids_bytes = field(0)?;
        }
        if last_kind >= VALUE_KINDS as u64 {
            return Err(Error::damaged(
                cursor.offset() - 8,
                format_args!("value kind {last_kind} is unknown"),
            ));
        }
        if functions == 0 && counters > 0 && names_bytes == 0 {
            return Err(unsupported("profiles that need binary or debug-info correlation"));
        }
        if uniform > 0 {
            return Err(unsupported("GPU profiles with uniform counters"));
        }
        // Hand-made files of later versions leave this field at zero, and LLVM ignores it.
        let value_kinds = match version {
            since::VTABLES.. => 3,
            since::PADDING.. => 2,
            _ => last_kind as usize + 1,
        };
        let shape = Shape::new(version, endian, pointer, value_kinds);
        let counter_bytes = if kind.single_byte_coverage { 1 } else { 8 };
        let vtable_bytes = (12 + pointer as u64).next_multiple_of(8);
        let mut section = |bytes: u64, after: u64, what| -> Result<Cursor<'a>> {
            let section = cursor.section(bytes, what)?;
            // Some old writers left out the padding at the end of a file.
            cursor.take(if cursor.is_empty() && after < 8 { 0 } else { after }, "padding")?;
            Ok(section)
        };
        let mut profile = Self {
            shape,
            kind,
            ids: section(ids_bytes, 0, "the binary IDs")?,
            data: section(
                functions.saturating_mul(shape.size as u64),
                before_counters,
                "the functions' records",
            )?,
            counters: section(
                counters.saturating_mul(counter_bytes),
                after_counters,
                "the counters",
            )?,
            bitmaps: section(
                bitmap_bytes,
                after_bitmaps.saturating_add(after_uniform),
                "the bitmaps",
            )?
            .rest(),
            names: section(names_bytes, padding(names_bytes), "the names")?,
            vtables: section(vtables.saturating_mul(vtable_bytes), 0, "the vtables")?.rest(),
            vtable_names: section(
                vtable_names_bytes,
                padding(vtable_names_bytes),
                "the vtable names",
            )?,
            origins,
            values: cursor,
        };
        // Builds between LLVM 13 and 14 wrote relative pointers under the old version.
        if version + 1 == since::RELATIVE_POINTERS && !profile.counters_follow_each_other() {
            profile.shape.has_relative_pointers = true;
            profile.shape.has_relative_pointers = profile.counters_follow_each_other();
        }
        // On Windows the section starts after a marker of one byte, so all counters are askew.
        let skew =
            profile.functions().next().map_or(0, |(first, _)| first.counters_at % counter_bytes);
        if skew < profile.counters.rest().len() as u64 {
            profile.counters.take(skew, "the counters")?;
            profile.origins[0] = profile.origins[0].wrapping_add(skew);
        }
        Ok(profile)
    }

    fn counters_follow_each_other(&self) -> bool {
        let next = |end: u64, (function, _): (Stored, u64)| {
            (function.counters_at == end).then(|| end + 8 * u64::from(function.counter_count))
        };
        self.functions().try_fold(0, next).is_some()
    }

    pub fn version(&self) -> u32 {
        self.shape.version
    }

    pub fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    pub fn binary_ids(&self) -> Result<Vec<Vec<u8>>> {
        read_binary_ids(self.ids)
    }

    /// The file offset of a function's record.
    pub fn offset_of(&self, function: usize) -> usize {
        self.data.offset() + function * self.shape.size
    }

    /// Each function with its address.
    #[inline(always)]
    pub fn functions(&self) -> impl ExactSizeIterator<Item = (Stored, u64)> + use<'a> {
        let (shape, origins) = (self.shape, self.origins);
        let mask = u64::MAX >> (64 - 8 * shape.pointer);
        let stride = if shape.has_relative_pointers { shape.size as u64 } else { 0 };
        self.data.rest().chunks_exact(shape.size).enumerate().map(
            #[inline(always)]
            move |(index, record)| {
                let offset = |at, origin: u64| {
                    shape
                        .address(record, at)
                        .wrapping_add(index as u64 * stride)
                        .wrapping_sub(origin)
                        & mask
                };
                let bitmap_bytes = if shape.version >= since::BITMAPS {
                    shape.u32(record, shape.bitmap_bytes)
                } else {
                    0
                };
                let sites =
                    |kind| shape.endian.u16(field(record, shape.counter_count + 4 + 2 * kind));
                let stored = Stored {
                    name_hash: shape.u64(record, 0),
                    hash: shape.u64(record, 8),
                    counters_at: offset(16, origins[0]),
                    bitmap_at: if bitmap_bytes == 0 {
                        0
                    } else {
                        offset(shape.bitmap_pointer, origins[1])
                    },
                    counter_count: shape.u32(record, shape.counter_count),
                    bitmap_bytes,
                    sites: std::array::from_fn(|kind| {
                        if kind < shape.value_kinds { sites(kind) } else { 0 }
                    }),
                };
                (stored, shape.address(record, shape.function))
            },
        )
    }

    pub fn vtables(&self) -> impl Iterator<Item = StoredVTable> + use<'a> {
        let shape = self.shape;
        let records = self.vtables.chunks_exact((12 + shape.pointer).next_multiple_of(8));
        records.map(move |record| {
            (shape.u64(record, 0), shape.address(record, 8), shape.u32(record, 8 + shape.pointer))
        })
    }
}
