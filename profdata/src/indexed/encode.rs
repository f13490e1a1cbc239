//! The bytes of one record in an indexed profile.

use crate::cursor::padding;
use crate::format::since;
use crate::record::{Record, Site, ValueKind};
use byteorder::{ByteOrder, LittleEndian};
use std::io;

/// A site's length is stored in one byte.
pub(crate) const MAX_SITE_VALUES: usize = 255;

#[inline]
pub(super) fn put(out: &mut Vec<u8>, words: impl IntoIterator<Item = u64>) {
    words.into_iter().for_each(|word| out.extend_from_slice(&word.to_le_bytes()));
}

pub(super) fn put_padded(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, [bytes.len() as u64]);
    out.extend_from_slice(bytes);
    out.resize(out.len() + padding(bytes.len() as u64) as usize, 0);
}

/// Like [`put`], but with a single copy on a little-endian machine.
#[inline]
pub(super) fn put_all(out: &mut Vec<u8>, words: &[u64]) {
    let start = out.len();
    out.resize(start + size_of_val(words), 0);
    LittleEndian::write_u64_into(words, &mut out[start..]);
}

/// The bytes that follow the counters of a record without a bitmap or value sites.
#[inline]
pub(super) fn plain_ending(version: u32) -> &'static [[u8; 8]] {
    const NO_VALUES: [u8; 8] = 8_u64.to_le_bytes();
    match version {
        since::UNIFORMITY.. => &[[0; 8], [0; 8], NO_VALUES],
        since::BITMAPS.. => &[[0; 8], NO_VALUES],
        _ => &[NO_VALUES],
    }
}

fn stored_kinds(record: &Record, version: u32) -> impl Iterator<Item = (ValueKind, &[Site])> {
    let kinds = ValueKind::ALL
        .iter()
        .filter(move |&&kind| kind != ValueKind::VTable || version >= since::VTABLES);
    kinds.map(|&kind| (kind, record.sites(kind))).filter(|(_, sites)| !sites.is_empty())
}

fn value_data_size(record: &Record, version: u32) -> u64 {
    let of_kind = |(_, sites): (_, &[Site])| {
        let values: usize = sites.iter().map(|site| site.len().min(MAX_SITE_VALUES)).sum();
        (8 + sites.len().next_multiple_of(8) + 16 * values) as u64
    };
    8 + stored_kinds(record, version).map(of_kind).sum::<u64>()
}

pub(super) fn size(record: &Record, version: u32) -> u64 {
    let bitmap = match version {
        since::UNIFORMITY.. => 2 + record.bitmap.len().div_ceil(8),
        since::BITMAPS.. => 1 + record.bitmap.len(),
        _ => 0,
    };
    8 * (2 + record.counters.len() + bitmap) as u64 + value_data_size(record, version)
}

pub(super) fn put_record(out: &mut Vec<u8>, record: &Record, version: u32) -> io::Result<()> {
    put(out, [record.hash, record.counters.len() as u64]);
    put_all(out, &record.counters);
    if version >= since::UNIFORMITY {
        put_padded(out, &record.bitmap);
        // No uniformity bits.
        put(out, [0]);
    } else if version >= since::BITMAPS {
        put(out, [record.bitmap.len() as u64]);
        put(out, record.bitmap.iter().map(|&byte| byte.into()));
    }
    let size = u32::try_from(value_data_size(record, version))
        .map_err(|_| io::Error::other("a function has more than 4 GiB of value data"))?;
    put(out, [u64::from(size) | (stored_kinds(record, version).count() as u64) << 32]);
    for (kind, sites) in stored_kinds(record, version) {
        put(out, [kind as u64 | (sites.len() as u64) << 32]);
        out.extend(sites.iter().map(|site| site.len().min(MAX_SITE_VALUES) as u8));
        out.resize(out.len() + padding(sites.len() as u64) as usize, 0);
        let entries = sites.iter().flat_map(|site| site.iter().take(MAX_SITE_VALUES));
        put(out, entries.flat_map(|entry| [entry.value, entry.count]));
    }
    Ok(())
}
