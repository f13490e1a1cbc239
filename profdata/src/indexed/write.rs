//! Writes indexed profiles, in the layout of LLVM's `InstrProfWriter.cpp`.

use super::encode::{put, put_padded};
use super::write_table::Table;
use crate::cursor::{padding, put_leb128};
use crate::detect::INDEXED_MAGIC;
use crate::flat::FlatRecords;
use crate::format::since;
use crate::front_end_hashes;
use crate::profile::Profile;
use crate::record::{Record, is_context_sensitive};
use crate::sections::NAME_SEPARATOR;
use crate::summary::{DEFAULT_CUTOFFS, Summary};
use std::io::{self, Write};

/// Writes `profile` and its `flat` records front to back, so `out` may be a pipe. What `version`
/// cannot hold is left out. A given `summary` takes the place of that of the regular records.
pub fn write(
    profile: &Profile,
    flat: &FlatRecords,
    summary: Option<&Summary>,
    version: u32,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut kind = profile.kind;
    kind.temporal &= version >= since::TRACES;
    let summaries = summaries(profile, flat, summary);
    let listed = Table::new(&profile.records, flat, version)?;
    // Readers list the names by walking the first buckets, and look them up through the offsets. Those
    // may lead to a second set of buckets, whose records are in no list and in no sum.
    let (aliased, none) = (with_unmasked_hashes(profile, flat, version), FlatRecords::default());
    let second =
        aliased.as_deref().map(|records| Table::new(records, &none, version)).transpose()?;
    let table = second.as_ref().unwrap_or(&listed);

    let later_fields = [since::MEMPROF, since::BINARY_IDS, since::TRACES, since::VTABLES];
    let num_fields = 4 + later_fields.iter().filter(|&&since| version >= since).count();
    let start = 8 + 8 * num_fields as u64 + summaries.len() as u64;
    let start = start + if second.is_some() { listed.size().1 } else { 0 };
    let (num_names, bytes) = table.size();
    let table_at = (start + bytes).next_multiple_of(8);
    let binary_ids =
        if version >= since::BINARY_IDS { binary_ids(&profile.binary_ids) } else { Vec::new() };
    let vtable_names =
        if version >= since::VTABLES { names(&profile.vtable_names) } else { Vec::new() };
    let binary_ids_at = table_at + 16 + 8 * table.num_buckets as u64;
    let vtable_names_at = binary_ids_at + binary_ids.len() as u64;
    let traces_at = if kind.temporal { vtable_names_at + vtable_names.len() as u64 } else { 0 };

    let mut buffer = INDEXED_MAGIC.to_vec();
    let fields = [u64::from(version) | kind.bits(), 0, 0, table_at];
    let later_offsets = [0, binary_ids_at, traces_at, vtable_names_at];
    put(&mut buffer, fields.into_iter().chain(later_offsets).take(num_fields));
    buffer.extend(summaries);
    listed.write_buckets(&mut buffer, out)?;
    second.iter().try_for_each(|second| second.write_buckets(&mut buffer, out))?;
    buffer.resize(buffer.len() + padding(start + bytes) as usize, 0);
    put(&mut buffer, [table.num_buckets as u64, num_names]);
    table.write_offsets(start, &mut buffer, out)?;
    buffer.extend(binary_ids);
    buffer.extend(vtable_names);
    if kind.temporal {
        put_traces(&mut buffer, profile);
    }
    out.write_all(&buffer)?;
    out.write_all(&profile.trailer)
}

/// All records, and copies under the hashes that clang may look for. `None` if it needs no copies.
fn with_unmasked_hashes(
    profile: &Profile,
    flat: &FlatRecords,
    version: u32,
) -> Option<Vec<Record>> {
    let whole = profile.records.iter().map(|record| (record.name(), record.hash));
    let mut functions = whole.chain(flat.rows.iter().map(|row| (row.name(&flat.names), row.hash)));
    if profile.kind.ir
        || version >= since::MASKED_HASHES
        || !front_end_hashes::may_be_masked(functions.clone())
        || functions.all(|function| front_end_hashes::unmasked(function).next().is_none())
    {
        return None;
    }
    let rows = flat.rows.iter().map(|row| {
        let counters = row.counters(&flat.counters).to_vec();
        Record::hashed(row.name(&flat.names), row.name_hash, row.hash, counters)
    });
    let mut records = Vec::from_iter(profile.records.iter().cloned().chain(rows));
    for index in 0..records.len() {
        for hash in front_end_hashes::unmasked((records[index].name(), records[index].hash)) {
            let mut copy = records[index].clone();
            copy.hash = hash;
            records.push(copy);
        }
    }
    Some(records)
}

fn summaries(profile: &Profile, flat: &FlatRecords, regular: Option<&Summary>) -> Vec<u8> {
    let mut out = Vec::new();
    // As in LLVM, a front-end record whose hash happens to have the context-sensitive bit set is
    // left out of the summary.
    for context_sensitive in
        [false].into_iter().chain(profile.kind.context_sensitive.then_some(true))
    {
        let whole = profile.records.iter().map(|record| (record.hash, &record.counters[..]));
        let all = whole.chain(flat.rows.iter().map(|row| (row.hash, row.counters(&flat.counters))));
        let counters = all
            .filter(|&(hash, _)| is_context_sensitive(hash) == context_sensitive)
            .map(|(_, counters)| counters);
        let s = match regular {
            Some(given) if !context_sensitive => given.clone(),
            _ => Summary::of_counters(counters, DEFAULT_CUTOFFS),
        };
        // The number of fields and of cutoffs comes first.
        put(&mut out, [6, s.cutoffs.len() as u64]);
        put(&mut out, [s.num_functions, s.num_counts, s.max_function_count]);
        put(&mut out, [s.max_count, s.max_internal_count, s.total_count]);
        for entry in &s.cutoffs {
            put(&mut out, [entry.cutoff.into(), entry.min_count, entry.num_counts]);
        }
    }
    out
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
        put_leb128(&mut section, joined.len() as u64);
        section.push(0);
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
