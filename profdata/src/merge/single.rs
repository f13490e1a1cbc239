//! Reads an indexed profile that is a merge's only input.

use std::sync::Arc;

use crate::error::Result;
use crate::flat::{FlatRecords, Repeats, Row};
use crate::impossible::{Extremes, MAX_IN_A_RUN};
use crate::indexed;
use crate::profile::Profile;
use crate::record::Record;
use crate::record::name_hash;

/// The profile less its flat records, those records, and the range of their counts.
pub(super) fn read_flat(file: &[u8]) -> Result<(Profile, FlatRecords, Extremes)> {
    let (mut rows, mut names, mut counters) = (Vec::new(), Vec::new(), Vec::new());
    let mut profile = indexed::read(file, |plain| {
        let counts = || plain.counters.iter().map(|&count| u64::from_le_bytes(count));
        let name = names.len()..names.len() + plain.name.len();
        let row = Row::new(
            plain.name_hash,
            plain.hash,
            name,
            counters.len()..counters.len() + plain.counters.len(),
        );
        let Some(row) = row.filter(|_| counts().all(|count| count <= MAX_IN_A_RUN)) else {
            return false;
        };
        rows.push(row);
        names.extend_from_slice(plain.name);
        counters.extend(counts());
        true
    })?;
    let hashes = Vec::from_iter(rows.iter().map(|row| name_hash(row.name(&names))));
    if rows.iter().zip(hashes).any(|(row, hash)| row.name_hash != hash) {
        // The plain reader tells where the damage is.
        return indexed::read(file, |_| false)
            .map(|whole| (whole, FlatRecords::default(), Extremes::of([])));
    }
    let repeats = Repeats::among(
        rows.iter().map(|row| row.name_hash).chain(profile.records.iter().map(Record::name_hash)),
    );
    let repeated = rows.extract_if(.., |row| repeats.may_have(row.name_hash));
    profile.records.extend(repeated.map(|row| {
        Record::hashed(row.name(&names), row.name_hash, row.hash, row.counters(&counters).to_vec())
    }));
    let extremes = Extremes::of(counters.iter().copied());
    Ok((profile, FlatRecords { rows, names: Arc::new(names), counters }, extremes))
}
