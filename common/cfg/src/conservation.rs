//! Rounds real-valued edge flows to integer counts that conserve flow at every block.

use crate::cfg::{Arc, BlockId, Cfg, EdgeId, PerBlock, PerEdge};
use crate::counts::Counts;
use std::collections::BinaryHeap;

/// No count goes above this, so that sums cannot overflow.
const MAX_COUNT: f64 = 1e15;

/// Grows a spanning tree from `roots`, always along the edge with the highest count. Returns each
/// block that it reaches, with the edge to its parent. Parents come before their children.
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
            let next = neighbours(block).map(|(edge, other)| (counts[edge], other, Some(edge)));
            frontier.extend(next);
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
        let count = |arc| if let Arc::Edge(edge) = arc { self.edges[edge] } else { self.entry };
        self.cfg.arcs_into(block).map(count).sum()
    }

    /// Inflow minus outflow. It is zero for an exit block, from which any amount may leave.
    fn surplus(&self, block: BlockId) -> i128 {
        let outflow: i128 = self.cfg.outgoing(block).map(|edge| self.edges[edge]).sum();
        if self.cfg.is_exit(block) { 0 } else { self.inflow(block) - outflow }
    }

    /// Adds each block's surplus to its hottest path to an exit. A deficit is subtracted from that
    /// path instead, but no count goes below zero.
    fn push_surpluses(&mut self) {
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

    /// Covers each remaining deficit by adding flow along the hottest path from the entry.
    fn cover_deficits(&mut self) {
        let cfg = self.cfg;
        let tree = heavy_tree(cfg, &self.edges, [BlockId::ENTRY].into_iter(), |block| {
            cfg.outgoing(block).map(|edge| (edge, cfg.target(edge)))
        });
        for (block, edge) in tree.into_iter().rev() {
            let deficit = (-self.surplus(block)).max(0);
            *edge.map_or(&mut self.entry, |edge| &mut self.edges[edge]) += deficit;
            debug_assert!(self.surplus(block) >= 0, "no more leaves a block than enters it");
        }
    }
}

impl Counts {
    /// Integer counts close to `flows`, in which each block's outflow equals its inflow. Only a
    /// block that cannot reach an exit may keep a surplus.
    pub fn conserving(cfg: &Cfg, entry: f64, flows: &PerEdge<f64>) -> Self {
        let scale = (MAX_COUNT / flows.iter().copied().fold(entry, f64::max)).min(1.0);
        let rounded = |flow: f64| (flow * scale).round() as i128;
        let edges = flows.iter().copied().map(rounded).collect();
        let mut flow = Flow { cfg, entry: rounded(entry).max(1), edges };
        flow.push_surpluses();
        flow.cover_deficits();
        debug_assert!(flow.edges.iter().all(|&count| count >= 0));
        let count = |flow: i128| u64::try_from(flow).unwrap_or(u64::MAX);
        let blocks: PerBlock<u64> = cfg.blocks().map(|block| count(flow.inflow(block))).collect();
        Self { blocks, edges: flow.edges.iter().copied().map(count).collect() }
    }
}
