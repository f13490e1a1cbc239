//! Detects counts that no run could have reached. They come from stray writes and from counters
//! that underflowed, and a single one is enough to make every other function look cold.

use crate::error::{Error, ErrorKind, truncate_warnings};
use crate::record::{Record, ValueKind};
use pgokit_io::Printable;

/// A core that counts once in every nanosecond takes over two years to get here.
pub(crate) const MAX_RUN_COUNT: u64 = 1 << 56;
/// A merged profile may exceed that through its weights. Its counts may then be up to this many
/// times its smallest count.
const MAX_PER_WEIGHT: u64 = 1 << 48;
/// They must also be within this factor of the largest count that a single run could reach.
const MAX_GAP: u64 = 1 << 32;

/// The range of a set of counts, ignoring zeros.
#[derive(Clone, Copy)]
pub struct CountRange {
    smallest: u64,
    /// The largest count that is at most [`MAX_RUN_COUNT`].
    largest_plausible: u64,
    pub largest: u64,
}

impl CountRange {
    #[inline]
    pub fn of(counts: impl IntoIterator<Item = u64>) -> Self {
        let mut count_range = Self { smallest: u64::MAX, largest_plausible: 0, largest: 0 };
        counts.into_iter().for_each(|count| count_range.add(count));
        count_range
    }

    #[inline]
    pub fn add(&mut self, count: u64) {
        self.largest = self.largest.max(count);
        if count <= MAX_RUN_COUNT {
            self.largest_plausible = self.largest_plausible.max(count);
        }
        if count != 0 {
            self.smallest = self.smallest.min(count);
        }
    }

    /// Skips the first counter of a pseudo record, which is a hot or warm marker and not a count.
    #[inline]
    fn add_record(&mut self, record: &Record) {
        record.counters.iter().skip(record.is_pseudo().into()).for_each(|&count| self.add(count));
        for &kind in ValueKind::ALL {
            record.sites(kind).iter().flatten().for_each(|seen| self.add(seen.count));
        }
    }

    /// The largest plausible count in an indexed or text profile with this range. Such a profile
    /// may have been multiplied by a weight, which cannot exceed its smallest count. If all its
    /// counts are too large for one run, they are accepted only if it is the only input, since they
    /// would make every other input look cold.
    pub fn limit_for_sum(self, is_alone: bool) -> u64 {
        if self.largest_plausible == 0 && is_alone {
            return u64::MAX;
        }
        let by_weight = MAX_PER_WEIGHT.saturating_mul(self.smallest);
        by_weight.min(MAX_GAP.saturating_mul(self.largest_plausible)).max(MAX_RUN_COUNT)
    }
}

/// The kind of file that records come from, which decides the limit on their counts.
#[derive(Clone, Copy)]
pub enum Origin {
    Raw,
    Sum {
        /// The counts in the rest of the file.
        others: CountRange,
        /// Whether it is the merge's only input.
        is_alone: bool,
    },
}

impl Origin {
    /// For a file that was read whole.
    pub fn of(profile: &crate::profile::Profile) -> Self {
        match profile.format {
            Some(crate::format::Format::Raw(_)) => Self::Raw,
            _ => Self::Sum { others: CountRange::of([]), is_alone: false },
        }
    }
}

/// The index of each record that has an impossible count, with that count.
fn suspects(records: &[Record], origin: Origin) -> Vec<(usize, u64)> {
    let with = |mut all: CountRange| {
        records.iter().for_each(|record| all.add_record(record));
        all
    };
    let (largest, limit) = match origin {
        Origin::Raw => (with(CountRange::of([])).largest, MAX_RUN_COUNT),
        Origin::Sum { others, is_alone } => {
            let all = with(others);
            (all.largest, all.limit_for_sum(is_alone))
        }
    };
    if largest <= limit {
        return Vec::new();
    }
    let largest = records.iter().map(|record| {
        let mut own = CountRange::of([]);
        own.add_record(record);
        own.largest
    });
    largest.enumerate().filter(|&(_, count)| count > limit).collect()
}

/// Removes the records that have an impossible count, and returns a warning for each.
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

/// Returns the warnings without removing any record, for a profile that is only displayed.
pub fn find(profile: &crate::profile::Profile, path: &std::path::Path) -> Vec<Error> {
    let warn = |(place, count): (usize, u64)| {
        described(profile.records[place].name(), count, "which a merge will leave out")
            .in_file(path)
    };
    truncated(suspects(&profile.records, Origin::of(profile)).into_iter().map(warn).collect())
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

pub fn truncated(warnings: Vec<Error>) -> Vec<Error> {
    truncate_warnings(warnings, "have such counts")
}
