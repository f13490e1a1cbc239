//! One function's name, hash, counters and sites.

use crate::rules::{Round, Rules, source_in_names};
use crate::sites::Sites;
use crate::{hash, weights};
use pgokit_cfg::{BlockId, Cfg, CounterLayout, CounterSite, PerBlock};
use pgokit_llvm::{Analyses, Block, Function};
use std::collections::HashMap;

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
    pub fn new(function: Function<'ir>, analyses: &Analyses<'ir>, rules: &Rules) -> Option<Self> {
        let (mut blocks, mut cfg) = graph_of(function)?;
        let critical_edges = cfg.edges().filter(|&edge| cfg.is_critical(edge)).count();
        if critical_edges as u64 > rules.options.most_critical_edges {
            return None;
        }
        if blocks.iter().any(|block| block.terminator().kind() == pgokit_llvm::Kind::IndirectBranch)
        {
            analyses.split_indirect_edges(function);
            (blocks, cfg) = graph_of(function)?;
        }
        let sites = Sites::find(&blocks, rules);
        let candidates = weights::candidates(&cfg, &blocks, analyses, rules.placement);
        let layout = if rules.placement.count_entry {
            CounterLayout::choose_entry_first(&cfg, candidates)
        } else {
            CounterLayout::choose(&cfg, candidates)
        };
        Some(Self {
            function,
            name: name_of(function, rules),
            cfg_hash: hash::cfg_hash(&cfg, &sites, rules.round),
            layout,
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

/// ThinLTO renames a local function that other modules come to use, after its module's hash. That
/// differs between the build that counts and the one that uses the counts, so it is left out.
fn name_of(function: Function, rules: &Rules) -> Vec<u8> {
    const PROMOTED: &[u8] = pgokit_protocol::lto::PROMOTED_INFIX.as_bytes();
    let mut name = function.profile_name_in(&source_in_names(function.module(), &rules.options));
    if rules.round == Round::AfterInlining
        && let Some(end) = name.windows(PROMOTED.len()).position(|part| part == PROMOTED)
    {
        name.truncate(end);
    }
    name
}

/// The blocks of a definition and the graph between them.
pub fn graph_of(function: Function<'_>) -> Option<(PerBlock<Block<'_>>, Cfg)> {
    let blocks = PerBlock(function.blocks());
    let ids: HashMap<Block, BlockId> = blocks.iter().copied().zip((0..).map(BlockId)).collect();
    let cfg = Cfg::new(blocks.iter().map(|block| block.successors().map(|next| ids[&next])))?;
    Some((blocks, cfg))
}
