//! Chooses the arcs to count: those outside a maximum spanning tree of the CFG. Flow conservation
//! gives the counts of the tree's arcs, so the arcs that are expected to be hottest cost nothing.
//!
//! See Knuth and Stevenson, "Optimal Measurement Points for Program Frequency Counts" (BIT 1973),
//! and Ball and Larus, "Optimally Profiling and Tracing Programs" (TOPLAS 1994). The tree is found
//! by Kruskal's algorithm, and must equal that of LLVM's `CFGMST.h`, ties included.

use crate::cfg::{Arc, BlockId, Cfg, EdgeId};
use petgraph::unionfind::UnionFind;
use std::cmp::Reverse;
use std::collections::HashMap;

/// An arc, with its estimated weight. The heavier it is, the more a counter on it would cost.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub arc: Arc,
    pub weight: u64,
    pub preference: Preference,
    /// Whether there is a place for a counter. An arc that needs one and has none reads as zero.
    pub countable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preference {
    /// Joins the tree before all others, where it can.
    Tree,
    ByWeight,
    /// Never joins the tree.
    Outside,
}

/// Which arc each of a function's counters counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CounterLayout {
    /// In the order of the counters: heaviest first.
    pub counted: Vec<Arc>,
    /// Outside the tree, but without a counter.
    pub assumed_zero: Vec<Arc>,
}

/// Where the counter of an arc goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterSite {
    /// At the top of a block that runs exactly as often as the arc.
    Block(BlockId),
    /// In a new block on this edge.
    SplitEdge(EdgeId),
}

impl CounterSite {
    pub fn of(cfg: &Cfg, arc: Arc) -> Self {
        match arc {
            Arc::Entry => Self::Block(BlockId::ENTRY),
            Arc::Exit(block) => Self::Block(block),
            Arc::Edge(edge) if cfg.is_critical(edge) => Self::SplitEdge(edge),
            Arc::Edge(edge) if cfg.outgoing(cfg.source(edge)).len() == 1 => {
                Self::Block(cfg.source(edge))
            }
            Arc::Edge(edge) => Self::Block(cfg.target(edge)),
        }
    }
}

impl CounterLayout {
    /// `candidates` holds every arc once. Among equal weights, the earlier one joins the tree.
    pub fn choose(cfg: &Cfg, candidates: Vec<Candidate>) -> Self {
        Self::of_arcs(cfg, &maximum_spanning_tree(cfg, candidates))
    }

    /// For a profile whose first counter is the entry's. The entry must be the lightest arc: it
    /// trades places with the heaviest.
    pub fn choose_entry_first(cfg: &Cfg, candidates: Vec<Candidate>) -> Self {
        let mut arcs = maximum_spanning_tree(cfg, candidates);
        let last = arcs.len() - 1;
        arcs.swap(0, last);
        Self::of_arcs(cfg, &arcs)
    }

    fn of_arcs(cfg: &Cfg, arcs: &[(Candidate, bool)]) -> Self {
        let mut layout = Self::default();
        for (candidate, _) in arcs.iter().filter(|(_, in_tree)| !in_tree) {
            let list =
                if candidate.countable { &mut layout.counted } else { &mut layout.assumed_zero };
            list.push(candidate.arc);
        }
        layout.assign_parallel_edges(cfg);
        layout
    }

    /// Edges that share both ends are interchangeable in the tree. LLVM hands their counters to
    /// the first successor slots, in counter order, and a profile means the same to us only if we
    /// do too.
    fn assign_parallel_edges(&mut self, cfg: &Cfg) {
        let ends = |edge: EdgeId| (cfg.source(edge), cfg.target(edge));
        let mut free_slots: HashMap<_, Vec<EdgeId>> = HashMap::new();
        for block in cfg.blocks() {
            for edge in cfg.outgoing(block).rev().filter(|&edge| cfg.is_critical(edge)) {
                free_slots.entry(ends(edge)).or_default().push(edge);
            }
        }
        for arc in &mut self.counted {
            if let Arc::Edge(edge) = arc
                && let Some(first) = free_slots.get_mut(&ends(*edge)).and_then(Vec::pop)
            {
                *edge = first;
            }
        }
    }
}

/// The arcs, heaviest first, each with whether it is in the maximum spanning tree.
fn maximum_spanning_tree(cfg: &Cfg, mut candidates: Vec<Candidate>) -> Vec<(Candidate, bool)> {
    debug_assert_eq!(candidates.len(), cfg.arcs().count(), "each arc is a candidate once");
    candidates.sort_by_key(|candidate| Reverse(candidate.weight));
    // One more node stands for the function's callers, which closes the flow from the exits to the
    // entry.
    let mut components = UnionFind::new(cfg.block_count() + 1);
    let node = |block: Option<BlockId>| block.map_or(cfg.block_count(), BlockId::index);
    let mut arcs: Vec<_> = candidates.into_iter().map(|candidate| (candidate, false)).collect();
    for preference in [Preference::Tree, Preference::ByWeight] {
        for (candidate, in_tree) in arcs.iter_mut().filter(|(it, _)| it.preference == preference) {
            let (source, target) = cfg.arc_ends(candidate.arc);
            *in_tree = components.union(node(source), node(target));
        }
    }
    debug_assert!(
        arcs.iter().filter(|(_, in_tree)| *in_tree).count() <= cfg.block_count(),
        "a tree has fewer arcs than nodes"
    );
    arcs
}
