//! Writes indexed profiles.

use std::io::{self, Write};

use super::since;
use crate::cursor::padding;
use crate::detect::INDEXED_MAGIC;
use crate::profile::Profile;
use crate::record::{Record, Site, ValueKind};
use crate::sections::NAME_SEPARATOR;
use crate::summary::Summary;

/// A site's length is stored in one byte.
pub(crate) const MAX_SITE_VALUES: usize = 255;

const FETCHED_TOGETHER: usize = 64;

/// A record's place in the hash table. Laying the table out from these touches no record again.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    bucket: u32,
    name_hash: u64,
    hash: u64,
    record: u32,
    name_bytes: u64,
    data_bytes: u64,
}

/// The slots in file order, and the number of names and of buckets.
fn slots(records: &[Record], version: u32) -> (Vec<Slot>, usize, usize) {
    // Like LLVM's, the table is at most three quarters full.
    let buckets = (records.len() * 4 / 3 + 1).next_power_of_two();
    let slot = |(index, record): (usize, &Record)| Slot {
        bucket: (record.name_hash() as usize & (buckets - 1)) as u32,
        name_hash: record.name_hash(),
        hash: record.hash,
        record: index as u32,
        name_bytes: record.name().len() as u64,
        data_bytes: size(record, version),
    };
    let mut slots: Vec<Slot> = records.iter().enumerate().map(slot).collect();
    slots.sort_unstable_by_key(|slot| slot.bucket);
    slots.chunk_by_mut(|a, b| a.bucket == b.bucket).for_each(<[Slot]>::sort_unstable);
    let names = names_in(&slots).count();
    (slots, names, buckets)
}

fn names_in(slots: &[Slot]) -> impl Iterator<Item = &[Slot]> {
    slots.chunk_by(|a, b| a.name_hash == b.name_hash)
}

/// Brings records into the cache. In file order they lie all over memory, and loads that are
/// asked for together wait together.
fn fetch(records: &[Record], slots: &[Slot]) {
    let touch = |slot: &Slot| {
        let record = &records[slot.record as usize];
        let name = record.name().last().map_or(0, |&byte| byte.into());
        name ^ record.counters.first().unwrap_or(&0) ^ record.hash
    };
    std::hint::black_box(slots.iter().map(touch).fold(0, |all, one| all ^ one));
}

fn data_bytes(name: &[Slot]) -> u64 {
    name.iter().map(|slot| slot.data_bytes).sum()
}

/// Writes `profile` front to back, so `out` may be a pipe. What `version` cannot hold is left out.
pub(crate) fn write(profile: &Profile, version: u32, out: &mut impl Write) -> io::Result<()> {
    let mut kind = profile.kind;
    kind.temporal &= version >= since::TRACES;
    let summaries = summaries(profile);
    let (slots, num_names, num_buckets) = slots(&profile.records, version);
    let buckets = || slots.chunk_by(|a, b| a.bucket == b.bucket);

    let later_fields = [since::MEMPROF, since::BINARY_IDS, since::TRACES, since::VTABLES];
    let num_fields = 4 + later_fields.iter().filter(|&&since| version >= since).count();
    let mut end = 8 + 8 * num_fields as u64 + summaries.len() as u64;
    let mut bucket_offsets = vec![0; num_buckets];
    for bucket in buckets() {
        bucket_offsets[bucket[0].bucket as usize] = end;
        end += 2 + names_in(bucket)
            .map(|name| 24 + name[0].name_bytes + data_bytes(name))
            .sum::<u64>();
    }
    let table = end + padding(end);
    let binary_ids =
        if version >= since::BINARY_IDS { binary_ids(&profile.binary_ids) } else { Vec::new() };
    let vtable_names =
        if version >= since::VTABLES { names(&profile.vtable_names) } else { Vec::new() };
    let binary_ids_at = table + 16 + 8 * num_buckets as u64;
    let vtable_names_at = binary_ids_at + binary_ids.len() as u64;
    let traces_at = if kind.temporal { vtable_names_at + vtable_names.len() as u64 } else { 0 };

    out.write_all(&INDEXED_MAGIC)?;
    let fields = [
        u64::from(version) | kind.bits(),
        0,
        0,
        table,
        0,
        binary_ids_at,
        traces_at,
        vtable_names_at,
    ];
    let mut buffer = Vec::new();
    put(&mut buffer, fields.into_iter().take(num_fields));
    buffer.extend(summaries);
    let mut cold = slots.chunks(FETCHED_TOGETHER);
    let mut warm_slots = 0;
    for bucket in buckets() {
        while warm_slots < bucket.len() {
            fetch(&profile.records, cold.next().unwrap_or_default());
            warm_slots += FETCHED_TOGETHER;
        }
        warm_slots -= bucket.len();
        let len = u16::try_from(names_in(bucket).count())
            .map_err(|_| io::Error::other("too many names share a hash"))?;
        buffer.extend(len.to_le_bytes());
        for name in names_in(bucket) {
            put(&mut buffer, [name[0].name_hash, name[0].name_bytes, data_bytes(name)]);
            buffer.extend_from_slice(profile.records[name[0].record as usize].name());
            name.iter().try_for_each(|slot| {
                put_record(&mut buffer, &profile.records[slot.record as usize], version)
            })?;
        }
        if buffer.len() >= 128 << 10 {
            out.write_all(&buffer)?;
            buffer.clear();
        }
    }
    buffer.resize(buffer.len() + padding(end) as usize, 0);
    put(&mut buffer, [num_buckets as u64, num_names as u64]);
    put(&mut buffer, bucket_offsets);
    buffer.extend(binary_ids);
    buffer.extend(vtable_names);
    if kind.temporal {
        put_traces(&mut buffer, profile);
    }
    out.write_all(&buffer)?;
    out.write_all(&profile.trailer)
}

#[inline]
fn put(out: &mut Vec<u8>, words: impl IntoIterator<Item = u64>) {
    words.into_iter().for_each(|word| out.extend_from_slice(&word.to_le_bytes()));
}

fn put_padded(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, [bytes.len() as u64]);
    out.extend_from_slice(bytes);
    out.resize(out.len() + padding(bytes.len() as u64) as usize, 0);
}

fn summaries(profile: &Profile) -> Vec<u8> {
    let mut out = Vec::new();
    // LLVM leaves front-end records whose hash happens to have the mark out of the summary too.
    for context_sensitive in
        [false, true].into_iter().filter(|&second| !second || profile.kind.context_sensitive)
    {
        let s = Summary::of(
            profile
                .records
                .iter()
                .filter(|record| record.is_context_sensitive() == context_sensitive),
        );
        let fields = [
            s.num_functions,
            s.num_counts,
            s.max_function_count,
            s.max_count,
            s.max_internal_count,
        ];
        put(&mut out, [fields.len() as u64 + 1, s.cutoffs.len() as u64]);
        put(&mut out, fields.into_iter().chain([s.total_count]));
        put(
            &mut out,
            s.cutoffs
                .iter()
                .flat_map(|entry| [entry.cutoff.into(), entry.min_count, entry.num_counts]),
        );
    }
    out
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

fn size(record: &Record, version: u32) -> u64 {
    let bitmap = match version {
        since::UNIFORMITY.. => 2 + record.bitmap.len().div_ceil(8),
        since::BITMAPS.. => 1 + record.bitmap.len(),
        _ => 0,
    };
    8 * (2 + record.counters.len() + bitmap) as u64 + value_data_size(record, version)
}

fn put_record(out: &mut Vec<u8>, record: &Record, version: u32) -> io::Result<()> {
    put(out, [record.hash, record.counters.len() as u64]);
    put(out, record.counters.iter().copied());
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

fn binary_ids(ids: &[Vec<u8>]) -> Vec<u8> {
    let (mut list, mut out) = (Vec::new(), Vec::new());
    ids.iter().filter(|id| !id.is_empty()).for_each(|id| put_padded(&mut list, id));
    put_padded(&mut out, &list);
    out
}

/// A names section that is not compressed, which an LLVM built without zlib can read too.
fn names(names: &[Vec<u8>]) -> Vec<u8> {
    let (mut section, mut out) = (Vec::new(), Vec::new());
    if !names.is_empty() {
        let joined = names.join(&NAME_SEPARATOR);
        let mut len = joined.len();
        while len >= 0x80 {
            section.push(len as u8 | 0x80);
            len >>= 7;
        }
        section.extend([len as u8, 0]);
        section.extend(joined);
    }
    put_padded(&mut out, &section);
    out
}

fn put_traces(out: &mut Vec<u8>, profile: &Profile) {
    put(out, [profile.traces.len() as u64, profile.traces_seen]);
    for trace in &profile.traces {
        put(out, [trace.weight, trace.functions.len() as u64]);
        put(out, trace.functions.iter().copied());
    }
}
