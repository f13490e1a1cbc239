//! Maps a profile's counts from the CFG that they were recovered for to the annotated CFG, which
//! has a new block on each critical edge that was split.

use pgokit_cfg::{BlockId, Cfg, Counts, EdgeId, PerBlock};
use pgokit_counter_plan::Plan;
use pgokit_llvm::{Block, Function};
use pgokit_protocol::explain_data;
use std::collections::HashMap;

/// The counts that a profile gave the functions of one module.
#[derive(Default)]
pub struct RecordedCounts<'ir> {
    are_inferred: HashMap<Function<'ir>, bool>,
    /// Each block's count, and those of its edges.
    blocks: HashMap<Block<'ir>, (u64, Vec<u64>)>,
}

impl<'ir> RecordedCounts<'ir> {
    pub fn add(&mut self, plan: &Plan<'ir>, counts: &Counts, are_inferred: bool) {
        self.are_inferred.insert(plan.function, are_inferred);
        for block in plan.cfg.blocks() {
            let edges = plan.cfg.outgoing(block).map(|edge| counts.edges[edge]).collect();
            self.blocks.insert(plan.blocks[block], (counts.blocks[block], edges));
        }
    }

    pub(crate) fn counts(
        &self,
        function: Function<'ir>,
        blocks: &PerBlock<Block<'ir>>,
        cfg: &Cfg,
    ) -> Option<explain_data::Counts> {
        let are_inferred = *self.are_inferred.get(&function)?;
        let of_old_edge = |edge: EdgeId| {
            self.blocks.get(&blocks[cfg.source(edge)])?.1.get(cfg.slot(edge)).copied()
        };
        let of_block = |block: BlockId| match self.blocks.get(&blocks[block]) {
            Some(&(count, _)) => count,
            None => cfg.incoming(block).iter().find_map(|&edge| of_old_edge(edge)).unwrap_or(0),
        };
        let of_edge = |edge| of_old_edge(edge).unwrap_or_else(|| of_block(cfg.source(edge)));
        Some(explain_data::Counts {
            blocks: cfg.blocks().map(of_block).collect(),
            edges: cfg.edges().map(of_edge).collect(),
            are_inferred,
        })
    }
}
