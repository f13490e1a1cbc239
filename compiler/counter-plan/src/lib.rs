//! What both passes must agree on: a function's name, hash, counters and value sites. All of it
//! equals what LLVM's own passes compute, so that profiles are interchangeable.

#![forbid(unsafe_code)]

mod hash;
mod shape;
mod sites;
pub mod symbols;
mod weights;

pub use shape::Sketcher;
pub use sites::{Site, Sites};

use pgokit_cfg::{BlockId, Cfg, CounterLayout, CounterSite, PerBlock};
use pgokit_llvm::{Analyses, Block, Function};
use std::collections::HashMap;

/// LLVM leaves a function with more critical edges alone, to bound compile time.
const MOST_CRITICAL_EDGES: usize = 20_000;

/// Variants of counter placement that a stock profile may have been made with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placement {
    pub count_entry: bool,
    pub count_loop_entries: bool,
}

/// A function as the passes see it, before either changes it.
pub struct Plan<'ir> {
    pub function: Function<'ir>,
    pub name: Vec<u8>,
    pub cfg_hash: u64,
    pub blocks: PerBlock<Block<'ir>>,
    pub cfg: Cfg,
    pub layout: CounterLayout,
    pub sites: Sites<'ir>,
}

impl<'ir> Plan<'ir> {
    /// There is no plan for a declaration, or for a function too tangled to profile.
    pub fn new(
        function: Function<'ir>,
        analyses: &Analyses<'ir>,
        placement: Placement,
    ) -> Option<Self> {
        let (mut blocks, mut cfg) = graph_of(function)?;
        if cfg.edges().filter(|&edge| cfg.is_critical(edge)).count() > MOST_CRITICAL_EDGES {
            return None;
        }
        if blocks.iter().any(|block| block.terminator().kind() == pgokit_llvm::Kind::IndirectBranch)
        {
            analyses.split_indirect_edges(function);
            (blocks, cfg) = graph_of(function)?;
        }
        let sites = Sites::find(&blocks, analyses);
        let candidates = weights::candidates(&cfg, &blocks, analyses, placement);
        Some(Self {
            function,
            name: function.profile_name(),
            cfg_hash: hash::cfg_hash(&cfg, &sites),
            layout: CounterLayout::choose(&cfg, candidates),
            blocks,
            cfg,
            sites,
        })
    }

    /// One for each counted arc, then one for each select.
    pub fn counter_count(&self) -> usize {
        self.layout.counted.len() + self.sites.selects.len()
    }

    /// Splits the critical edges that are counted, and returns the block of each arc's counter.
    pub fn split_counted_edges(&self) -> Result<Vec<Block<'ir>>, String> {
        let place = |&arc| match CounterSite::of(&self.cfg, arc) {
            CounterSite::Block(block) => Some(self.blocks[block]),
            CounterSite::SplitEdge(edge) => {
                self.blocks[self.cfg.source(edge)].split_critical_edge(self.cfg.slot(edge))
            }
        };
        self.layout.counted.iter().map(place).collect::<Option<_>>().ok_or_else(|| {
            let name = self.name.escape_ascii();
            format!("cannot split an edge in {name}; mark it no_profile_instrument_function")
        })
    }
}

/// The blocks of a definition and the graph between them.
pub fn graph_of(function: Function<'_>) -> Option<(PerBlock<Block<'_>>, Cfg)> {
    let blocks = PerBlock(function.blocks());
    let ids: HashMap<Block, BlockId> = blocks.iter().copied().zip((0..).map(BlockId)).collect();
    let cfg = Cfg::new(blocks.iter().map(|block| block.successors().map(|next| ids[&next])))?;
    Some((blocks, cfg))
}
