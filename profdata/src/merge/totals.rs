//! The sum of any number of profiles, by function.

use std::cmp::Reverse;
use std::collections::hash_map::Entry as Slot;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::Input;
use super::traces::{TraceLimits, TraceSample};
use crate::error::{Error, ErrorKind, Printable, Result};
use crate::indexed::MAX_SITE_VALUES;
use crate::kind::Kind;
use crate::profile::Profile;
use crate::record::{Record, VALUE_KINDS, ValueKind, add_count, add_value};

/// Functions that disagree are named up to this many times.
const MOST_CONFLICTS_NAMED: usize = 10;

/// Records with equal keys can be added up.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    name_hash: u64,
    hash: u64,
    /// Of the counters, the bitmap and each kind's sites.
    lengths: [u32; 2 + VALUE_KINDS],
    is_pseudo: bool,
}

impl Key {
    fn of(record: &Record) -> Self {
        let [calls, sizes, vtables] =
            std::array::from_fn(|kind| record.sites(ValueKind::ALL[kind]).len());
        let lengths = [record.counters.len(), record.bitmap.len(), calls, sizes, vtables]
            .map(|length| length as u32);
        Self {
            name_hash: record.name_hash(),
            hash: record.hash,
            lengths,
            is_pseudo: record.is_pseudo(),
        }
    }
}

pub(super) struct Entry {
    pub record: Record,
    /// The rank of the first input with this record, and its place there.
    pub origin: (u32, u32),
    pub is_sum: bool,
}

#[derive(Default)]
pub(super) struct Totals {
    entries: Vec<Entry>,
    index: HashMap<Key, u32>,
    /// Each kind of profile, with the rank of its first input. Kinds of inputs without records come last.
    kinds: BTreeMap<u64, (bool, usize, Kind)>,
    /// The newest indexed version that an input calls for.
    pub version: u32,
    pub binary_ids: BTreeSet<Vec<u8>>,
    pub vtable_names: BTreeSet<Vec<u8>>,
    pub traces: TraceSample,
    pub overflowed: bool,
    /// By rank.
    pub failures: BTreeMap<usize, Error>,
}

impl Totals {
    pub fn note_kind(&mut self, kind: Kind, is_empty: bool, rank: usize) {
        let first = self.kinds.entry(kind.bits()).or_insert((is_empty, rank, kind));
        if (is_empty, rank) < (first.0, first.1) {
            *first = (is_empty, rank, kind);
        }
    }

    pub fn reserve(&mut self, records: usize) {
        if self.entries.is_empty() {
            self.entries.reserve(records);
            self.index.reserve(records);
        }
    }

    pub fn add(&mut self, entry: Entry) {
        match self.index.entry(Key::of(&entry.record)) {
            Slot::Vacant(slot) => {
                slot.insert(self.entries.len() as u32);
                self.entries.push(entry);
            }
            Slot::Occupied(slot) => {
                let sum = &mut self.entries[*slot.get() as usize];
                self.overflowed |= add_record(&mut sum.record, &entry.record);
                (sum.origin, sum.is_sum) = (sum.origin.min(entry.origin), true);
            }
        }
    }

    pub fn join(mut self, mut other: Self) -> Self {
        if self.entries.len() < other.entries.len() {
            std::mem::swap(&mut self, &mut other);
        }
        other.entries.into_iter().for_each(|entry| self.add(entry));
        other
            .kinds
            .into_values()
            .for_each(|(is_empty, rank, kind)| self.note_kind(kind, is_empty, rank));
        self.version = self.version.max(other.version);
        self.binary_ids.extend(other.binary_ids);
        self.vtable_names.extend(other.vtable_names);
        self.traces.join(other.traces);
        self.overflowed |= other.overflowed;
        self.failures.extend(other.failures);
        self
    }

    /// The profile, and warnings about its making.
    pub fn into_profile(
        mut self,
        files: &[Input],
        limits: TraceLimits,
    ) -> Result<(Profile, Vec<Error>)> {
        let mut profile = Profile::new(self.common_kind(files)?);
        self.index = HashMap::default();
        self.entries.sort_unstable_by(|a, b| {
            a.record
                .name()
                .cmp(b.record.name())
                .then((a.record.hash, a.origin).cmp(&(b.record.hash, b.origin)))
        });
        let (mut warnings, mut conflicts) = (Vec::new(), 0);
        self.entries.dedup_by(|later, first| {
            let (kept, other) = (&first.record, &later.record);
            if (kept.name_hash(), kept.hash) != (other.name_hash(), other.hash) {
                return false;
            }
            conflicts += 1;
            if conflicts <= MOST_CONFLICTS_NAMED {
                warnings.push(
                    conflict(kept, other, &files[first.origin.0 as usize])
                        .in_file(&files[later.origin.0 as usize].path),
                );
            }
            if kept.counters.len() == other.counters.len() && kept.is_pseudo() == other.is_pseudo()
            {
                self.overflowed |= add_record(&mut first.record, &later.record);
                first.is_sum = true;
            }
            true
        });
        if conflicts > MOST_CONFLICTS_NAMED {
            let cause = format!(
                "{} more functions disagree in the same way",
                conflicts - MOST_CONFLICTS_NAMED
            );
            warnings.push(Error::new(ErrorKind::Incompatible, cause));
        }
        if self.overflowed {
            let error = Error::new(
                ErrorKind::TooLarge,
                "counter overflow: some counts saturated at their largest value",
            );
            warnings.push(error.mend("use smaller weights"));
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
            |union, &(_, rank, kind)| {
                let Some([this, that]) = difference(kind, first) else {
                    return Ok(union.union(kind));
                };
                let other = Printable::path(&files[first_rank].path);
                let error = Error::new(
                    ErrorKind::Incompatible,
                    format!("this is {this}, and cannot be merged with {other}, {that}"),
                );
                Err(error
                    .mend("merge each kind by itself, or instrument all programs alike")
                    .in_file(&files[rank].path))
            },
        )
    }
}

/// What each of two kinds is, if their counters mean different things.
fn difference(a: Kind, b: Kind) -> Option<[&'static str; 2]> {
    type Test = fn(Kind) -> bool;
    let traits: [(Test, _, _); 4] = [
        (|kind| kind.ir, "an IR profile", "a front-end profile"),
        (|kind| kind.function_entry_only, "a profile of function entries", "a profile of blocks"),
        (|kind| kind.entry_first, "an entry-first profile", "a profile that is not entry-first"),
        (|kind| kind.loop_entries, "a profile with loop entries", "a profile without loop entries"),
    ];
    let (has, yes, no) = traits.into_iter().find(|(has, ..)| has(a) != has(b))?;
    Some([a, b].map(|kind| if has(kind) { yes } else { no }))
}

fn conflict(kept: &Record, other: &Record, first: &Input) -> Error {
    let (what, lost) =
        if kept.counters.len() != other.counters.len() || kept.is_pseudo() != other.is_pseudo() {
            ("function basic block count change detected (counter mismatch)", "its counts")
        } else if kept.bitmap.len() != other.bitmap.len() {
            ("function bitmap size change detected (bitmap size mismatch)", "its bitmap")
        } else {
            ("function value site count change detected (counter mismatch)", "its values")
        };
    let (name, first) = (Printable(kept.name()), Printable::path(&first.path));
    Error::new(
        ErrorKind::Incompatible,
        format!("{name}: {what}, so {lost} here gave way to those in {first}"),
    )
    .mend("merge only profiles from one build")
}

/// Adds the parts whose lengths agree, and returns whether a count saturated.
fn add_record(sum: &mut Record, other: &Record) -> bool {
    if sum.is_pseudo() {
        sum.counters[0] = sum.counters[0].max(other.counters[0]);
        return false;
    }
    let mut overflowed = false;
    sum.counters
        .iter_mut()
        .zip(&other.counters)
        .for_each(|(sum, &count)| overflowed |= add_count(sum, count));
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
    /// Equal counts keep their order if one input gave it, and otherwise go by value, as in LLVM.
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
