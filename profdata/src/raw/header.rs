//! Finds the sections of a raw profile, and lists its functions.

use super::layout::{Layout, read_header, since};
use crate::cursor::{Cursor, Endian, padding};
use crate::detect::raw_target;
use crate::error::{Error, Result};
use crate::kind::Kind;
use crate::record::VALUE_KINDS;
use crate::sections::read_binary_ids;
use pgokit_raw_format::{Header, VTableRecord, flag};

/// A function's record without its address, which leaves what is the same in every run of a binary.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct FunctionData {
    pub name_hash: u64,
    pub hash: u64,
    /// Byte offsets into the counters and the bitmaps sections.
    pub counters_at: u64,
    pub bitmap_at: u64,
    pub counter_count: u32,
    pub bitmap_bytes: u32,
    pub sites: [u16; VALUE_KINDS],
}

impl FunctionData {
    pub fn site_count(&self) -> usize {
        self.sites.iter().map(|&count| usize::from(count)).sum()
    }

    pub fn bitmap_range(&self) -> std::ops::Range<usize> {
        self.bitmap_at as usize..self.bitmap_at as usize + self.bitmap_bytes as usize
    }
}

/// Where a program built with `-profile-correlate` keeps what its raw profiles lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Correlation {
    DebugInfo,
    Binary,
}

impl Correlation {
    /// The option of `merge` that takes such a program.
    pub fn option(self) -> &'static str {
        match self {
            Self::DebugInfo => "--debug-info",
            Self::Binary => "--binary-file",
        }
    }
}

/// One profile of a raw file, checked as far as its header goes.
pub struct RawProfile<'a> {
    pub layout: Layout,
    pub kind: Kind,
    /// Set if the functions, or some of them, are described only in the program.
    pub correlation: Option<Correlation>,
    pub ids: Cursor<'a>,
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

/// Calls `visit` for each profile. It must consume the value data, so that the next profile can be
/// found.
pub fn for_each_profile<'a>(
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
        let start = cursor.offset();
        let (Some((endian, pointer)), 0) = (raw_target(cursor.rest()), start % 8) else {
            return Err(Error::damaged(start, "what follows a profile is not another one"));
        };
        cursor.endian = endian;
        let header = read_header(&mut cursor)?;
        let kind =
            Kind::from_version_word(header.version, start + std::mem::offset_of!(Header, version))?;
        let correlation = match header.version & flag::DEBUG_INFO_CORRELATION {
            _ if header.counter_count == 0 => None,
            0 => {
                (header.record_count == 0 && header.names_bytes == 0).then_some(Correlation::Binary)
            }
            _ => Some(Correlation::DebugInfo),
        };
        let layout = Layout::new(&header, endian, pointer);
        let counter_bytes = if kind.single_byte_coverage { 1 } else { 8 };
        let mut section = |bytes: u64, after: u64, what| -> Result<Cursor<'a>> {
            let section = cursor.section(bytes, what)?;
            // Some old writers left out the padding at the end of a file.
            cursor.take(if cursor.is_empty() && after < 8 { 0 } else { after }, "padding")?;
            Ok(section)
        };
        let bytes = |count: u64, size: usize| count.saturating_mul(size as u64);
        let data_size = bytes(header.record_count, layout.record_bytes);
        let counters_size = bytes(header.counter_count, counter_bytes as usize);
        let vtables_size = bytes(header.vtable_count, layout.vtable_bytes());
        let Header { bitmap_bytes, names_bytes, vtable_names_bytes, .. } = header;
        let mut profile = Self {
            layout,
            kind,
            correlation,
            ids: section(header.binary_ids_bytes, 0, "the binary IDs")?,
            data: section(data_size, header.padding_before_counters, "the functions' records")?,
            counters: section(counters_size, header.padding_after_counters, "the counters")?,
            bitmaps: section(bitmap_bytes, header.padding_after_bitmaps, "the bitmaps")?.rest(),
            names: section(names_bytes, padding(names_bytes), "the names")?,
            vtables: section(vtables_size, 0, "the vtables")?.rest(),
            vtable_names: section(
                vtable_names_bytes,
                padding(vtable_names_bytes),
                "the vtable names",
            )?,
            origins: [header.counters_delta, header.bitmaps_delta],
            values: cursor,
        };
        // Builds between LLVM 13 and 14 wrote relative pointers under the old version.
        if layout.version + 1 == since::RELATIVE_POINTERS && !profile.counters_follow_each_other() {
            profile.layout.has_relative_pointers = true;
            profile.layout.has_relative_pointers = profile.counters_follow_each_other();
        }
        // On Windows the section starts after a one-byte marker, so all counters are misaligned.
        let skew =
            profile.functions().next().map_or(0, |(first, _)| first.counters_at % counter_bytes);
        if skew < profile.counters.rest().len() as u64 {
            profile.counters.take(skew, "the counters")?;
            profile.origins[0] = profile.origins[0].wrapping_add(skew);
        }
        Ok(profile)
    }

    fn counters_follow_each_other(&self) -> bool {
        let next = |end: u64, (function, _): (FunctionData, u64)| {
            (function.counters_at == end).then(|| end + 8 * u64::from(function.counter_count))
        };
        self.functions().try_fold(0, next).is_some()
    }

    pub fn version(&self) -> u32 {
        self.layout.version
    }

    pub fn is_empty(&self) -> bool {
        self.data.is_empty() && self.correlation.is_none()
    }

    pub fn binary_ids(&self) -> Result<Vec<Vec<u8>>> {
        read_binary_ids(self.ids)
    }

    /// The file offset of a function's record.
    pub fn offset_of(&self, function: usize) -> usize {
        self.data.offset() + function * self.layout.record_bytes
    }

    /// Each function with its address.
    #[inline(always)]
    pub fn functions(&self) -> impl ExactSizeIterator<Item = (FunctionData, u64)> + use<'a> {
        self.functions_in(self.data.rest(), self.origins, self.layout.has_relative_pointers)
    }

    /// Like [`Self::functions`], for any `records` in this profile's layout.
    #[inline(always)]
    pub fn functions_in<'r>(
        &self,
        records: &'r [u8],
        origins: [u64; 2],
        has_relative_pointers: bool,
    ) -> impl ExactSizeIterator<Item = (FunctionData, u64)> + use<'r> {
        let layout = self.layout;
        let mask = u64::MAX >> (64 - 8 * layout.pointer_bytes);
        let stride = if has_relative_pointers { layout.record_bytes as u64 } else { 0 };
        records.chunks_exact(layout.record_bytes).enumerate().map(
            #[inline(always)]
            move |(index, bytes)| {
                let record = layout.record(bytes);
                let offset = |pointer: u64, origin| {
                    pointer.wrapping_add(index as u64 * stride).wrapping_sub(origin) & mask
                };
                let stored = FunctionData {
                    name_hash: record.name_hash,
                    hash: record.cfg_hash,
                    counters_at: offset(record.counters, origins[0]),
                    bitmap_at: if record.bitmap_bytes == 0 {
                        0
                    } else {
                        offset(record.bitmap, origins[1])
                    },
                    counter_count: record.counter_count,
                    bitmap_bytes: record.bitmap_bytes,
                    sites: record.sites.0,
                };
                (stored, record.function)
            },
        )
    }

    pub fn vtables(&self) -> impl Iterator<Item = VTableRecord> + use<'a> {
        let layout = self.layout;
        self.vtables.chunks_exact(layout.vtable_bytes()).map(move |bytes| layout.vtable(bytes))
    }
}
