//! Samples temporal traces. The sample goes by their content, so it is the same in any order.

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
    /// Each with its draw, and its input's rank and place there.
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
            // The rank makes each copy of a common trace a draw of its own.
            let words = trace.functions.iter().copied().chain([rank as u64, place as u64]);
            self.kept.push((
                name_hash(&words.flat_map(u64::to_le_bytes).collect::<Vec<_>>()),
                (rank, place),
                trace,
            ));
        }
        if self.kept.len() / 2 > limits.traces {
            self.thin(limits);
        }
    }

    fn thin(&mut self, limits: TraceLimits) {
        self.kept.sort_unstable();
        self.kept.truncate(limits.traces);
    }

    pub fn join(&mut self, other: Self) {
        self.kept.extend(other.kept);
        self.seen = self.seen.saturating_add(other.seen);
    }

    pub fn finish(mut self, limits: TraceLimits) -> (Vec<Trace>, u64) {
        self.thin(limits);
        self.kept.sort_unstable_by_key(|&(_, place, _)| place);
        (self.kept.into_iter().map(|(.., trace)| trace).collect(), self.seen)
    }
}
