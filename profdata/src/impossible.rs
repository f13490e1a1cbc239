//! Counts that no run could have reached. They come from stray writes and from counters that went
//! below zero, and one is enough to make every other function look cold.

use crate::error::{Error, ErrorKind, abridge};
use crate::record::{Record, ValueKind};
use pgokit_io::Printable;

/// A core that counts once in every nanosecond takes over two years to get here.
pub(crate) const MAX_IN_A_RUN: u64 = 1 << 56;
/// Beyond that, a weighted sum's counts may be this many times its smallest.
const MAX_PER_WEIGHT: u64 = 1 << 48;
/// They also do not leap there: the file has counts within this factor below them.
const WIDEST_GAP: u64 = 1 << 32;

/// The range of some counts, zeros aside.
#[derive(Clone, Copy)]
pub struct Extremes {
    smallest: u64,
    /// Of those that a run can reach.
    largest_in_reach: u64,
    pub largest: u64,
}

impl Extremes {
    #[inline]
    pub fn of(counts: impl IntoIterator<Item = u64>) -> Self {
        let mut extremes = Self { smallest: u64::MAX, largest_in_reach: 0, largest: 0 };
        counts.into_iter().for_each(|count| extremes.add(count));
        extremes
    }

    #[inline]
    pub fn add(&mut self, count: u64) {
        self.largest = self.largest.max(count);
        if count <= MAX_IN_A_RUN {
            self.largest_in_reach = self.largest_in_reach.max(count);
        }
        if count != 0 {
            self.smallest = self.smallest.min(count);
        }
    }

    /// A mark that says hot or warm is no count.
    #[inline]
    fn add_record(&mut self, record: &Record) {
        record.counters.iter().skip(record.is_pseudo().into()).for_each(|&count| self.add(count));
        for &kind in ValueKind::ALL {
            record.sites(kind).iter().flatten().for_each(|seen| self.add(seen.count));
        }
    }

    /// The largest possible count in a file with these extremes that is not raw. Such a file may
    /// have been multiplied by a weight, which its smallest count gives a bound for. If all its
    /// counts are beyond a run's, they can only make those of other inputs cold.
    pub fn limit_for_sum(self, is_alone: bool) -> u64 {
        if self.largest_in_reach == 0 && is_alone {
            return u64::MAX;
        }
        let by_weight = MAX_PER_WEIGHT.saturating_mul(self.smallest);
        by_weight.min(WIDEST_GAP.saturating_mul(self.largest_in_reach)).max(MAX_IN_A_RUN)
    }
}

/// The sort of file that some records are from.
#[derive(Clone, Copy)]
pub enum Origin {
    Raw,
    Sum {
        /// The counts in the rest of the file.
        others: Extremes,
        /// Whether it meets no other file.
        is_alone: bool,
    },
}

impl Origin {
    /// For a file that was read whole.
    pub fn of(profile: &crate::profile::Profile) -> Self {
        match profile.format {
            Some(crate::format::Format::Raw(_)) => Self::Raw,
            _ => Self::Sum { others: Extremes::of([]), is_alone: false },
        }
    }
}

/// The place of each record that has an impossible count, with that count.
fn suspects(records: &[Record], origin: Origin) -> Vec<(usize, u64)> {
    let with = |mut all: Extremes| {
        records.iter().for_each(|record| all.add_record(record));
        all
    };
    let (largest, limit) = match origin {
        Origin::Raw => (with(Extremes::of([])).largest, MAX_IN_A_RUN),
        Origin::Sum { others, is_alone } => {
            let all = with(others);
            (all.largest, all.limit_for_sum(is_alone))
        }
    };
    if largest <= limit {
        return Vec::new();
    }
    let largest = records.iter().map(|record| {
        let mut own = Extremes::of([]);
        own.add_record(record);
        own.largest
    });
    largest.enumerate().filter(|&(_, count)| count > limit).collect()
}

/// Takes those records out, and returns a warning for each.
pub fn drop_records(records: &mut Vec<Record>, origin: Origin) -> Vec<Error> {
    let suspects = suspects(records, origin);
    let warnings =
        suspects.iter().map(|&(place, count)| warning(records[place].name(), count)).collect();
    if !suspects.is_empty() {
        let mut is_suspect =
            (0..).map(|place| suspects.binary_search_by_key(&place, |it| it.0).is_ok());
        records.retain(|_| is_suspect.next() == Some(false));
    }
    warnings
}

/// The warnings for a file that was read by itself, and stays as it is.
pub fn find(profile: &crate::profile::Profile, path: &std::path::Path) -> Vec<Error> {
    let warn = |(place, count): (usize, u64)| {
        described(profile.records[place].name(), count, "which a merge will leave out")
            .in_file(path)
    };
    abridged(suspects(&profile.records, Origin::of(profile)).into_iter().map(warn).collect())
}

pub fn warning(function: &[u8], count: u64) -> Error {
    described(function, count, "which is left out")
}

fn described(function: &[u8], count: u64, outcome: &str) -> Error {
    let name = Printable(function);
    let cause = format!(
        "{name}: no run could have reached the count {count} in this function's record, {outcome}"
    );
    Error::new(ErrorKind::Damaged, cause)
        .fix("check the program for stray writes to memory, and make the profile again")
}

pub fn abridged(warnings: Vec<Error>) -> Vec<Error> {
    abridge(warnings, "have such counts")
}
