//! How often each block runs for one entry, given the probability of each edge.
//!
//! The frequencies solve a linear system. Blocks are eliminated one at a time, those that add the
//! fewest edges first, which is exact for any graph and near linear for those of real programs. What
//! is left of a dense graph, such as a threaded interpreter's, is eliminated in a matrix.

use crate::cfg::{BlockId, Cfg, PerBlock, PerEdge};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

/// How often a loop without an exit is taken to run, as in LLVM.
const ENDLESS_ROUNDS: f64 = 4096.0;
/// Once every elimination would add more edges than this, the rest counts as dense.
const MAX_NEW_EDGES: usize = 400;
/// A larger rest is solved by iteration, which falls short in loops that are rarely left.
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
    /// The visits for each arrival. Summing the ways out avoids taking a tiny difference from one.
    fn rounds(&self) -> f64 {
        rounds(self.out + self.next.values().sum::<f64>())
    }

    fn cost(&self) -> usize {
        self.next.len() * self.previous.len()
    }
}

fn rounds(chance_of_leaving: f64) -> f64 {
    if chance_of_leaving > 0.0 { (1.0 / chance_of_leaving).min(1e18) } else { ENDLESS_ROUNDS }
}

/// A node's frequency in terms of those that outlasted it.
struct Equation {
    node: usize,
    constant: f64,
    terms: Vec<(usize, f64)>,
}

impl Equation {
    fn of(nodes: &[Node], node: usize) -> Self {
        let rounds = nodes[node].rounds();
        let terms =
            nodes[node].previous.iter().map(|&from| (from, nodes[from].next[&node] * rounds));
        Self { node, constant: nodes[node].from_entry * rounds, terms: terms.collect() }
    }

    fn solve(&self, frequencies: &mut [f64]) {
        let sum: f64 = self.terms.iter().map(|&(from, factor)| frequencies[from] * factor).sum();
        frequencies[self.node] = (self.constant + sum).min(1e300);
    }
}

/// The probabilities of a block's edges add up to one.
pub fn frequencies(cfg: &Cfg, probabilities: &PerEdge<f64>) -> PerBlock<f64> {
    debug_assert!(cfg.blocks().all(|block| {
        // Fixed-point probabilities are rounded one by one.
        cfg.outgoing(block).map(|edge| probabilities[edge]).sum::<f64>() <= 1.001
    }));
    let mut nodes = vec![Node::default(); cfg.block_count()];
    nodes[BlockId::ENTRY.index()].from_entry = 1.0;
    cfg.blocks().filter(|&block| cfg.is_exit(block)).for_each(|exit| nodes[exit.index()].out = 1.0);
    for edge in cfg.edges().filter(|&edge| probabilities[edge] > 0.0) {
        connect(
            &mut nodes,
            cfg.source(edge).index(),
            cfg.target(edge).index(),
            probabilities[edge],
        );
    }
    let mut cheapest: BinaryHeap<_> =
        nodes.iter().enumerate().map(|(index, node)| Reverse((node.cost(), index))).collect();
    let (mut is_left, mut equations) = (vec![true; nodes.len()], Vec::new());
    while let Some(Reverse((cost @ ..=MAX_NEW_EDGES, node))) = cheapest.pop() {
        if is_left[node] && cost == nodes[node].cost() {
            is_left[node] = false;
            equations.push(Equation::of(&nodes, node));
            let neighbours = eliminate(&mut nodes, node);
            cheapest
                .extend(neighbours.into_iter().map(|other| Reverse((nodes[other].cost(), other))));
        }
    }
    let mut frequencies = vec![0.0; nodes.len()];
    let mut left: Vec<usize> = (0..nodes.len()).filter(|&node| is_left[node]).collect();
    if left.len() <= MAX_DENSE_NODES {
        equations.extend(eliminate_dense(&nodes, &std::mem::take(&mut left)));
    }
    let tangle: Vec<_> = left.into_iter().map(|node| Equation::of(&nodes, node)).collect();
    (0..SWEEPS)
        .flat_map(|_| &tangle)
        .chain(equations.iter().rev())
        .for_each(|equation| equation.solve(&mut frequencies));
    PerBlock(frequencies)
}

fn connect(nodes: &mut [Node], from: usize, to: usize, probability: f64) {
    if from != to {
        *nodes[from].next.entry(to).or_default() += probability;
        nodes[to].previous.insert(from);
    }
}

/// Leads each way through `node` past it, and returns its neighbours.
fn eliminate(nodes: &mut [Node], node: usize) -> Vec<usize> {
    let gone = std::mem::take(&mut nodes[node]);
    let rounds = gone.rounds();
    // What enters an endless loop never comes back.
    let out = if gone.next.is_empty() { 1.0 } else { gone.out * rounds };
    for (&to, probability) in &gone.next {
        nodes[to].previous.remove(&node);
        nodes[to].from_entry += gone.from_entry * probability * rounds;
    }
    for &from in &gone.previous {
        let reach = nodes[from].next.remove(&node).unwrap_or(0.0);
        nodes[from].out += reach * out;
        gone.next
            .iter()
            .for_each(|(&to, probability)| connect(nodes, from, to, reach * probability * rounds));
    }
    gone.previous.into_iter().chain(gone.next.into_keys()).collect()
}

/// Does as [`eliminate`] for all that are `left`, from the last to the first.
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
    while let Some(gone) = rows.pop() {
        let (place, mut terms) = (rows.len(), Vec::new());
        let onward = &gone.next[..place];
        let staying: f64 = onward.iter().sum();
        let rounds = rounds(gone.out + staying);
        let out = if staying == 0.0 { 1.0 } else { gone.out * rounds };
        for ((row, &node), probability) in rows.iter_mut().zip(left).zip(onward) {
            row.from_entry += gone.from_entry * probability * rounds;
            let reach = row.next[place];
            if reach > 0.0 {
                terms.push((node, reach * rounds));
                row.out += reach * out;
                row.next
                    .iter_mut()
                    .zip(onward)
                    .for_each(|(own, more)| *own += reach * rounds * more);
            }
        }
        equations.push(Equation { node: left[place], constant: gone.from_entry * rounds, terms });
    }
    equations
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Walks, graph, random_graph, seeded};
    use proptest::prelude::any;

    #[test]
    fn the_chances_of_real_walks_give_their_counts_back() {
        seeded(500, (random_graph(40), any::<u64>()), |(cfg, seed)| {
            let counts = Walks::take(&cfg, 20, seed).counts;
            let probabilities = cfg
                .edges()
                .map(|edge| {
                    counts.edges[edge] as f64 / counts.blocks[cfg.source(edge)].max(1) as f64
                })
                .collect();
            for (frequency, &count) in
                frequencies(&cfg, &probabilities).iter().zip(counts.blocks.iter())
            {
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
        // The header also runs for the way in.
        assert_eq!(found.0, [1.0, 1.0 + ENDLESS_ROUNDS, ENDLESS_ROUNDS]);
    }
}
