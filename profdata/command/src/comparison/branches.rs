//! Finds the branches, selects and indirect calls in one function whose most likely outcome has
//! changed.

use super::report::{Flip, Place};
use pgokit_cfg::{BlockId, Counts, Matching, match_blocks};
use pgokit_profdata::{Record, Site, ValueKind};
use pgokit_shapes::Shape;

/// The previously most likely outcome must lose this much probability, so that noise on an evenly
/// split branch is not reported.
const MIN_LOSS: f64 = 0.2;
/// A decision that ran less often than this in either profile is not significant.
const MIN_RUNS: u64 = 10;

pub(super) struct Decisions<'a> {
    pub function: String,
    /// The old record and the new one. Other pairs are in this order too.
    pub records: [&'a Record; 2],
    pub hot_thresholds: [u64; 2],
}

/// A function's block and edge counts, recovered from its counters.
struct Flow<'a> {
    shape: &'a Shape,
    counts: Counts,
    /// How often each select took its first value.
    selects: &'a [u64],
}

impl<'a> Flow<'a> {
    fn of(shape: &'a Shape, record: &'a Record) -> Option<Self> {
        let (arcs, selects) = record.counters.split_at_checked(shape.layout.counted.len())?;
        let counts = Counts::recover(&shape.graph.cfg, &shape.layout, arcs);
        (selects.len() == shape.selects.len()).then_some(Self { shape, counts, selects })
    }

    /// How far below its function's first line a block starts. Shapes count from one, and have zero
    /// for a block without debug info.
    fn line(&self, block: BlockId) -> Option<u32> {
        self.shape.graph.fingerprints[block].line.checked_sub(1)
    }

    fn outgoing(&self, block: BlockId) -> Vec<u64> {
        self.shape.graph.cfg.outgoing(block).map(|edge| self.counts.edges[edge]).collect()
    }

    fn select(&self, index: usize) -> [u64; 2] {
        let first = self.selects[index];
        [first, self.counts.blocks[self.shape.selects[index].0].saturating_sub(first)]
    }
}

impl Decisions<'_> {
    /// `outcomes` has the old and the new count of each outcome. `place` receives the indices of
    /// the old and the new most likely one.
    fn flip(&self, outcomes: &[[u64; 2]], place: impl FnOnce([usize; 2]) -> Place) -> Option<Flip> {
        let runs = [0, 1]
            .map(|side| outcomes.iter().map(|counts| counts[side]).fold(0, u64::saturating_add));
        let likeliest =
            |side: usize| (0..outcomes.len()).max_by_key(|&outcome| outcomes[outcome][side]);
        let (old, new) = (likeliest(0)?, likeliest(1)?);
        let [before, now] = [0, 1].map(|side| outcomes[old][side] as f64 / runs[side] as f64);
        let is_flip = (runs[0] >= self.hot_thresholds[0] || runs[1] >= self.hot_thresholds[1])
            && runs[0].min(runs[1]) >= MIN_RUNS
            && outcomes[old][0] > outcomes[new][0]
            && outcomes[new][1] > outcomes[old][1]
            && before - now >= MIN_LOSS;
        is_flip.then(|| Flip {
            function: self.function.clone(),
            place: place([old, new]),
            old_count: runs[0],
            new_count: runs[1],
            old_probability: before,
            new_probability: now,
        })
    }

    /// `None` if a shape does not fit its record.
    pub fn flipped_branches(&self, shapes: [&Shape; 2]) -> Option<Vec<Flip>> {
        let (old, new) =
            (Flow::of(shapes[0], self.records[0])?, Flow::of(shapes[1], self.records[1])?);
        let cfg = &new.shape.graph.cfg;
        let matching: Matching = if old.shape.graph == new.shape.graph {
            cfg.blocks().map(Some).collect()
        } else {
            match_blocks(&old.shape.graph, &new.shape.graph)
        };
        let branch = |block: BlockId| {
            // Several cases of a switch may lead to one block, which is then one outcome.
            let mut outcomes = std::collections::BTreeMap::<u32, [u64; 2]>::new();
            let old_counts = old_outgoing(&old, matching[block]?, &new, block)?;
            let counts = old_counts.into_iter().zip(new.outgoing(block));
            for (target, (before, now)) in cfg.successors(block).zip(counts) {
                let sums = outcomes.entry(target.0).or_default();
                *sums = [sums[0].saturating_add(before), sums[1].saturating_add(now)];
            }
            let (targets, outcomes): (Vec<u32>, Vec<_>) = outcomes.into_iter().unzip();
            self.flip(&outcomes, |[before, now]| Place::Branch {
                block: block.0,
                line: new.line(block),
                old_target: targets[before],
                new_target: targets[now],
            })
        };
        let select = |(index, &(block, test)): (usize, &(BlockId, pgokit_cfg::ConditionHash))| {
            let earlier =
                new.shape.selects[..index].iter().filter(|other| other.0 == block).count();
            let in_old_block =
                (0..).zip(&old.shape.selects).filter(|(_, other)| Some(other.0) == matching[block]);
            let (counterpart, &(_, old_test)) = in_old_block.into_iter().nth(earlier)?;
            let (mut before, now) = (old.select(counterpart), new.select(index));
            if old_test != test && old_test.is_negation_of(test)? {
                before.reverse();
            }
            let outcomes = [[before[0], now[0]], [before[1], now[1]]];
            self.flip(&outcomes, |_| Place::Select { block: block.0, line: new.line(block) })
        };
        let selects = new.shape.selects.iter().enumerate().filter_map(select);
        Some(cfg.blocks().filter_map(branch).chain(selects).collect())
    }

    /// The fallback without shapes: compares the counter whose share fell most with the one whose
    /// share rose most. The records must come from the same code.
    pub fn swapped_counters(&self) -> Option<Flip> {
        let [old, new] = self.records.map(shares);
        let by_gain = |&a: &usize, &b: &usize| (new[a] - old[a]).total_cmp(&(new[b] - old[b]));
        let pair = [(0..old.len()).min_by(by_gain)?, (0..old.len()).max_by(by_gain)?];
        let outcomes = pair.map(|counter| self.records.map(|record| record.counters[counter]));
        self.flip(&outcomes, |[before, now]| Place::Counters {
            old_counter: pair[before],
            new_counter: pair[now],
        })
    }

    /// The indirect calls whose most frequent target has changed. The records must come from the
    /// same code.
    pub fn flipped_calls(&self, name_of: impl Fn(u64) -> Option<String>) -> Vec<Flip> {
        let [old, new] = self.records.map(|record| record.sites(ValueKind::CallTarget));
        let call = |(site, (before, now)): (usize, (&Site, &Site))| {
            let mut targets: Vec<u64> = before.iter().chain(now).map(|seen| seen.value).collect();
            targets.sort_unstable();
            targets.dedup();
            let count = |site: &Site, target| {
                site.iter().find(|seen| seen.value == target).map_or(0, |seen| seen.count)
            };
            let outcomes = Vec::from_iter(
                targets.iter().map(|&target| [count(before, target), count(now, target)]),
            );
            self.flip(&outcomes, |[before, now]| Place::Call {
                site,
                old_target: name_of(targets[before]),
                new_target: name_of(targets[now]),
            })
        };
        old.iter().zip(new).enumerate().filter_map(call).collect()
    }
}

/// The old counts of a block's edges, in the order of the new block's.
fn old_outgoing(
    old: &Flow,
    old_block: BlockId,
    new: &Flow,
    new_block: BlockId,
) -> Option<Vec<u64>> {
    let (was, is) =
        (&old.shape.graph.fingerprints[old_block], &new.shape.graph.fingerprints[new_block]);
    let mut counts = old.outgoing(old_block);
    if was.cases != is.cases && !was.cases.is_empty() && !is.cases.is_empty() {
        let of_case =
            |case| Some(*counts.get(1 + was.cases.iter().position(|known| known == case)?)?);
        let cases = is.cases.iter().map(|case| of_case(case).unwrap_or(0));
        counts = counts.first().copied().into_iter().chain(cases).collect();
    } else if counts.len() == 2 && was.test.is_negation_of(is.test) == Some(true) {
        counts.reverse();
    }
    (counts.len() == new.shape.graph.cfg.successors(new_block).len()).then_some(counts)
}

/// Each counter's share of its function's counts.
pub(super) fn shares(record: &Record) -> Vec<f64> {
    let sum = record.counters.iter().map(|&count| count as f64).sum::<f64>().max(1.0);
    record.counters.iter().map(|&count| count as f64 / sum).collect()
}
