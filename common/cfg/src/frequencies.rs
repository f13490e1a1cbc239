//! Computes block frequencies: how often each block runs per call of its function, given the
//! probability of each edge.
//!
//! The frequencies are the solution of a linear system, which is solved by sparse Gaussian
//! elimination. The block whose removal adds the fewest edges goes first (Markowitz ordering). That
//! is exact for any graph, and takes nearly linear time on those of real programs. If a dense
//! subgraph remains, as in a threaded interpreter, it is eliminated in a dense matrix.

use crate::cfg::{BlockId, Cfg, PerBlock, PerEdge};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

/// The iteration count that is assumed for a loop without an exit, as in LLVM's
/// `BlockFrequencyInfoImpl.cpp`.
const INFINITE_LOOP_SCALE: f64 = 4096.0;
/// Once every elimination would add more edges than this, the remaining graph counts as dense.
const MAX_NEW_EDGES: usize = 400;
/// A larger dense graph is solved by Gauss-Seidel iteration, which underestimates loops with a high
/// iteration count.
const MAX_DENSE_NODES: usize = 600;
const SWEEPS: usize = 300;

#[derive(Clone, Default)]
struct Node {
    /// The probability of going to each other node.
    next: BTreeMap<usize, f64>,
    previous: BTreeSet<usize>,
    /// The probability of leaving the function.
    out: f64,
    /// The flow that arrives from the caller.
    from_entry: f64,
}

impl Node {
    /// How often the node runs each time it is reached, counting its self-loop. The exit
    /// probabilities are summed, because `1 - p` loses precision when the self-loop's `p` is near
    /// 1.
    fn loop_scale(&self) -> f64 {
        loop_scale(self.out + self.next.values().sum::<f64>())
    }

    fn cost(&self) -> usize {
        self.next.len() * self.previous.len()
    }
}

fn loop_scale(exit_probability: f64) -> f64 {
    if exit_probability > 0.0 { (1.0 / exit_probability).min(1e18) } else { INFINITE_LOOP_SCALE }
}

/// A node's frequency, as a linear function of those of the nodes that are eliminated after it.
struct Equation {
    node: usize,
    constant: f64,
    terms: Vec<(usize, f64)>,
}

impl Equation {
    fn of(nodes: &[Node], node: usize) -> Self {
        let loop_scale = nodes[node].loop_scale();
        let terms =
            nodes[node].previous.iter().map(|&from| (from, nodes[from].next[&node] * loop_scale));
        Self { node, constant: nodes[node].from_entry * loop_scale, terms: terms.collect() }
    }

    fn solve(&self, frequencies: &mut [f64]) {
        let sum: f64 = self.terms.iter().map(|&(from, factor)| frequencies[from] * factor).sum();
        frequencies[self.node] = (self.constant + sum).min(1e300);
    }
}

/// How often each block runs per call. The probabilities of each block's edges must sum to one.
pub fn frequencies(cfg: &Cfg, probabilities: &PerEdge<f64>) -> PerBlock<f64> {
    debug_assert!(cfg.blocks().all(|block| {
        // Fixed-point probabilities are rounded one by one.
        cfg.outgoing(block).map(|edge| probabilities[edge]).sum::<f64>() <= 1.001
    }));
    let mut nodes = vec![Node::default(); cfg.block_count()];
    nodes[BlockId::ENTRY.index()].from_entry = 1.0;
    cfg.blocks().filter(|&block| cfg.is_exit(block)).for_each(|exit| nodes[exit.index()].out = 1.0);
    for edge in cfg.edges().filter(|&edge| probabilities[edge] > 0.0) {
        let (from, to) = (cfg.source(edge).index(), cfg.target(edge).index());
        connect(&mut nodes, from, to, probabilities[edge]);
    }
    let mut cheapest: BinaryHeap<_> =
        nodes.iter().enumerate().map(|(index, node)| Reverse((node.cost(), index))).collect();
    let (mut is_left, mut equations) = (vec![true; nodes.len()], Vec::new());
    while let Some(Reverse((cost @ ..=MAX_NEW_EDGES, node))) = cheapest.pop() {
        if is_left[node] && cost == nodes[node].cost() {
            is_left[node] = false;
            equations.push(Equation::of(&nodes, node));
            let neighbours = eliminate(&mut nodes, node).into_iter();
            cheapest.extend(neighbours.map(|other| Reverse((nodes[other].cost(), other))));
        }
    }
    let mut frequencies = vec![0.0; nodes.len()];
    let mut left: Vec<usize> = (0..nodes.len()).filter(|&node| is_left[node]).collect();
    if left.len() <= MAX_DENSE_NODES {
        equations.extend(eliminate_dense(&nodes, &std::mem::take(&mut left)));
    }
    let unsolved: Vec<_> = left.into_iter().map(|node| Equation::of(&nodes, node)).collect();
    for equation in (0..SWEEPS).flat_map(|_| &unsolved).chain(equations.iter().rev()) {
        equation.solve(&mut frequencies);
    }
    PerBlock(frequencies)
}

fn connect(nodes: &mut [Node], from: usize, to: usize, probability: f64) {
    if from != to {
        *nodes[from].next.entry(to).or_default() += probability;
        nodes[to].previous.insert(from);
    }
}

/// Removes `node` by connecting each of its predecessors to each of its successors, and returns all
/// of those.
fn eliminate(nodes: &mut [Node], node: usize) -> Vec<usize> {
    let pivot = std::mem::take(&mut nodes[node]);
    let loop_scale = pivot.loop_scale();
    // What enters an endless loop never comes back.
    let out = if pivot.next.is_empty() { 1.0 } else { pivot.out * loop_scale };
    for (&to, probability) in &pivot.next {
        nodes[to].previous.remove(&node);
        nodes[to].from_entry += pivot.from_entry * probability * loop_scale;
    }
    for &from in &pivot.previous {
        let reach = nodes[from].next.remove(&node).unwrap_or(0.0);
        nodes[from].out += reach * out;
        pivot.next.iter().for_each(|(&to, probability)| {
            connect(nodes, from, to, reach * probability * loop_scale)
        });
    }
    pivot.previous.into_iter().chain(pivot.next.into_keys()).collect()
}

/// Does what [`eliminate`] does for every node in `left`, from last to first, in a dense matrix.
fn eliminate_dense(nodes: &[Node], left: &[usize]) -> Vec<Equation> {
    struct Row {
        next: Vec<f64>,
        out: f64,
        from_entry: f64,
    }
    let row = |&node: &usize| {
        let Node { ref next, out, from_entry, .. } = nodes[node];
        let next = left.iter().map(|to| next.get(to).copied().unwrap_or(0.0)).collect();
        Row { next, out, from_entry }
    };
    let (mut rows, mut equations) = (Vec::from_iter(left.iter().map(row)), Vec::new());
    while let Some(pivot) = rows.pop() {
        let (place, mut terms) = (rows.len(), Vec::new());
        let onward = &pivot.next[..place];
        let staying: f64 = onward.iter().sum();
        let loop_scale = loop_scale(pivot.out + staying);
        let out = if staying == 0.0 { 1.0 } else { pivot.out * loop_scale };
        for ((row, &node), probability) in rows.iter_mut().zip(left).zip(onward) {
            row.from_entry += pivot.from_entry * probability * loop_scale;
            let reach = row.next[place];
            if reach > 0.0 {
                terms.push((node, reach * loop_scale));
                row.out += reach * out;
                for (entry, probability) in row.next.iter_mut().zip(onward) {
                    *entry += reach * loop_scale * probability;
                }
            }
        }
        let constant = pivot.from_entry * loop_scale;
        equations.push(Equation { node: left[place], constant, terms });
    }
    equations
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{graph, random_graph, random_walks, seeded};
    use proptest::prelude::any;

    #[test]
    fn probabilities_from_random_walks_give_their_counts_back() {
        seeded(500, (random_graph(40), any::<u64>()), |(cfg, seed)| {
            let counts = random_walks(&cfg, 20, seed);
            let source_count = |edge| counts.blocks[cfg.source(edge)].max(1) as f64;
            let probability = |edge| counts.edges[edge] as f64 / source_count(edge);
            let found = frequencies(&cfg, &cfg.edges().map(probability).collect());
            for (frequency, &count) in found.iter().zip(counts.blocks.iter()) {
                assert!((20.0 * frequency - count as f64).abs() < 1e-6 * (1 + count) as f64);
            }
        });
    }

    #[test]
    fn a_threaded_interpreter_that_rarely_stops_is_exact() {
        const HANDLERS: u32 = 50;
        let (stop, stopping) = (HANDLERS + 1, 1e-7);
        let dispatch = || (1..=stop).map(BlockId).collect::<Vec<_>>();
        let cfg = Cfg::new((0..stop).map(|_| dispatch()).chain([Vec::new()])).unwrap();
        let probability = |edge| match cfg.target(edge).0 == stop {
            true => stopping,
            false => (1.0 - stopping) / f64::from(HANDLERS),
        };
        let found = frequencies(&cfg, &cfg.edges().map(probability).collect());
        let each = (1.0 / stopping - 1.0) / f64::from(HANDLERS);
        assert!(found.0[1..stop as usize].iter().all(|runs| (runs / each - 1.0).abs() < 1e-9));
    }

    #[test]
    fn an_endless_loop_is_finite() {
        let found = frequencies(&graph(&[&[1], &[2], &[1]]), &PerEdge(vec![1.0; 3]));
        // The header runs once more than the latch, when the loop is entered.
        assert_eq!(found.0, [1.0, 1.0 + INFINITE_LOOP_SCALE, INFINITE_LOOP_SCALE]);
    }
}
