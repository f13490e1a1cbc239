//! The instrumentation plan of one function: its name, CFG hash, counters and value sites.

use crate::rules::{PgoVariant, Rules, profile_name_prefix};
use crate::sites::Sites;
use crate::{hash, weights};
use pgokit_cfg::{BlockId, Cfg, CounterLayout, CounterSite, PerBlock, PerEdge, Probability};
use pgokit_llvm::{Analyses, Block, Function, Kind};
use pgokit_objfile::names::unpromoted;
use pgokit_protocol::options::PlanOptions;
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
    /// Returns `None` for a declaration, and for a function with too many critical edges. Call
    /// [`must_split_edges_first`] before this.
    pub fn new(function: Function<'ir>, analyses: &Analyses<'ir>, rules: &Rules) -> Option<Self> {
        let (blocks, cfg) = graph_within_limit(function, &rules.options)?;
        let sites = Sites::find(&blocks, rules);
        let candidates = weights::candidates(&cfg, &blocks, analyses, rules.placement);
        let layout = if rules.placement.count_entry {
            CounterLayout::choose_entry_first(&cfg, candidates)
        } else {
            CounterLayout::choose(&cfg, candidates)
        };
        let (name, cfg_hash) =
            (name_of(function, rules), hash::cfg_hash(&cfg, &sites, rules.variant));
        Some(Self { function, name, cfg_hash, layout, blocks, cfg, sites })
    }

    /// One for each counted arc, then one for each select.
    pub fn counter_count(&self) -> usize {
        self.layout.counted.len() + self.sites.selects.len()
    }

    /// Each direct call, by its block and its callee.
    pub fn calls(&self) -> impl Iterator<Item = (BlockId, Function<'ir>)> {
        self.cfg.blocks().flat_map(|block| {
            let instructions = self.blocks[block].instructions();
            instructions.filter_map(move |call| Some((block, call.called_function()?)))
        })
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

/// LLVM splits the critical edges of computed gotos before it hashes a function. If this returns
/// true, the pass must return at once. It runs again when those edges have been split.
#[must_use]
pub fn must_split_edges_first<'ir>(
    functions: &[Function<'ir>],
    analyses: &Analyses<'ir>,
    options: &PlanOptions,
) -> bool {
    let needs_splitting = |function: &Function<'ir>| {
        function.blocks().iter().any(|block| block.terminator().kind() == Kind::IndirectBranch)
            && graph_within_limit(*function, options).is_some()
    };
    analyses
        .split_indirect_edges_and_rerun(functions.iter().copied().filter(needs_splitting).collect())
}

fn graph_within_limit<'ir>(
    function: Function<'ir>,
    options: &PlanOptions,
) -> Option<(PerBlock<Block<'ir>>, Cfg)> {
    let (blocks, cfg) = graph_of(function)?;
    let critical_edges = cfg.edges().filter(|&edge| cfg.is_critical(edge)).count();
    (critical_edges as u64 <= options.max_critical_edges).then_some((blocks, cfg))
}

/// ThinLTO appends its module's hash to the name of a local function that other modules use. That
/// hash differs between the instrumented and the optimized build, so it is left out.
fn name_of(function: Function, rules: &Rules) -> Vec<u8> {
    let mut name =
        function.profile_name_in(&profile_name_prefix(function.module(), &rules.options));
    if rules.variant == PgoVariant::ContextSensitive {
        name.truncate(unpromoted(&name).len());
    }
    name
}

/// A function's blocks and its CFG, or `None` for a declaration.
pub fn graph_of(function: Function<'_>) -> Option<(PerBlock<Block<'_>>, Cfg)> {
    let blocks = PerBlock(function.blocks());
    let ids: HashMap<Block, BlockId> = blocks.iter().copied().zip((0..).map(BlockId)).collect();
    let cfg = Cfg::new(blocks.iter().map(|block| block.successors().map(|next| ids[&next])))?;
    Some((blocks, cfg))
}

/// LLVM's probability of each edge: from its branch weights, or else from static heuristics.
pub fn edge_probabilities<'ir>(
    cfg: &Cfg,
    blocks: &PerBlock<Block<'ir>>,
    analyses: &Analyses<'ir>,
) -> PerEdge<f64> {
    let numerator = |edge| analyses.slot_probability(blocks[cfg.source(edge)], cfg.slot(edge));
    cfg.edges().map(|edge| Probability(numerator(edge)).as_f64()).collect()
}
