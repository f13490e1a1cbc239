//! Recovers the count of every block and edge from the counters, by flow conservation: what enters
//! a block leaves it. The result must equal that of `PGOUseFunc::populateCounters` in LLVM's
//! `PGOInstrumentation.cpp`, also for counts that do not add up.

use crate::cfg::{Arc, BlockId, Cfg, PerBlock, PerEdge};
use crate::counts::Counts;
use crate::spanning_tree::{CounterLayout, CounterSite};
use std::cmp::Reverse;
use std::collections::BTreeSet;

impl Counts {
    /// `counters` has one value for each arc of `layout.counted`, in the same order.
    ///
    /// The counters need not be consistent, since `exit`, `longjmp` and data races all break flow
    /// conservation. So all arithmetic saturates.
    pub fn recover(cfg: &Cfg, layout: &CounterLayout, counters: &[u64]) -> Self {
        debug_assert_eq!(counters.len(), layout.counted.len());
        let mut solver = Solver::new(cfg);
        for &arc in &layout.assumed_zero {
            solver.set_count(arc, 0);
        }
        for (&arc, &count) in layout.counted.iter().zip(counters) {
            solver.set_count(arc, count);
            if let CounterSite::Block(block) = CounterSite::of(cfg, arc) {
                solver.blocks[block].count = Some(count);
            }
        }
        solver.run();
        Self {
            blocks: solver.blocks.iter().map(|block| block.count.unwrap_or(0)).collect(),
            edges: solver.edges.iter().map(|count| count.unwrap_or(0)).collect(),
        }
    }
}

/// The incoming or the outgoing arcs of a block.
#[derive(Clone, Copy)]
struct Side {
    unknown: usize,
    known_sum: u64,
}

impl Side {
    fn total(self) -> Option<u64> {
        (self.unknown == 0).then_some(self.known_sum)
    }

    fn add_known(&mut self, count: u64) {
        self.unknown -= 1;
        self.known_sum = self.known_sum.saturating_add(count);
    }
}

struct BlockState {
    count: Option<u64>,
    incoming: Side,
    outgoing: Side,
}

struct Solver<'a> {
    cfg: &'a Cfg,
    blocks: PerBlock<BlockState>,
    entry: Option<u64>,
    edges: PerEdge<Option<u64>>,
    exits: PerBlock<Option<u64>>,
}

impl<'a> Solver<'a> {
    fn new(cfg: &'a Cfg) -> Self {
        let side = |unknown| Side { unknown, known_sum: 0 };
        let blocks = cfg.blocks().map(|block| BlockState {
            count: None,
            incoming: side(cfg.arcs_into(block).count()),
            outgoing: side(cfg.arcs_out_of(block).count()),
        });
        let (edges, exits) = (cfg.per_edge(None), cfg.per_block(None));
        Self { cfg, blocks: blocks.collect(), entry: None, edges, exits }
    }

    fn count_of(&mut self, arc: Arc) -> &mut Option<u64> {
        match arc {
            Arc::Entry => &mut self.entry,
            Arc::Edge(edge) => &mut self.edges[edge],
            Arc::Exit(block) => &mut self.exits[block],
        }
    }

    fn set_count(&mut self, arc: Arc, count: u64) {
        if self.count_of(arc).replace(count).is_some() {
            return;
        }
        let (source, target) = self.cfg.arc_ends(arc);
        if let Some(source) = source {
            self.blocks[source].outgoing.add_known(count);
        }
        if let Some(target) = target {
            self.blocks[target].incoming.add_known(count);
        }
    }

    /// Sweeps from the last block to the first until nothing changes, visiting only blocks that
    /// have a newly known arc. A function that never returns has one equation too many, so the
    /// result depends on the order of the visits. This order gives the same result as LLVM's.
    fn run(&mut self) {
        let mut visits: BTreeSet<(u32, Reverse<BlockId>)> =
            self.cfg.blocks().map(|block| (0, Reverse(block))).collect();
        while let Some((sweep, Reverse(block))) = visits.pop_first() {
            for arc in self.solve(block).into_iter().flatten() {
                let (source, target) = self.cfg.arc_ends(arc);
                for end in [source, target].into_iter().flatten() {
                    visits.insert((sweep + u32::from(end >= block), Reverse(end)));
                }
            }
        }
    }

    /// Solves for the only unknown outgoing arc and the only unknown incoming arc, where possible,
    /// and returns the arcs that it solved.
    fn solve(&mut self, block: BlockId) -> [Option<Arc>; 2] {
        let cfg = self.cfg;
        let state = &mut self.blocks[block];
        state.count = state.count.or(state.outgoing.total()).or(state.incoming.total());
        let (Some(count), outgoing) = (state.count, state.outgoing) else {
            return [None, None];
        };
        let out = self.solve_last(count, outgoing, cfg.arcs_out_of(block));
        [out, self.solve_last(count, self.blocks[block].incoming, cfg.arcs_into(block))]
    }

    fn solve_last(
        &mut self,
        total: u64,
        side: Side,
        mut arcs: impl Iterator<Item = Arc>,
    ) -> Option<Arc> {
        if side.unknown != 1 {
            return None;
        }
        let arc = arcs.find(|&arc| self.count_of(arc).is_none())?;
        self.set_count(arc, total.saturating_sub(side.known_sum));
        Some(arc)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cfg::EdgeId;
    use crate::spanning_tree::{Candidate, Preference};
    use crate::testing::{graph, random_graph, random_walks, seeded};
    use proptest::collection::vec;
    use proptest::prelude::*;

    fn layout_with(cfg: &Cfg, weights: &[u64]) -> CounterLayout {
        let candidates = cfg.arcs().zip(weights.iter().cycle()).map(|(arc, &weight)| {
            let preference = if weight % 7 == 0 { Preference::Tree } else { Preference::ByWeight };
            Candidate { arc, weight, preference, countable: true }
        });
        CounterLayout::choose(cfg, candidates.collect())
    }

    #[test]
    fn random_walks_over_random_graphs_are_recovered_exactly() {
        let cases = (random_graph(40), vec(0..50u64, 1..60), any::<u64>());
        seeded(2000, cases, |(cfg, weights, seed)| {
            let layout = layout_with(&cfg, &weights);
            assert_eq!(layout.counted.len(), cfg.arcs().count() - cfg.block_count());
            let counts = random_walks(&cfg, 30, seed);
            let count = |&arc: &Arc| match arc {
                Arc::Entry => counts.blocks[BlockId::ENTRY],
                Arc::Edge(edge) => counts.edges[edge],
                Arc::Exit(block) => counts.blocks[block],
            };
            let counters: Vec<u64> = layout.counted.iter().map(count).collect();
            assert_eq!(Counts::recover(&cfg, &layout, &counters), counts);
        });
    }

    #[test]
    fn counters_that_do_not_add_up_never_wrap() {
        let cases = (random_graph(20), vec(0..50u64, 1..60), vec(0..1000u64, 100));
        seeded(500, cases, |(cfg, weights, counters)| {
            let layout = layout_with(&cfg, &weights);
            let counts = Counts::recover(&cfg, &layout, &counters[..layout.counted.len()]);
            assert!(counts.edges.iter().chain(counts.blocks.iter()).all(|&count| count < 1 << 40));
        });
    }

    #[test]
    fn a_difference_stops_at_zero_and_a_sum_at_the_largest_count() {
        let diamond = graph(&[&[1, 2], &[3], &[3], &[]]);
        let layout = |counted| CounterLayout { counted, assumed_zero: Vec::new() };
        let short = layout(vec![Arc::Entry, Arc::Edge(EdgeId(2))]);
        assert_eq!(Counts::recover(&diamond, &short, &[5, 9]).edges.0, [9, 0, 9, 0]);
        let arms = layout(vec![Arc::Edge(EdgeId(2)), Arc::Edge(EdgeId(3))]);
        let counts = Counts::recover(&diamond, &arms, &[u64::MAX, 9]);
        assert_eq!(counts.blocks[BlockId::ENTRY], u64::MAX);
    }

    #[test]
    fn the_heaviest_arcs_get_no_counter() {
        let cfg = graph(&[&[1, 2], &[3], &[3], &[]]);
        let layout = layout_with(&cfg, &[10, 9, 1, 8, 2, 11]);
        assert_eq!(layout.counted, [Arc::Edge(EdgeId(2)), Arc::Edge(EdgeId(1))]);
    }
}
