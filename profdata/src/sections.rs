//! The encodings that raw and indexed profiles share: value data, names and binary IDs.

use crate::cursor::{Cursor, Endian, padding};
use crate::error::{Error, ErrorKind, Result};
use crate::record::{ValueCount, ValueKind};
use flate2::{Decompress, FlushDecompress, Status};

/// Separates the names in a names section.
pub const NAME_SEPARATOR: u8 = 1;
/// The limit on the decompressed size of one binary's names.
const MAX_NAME_BYTES: u64 = 1 << 30;
/// Deflate cannot shrink anything further than this.
const MAX_DEFLATE_RATIO: u64 = 1032;

/// The stored sites of one kind in one function.
pub(crate) struct StoredSites<'a> {
    pub kind: ValueKind,
    /// The number of values at each site.
    pub lengths: &'a [u8],
    entries: &'a [u8],
    /// The file offset at which the entries end.
    end: usize,
    endian: Endian,
}

impl StoredSites<'_> {
    #[inline]
    pub fn has_values(&self) -> bool {
        !self.entries.is_empty()
    }

    pub fn entries_range(&self) -> std::ops::Range<usize> {
        self.end - self.entries.len()..self.end
    }

    /// The values of each site.
    #[inline]
    pub fn sites(&self) -> impl Iterator<Item = impl ExactSizeIterator<Item = ValueCount>> {
        let endian = self.endian;
        let mut rest = self.entries.as_chunks::<8>().0.as_chunks::<2>().0;
        self.lengths.iter().map(move |&length| {
            // A mapped file can change, so the lengths may no longer add up to what was checked.
            let entries = rest.split_off(..usize::from(length)).unwrap_or_default();
            entries.iter().map(move |[value, count]| ValueCount {
                value: endian.u64(value),
                count: endian.u64(count),
            })
        })
    }
}

/// Reads the value data of one function, and calls `visit` for each value kind in it.
#[inline]
pub(crate) fn read_value_data<'a>(
    cursor: &mut Cursor<'a>,
    mut visit: impl FnMut(StoredSites<'a>) -> Result<()>,
) -> Result<()> {
    const WHAT: &str = "a function's value data";
    let start = cursor.offset();
    let (size, kinds) = (cursor.u32(WHAT)?, cursor.u32(WHAT)?);
    if size < 8 || size % 8 != 0 {
        return Err(Error::damaged(start, format_args!("{WHAT} claims a size of {size} bytes")));
    }
    let mut data = cursor.section(u64::from(size - 8), WHAT)?;
    let mut seen = 0;
    for _ in 0..kinds {
        let start = data.offset();
        let (number, sites) = (data.u32(WHAT)?, u64::from(data.u32(WHAT)?));
        let kind = ValueKind::ALL.get(number as usize);
        let Some(&kind) = kind.filter(|&&kind| seen & 1 << kind as u32 == 0) else {
            let cause = format_args!("value kind {number} is unknown or repeated");
            return Err(Error::damaged(start, cause));
        };
        seen |= 1 << number;
        let lengths =
            &data.take(sites + padding(sites), "a function's value sites")?[..sites as usize];
        let values: u64 = lengths.iter().map(|&length| u64::from(length)).sum();
        let entries = data.take(values * 16, "a function's values")?;
        visit(StoredSites { kind, lengths, entries, end: data.offset(), endian: data.endian })?;
    }
    Ok(())
}

/// Decodes a names section into names that each end in [`NAME_SEPARATOR`].
pub fn read_names(mut section: Cursor<'_>) -> Result<Vec<u8>> {
    let mut names = Vec::new();
    let mut inflater = None;
    while !section.is_empty() {
        let start = section.offset();
        let len = section.leb128("the size of the names")?;
        let packed_len = section.leb128("the compressed size of the names")?;
        if packed_len == 0 {
            let plain = section.take(len, "the names")?;
            check_inflated_size(names.len(), len, len, start)?;
            names.extend_from_slice(plain);
        } else {
            let packed = section.take(packed_len, "the compressed names")?;
            check_inflated_size(names.len(), len, packed_len, start)?;
            let inflater = inflater.get_or_insert_with(|| Decompress::new(true));
            inflate(inflater, packed, len as usize, &mut names)
                .ok_or_else(|| Error::damaged(start, "the compressed names do not inflate"))?;
        }
        names.push(NAME_SEPARATOR);
        section.skip_padding();
    }
    Ok(names)
}

fn check_inflated_size(so_far: usize, len: u64, packed_len: u64, offset: usize) -> Result<()> {
    if len > packed_len.saturating_mul(MAX_DEFLATE_RATIO) {
        let cause = format_args!("{packed_len} bytes of names cannot inflate to {len}");
        return Err(Error::damaged(offset, cause));
    }
    if len.saturating_add(so_far as u64) > MAX_NAME_BYTES {
        let cause =
            format!("the names inflate to more than the limit of {} MiB", MAX_NAME_BYTES >> 20);
        let fix = "split the program into shared libraries";
        return Err(Error::new(ErrorKind::TooLarge, cause).at(offset).fix(fix));
    }
    Ok(())
}

/// Appends exactly `len` inflated bytes. Memory grows with what really inflates, not with `len`.
pub fn inflate(
    inflater: &mut Decompress,
    packed: &[u8],
    len: usize,
    out: &mut Vec<u8>,
) -> Option<()> {
    const STEP: usize = 1 << 20;
    inflater.reset(true);
    let start = out.len();
    loop {
        let (read, written) = (inflater.total_in() as usize, inflater.total_out() as usize);
        out.resize(start + len.min(written + STEP), 0);
        let status = inflater
            .decompress(&packed[read..], &mut out[start + written..], FlushDecompress::None)
            .ok()?;
        if status == Status::StreamEnd {
            return (inflater.total_out() as usize == len).then_some(());
        }
        if (inflater.total_in() as usize, inflater.total_out() as usize) == (read, written) {
            return None;
        }
    }
}

/// Where the names lie in what [`read_names`] returned.
pub(crate) fn name_ranges(names: &[u8]) -> impl Iterator<Item = std::ops::Range<u32>> {
    let mut start = 0;
    let ends = memchr::memchr_iter(NAME_SEPARATOR, names).map(|end| end as u32);
    ends.map(move |end| std::mem::replace(&mut start, end + 1)..end).filter(|name| !name.is_empty())
}

pub(crate) fn split_names(names: &[u8]) -> impl Iterator<Item = &[u8]> {
    name_ranges(names).map(|name| &names[name.start as usize..name.end as usize])
}

pub(crate) fn read_binary_ids(mut section: Cursor<'_>) -> Result<Vec<Vec<u8>>> {
    let mut ids = Vec::new();
    while !section.is_empty() {
        let len = section.u64("the length of a binary ID")?;
        if len == 0 {
            return Err(Error::damaged(section.offset() - 8, "a binary ID is empty"));
        }
        ids.push(section.take(len, "a binary ID")?.to_vec());
        // The first releases with binary IDs did not pad them.
        section.take(padding(len).min(section.rest().len() as u64), "a binary ID")?;
    }
    Ok(ids)
}
