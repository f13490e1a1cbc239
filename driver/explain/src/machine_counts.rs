//! Estimates how often each machine block ran.
//!
//! Machine blocks have no counters. The profile counts IR blocks, which the optimizer then splits,
//! duplicates and merges. LLVM's own machine block frequencies are very inaccurate in irreducible
//! loops, such as an interpreter's. So the counts are solved again from the probabilities of the
//! machine edges, and then compared with the counts of the IR blocks from the same source lines.
//! Where the two agree, the machine block gets the recorded count. Otherwise it keeps an estimate,
//! which `refit.rs` corrects, and which is capped at the count of its source lines.

use crate::ir::{Ir, scale_loops};
use crate::line_match::LineMatch;
use crate::refit::{raised, solve_with_fixed};
use pgokit_cfg::{BlockId, Cfg, EdgeId, PerBlock, PerEdge, Probability, frequencies};

/// The relative difference within which an estimate agrees with a count of its source lines.
const TOLERANCE: f64 = 0.002;
/// The tolerance for a block without source lines. It is much tighter, because such a block is
/// compared with every count in its function, and one might match by coincidence.
const TOLERANCE_WITHOUT_LINES: f64 = 1e-6;
/// The absolute error that rounded probabilities may cause in a small count.
const ROUNDING: f64 = 0.05;
/// LLVM gives a never-taken edge a probability below this, but not always zero.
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
    pub line_match: PerBlock<LineMatch>,
    /// LLVM's entry count, which excludes the calls that were inlined.
    pub entry_count: u64,
    pub ir: Option<&'a Ir<'a>>,
}

impl Machine<'_> {
    pub fn counts(&self) -> MachineCounts {
        let probabilities = self.normalized_probabilities();
        let solved = self.solve(&probabilities);
        let mut blocks: PerBlock<Count> =
            self.cfg.blocks().map(|block| self.block_count(block, solved[block])).collect();
        // A block cannot have the same count as its only predecessor, if that predecessor sometimes
        // branched elsewhere.
        for block in self.cfg.blocks() {
            let &[edge] = self.cfg.incoming(block) else { continue };
            let (from, elsewhere) = (self.cfg.source(edge), 1.0 - probabilities[edge]);
            let lost = elsewhere * blocks[from].times as f64;
            if elsewhere > NEVER && lost >= 0.5 && blocks[block].times == blocks[from].times {
                blocks[block] = Count::of(None, blocks[from].times as f64 - lost);
            }
        }
        self.refit(&probabilities, &mut blocks);
        let edges =
            self.cfg.edges().map(|edge| self.edge_count(edge, probabilities[edge], &blocks));
        MachineCounts { edges: edges.collect(), blocks }
    }

    /// The fraction of the function's calls that were not inlined. LLVM's entry counts are scaled,
    /// so only their ratio is meaningful.
    fn out_of_line_fraction(&self) -> f64 {
        let all = self.ir.and_then(|ir| ir.description.function.entry_count);
        all.map_or(1.0, |all| (self.entry_count as f64 / all.max(1) as f64).min(1.0))
    }

    fn entries(&self) -> f64 {
        let all = self.ir.and_then(Ir::entry_count);
        all.map_or(self.entry_count as f64, |all| self.out_of_line_fraction() * all as f64)
    }

    /// The IR, if its counts were recorded and none of them belong to inlined copies.
    fn recorded(&self) -> Option<&Ir<'_>> {
        self.ir.filter(|ir| !ir.is_estimate() && self.out_of_line_fraction() == 1.0)
    }

    /// LLVM's branch probabilities, normalized so that each block's add up to one.
    fn normalized_probabilities(&self) -> PerEdge<f64> {
        let of_block = |block| {
            let edges = self.cfg.outgoing(block).map(|edge| self.probabilities[edge].as_f64());
            let (total, count) = (edges.clone().sum::<f64>(), edges.len() as f64);
            edges.map(move |it| if total > 0.0 { it / total } else { 1.0 / count })
        };
        self.cfg.blocks().flat_map(of_block).collect()
    }

    /// The counts that follow from the probabilities.
    fn solve(&self, probabilities: &PerEdge<f64>) -> PerBlock<f64> {
        let (frequencies, entries) = (frequencies(self.cfg, probabilities), self.entries());
        // If a loop never exited, scale so that the hottest block has the IR's highest count.
        let scale = self.ir.filter(|ir| has_unexited_loop(ir)).map_or(1.0, |ir| {
            let own = self.cfg.blocks().filter(|&block| !self.line_match[block].is_inlined_late);
            let hottest = own.map(|block| frequencies[block] * entries).fold(1.0, f64::max);
            let recorded = ir.counts.blocks.iter().copied().max().unwrap_or(0);
            self.out_of_line_fraction() * recorded as f64 / hottest
        });
        frequencies.iter().map(|runs| scale_loops(runs * entries, entries, scale)).collect()
    }

    fn block_count(&self, block: BlockId, solved: f64) -> Count {
        let LineMatch { ir_blocks, is_inlined_late, max_count, .. } = &self.line_match[block];
        // The exit probability of a long loop is a small integer over 2^31, and so is imprecise.
        let imprecision = solved / self.entries().max(1.0) / f64::from(Probability::CERTAIN.0);
        let agreed = self.recorded().and_then(|ir| {
            let counts = &ir.counts.blocks;
            if ir_blocks.is_empty() {
                agreeing(solved, counts.iter().copied(), TOLERANCE_WITHOUT_LINES + imprecision)
            } else {
                agreeing(solved, ir_blocks.iter().map(|&it| counts[it]), TOLERANCE + imprecision)
            }
        });
        // Code that never ran anywhere did not run in this copy either.
        let never_ran = self.ir.filter(|ir| !ir.is_estimate()).is_some_and(|ir| {
            *max_count == Some(0)
                || !ir_blocks.is_empty() && ir_blocks.iter().all(|&it| ir.counts.blocks[it] == 0)
        });
        match (block, self.recorded()) {
            // The entry block's lines are not used, as they may all be hoisted from colder blocks.
            (BlockId::ENTRY, Some(ir)) if self.cfg.incoming(block).is_empty() => {
                Count::of(ir.entry_count(), solved)
            }
            (BlockId::ENTRY, _) => Count::of(agreed, solved),
            _ if never_ran && solved < 0.5 => Count::of(Some(0), solved),
            _ => {
                let count = Count::of(agreed, solved.min(max_count.unwrap_or(u64::MAX) as f64));
                Count { is_estimate: count.is_estimate || *is_inlined_late, ..count }
            }
        }
    }

    fn refit(&self, probabilities: &PerEdge<f64>, blocks: &mut PerBlock<Count>) {
        let counts: PerBlock<f64> = blocks.iter().map(|count| count.times as f64).collect();
        let raised = raised(self.cfg, &self.line_match, &counts);
        let fix = |block: BlockId| match blocks[block].is_estimate && block != BlockId::ENTRY {
            true => raised[block],
            false => Some(counts[block]),
        };
        let fixed: PerBlock<Option<f64>> = self.cfg.blocks().map(fix).collect();
        let is_raised = |block: BlockId| blocks[block].is_estimate && raised[block].is_some();
        if !self.cfg.blocks().any(is_raised) || self.recorded().is_none_or(has_unexited_loop) {
            return;
        }
        let Some(solved) = solve_with_fixed(self.cfg, probabilities, &fixed) else { return };
        for block in self.cfg.blocks() {
            if blocks[block].is_estimate {
                let max = self.line_match[block].max_count.unwrap_or(u64::MAX);
                blocks[block] = Count::of(None, solved[block].min(max as f64));
            }
        }
    }

    fn edge_count(&self, edge: EdgeId, probability: f64, blocks: &PerBlock<Count>) -> Count {
        let from = self.cfg.source(edge);
        let (source, target) = (blocks[from], blocks[self.cfg.target(edge)]);
        let solved = source.times as f64 * probability;
        let recorded = if source.is_estimate { None } else { self.recorded() };
        let agreed = recorded.and_then(|ir| {
            let mut known = vec![source.times];
            known.extend((!target.is_estimate).then_some(target.times));
            // Only for two-way branches: one of a switch's many edges might match by coincidence.
            if self.cfg.outgoing(from).len() == 2 {
                let matched = self.line_match[from].ir_blocks.iter();
                let same_count = matched.filter(|&&it| ir.counts.blocks[it] == source.times);
                let edges = same_count.flat_map(|&block| ir.cfg.outgoing(block));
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

/// The recorded count that is closest to `estimate`, if it is within the tolerance.
fn agreeing(estimate: f64, recorded: impl Iterator<Item = u64>, tolerance: f64) -> Option<u64> {
    let distance = |count: u64| (count as f64 - estimate).abs();
    let nearest = recorded.min_by(|&a, &b| distance(a).total_cmp(&distance(b)))?;
    (distance(nearest) < ROUNDING + tolerance * nearest as f64).then_some(nearest)
}

/// Whether the function seems to have a loop that never exited, as in an idle thread. Probabilities
/// cannot give the iteration count of such a loop.
fn has_unexited_loop(ir: &Ir) -> bool {
    let is_exit = |&block: &BlockId| ir.cfg.outgoing(block).len() == 0;
    let has_returned = ir.cfg.blocks().filter(is_exit).any(|block| ir.counts.blocks[block] > 0);
    let recorded: f64 = ir.counts.blocks.iter().map(|&count| count as f64).sum();
    let implied = ir.entry_count().unwrap_or(0) as f64 * ir.implied.iter().sum::<f64>();
    // A smaller mismatch comes from a few calls that did not return. It does not affect all blocks
    // equally, so scaling would not correct it.
    !has_returned || implied > 2.0 * recorded || recorded > 2.0 * implied
}
