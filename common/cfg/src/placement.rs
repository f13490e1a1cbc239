//! Orders blocks so that the likely successor falls through, as LLVM's block placement does before
//! it rotates loops and duplicates tails.

use crate::cfg::{BlockId, Cfg, PerBlock, PerEdge};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

/// `flows` says how often each edge is taken, in any unit.
pub fn place(cfg: &Cfg, flows: &PerEdge<f64>) -> Vec<BlockId> {
    let mut between: PerBlock<BTreeMap<BlockId, f64>> = cfg.per_block(BTreeMap::new());
    cfg.edges().for_each(|edge| {
        *between[cfg.source(edge)].entry(cfg.target(edge)).or_default() += flows[edge]
    });
    let places = cfg.places(&cfg.post_order());
    // A block waits until its predecessors are placed, but not for those on back edges.
    let is_forward =
        |from: BlockId, to: BlockId| places[from] > places[to] && places[from] != usize::MAX;
    let forward_edges =
        |block| cfg.predecessors(block).filter(|&from| is_forward(from, block)).count();
    let mut waits_for: PerBlock<usize> = cfg.blocks().map(forward_edges).collect();
    let (mut order, mut is_placed, mut ready) =
        (Vec::new(), cfg.per_block(false), BinaryHeap::new());
    let (mut unplaced, mut next) = (cfg.blocks(), Some(BlockId::ENTRY));
    while let Some(block) = next {
        is_placed[block] = true;
        order.push(block);
        for target in cfg.successors(block).filter(|&target| is_forward(block, target)) {
            waits_for[target] -= 1;
            if waits_for[target] == 0 {
                let inflow: f64 = cfg.incoming(target).iter().map(|&edge| flows[edge]).sum();
                // The bit patterns of non-negative floats sort in the same order as the floats.
                ready.push((inflow.to_bits(), Reverse(target)));
            }
        }
        let has_better_predecessor = |target: BlockId, flow: f64| {
            cfg.predecessors(target).any(|other| {
                !is_placed[other] && is_forward(other, target) && between[other][&target] >= flow
            })
        };
        let open = between[block].iter().filter(|&(&target, &flow)| {
            !is_placed[target] && !has_better_predecessor(target, flow)
        });
        let best = open.min_by(|a, b| b.1.total_cmp(a.1)).map(|(&target, _)| target);
        let mut hottest_first = std::iter::from_fn(|| ready.pop()).map(|(_, Reverse(block))| block);
        let hottest_ready = || hottest_first.find(|&block| !is_placed[block]);
        next = best.or_else(hottest_ready).or_else(|| unplaced.find(|&block| !is_placed[block]));
    }
    debug_assert!(order.len() == cfg.block_count() && order[0] == BlockId::ENTRY);
    order
}

/// The flow of the edges that do not fall through in this order. Lower is better.
pub fn taken_flow(cfg: &Cfg, flows: &PerEdge<f64>, order: &[BlockId]) -> f64 {
    let places = cfg.places(order);
    cfg.edges()
        .filter(|&edge| places[cfg.target(edge)] != places[cfg.source(edge)].wrapping_add(1))
        .fold(0.0, |sum, edge| sum + flows[edge])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{graph, random_graph, random_walks, seeded};
    use proptest::prelude::any;

    #[test]
    fn the_hotter_arm_follows_the_branch() {
        let diamond = graph(&[&[1, 2], &[3], &[3], &[]]);
        for (flows, expected, taken) in
            [([1.0, 0.0, 1.0, 0.0], [0, 1, 3, 2], 0.0), ([2.0, 4.0, 2.0, 4.0], [0, 2, 3, 1], 4.0)]
        {
            let (flows, expected) = (PerEdge(flows.to_vec()), expected.map(BlockId));
            assert_eq!(place(&diamond, &flows), expected);
            assert_eq!(taken_flow(&diamond, &flows, &expected), taken);
        }
    }

    #[test]
    fn an_order_is_a_permutation_with_the_entry_first() {
        seeded(2000, (random_graph(40), any::<u64>()), |(cfg, seed)| {
            let counts = random_walks(&cfg, seed % 9, seed);
            let flows = counts.edges.iter().map(|&count| count as f64).collect();
            let mut order = place(&cfg, &flows);
            assert_eq!(order[0], BlockId::ENTRY);
            order.sort();
            assert!(order.into_iter().eq(cfg.blocks()));
        });
    }
}
