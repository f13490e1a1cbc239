//! Reads an indexed profile that is a merge's only input.

use crate::error::Result;
use crate::flat::{DuplicateFilter, FlatRecords, Row};
use crate::impossible::{CountRange, MAX_RUN_COUNT};
use crate::indexed;
use crate::profile::Profile;
use crate::record::{Record, name_hash};
use std::sync::Arc;

/// Returns the profile without its flat records, those records, and the range of their counts.
pub(super) fn read_flat(file: &[u8]) -> Result<(Profile, FlatRecords, CountRange)> {
    let (mut rows, mut names, mut counters) = (Vec::new(), Vec::new(), Vec::new());
    let mut profile = indexed::read(file, |plain| {
        let counts = || plain.counters.iter().map(|&count| u64::from_le_bytes(count));
        let name = names.len()..names.len() + plain.name.len();
        let range = counters.len()..counters.len() + plain.counters.len();
        let Some(row) = Row::new(plain.name_hash, plain.hash, name, range) else { return false };
        if counts().any(|count| count > MAX_RUN_COUNT) {
            return false;
        }
        rows.push(row);
        names.extend_from_slice(plain.name);
        counters.extend(counts());
        true
    })?;
    let hashes = Vec::from_iter(rows.iter().map(|row| name_hash(row.name(&names))));
    if rows.iter().zip(hashes).any(|(row, hash)| row.name_hash != hash) {
        // A name does not match its hash. Read again with the ordinary reader, which reports the
        // offset.
        return indexed::read(file, |_| false)
            .map(|whole| (whole, FlatRecords::default(), CountRange::of([])));
    }
    let duplicates = DuplicateFilter::among(
        rows.iter().map(|row| row.name_hash).chain(profile.records.iter().map(Record::name_hash)),
    );
    let repeated = rows.extract_if(.., |row| duplicates.may_contain(row.name_hash));
    profile.records.extend(repeated.map(|row| {
        Record::hashed(row.name(&names), row.name_hash, row.hash, row.counters(&counters).to_vec())
    }));
    let count_range = CountRange::of(counters.iter().copied());
    Ok((profile, FlatRecords { rows, names: Arc::new(names), counters }, count_range))
}
