//! The profile summary: the distribution of counts, from which compilers derive their hot and cold
//! thresholds. It must agree with LLVM's `ProfileSummaryBuilder.cpp`.

use crate::record::{Record, is_pseudo};

/// Cutoffs are given in parts of this.
pub const CUTOFF_SCALE: u32 = 1_000_000;

/// LLVM's defaults for `-profile-summary-cutoff-hot` and `-profile-summary-cutoff-cold`.
pub const HOT_CUTOFF: u32 = 990_000;
pub const COLD_CUTOFF: u32 = 999_999;

/// LLVM's default for `-pgso-cutoff-instr-prof`. No pass looks at a lower cutoff.
const LOWEST_USED_CUTOFF: u32 = 950_000;

/// How far the sum of the counts below a threshold may be off in [`Summary::holds_for`]: by this factor,
/// and by this many executions, which take no measurable time.
const TOLERANCE: f64 = 1.125;
const NEGLIGIBLE_COUNT: f64 = 100.0;

/// The cutoffs that LLVM stores.
pub const DEFAULT_CUTOFFS: &[u32] = &[
    10_000, 100_000, 200_000, 300_000, 400_000, 500_000, 600_000, 700_000, 800_000, 900_000,
    950_000, 990_000, 999_000, 999_900, 999_990, 999_999,
];

/// LLVM's profile summary.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The number of records.
    pub num_functions: u64,
    /// The number of counters.
    pub num_counts: u64,
    /// The largest first counter.
    pub max_function_count: u64,
    /// The largest counter.
    pub max_count: u64,
    /// The largest counter that is not its function's first.
    pub max_internal_count: u64,
    /// The sum of all counters.
    pub total_count: u64,
    /// In rising order.
    pub cutoffs: Vec<Cutoff>,
}

/// The `num_counts` counters of at least `min_count` make up `cutoff` millionths of the total.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cutoff {
    /// The share of the total count, in millionths.
    pub cutoff: u32,
    /// The smallest counter needed to reach that share.
    pub min_count: u64,
    /// The number of counters that are at least as large.
    pub num_counts: u64,
}

impl Summary {
    /// The summary of `records`, with LLVM's usual cutoffs.
    pub fn of<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        Self::with_cutoffs(records, DEFAULT_CUTOFFS)
    }

    /// `cutoffs` must rise, and stay below [`CUTOFF_SCALE`].
    #[doc(hidden)]
    pub fn with_cutoffs<'a>(
        records: impl IntoIterator<Item = &'a Record>,
        cutoffs: &[u32],
    ) -> Self {
        Self::of_counters(records.into_iter().map(|record| &record.counters[..]), cutoffs)
    }

    /// Like [`Self::with_cutoffs`], given only the counters of each function.
    pub(crate) fn of_counters<'a>(
        functions: impl Iterator<Item = &'a [u64]>,
        cutoffs: &[u32],
    ) -> Self {
        let mut summary = Self::default();
        let mut counts = Vec::new();
        for counters in functions.filter(|counters| !is_pseudo(counters)) {
            let Some((&first, rest)) = counters.split_first() else { continue };
            summary.num_functions += 1;
            summary.num_counts += counters.len() as u64;
            summary.max_function_count = summary.max_function_count.max(first);
            summary.max_internal_count =
                rest.iter().copied().fold(summary.max_internal_count, u64::max);
            counts.extend(counters.iter().copied().filter(|&count| count != 0));
        }
        summary.max_count = summary.max_function_count.max(summary.max_internal_count);
        summary.set_cutoffs(counts, cutoffs);
        summary
    }

    /// Sets the total and the cutoffs.
    #[doc(hidden)]
    pub fn set_cutoffs(&mut self, mut counts: Vec<u64>, cutoffs: &[u32]) {
        self.total_count = counts.iter().copied().fold(0, u64::saturating_add);
        counts.sort_unstable();
        let mut equal_counts = counts.chunk_by(|a, b| a == b).rev();
        let (mut sum, mut min_count, mut num_counts) = (0, 0, 0);
        for &cutoff in cutoffs {
            let wanted =
                u128::from(self.total_count) * u128::from(cutoff) / u128::from(CUTOFF_SCALE);
            while sum < wanted
                && let Some(run) = equal_counts.next()
            {
                min_count = run[0];
                num_counts += run.len() as u64;
                sum += u128::from(min_count) * run.len() as u128;
            }
            self.cutoffs.push(Cutoff { cutoff, min_count, num_counts });
        }
    }

    /// Whether compilers can take this for the summary of `records`: each threshold is near one of their
    /// counts, and has nearly the right share of the total below it.
    #[doc(hidden)]
    pub fn holds_for(&self, records: &[Record]) -> bool {
        let counted = records.iter().filter(|record| !record.is_pseudo());
        let counts = Vec::from_iter(counted.flat_map(|record| record.counters.iter().copied()));
        let sum_below = |limit: u64| -> f64 {
            counts.iter().filter(|&&count| count < limit).map(|&count| count as f64).sum()
        };
        let is_at_most = |value: f64, limit: f64| value <= TOLERANCE * limit + NEGLIGIBLE_COUNT;
        let total = sum_below(u64::MAX);
        self.cutoffs.iter().filter(|entry| entry.cutoff >= LOWEST_USED_CUTOFF).all(|entry| {
            let wanted = total * f64::from(CUTOFF_SCALE - entry.cutoff) / f64::from(CUTOFF_SCALE);
            let smallest_above = counts.iter().filter(|&&count| count >= entry.min_count).min();
            // Equal counts fall on one side together, so the share only has to end among them.
            smallest_above.is_some_and(|&count| {
                count / 2 <= entry.min_count
                    && is_at_most(sum_below(count), wanted)
                    && is_at_most(wanted, sum_below(count.saturating_add(1)))
            })
        })
    }

    /// The smallest count that is needed to reach this share of the total.
    #[doc(hidden)]
    pub fn threshold(&self, cutoff: u32) -> u64 {
        self.cutoffs.iter().find(|entry| entry.cutoff >= cutoff).map_or(0, |entry| entry.min_count)
    }
}
