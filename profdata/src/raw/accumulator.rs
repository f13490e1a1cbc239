//! Adds up raw profiles of one binary as flat arrays, without looking at any name.
//!
//! A file's counts are first *staged*, and are *committed* to the total only once the whole file
//! has been validated. A damaged file thus contributes nothing.

use super::binary::{Binary, Symbols};
use super::header::RawProfile;
use crate::error::{Error, Result};
use crate::flat::{DuplicateFilter, FlatRecords, Row};
use crate::impossible::{self, MAX_RUN_COUNT};
use crate::profile::Trace;
use crate::record::{MAX_COUNT, Record, Site, ValueCount, ValueKind, add_value};
use crate::sections::read_value_data;
use crate::weight::Weight;
use std::collections::BTreeMap;

/// When each function first ran, with its name hash.
#[derive(Default)]
pub(crate) struct Timestamps(Vec<(u64, u64)>);

impl Timestamps {
    pub fn into_trace(mut self, weight: u64) -> Option<Trace> {
        self.0.sort_unstable();
        let mut seen = foldhash::HashSet::default();
        let functions: Vec<u64> =
            self.0.into_iter().map(|(_, name)| name).filter(|&name| seen.insert(name)).collect();
        (!functions.is_empty()).then_some(Trace { weight, functions })
    }
}

#[derive(Default)]
struct Sums {
    counters: Vec<u64>,
    /// An upper bound on the counters. While it is below the limit, additions need no overflow
    /// check.
    bound: u64,
    bitmaps: Vec<u8>,
    /// How many profiles were added.
    profiles: u64,
}

impl Sums {
    fn add(&mut self, counters: impl Iterator<Item = u64>, bitmaps: &[u8], bound: u64) -> bool {
        self.bound = self.bound.saturating_add(bound);
        self.bitmaps.iter_mut().zip(bitmaps).for_each(|(sum, byte)| *sum |= byte);
        let pairs = self.counters.iter_mut().zip(counters);
        if self.bound <= MAX_COUNT {
            pairs.for_each(|(sum, count)| *sum = sum.wrapping_add(count));
            return false;
        }
        pairs.fold(false, |overflowed, (sum, count)| {
            crate::record::add_count(sum, count) | overflowed
        })
    }
}

pub(crate) struct Accumulator {
    total: Sums,
    sites: Vec<Site>,
    staged: Sums,
    staged_values: Vec<(usize, ValueCount)>,
    pub overflowed: bool,
    staged_overflow: bool,
    /// For each function that had an impossible count, the number of profiles that it was dropped
    /// from.
    dropped: BTreeMap<usize, u64>,
}

impl Accumulator {
    pub fn new(binary: &Binary) -> Self {
        let count = binary.counter_bytes / if binary.kind.single_byte_coverage { 1 } else { 8 };
        let sums = || Sums {
            counters: vec![0; count],
            bitmaps: vec![0; binary.bitmap_bytes],
            ..Sums::default()
        };
        Self {
            total: sums(),
            sites: vec![Site::new(); binary.site_count],
            staged: sums(),
            staged_values: Vec::new(),
            overflowed: false,
            staged_overflow: false,
            dropped: BTreeMap::new(),
        }
    }

    pub fn stage(
        &mut self,
        binary: &Binary,
        symbols: &Symbols,
        raw: &mut RawProfile,
        timestamps: &mut Timestamps,
    ) -> Result<()> {
        self.stage_counters(binary, raw);
        if binary.kind.temporal {
            let stamps = binary.functions.iter().filter_map(|function| {
                let bytes =
                    raw.counters.rest().get(function.counters_at as usize..)?.first_chunk::<8>()?;
                Some((raw.counters.endian.u64(bytes), function.name_hash))
            });
            timestamps.0.extend(stamps.filter(|&(time, _)| time != 0 && time != u64::MAX));
        }
        let mut first_site = 0;
        for function in
            binary.value_functions.iter().map(|&index| &binary.functions[index as usize])
        {
            self.stage_values(function.sites.map(usize::from), first_site, symbols, raw)?;
            first_site += function.site_count();
        }
        Ok(())
    }

    fn stage_counters(&mut self, binary: &Binary, raw: &RawProfile) {
        let (staged, bytes) = (&mut self.staged, raw.counters.rest());
        let words = raw.counters.endian.words(bytes);
        if staged.profiles == 0 {
            staged.bitmaps.copy_from_slice(raw.bitmaps);
            staged.bound = match binary.kind.single_byte_coverage {
                true => fill(&mut staged.counters, bytes.iter().map(|&byte| (byte == 0).into())),
                false => fill(&mut staged.counters, words),
            };
        } else if binary.kind.single_byte_coverage {
            staged.add(bytes.iter().map(|&byte| (byte == 0).into()), raw.bitmaps, 1);
        } else {
            // The file may change under us, so no bound taken beforehand would hold.
            self.staged_overflow |= staged.add(words, raw.bitmaps, u64::MAX);
            staged.bound = staged.counters.iter().fold(0, |bound, count| bound | count);
        }
        staged.profiles += 1;
    }

    #[inline]
    fn stage_values(
        &mut self,
        expected: [usize; 3],
        first_site: usize,
        symbols: &Symbols,
        raw: &mut RawProfile,
    ) -> Result<()> {
        let start = raw.values.offset();
        read_value_data(&mut raw.values, |stored| {
            let kind = stored.kind;
            if stored.lengths.len() != expected[kind as usize] {
                let cause = "a function's value sites differ from its record's";
                return Err(Error::damaged(start, cause));
            }
            if !stored.has_values() {
                return Ok(());
            }
            let first = first_site + expected[..kind as usize].iter().sum::<usize>();
            for (site, values) in (first..).zip(stored.sites()) {
                for ValueCount { value, count } in values.filter(|entry| entry.count != 0) {
                    let value = match kind {
                        ValueKind::CallTarget => symbols.function(value),
                        ValueKind::VTable => symbols.vtable(value),
                        _ => value,
                    };
                    self.staged_values.push((site, ValueCount { value, count }));
                }
            }
            Ok(())
        })
    }

    pub fn is_staged(&self) -> bool {
        self.staged.profiles > 0
    }

    pub fn discard(&mut self) {
        (self.staged.profiles, self.staged_overflow) = (0, false);
        self.staged_values.clear();
    }

    /// Unstages the functions that have an impossible count, and returns a warning for each.
    pub fn drop_impossible(&mut self, binary: &Binary) -> Vec<Error> {
        let values_bound = self.staged_values.iter().fold(0, |all, (_, seen)| all | seen.count);
        if self.staged.bound | values_bound <= MAX_RUN_COUNT {
            return Vec::new();
        }
        self.staged_values.sort_by_key(|&(site, _)| site);
        let (mut warnings, mut sites_end) = (Vec::new(), 0);
        let mut later_values = &mut self.staged_values[..];
        for (index, function) in binary.functions.iter().enumerate() {
            sites_end += function.site_count();
            let own = later_values.partition_point(|&(site, _)| site < sites_end);
            let values = later_values.split_off_mut(..own).unwrap_or_default();
            let counters = &mut self.staged.counters[binary.counter_range(function)];
            let value_counts = values.iter_mut().map(|(_, seen)| &mut seen.count);
            let mut counts: Vec<&mut u64> = counters.iter_mut().chain(value_counts).collect();
            let largest = counts.iter().map(|count| **count).max().unwrap_or(0);
            if largest > MAX_RUN_COUNT {
                counts.iter_mut().for_each(|count| **count = 0);
                self.staged.bitmaps[function.bitmap_range()].fill(0);
                *self.dropped.entry(index).or_default() += self.staged.profiles;
                warnings.push(impossible::warning(binary.name(index), largest));
            }
        }
        self.staged_values.retain(|(_, seen)| seen.count != 0);
        // Only an impossible count can have saturated within one file.
        self.staged_overflow = false;
        warnings
    }

    pub fn commit(&mut self, weight: Weight) {
        let Sums { counters, bound, bitmaps, profiles } = &self.staged;
        let profiles = self.total.profiles + profiles;
        self.overflowed |= self.staged_overflow
            | match weight {
                Weight::ONE if self.total.profiles == 0 => {
                    std::mem::swap(&mut self.total, &mut self.staged);
                    false
                }
                Weight::ONE => self.total.add(counters.iter().copied(), bitmaps, *bound),
                _ => self.total.add(
                    counters.iter().map(|count| weight.saturating_times(*count)),
                    bitmaps,
                    weight.saturating_times(*bound),
                ),
            };
        self.total.profiles = profiles;
        for &(site, ValueCount { value, count }) in &self.staged_values {
            self.overflowed |=
                add_value(&mut self.sites[site], value, weight.saturating_times(count));
        }
        self.discard();
    }

    /// How many profiles were committed.
    pub fn profiles(&self) -> u64 {
        self.total.profiles
    }

    pub fn into_records(mut self, binary: &Binary) -> impl Iterator<Item = Record> {
        let mut sites = std::mem::take(&mut self.sites).into_iter();
        (0..binary.functions.len()).filter_map(move |index| self.record(binary, index, &mut sites))
    }

    /// Like [`Self::into_records`], but builds a [`Record`] only for the functions that cannot be
    /// flat.
    pub fn into_flat(mut self, binary: &Binary) -> (FlatRecords, Vec<Record>) {
        let duplicates =
            DuplicateFilter::among(binary.functions.iter().map(|function| function.name_hash));
        let mut sites = std::mem::take(&mut self.sites).into_iter();
        let (mut rows, mut records) = (Vec::with_capacity(binary.functions.len()), Vec::new());
        for (index, function) in binary.functions.iter().enumerate() {
            let is_plain = function.site_count() == 0
                && function.bitmap_bytes == 0
                && !duplicates.may_contain(function.name_hash)
                && !self.dropped.contains_key(&index);
            let name = &binary.name_ranges[index];
            let name = name.start as usize..name.end as usize;
            match Row::new(function.name_hash, function.hash, name, binary.counter_range(function))
            {
                Some(row) if is_plain => rows.push(row),
                _ => records.extend(self.record(binary, index, &mut sites)),
            }
        }
        (FlatRecords { rows, names: binary.names.clone(), counters: self.total.counters }, records)
    }

    /// Builds a function's record, consuming its part of `sites`. `None` if it was dropped from
    /// every profile.
    fn record(
        &self,
        binary: &Binary,
        index: usize,
        sites: &mut impl Iterator<Item = Site>,
    ) -> Option<Record> {
        let function = &binary.functions[index];
        let counters = self.total.counters[binary.counter_range(function)].to_vec();
        let mut record =
            Record::hashed(binary.name(index), function.name_hash, function.hash, counters);
        record.bitmap = self.total.bitmaps[function.bitmap_range()].to_vec();
        for (&kind, count) in
            ValueKind::ALL.iter().zip(function.sites).filter(|&(_, count)| count > 0)
        {
            record.set_sites(kind, sites.take(count.into()).collect());
        }
        (self.dropped.get(&index) != Some(&self.total.profiles)).then_some(record)
    }
}

/// Returns a bound on the counts.
#[inline]
fn fill(counters: &mut [u64], counts: impl Iterator<Item = u64>) -> u64 {
    counters.iter_mut().zip(counts).fold(0, |bound, (counter, count)| {
        *counter = count;
        bound | count
    })
}
