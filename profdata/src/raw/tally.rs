//! Adds up raw profiles of one binary as flat arrays, without looking at any name.
//!
//! A file is first staged, and committed only once all of it has proved sound.

use super::binary::{Binary, Symbols};
use super::header::RawProfile;
use crate::error::{Error, Result};
use crate::profile::Trace;
use crate::record::{MAX_COUNT, Record, Site, ValueCount, ValueKind, add_value};
use crate::sections::read_value_data;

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
    /// No counter is larger. While that is far from the limit, additions need no check.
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

pub(crate) struct Tally {
    total: Sums,
    sites: Vec<Site>,
    staged: Sums,
    staged_values: Vec<(usize, ValueCount)>,
    pub overflowed: bool,
    staged_overflow: bool,
}

impl Tally {
    pub fn new(binary: &Binary) -> Self {
        let count = binary.counter_bytes / if binary.kind.single_byte_coverage { 1 } else { 8 };
        let sums = || Sums {
            counters: vec![0; count],
            bitmaps: vec![0; binary.bitmap_bytes],
            ..Sums::default()
        };
        let sites =
            binary.functions.iter().flat_map(|function| function.sites).map(usize::from).sum();
        Self {
            total: sums(),
            sites: vec![Site::new(); sites],
            staged: sums(),
            staged_values: Vec::new(),
            overflowed: false,
            staged_overflow: false,
        }
    }

    /// For the profile that `binary` was decoded from.
    pub fn stage(
        &mut self,
        binary: &Binary,
        raw: &mut RawProfile,
        timestamps: &mut Timestamps,
    ) -> Result<()> {
        let changed = || Error::damaged(raw.data.offset(), "the file changed while it was read");
        let symbols = binary.recognise(raw).ok_or_else(changed)?;
        self.stage_with(binary, &symbols, raw, timestamps)
    }

    pub fn stage_with(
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
                    raw.counters.rest().get(function.counters_at as usize..)?.first_chunk()?;
                Some((raw.counters.endian.u64(*bytes), function.name_hash))
            });
            timestamps.0.extend(stamps.filter(|&(time, _)| time != 0 && time != u64::MAX));
        }
        let mut first_site = 0;
        for function in binary.valued.iter().map(|&index| &binary.functions[index as usize]) {
            self.stage_values(function.sites.map(usize::from), first_site, symbols, raw)?;
            first_site += function.sites.iter().map(|&count| usize::from(count)).sum::<usize>();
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
                return Err(Error::damaged(
                    start,
                    "a function's value sites differ from its record's",
                ));
            }
            if !stored.has_values() {
                return Ok(());
            }
            let first = first_site + expected[..kind as usize].iter().sum::<usize>();
            for (site, values) in (first..).zip(stored.sites()) {
                for ValueCount { value, count } in values.filter(|entry| entry.count != 0) {
                    let value = match kind {
                        ValueKind::CallTarget => symbols.function(value),
                        ValueKind::MemorySize => value,
                        ValueKind::VTable => symbols.vtable(value),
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

    pub fn commit(&mut self, weight: u64) {
        let Sums { counters, bound, bitmaps, profiles } = &self.staged;
        self.total.profiles += profiles;
        self.overflowed |= self.staged_overflow
            | match weight {
                1 => self.total.add(counters.iter().copied(), bitmaps, *bound),
                _ => self.total.add(
                    counters.iter().map(|count| count.saturating_mul(weight)),
                    bitmaps,
                    bound.saturating_mul(weight),
                ),
            };
        for &(site, ValueCount { value, count }) in &self.staged_values {
            self.overflowed |=
                add_value(&mut self.sites[site], value, count.saturating_mul(weight));
        }
        self.discard();
    }

    /// How many profiles were committed.
    pub fn profiles(&self) -> u64 {
        self.total.profiles
    }

    pub fn into_records(self, binary: &Binary) -> impl Iterator<Item = Record> {
        let Self { total, sites, .. } = self;
        let mut sites = sites.into_iter();
        let width = if binary.kind.single_byte_coverage { 1 } else { 8 };
        let timestamp = if binary.kind.temporal { 8 / width } else { 0 };
        binary.functions.iter().enumerate().map(move |(index, function)| {
            let counters = &total.counters[function.counters_at as usize / width..]
                [..function.counter_count as usize];
            let mut record = Record::hashed(
                binary.name(index),
                function.name_hash,
                function.hash,
                counters[timestamp..].to_vec(),
            );
            record.bitmap = total.bitmaps[function.bitmap_at as usize..]
                [..function.bitmap_bytes as usize]
                .to_vec();
            for (&kind, count) in ValueKind::ALL.iter().zip(function.sites) {
                record.set_sites(kind, sites.by_ref().take(count.into()).collect());
            }
            record
        })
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
