//! The sum of any number of profiles, by function.

use super::shapes::StoredShapes;
use super::traces::{TraceLimits, TraceSample};
use crate::error::{Error, ErrorKind, Result, truncate_warnings};
use crate::flat::FlatRecords;
use crate::impossible;
use crate::indexed::{MAX_SITE_VALUES, PlainRecord};
use crate::inputs::Input;
use crate::kind::Kind;
use crate::profile::Profile;
use crate::record::{Record, ValueKind, add_count, add_value};
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use pgokit_io::Printable;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

/// Whether two records of one function can be added up in full.
fn agree(a: &Record, b: &Record) -> bool {
    have_like_counters(a, b)
        && a.bitmap.len() == b.bitmap.len()
        && ValueKind::ALL.iter().all(|&kind| a.sites(kind).len() == b.sites(kind).len())
}

fn have_like_counters(a: &Record, b: &Record) -> bool {
    a.counters.len() == b.counters.len() && a.is_pseudo() == b.is_pseudo()
}

pub(super) struct Entry {
    pub record: Record,
    /// The rank of the first input with this record, and the record's index in that input.
    pub origin: (u32, u32),
    pub is_sum: bool,
}

#[derive(Default)]
pub(super) struct Totals {
    entries: Vec<Entry>,
    /// Holds only indices into `entries`, so that it stays small enough for the cache.
    index: HashTable<u32>,
    hasher: RandomState,
    /// Records that do not agree with the entry of their function, by that entry's index.
    mismatched: BTreeMap<u32, Vec<Entry>>,
    /// The entry after the one found last. It is tried first, because all profiles of a program
    /// list its functions in the same order.
    expected: u32,
    /// Each kind of profile, with the rank of its first input. Kinds of inputs without records come
    /// last.
    kinds: BTreeMap<u64, (bool, usize, Kind)>,
    /// The newest indexed version that an input calls for.
    pub version: u32,
    pub binary_ids: BTreeSet<Vec<u8>>,
    pub vtable_names: BTreeSet<Vec<u8>>,
    pub traces: TraceSample,
    pub shapes: StoredShapes,
    /// Only filled if the merge has a single worker.
    pub flat: FlatRecords,
    pub overflowed: bool,
    /// By rank.
    pub failures: BTreeMap<usize, Error>,
    /// Warnings about records with impossible counts, each with the rank of its input.
    pub dropped: Vec<(usize, Error)>,
}

impl Totals {
    pub fn note_kind(&mut self, kind: Kind, is_empty: bool, rank: usize) {
        let first = self.kinds.entry(kind.bits()).or_insert((is_empty, rank, kind));
        if (is_empty, rank) < (first.0, first.1) {
            *first = (is_empty, rank, kind);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn reserve(&mut self, records: usize) {
        if self.entries.is_empty() {
            self.entries.reserve(records);
            self.index = HashTable::with_capacity(records);
        }
    }

    /// Looks an entry up by its name hash and CFG hash.
    fn find(&self, key: (u64, u64)) -> Option<u32> {
        let has_key =
            |&index: &u32| self.entries.get(index as usize).is_some_and(|entry| entry.key() == key);
        Some(self.expected)
            .filter(has_key)
            .or_else(|| self.index.find(self.hasher.hash_one(key), has_key).copied())
    }

    /// The entry that a plain record's counters can be added to directly, if there is one.
    pub fn find_plain(&mut self, plain: &PlainRecord) -> Option<u32> {
        let index = self.find((plain.name_hash, plain.hash))?;
        self.expected = index + 1;
        let record = &self.entries[index as usize].record;
        let is_plain = record.bitmap.is_empty()
            && !record.is_pseudo()
            && ValueKind::ALL.iter().all(|&kind| record.sites(kind).is_empty());
        (is_plain && record.name() == plain.name && record.counters.len() == plain.counters.len())
            .then_some(index)
    }

    /// Consumes as many of `counters` as the entry has, and adds them to it.
    pub fn add_plain(&mut self, index: u32, counters: &mut impl Iterator<Item = u64>) {
        let entry = &mut self.entries[index as usize];
        let pairs = entry.record.counters.iter_mut().zip(counters);
        pairs.for_each(|(sum, count)| self.overflowed |= add_count(sum, count));
        entry.is_sum = true;
    }

    pub fn add(&mut self, entry: Entry) {
        let Some(index) = self.find(entry.key()) else {
            let hash_of = |&index: &u32| self.hasher.hash_one(self.entries[index as usize].key());
            let next = self.entries.len() as u32;
            self.index.insert_unique(self.hasher.hash_one(entry.key()), next, hash_of);
            return self.entries.push(entry);
        };
        self.expected = index + 1;
        let first = &mut self.entries[index as usize];
        if agree(&first.record, &entry.record) {
            return self.overflowed |= first.add(&entry);
        }
        let mismatched = self.mismatched.entry(index).or_default();
        match mismatched.iter_mut().find(|other| agree(&other.record, &entry.record)) {
            Some(other) => self.overflowed |= other.add(&entry),
            None => mismatched.push(entry),
        }
    }

    /// Of the records of one function that disagree, the first in the inputs wins.
    fn resolve_conflicts(&mut self, files: &[Input]) -> Vec<Error> {
        let mut conflicts = Vec::new();
        for (index, mut others) in std::mem::take(&mut self.mismatched) {
            let first = &mut self.entries[index as usize];
            others.iter_mut().for_each(|other| {
                if other.origin < first.origin {
                    std::mem::swap(first, other)
                }
            });
            others.sort_unstable_by_key(|other| other.origin);
            for other in others {
                let error = conflict(&first.record, &other.record, &files[first.origin.0 as usize]);
                conflicts.push((other.origin, error.in_file(&files[other.origin.0 as usize].path)));
                if have_like_counters(&first.record, &other.record) {
                    self.overflowed |= first.add(&other);
                }
            }
        }
        conflicts.sort_unstable_by_key(|&(origin, _)| origin);
        truncate_warnings(
            conflicts.into_iter().map(|(_, error)| error).collect(),
            "disagree in the same way",
        )
    }

    pub fn join(mut self, mut other: Self) -> Self {
        if self.entries.len() < other.entries.len() {
            std::mem::swap(&mut self, &mut other);
        }
        for entry in other.entries.into_iter().chain(other.mismatched.into_values().flatten()) {
            self.add(entry);
        }
        for (is_empty, rank, kind) in other.kinds.into_values() {
            self.note_kind(kind, is_empty, rank);
        }
        self.version = self.version.max(other.version);
        self.binary_ids.extend(other.binary_ids);
        self.vtable_names.extend(other.vtable_names);
        self.traces.join(other.traces);
        self.shapes.join(other.shapes);
        self.overflowed |= other.overflowed;
        self.failures.extend(other.failures);
        self.dropped.extend(other.dropped);
        self
    }

    /// Returns the merged profile and the warnings.
    pub fn into_profile(
        mut self,
        files: &[Input],
        limits: TraceLimits,
    ) -> Result<(Profile, Vec<Error>)> {
        let mut profile = Profile::new(self.common_kind(files)?);
        self.dropped.sort_by_key(|&(rank, _)| rank);
        let dropped =
            self.dropped.drain(..).map(|(rank, warning)| warning.in_file(&files[rank].path));
        let mut warnings = impossible::truncated(dropped.collect());
        warnings.extend(self.resolve_conflicts(files));
        if self.overflowed {
            let cause = "counter overflow: some counts saturated at their largest value";
            warnings.push(Error::new(ErrorKind::TooLarge, cause).fix("use smaller weights"));
        }
        profile.records = self.entries.into_iter().map(Entry::finish).collect();
        profile.binary_ids = self.binary_ids.into_iter().collect();
        profile.vtable_names = self.vtable_names.into_iter().collect();
        (profile.traces, profile.traces_seen) = self.traces.finish(limits);
        Ok((profile, warnings))
    }

    fn common_kind(&self, files: &[Input]) -> Result<Kind> {
        let mut kinds: Vec<_> = self.kinds.values().copied().collect();
        kinds.sort_unstable_by_key(|&(is_empty, rank, _)| (is_empty, rank));
        let Some(&(_, first_rank, first)) = kinds.first() else { return Ok(Kind::default()) };
        kinds.iter().filter(|(is_empty, ..)| !is_empty).try_fold(
            first,
            |union, &(_, rank, kind)| match kind.difference(first) {
                None => Ok(union.union(kind)),
                Some(kinds) => Err(Error::other_kind(kinds, "merged", &files[first_rank].path)
                    .in_file(&files[rank].path)),
            },
        )
    }
}

fn conflict(kept: &Record, other: &Record, first: &Input) -> Error {
    let (what, lost) = if !have_like_counters(kept, other) {
        ("function basic block count change detected (counter mismatch)", "its counts")
    } else if kept.bitmap.len() != other.bitmap.len() {
        ("function bitmap size change detected (bitmap size mismatch)", "its bitmap")
    } else {
        ("function value site count change detected (counter mismatch)", "its values")
    };
    let (name, first) = (Printable(kept.name()), Printable::path(&first.path));
    let cause = format!("{name}: {what}, so {lost} here gave way to those in {first}");
    Error::new(ErrorKind::Incompatible, cause).fix("merge only profiles from one build")
}

/// Adds the parts whose lengths agree, and returns whether a count saturated.
fn add_record(sum: &mut Record, other: &Record) -> bool {
    if sum.is_pseudo() {
        sum.counters[0] = sum.counters[0].max(other.counters[0]);
        return false;
    }
    let mut overflowed = false;
    let pairs = sum.counters.iter_mut().zip(&other.counters);
    pairs.for_each(|(sum, &count)| overflowed |= add_count(sum, count));
    if sum.bitmap.len() == other.bitmap.len() {
        sum.bitmap.iter_mut().zip(&other.bitmap).for_each(|(sum, byte)| *sum |= byte);
    }
    for &kind in ValueKind::ALL {
        if sum.sites(kind).len() == other.sites(kind).len() {
            for (site, values) in sum.sites_mut(kind).iter_mut().zip(other.sites(kind)) {
                values
                    .iter()
                    .for_each(|entry| overflowed |= add_value(site, entry.value, entry.count));
            }
        }
    }
    overflowed
}

impl Entry {
    fn key(&self) -> (u64, u64) {
        (self.record.name_hash(), self.record.hash)
    }

    /// Returns whether a count saturated.
    fn add(&mut self, other: &Self) -> bool {
        (self.origin, self.is_sum) = (self.origin.min(other.origin), true);
        add_record(&mut self.record, &other.record)
    }

    /// Sorts each site by descending count. As in LLVM, ties keep their order if the record comes
    /// from one input, and are otherwise ordered by value.
    fn finish(mut self) -> Record {
        for &kind in ValueKind::ALL {
            for site in self.record.sites_mut(kind).iter_mut().filter(|site| site.len() > 1) {
                site.sort_by_key(|entry| {
                    (Reverse(entry.count), if self.is_sum { entry.value } else { 0 })
                });
                site.truncate(MAX_SITE_VALUES);
            }
        }
        self.record
    }
}
