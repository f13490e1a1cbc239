//! Lays a function's graph out in layers, with its colder blocks folded into one node.

use crate::function::Explained;
use pgokit_cfg::{BlockId, Cfg, Probability};
use rust_sugiyama::configure::{Config, RankingType};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap};

const MOST_NODES: usize = 36;
/// In a graph with more nodes than this, blocks that never ran are folded too.
const FEW_NODES: usize = 12;
const NODE_SIZE: (f64, f64) = (84.0, 34.0);

/// Grows from the entry towards the hottest blocks, so that what is shown is connected.
fn unfolded(function: &Explained, cfg: &Cfg) -> Vec<BlockId> {
    let count = |block: BlockId| {
        function.blocks[block.index()].frequency * function.entry_count.unwrap_or(1) as f64
    };
    let (mut shown, mut frontier) = (Vec::new(), BinaryHeap::from([(0, BlockId::ENTRY)]));
    while let Some((_, block)) = frontier.pop().filter(|_| shown.len() < MOST_NODES) {
        if !shown.contains(&block) {
            shown.push(block);
            let warm = cfg
                .successors(block)
                .filter(|&next| cfg.block_count() <= FEW_NODES || count(next) >= 0.5);
            frontier.extend(warm.map(|next| (count(next).to_bits(), next)));
        }
    }
    shown
}

/// Nodes as name, count, line, x and y; edges as the indices of their ends and a percentage.
pub fn lay_out(function: &Explained) -> Option<Value> {
    let cfg = Cfg::new(
        function.blocks.iter().map(|block| block.successors.iter().copied().map(BlockId)),
    )?;
    let (shown, places) = (unfolded(function, &cfg), cfg.places(&cfg.post_order()));
    let branches: HashMap<u32, _> =
        function.branches.iter().map(|branch| (branch.block, &branch.edges)).collect();
    let (mut edges, mut downward) = (BTreeMap::<(usize, usize), f64>::new(), BTreeSet::new());
    for (from, &block) in shown.iter().enumerate() {
        for (slot, next) in cfg.successors(block).enumerate() {
            let to = shown.iter().position(|&other| other == next).unwrap_or(shown.len());
            *edges.entry((from, to)).or_default() += branches
                .get(&block.0)
                .map_or(1.0, |edges| Probability(edges[slot].probability).as_f64());
            if to < shown.len() && places[next] < places[block] {
                downward.insert((from as u32, to as u32));
            }
        }
    }
    let vertices: Vec<_> = (0..shown.len() as u32).map(|index| (index, NODE_SIZE)).collect();
    let config = Config {
        vertex_spacing: 26.0,
        dummy_vertices: false,
        ranking_type: RankingType::Up,
        transpose: false,
        ..Config::default()
    };
    let (mut spots, mut left) = (vec![(0.0, 0.0); shown.len()], 0.0);
    for (part, ..) in
        rust_sugiyama::from_vertices_and_edges(&vertices, &Vec::from_iter(downward), &config)
    {
        let least = part.iter().map(|&(_, (x, _))| x).fold(f64::MAX, f64::min);
        part.iter().for_each(|&(index, (x, y))| spots[index] = (left + x - least, y.abs()));
        left = spots.iter().map(|&(x, _)| x + 1.4 * NODE_SIZE.0).fold(left, f64::max);
    }
    let node = |(&block, &(x, y)): (&BlockId, &(f64, f64))| {
        let block = &function.blocks[block.index()];
        json!([
            block.name,
            (block.frequency * function.entry_count.unwrap_or(0) as f64).round(),
            block.lines.last(),
            x as i64,
            y as i64
        ])
    };
    Some(json!({
        "nodes": shown.iter().zip(&spots).map(node).collect::<Value>(),
        "edges": edges.iter().map(|(&(from, to), chance)| json!([from, to, (1e4 * chance).round() / 1e2])).collect::<Value>(),
        "folded": cfg.block_count() - shown.len(),
    }))
}
