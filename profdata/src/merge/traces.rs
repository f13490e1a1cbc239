//! Samples temporal traces. The traces with the smallest hashes are kept, so that the sample does
//! not depend on the order in which threads read the inputs.

use crate::profile::Trace;
use crate::record::name_hash;

#[derive(Clone, Copy, Debug)]
pub struct TraceLimits {
    pub traces: usize,
    pub length: usize,
}

impl Default for TraceLimits {
    fn default() -> Self {
        Self { traces: 100, length: 10_000 }
    }
}

#[derive(Default)]
pub(super) struct TraceSample {
    /// Each trace with its hash, and with the rank of its input and its index there.
    kept: Vec<(u64, (usize, usize), Trace)>,
    seen: u64,
}

impl TraceSample {
    /// Adds one input's traces, which are a sample of `seen`.
    pub fn add(&mut self, rank: usize, traces: Vec<Trace>, seen: u64, limits: TraceLimits) {
        self.seen = self.seen.saturating_add(seen.max(traces.len() as u64));
        for (place, mut trace) in traces.into_iter().enumerate() {
            trace.functions.truncate(limits.length);
            if trace.functions.is_empty() {
                self.seen -= 1;
                continue;
            }
            // Hashing the position too gives each copy of a common trace its own chance to be kept.
            let words = trace.functions.iter().copied().chain([rank as u64, place as u64]);
            let hash = name_hash(&words.flat_map(u64::to_le_bytes).collect::<Vec<_>>());
            self.kept.push((hash, (rank, place), trace));
        }
        if self.kept.len() / 2 > limits.traces {
            self.truncate(limits);
        }
    }

    fn truncate(&mut self, limits: TraceLimits) {
        self.kept.sort_unstable();
        self.kept.truncate(limits.traces);
    }

    pub fn join(&mut self, other: Self) {
        self.kept.extend(other.kept);
        self.seen = self.seen.saturating_add(other.seen);
    }

    pub fn finish(mut self, limits: TraceLimits) -> (Vec<Trace>, u64) {
        self.truncate(limits);
        self.kept.sort_unstable_by_key(|&(_, place, _)| place);
        (self.kept.into_iter().map(|(.., trace)| trace).collect(), self.seen)
    }
}
