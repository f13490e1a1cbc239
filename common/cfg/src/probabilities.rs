//! Edge probabilities from branch weights, bit for bit as LLVM's `BranchProbabilityInfo` has them.

use crate::cfg::{BlockId, Cfg, PerBlock};
use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use std::fmt;

const ONE: u64 = 1 << 31;

/// A fraction over 2^31.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Probability(pub u32);

impl Probability {
    pub const CERTAIN: Self = Self(ONE as u32);

    pub fn as_f64(self) -> f64 {
        f64::from(self.0) / ONE as f64
    }

    /// The probability of any of several edges, such as those of one switch to one block.
    pub fn sum(parts: impl IntoIterator<Item = Self>) -> Self {
        Self(parts.into_iter().map(|part| u64::from(part.0)).sum::<u64>().min(ONE) as u32)
    }
}

impl fmt::Display for Probability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:#010x} / {ONE:#010x} = {:.2}%",
            self.0,
            (self.as_f64() * 100.0 * 100.0).round_ties_even() / 100.0
        )
    }
}

fn nearest(numerator: u64, denominator: u64) -> Probability {
    Probability(((numerator + denominator / 2) / denominator) as u32)
}

/// `is_dead` says which edges lead to a block in [`dead_blocks`].
pub fn probabilities(weights: &[u32], is_dead: &[bool]) -> Vec<Probability> {
    let sum = |weights: &[u64]| weights.iter().sum::<u64>();
    let mut weights: Vec<u64> = weights.iter().copied().map(u64::from).collect();
    if sum(&weights) > u32::MAX.into() {
        let divisor = sum(&weights) / u64::from(u32::MAX) + 1;
        weights.iter_mut().for_each(|weight| *weight /= divisor);
    }
    let live = is_dead.iter().filter(|&&dead| !dead).count();
    if sum(&weights) == 0 || live == 0 {
        weights.fill(1);
    }
    let total = sum(&weights);
    let plain: Vec<Probability> =
        weights.iter().map(|weight| nearest(weight * ONE, total)).collect();
    if live == 0 || live == weights.len() {
        return plain;
    }
    // A dead edge gets the least probability that is not zero, and the live ones share the rest.
    let least = |probability: Probability| probability.min(Probability(1));
    let side = |dead| {
        plain
            .iter()
            .zip(is_dead)
            .filter(move |&(_, &is)| is == dead)
            .map(|(&probability, _)| probability)
    };
    let (before, after) = (
        u64::from(Probability::sum(side(false)).0),
        ONE - u64::from(Probability::sum(side(true).map(least)).0),
    );
    let adjusted = |(&probability, &dead): (&Probability, &bool)| match dead {
        true => least(probability),
        false if before == 0 => Probability((after / live as u64) as u32),
        false => nearest(after * u64::from(probability.0), before),
    };
    plain.iter().zip(is_dead).map(adjusted).collect()
}

/// What a block's own instructions say of how often it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Expectation {
    #[default]
    Ordinary,
    /// It ends the program, handles an exception or calls a cold function.
    Rare,
    /// It ends in `unreachable`, with no call before that which fails to return.
    Never,
}

/// The blocks that LLVM takes never to run, whatever the weights say: those expected never to, and
/// those outside loops from which nothing else can follow.
pub fn dead_blocks(cfg: &Cfg, expectations: &PerBlock<Expectation>) -> PerBlock<bool> {
    let mut is_dead = cfg.per_block(false);
    let mut pending: Vec<BlockId> = cfg
        .post_order()
        .into_iter()
        .filter(|&block| expectations[block] == Expectation::Never)
        .collect();
    if pending.is_empty() {
        return is_dead;
    }
    let structure = Structure::of(cfg);
    while let Some(block) = pending.pop() {
        let sure_to_lead_here =
            std::iter::successors(Some(block), |&lower| structure.dominator[lower])
                .take_while(|&upper| structure.post_dominates(block, upper));
        for upper in sure_to_lead_here.filter(|&upper| !structure.is_in_cycle[upper]) {
            if is_dead[upper] || expectations[upper] == Expectation::Rare {
                break;
            }
            is_dead[upper] = true;
            pending.extend(
                cfg.predecessors(upper)
                    .filter(|&from| cfg.successors(from).all(|next| is_dead[next])),
            );
        }
    }
    is_dead
}

struct Structure {
    dominator: PerBlock<Option<BlockId>>,
    post_dominator: PerBlock<Option<BlockId>>,
    is_in_cycle: PerBlock<bool>,
}

impl Structure {
    fn of(cfg: &Cfg) -> Self {
        let node = |block: BlockId| NodeIndex::new(block.index());
        let mut graph = DiGraph::<(), ()>::new();
        cfg.blocks().for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges(
            cfg.edges().map(|edge| (node(cfg.source(edge)), node(cfg.target(edge)))),
        );
        let tree = |graph: &DiGraph<(), ()>, root| {
            let dominators = simple_fast(graph, root);
            let parent = |block| {
                dominators
                    .immediate_dominator(node(block))
                    .filter(|parent| parent.index() < cfg.block_count())
            };
            cfg.blocks()
                .map(|block| parent(block).map(|parent| BlockId(parent.index() as u32)))
                .collect()
        };
        let dominator = tree(&graph, node(BlockId::ENTRY));
        let (mut is_in_cycle, mut ends) = (cfg.per_block(false), Vec::new());
        for component in petgraph::algo::kosaraju_scc(&graph) {
            let members: std::collections::HashSet<_> = component.iter().copied().collect();
            let targets = || component.iter().flat_map(|&member| graph.neighbors(member));
            let is_cycle = targets().any(|target| members.contains(&target));
            component.iter().for_each(|member| is_in_cycle.0[member.index()] = is_cycle);
            // An exit, or an endless loop.
            ends.extend(targets().all(|target| members.contains(&target)).then_some(component[0]));
        }
        graph.reverse();
        let outside = graph.add_node(());
        graph.extend_with_edges(ends.into_iter().map(|end| (outside, end)));
        Self { dominator, post_dominator: tree(&graph, outside), is_in_cycle }
    }

    fn post_dominates(&self, lower: BlockId, upper: BlockId) -> bool {
        std::iter::successors(Some(upper), |&block| self.post_dominator[block])
            .any(|block| block == lower)
    }
}
