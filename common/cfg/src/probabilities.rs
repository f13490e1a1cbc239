//! Turns branch weights into edge probabilities. The results must equal, bit for bit, those of
//! `BranchProbabilityInfo::calcMetadataWeights` in LLVM's `BranchProbabilityInfo.cpp`.

use crate::cfg::{BlockId, Cfg, PerBlock};
use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use std::fmt;

const ONE: u64 = 1 << 31;

/// The numerator of a fraction whose denominator is 2^31, like `llvm::BranchProbability`.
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
        let percent = (self.as_f64() * 100.0 * 100.0).round_ties_even() / 100.0;
        write!(f, "{:#010x} / {ONE:#010x} = {percent:.2}%", self.0)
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
    // A dead edge is capped at the smallest nonzero probability, and the live ones share the rest.
    let capped = |probability: Probability| probability.min(Probability(1));
    let edges = || plain.iter().copied().zip(is_dead);
    let side = |dead| edges().filter_map(move |(it, &is_dead)| (is_dead == dead).then_some(it));
    let before = u64::from(Probability::sum(side(false)).0);
    let after = ONE - u64::from(Probability::sum(side(true).map(capped)).0);
    let adjusted = |(probability, &dead): (Probability, &bool)| match dead {
        true => capped(probability),
        false if before == 0 => Probability((after / live as u64) as u32),
        false => nearest(after * u64::from(probability.0), before),
    };
    edges().map(adjusted).collect()
}

/// How often LLVM expects a block to run, judging only by the block's own instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Expectation {
    #[default]
    Ordinary,
    /// It ends the program, handles an exception or calls a cold function.
    Rare,
    /// It ends in `unreachable`, and has no `noreturn` call before that.
    Never,
}

/// The blocks that LLVM assumes never run, whatever the branch weights say. These are the
/// [`Expectation::Never`] blocks, and the blocks outside loops that can only lead to them.
pub fn dead_blocks(cfg: &Cfg, expectations: &PerBlock<Expectation>) -> PerBlock<bool> {
    let mut is_dead = cfg.per_block(false);
    let mut pending = cfg.post_order();
    pending.retain(|&block| expectations[block] == Expectation::Never);
    if pending.is_empty() {
        return is_dead;
    }
    let dominance = Dominance::of(cfg);
    while let Some(block) = pending.pop() {
        let sure_to_lead_here =
            std::iter::successors(Some(block), |&lower| dominance.dominator[lower])
                .take_while(|&upper| dominance.post_dominates(block, upper));
        for upper in sure_to_lead_here.filter(|&upper| !dominance.is_in_cycle[upper]) {
            if is_dead[upper] || expectations[upper] == Expectation::Rare {
                break;
            }
            is_dead[upper] = true;
            let leads_only_to_dead = |&from: &BlockId| cfg.successors(from).all(|it| is_dead[it]);
            pending.extend(cfg.predecessors(upper).filter(leads_only_to_dead));
        }
    }
    is_dead
}

struct Dominance {
    dominator: PerBlock<Option<BlockId>>,
    post_dominator: PerBlock<Option<BlockId>>,
    is_in_cycle: PerBlock<bool>,
}

impl Dominance {
    fn of(cfg: &Cfg) -> Self {
        let node = |block: BlockId| NodeIndex::new(block.index());
        let mut graph = DiGraph::<(), ()>::new();
        cfg.blocks().for_each(|_| _ = graph.add_node(()));
        let edges = cfg.edges().map(|edge| (node(cfg.source(edge)), node(cfg.target(edge))));
        graph.extend_with_edges(edges);
        let tree = |graph: &DiGraph<(), ()>, root| {
            let dominators = simple_fast(graph, root);
            let parent = |block| {
                let index = dominators.immediate_dominator(node(block))?.index();
                (index < cfg.block_count()).then_some(BlockId(index as u32))
            };
            cfg.blocks().map(parent).collect()
        };
        let dominator = tree(&graph, node(BlockId::ENTRY));
        let (mut is_in_cycle, mut ends) = (cfg.per_block(false), Vec::new());
        for component in petgraph::algo::kosaraju_scc(&graph) {
            let members: std::collections::HashSet<_> = component.iter().copied().collect();
            let targets = || component.iter().flat_map(|&member| graph.neighbors(member));
            let is_cycle = targets().any(|target| members.contains(&target));
            component.iter().for_each(|member| is_in_cycle.0[member.index()] = is_cycle);
            // A component without outgoing edges is an exit or an infinite loop. These are the
            // roots of the post-dominator tree.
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
