//! How often each machine block ran.
//!
//! Nothing counts machine blocks: the profile counts the IR's, which the optimizer then splits, copies
//! and merges. LLVM's own frequencies for them are far off in loops with several entries, such as an
//! interpreter's. So the counts are solved anew from the probabilities of the machine edges, and then
//! held against the IR blocks from the same source lines. Where the two agree, the machine block takes
//! the recorded count. Otherwise it keeps an estimate, which `refit.rs` corrects, and which is never more
//! than its lines ran.

use crate::evidence::Evidence;
use crate::ir::{Ir, scale_loops};
use crate::refit::{raised, solve_around};
use pgokit_cfg::{BlockId, Cfg, EdgeId, PerBlock, PerEdge, Probability, frequencies};

/// An estimate agrees with a count of its lines that differs by at most this part of it.
const TOLERANCE: f64 = 0.002;
/// The same for a block without lines, which any count of its function might fit by chance.
const TOLERANCE_WITHOUT_LINES: f64 = 1e-6;
/// What the rounding of probabilities may add to a small count.
const ROUNDING: f64 = 0.05;
/// LLVM gives an edge that was never taken a chance below this, and not always zero.
const NEVER: f64 = 1e-8;

#[derive(Clone, Copy)]
pub struct Count {
    pub times: u64,
    pub is_estimate: bool,
}

pub struct MachineCounts {
    pub blocks: PerBlock<Count>,
    pub edges: PerEdge<Count>,
}

pub struct Machine<'a> {
    pub cfg: &'a Cfg,
    pub probabilities: &'a PerEdge<Probability>,
    pub evidence: PerBlock<Evidence>,
    /// As LLVM has it, without the calls that were inlined.
    pub entry_count: u64,
    pub ir: Option<&'a Ir<'a>>,
}

impl Machine<'_> {
    pub fn counts(&self) -> MachineCounts {
        let chances = self.chances();
        let solved = self.solve(&chances);
        let mut blocks: PerBlock<Count> =
            self.cfg.blocks().map(|block| self.block_count(block, solved[block])).collect();
        // A block cannot have run as often as the only one before it, if that also went elsewhere.
        for block in self.cfg.blocks() {
            let &[edge] = self.cfg.incoming(block) else { continue };
            let (from, elsewhere) = (self.cfg.source(edge), 1.0 - chances[edge]);
            let lost = elsewhere * blocks[from].times as f64;
            if elsewhere > NEVER && lost >= 0.5 && blocks[block].times == blocks[from].times {
                blocks[block] = Count::of(None, blocks[from].times as f64 - lost);
            }
        }
        self.refit(&chances, &mut blocks);
        let edges = self.cfg.edges().map(|edge| self.edge_count(edge, chances[edge], &blocks));
        MachineCounts { edges: edges.collect(), blocks }
    }

    /// The part of the function's calls that were not inlined. LLVM's entry counts are scaled, so
    /// only their ratio tells.
    fn part_of_calls(&self) -> f64 {
        let all = self.ir.and_then(|ir| ir.description.function.entry_count);
        all.map_or(1.0, |all| (self.entry_count as f64 / all.max(1) as f64).min(1.0))
    }

    fn entries(&self) -> f64 {
        let all = self.ir.and_then(Ir::entry_count);
        all.map_or(self.entry_count as f64, |all| self.part_of_calls() * all as f64)
    }

    /// The IR, if its counts were recorded and all belong to this code.
    fn recorded(&self) -> Option<&Ir<'_>> {
        self.ir.filter(|ir| !ir.is_estimate() && self.part_of_calls() == 1.0)
    }

    /// LLVM's probabilities, made to add up to one.
    fn chances(&self) -> PerEdge<f64> {
        let of_block = |block| {
            let edges = self.cfg.outgoing(block).map(|edge| self.probabilities[edge].as_f64());
            let (total, count) = (edges.clone().sum::<f64>(), edges.len() as f64);
            edges.map(move |chance| if total > 0.0 { chance / total } else { 1.0 / count })
        };
        self.cfg.blocks().flat_map(of_block).collect()
    }

    /// The counts that follow from the probabilities.
    fn solve(&self, chances: &PerEdge<f64>) -> PerBlock<f64> {
        let (frequencies, entries) = (frequencies(self.cfg, chances), self.entries());
        // Where they cannot tell, the hottest block is taken to be the IR's hottest.
        let scale = self.ir.filter(|ir| has_loop_that_was_never_left(ir)).map_or(1.0, |ir| {
            let own = self.cfg.blocks().filter(|&block| !self.evidence[block].is_inlined_late);
            let hottest = own.map(|block| frequencies[block] * entries).fold(1.0, f64::max);
            let recorded = ir.counts.blocks.iter().copied().max().unwrap_or(0);
            self.part_of_calls() * recorded as f64 / hottest
        });
        frequencies.iter().map(|runs| scale_loops(runs * entries, entries, scale)).collect()
    }

    fn block_count(&self, block: BlockId, solved: f64) -> Count {
        let Evidence { kin, is_inlined_late, ceiling, .. } = &self.evidence[block];
        // The chance of leaving a long loop is a small number over 2^31, and so is coarse.
        let coarseness = solved / self.entries().max(1.0) / f64::from(Probability::CERTAIN.0);
        let agreed = self.recorded().and_then(|ir| {
            let counts = &ir.counts.blocks;
            if kin.is_empty() {
                agreeing(solved, counts.iter().copied(), TOLERANCE_WITHOUT_LINES + coarseness)
            } else {
                agreeing(solved, kin.iter().map(|&kin| counts[kin]), TOLERANCE + coarseness)
            }
        });
        // What never ran anywhere did not run in this copy either.
        let never_ran = self.ir.filter(|ir| !ir.is_estimate()).is_some_and(|ir| {
            *ceiling == Some(0)
                || !kin.is_empty() && kin.iter().all(|&kin| ir.counts.blocks[kin] == 0)
        });
        match (block, self.recorded()) {
            // Its only lines may be those of code that was moved up from rarer blocks.
            (BlockId::ENTRY, Some(ir)) if self.cfg.incoming(block).is_empty() => {
                Count::of(ir.entry_count(), solved)
            }
            (BlockId::ENTRY, _) => Count::of(agreed, solved),
            _ if never_ran && solved < 0.5 => Count::of(Some(0), solved),
            _ => {
                let count = Count::of(agreed, solved.min(ceiling.unwrap_or(u64::MAX) as f64));
                Count { is_estimate: count.is_estimate || *is_inlined_late, ..count }
            }
        }
    }

    fn refit(&self, chances: &PerEdge<f64>, blocks: &mut PerBlock<Count>) {
        let counts: PerBlock<f64> = blocks.iter().map(|count| count.times as f64).collect();
        let raised = raised(self.cfg, &self.evidence, &counts);
        let fix = |block: BlockId| match blocks[block].is_estimate && block != BlockId::ENTRY {
            true => raised[block],
            false => Some(counts[block]),
        };
        let fixed: PerBlock<Option<f64>> = self.cfg.blocks().map(fix).collect();
        let is_raised = |block: BlockId| blocks[block].is_estimate && raised[block].is_some();
        if !self.cfg.blocks().any(is_raised)
            || self.recorded().is_none_or(has_loop_that_was_never_left)
        {
            return;
        }
        let Some(solved) = solve_around(self.cfg, chances, &fixed) else { return };
        for block in self.cfg.blocks() {
            if blocks[block].is_estimate {
                let most = self.evidence[block].ceiling.unwrap_or(u64::MAX);
                blocks[block] = Count::of(None, solved[block].min(most as f64));
            }
        }
    }

    fn edge_count(&self, edge: EdgeId, chance: f64, blocks: &PerBlock<Count>) -> Count {
        let from = self.cfg.source(edge);
        let (source, target) = (blocks[from], blocks[self.cfg.target(edge)]);
        let solved = source.times as f64 * chance;
        let agreed = self.recorded().filter(|_| !source.is_estimate).and_then(|ir| {
            let mut known = vec![source.times];
            known.extend((!target.is_estimate).then_some(target.times));
            // Among the many edges of a switch, one might fit by chance.
            if self.cfg.outgoing(from).len() == 2 {
                let is_twin = |&&kin: &&BlockId| ir.counts.blocks[kin] == source.times;
                let edges = self.evidence[from]
                    .kin
                    .iter()
                    .filter(is_twin)
                    .flat_map(|&kin| ir.cfg.outgoing(kin));
                known.extend(edges.map(|edge| ir.counts.edges[edge]));
            }
            known.retain(|&count| count <= source.times.min(target.times));
            agreeing(solved, known.into_iter(), TOLERANCE)
        });
        Count::of(agreed, solved.min(target.times as f64))
    }
}

impl Count {
    fn of(recorded: Option<u64>, estimate: f64) -> Self {
        Self { times: recorded.unwrap_or(estimate.round() as u64), is_estimate: recorded.is_none() }
    }
}

/// The nearest of the recorded counts, if it is near enough.
fn agreeing(estimate: f64, recorded: impl Iterator<Item = u64>, tolerance: f64) -> Option<u64> {
    let distance = |count: u64| (count as f64 - estimate).abs();
    let nearest = recorded.min_by(|&a, &b| distance(a).total_cmp(&distance(b)))?;
    (distance(nearest) < ROUNDING + tolerance * nearest as f64).then_some(nearest)
}

/// Probabilities cannot tell how often such a loop ran, as in a thread that idles.
fn has_loop_that_was_never_left(ir: &Ir) -> bool {
    let is_end = |&block: &BlockId| ir.cfg.outgoing(block).len() == 0;
    let has_ended = ir.cfg.blocks().filter(is_end).any(|block| ir.counts.blocks[block] > 0);
    let recorded: f64 = ir.counts.blocks.iter().map(|&count| count as f64).sum();
    let implied = ir.entry_count().unwrap_or(0) as f64 * ir.implied.iter().sum::<f64>();
    // A smaller miss comes from a few calls that did not return, and is not spread evenly.
    !has_ended || implied > 2.0 * recorded || recorded > 2.0 * implied
}
