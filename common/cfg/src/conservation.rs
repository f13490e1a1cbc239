//! Turns flows in real numbers into counts that add up at every block.

use crate::cfg::{Arc, BlockId, Cfg, EdgeId, PerBlock, PerEdge};
use crate::counts::Counts;
use std::collections::BinaryHeap;

/// No count goes above this, so that sums cannot overflow.
const LARGEST: f64 = 1e15;

/// Each block that can be reached from `roots`, after the one it is reached from, with the edge
/// between the two. Edges with more flow are preferred.
fn heavy_tree<I: Iterator<Item = (EdgeId, BlockId)>>(
    cfg: &Cfg,
    counts: &PerEdge<i128>,
    roots: impl Iterator<Item = BlockId>,
    neighbours: impl Fn(BlockId) -> I,
) -> Vec<(BlockId, Option<EdgeId>)> {
    let mut frontier: BinaryHeap<_> = roots.map(|root| (i128::MAX, root, None)).collect();
    let (mut is_reached, mut tree) = (cfg.per_block(false), Vec::new());
    while let Some((_, block, edge)) = frontier.pop() {
        if !std::mem::replace(&mut is_reached[block], true) {
            tree.push((block, edge));
            frontier
                .extend(neighbours(block).map(|(edge, other)| (counts[edge], other, Some(edge))));
        }
    }
    tree
}

struct Flow<'a> {
    cfg: &'a Cfg,
    entry: i128,
    edges: PerEdge<i128>,
}

impl Flow<'_> {
    fn inflow(&self, block: BlockId) -> i128 {
        self.cfg
            .arcs_into(block)
            .map(|arc| if let Arc::Edge(edge) = arc { self.edges[edge] } else { self.entry })
            .sum()
    }

    /// Exits take whatever comes.
    fn surplus(&self, block: BlockId) -> i128 {
        if self.cfg.is_exit(block) {
            0
        } else {
            self.inflow(block) - self.cfg.outgoing(block).map(|edge| self.edges[edge]).sum::<i128>()
        }
    }

    /// Sends each block's surplus on towards an exit, and takes a shortfall from that way as far as it goes.
    fn pass_on_surpluses(&mut self) {
        let cfg = self.cfg;
        let exits = cfg.blocks().filter(|&block| cfg.is_exit(block));
        let tree = heavy_tree(cfg, &self.edges, exits, |block| {
            cfg.incoming(block).iter().map(|&edge| (edge, cfg.source(edge)))
        });
        for (block, edge) in tree.into_iter().rev().filter_map(|(block, edge)| Some((block, edge?)))
        {
            self.edges[edge] = (self.edges[edge] + self.surplus(block)).max(0);
        }
    }

    /// Brings what a block lacks from the entry.
    fn make_up_shortfalls(&mut self) {
        let cfg = self.cfg;
        let tree = heavy_tree(cfg, &self.edges, [BlockId::ENTRY].into_iter(), |block| {
            cfg.outgoing(block).map(|edge| (edge, cfg.target(edge)))
        });
        for (block, edge) in tree.into_iter().rev() {
            let shortfall = (-self.surplus(block)).max(0);
            *edge.map_or(&mut self.entry, |edge| &mut self.edges[edge]) += shortfall;
            debug_assert!(self.surplus(block) >= 0, "no more leaves a block than enters it");
        }
    }
}

impl Counts {
    /// Counts near `flows` in which as much leaves each block as enters it. Only a block that
    /// cannot reach an exit may keep some.
    pub fn conserving(cfg: &Cfg, entry: f64, flows: &PerEdge<f64>) -> Self {
        let scale = (LARGEST / flows.iter().copied().fold(entry, f64::max)).min(1.0);
        let whole = |flow: f64| (flow * scale).round() as i128;
        let mut flow = Flow {
            cfg,
            entry: whole(entry).max(1),
            edges: flows.iter().copied().map(whole).collect(),
        };
        flow.pass_on_surpluses();
        flow.make_up_shortfalls();
        debug_assert!(flow.edges.iter().all(|&count| count >= 0));
        let count = |flow: i128| u64::try_from(flow).unwrap_or(u64::MAX);
        let blocks: PerBlock<u64> = cfg.blocks().map(|block| count(flow.inflow(block))).collect();
        Self { blocks, edges: flow.edges.iter().copied().map(count).collect() }
    }
}
