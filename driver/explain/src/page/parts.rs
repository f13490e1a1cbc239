//! Partitions a function's CFG into parts that are small enough to read.

use crate::function_report::SourceBlock;
use pgokit_cfg::{BlockId, Cfg, PerBlock};
use std::collections::HashSet;

const MAX_BLOCKS: usize = 30;
/// A block with more executed successors than this is a hub, such as an interpreter's dispatch. Its
/// successors are drawn side by side, so one part holds at most this many of them.
const MAX_SUCCESSORS: usize = 4;

pub struct Partition {
    pub cfg: Cfg,
    /// The blocks of each part, in reverse post-order.
    pub members: Vec<Vec<BlockId>>,
    /// `None` for a block that never ran.
    pub part_of: PerBlock<Option<usize>>,
}

/// Splits `order` into parts. A part ends after a hub, and otherwise preferably just before a
/// successor of a hub, as far as the size limit allows.
fn cut(cfg: &Cfg, order: &[BlockId]) -> Vec<Vec<BlockId>> {
    if order.len() <= MAX_BLOCKS {
        return vec![order.to_vec()];
    }
    let (drawn, mut hubs, mut hub_successors) =
        (HashSet::<BlockId>::from_iter(order.iter().copied()), HashSet::new(), HashSet::new());
    for &block in order {
        let own: HashSet<BlockId> = cfg.successors(block).filter(|to| drawn.contains(to)).collect();
        if own.len() > MAX_SUCCESSORS {
            hubs.insert(block);
            hub_successors.extend(own);
        }
    }
    let mut parts: Vec<Vec<BlockId>> = Vec::new();
    for run in order.chunk_by(|last, next| !hubs.contains(last) && !hub_successors.contains(next)) {
        let has_room = |part: &&mut Vec<BlockId>| {
            part.len() + run.len() <= MAX_BLOCKS
                && !part.iter().any(|block| hubs.contains(block))
                && part.iter().filter(|block| hub_successors.contains(block)).count()
                    < MAX_SUCCESSORS
        };
        match parts.last_mut().filter(has_room) {
            Some(part) => part.extend(run),
            None => {
                let size = run.len().div_ceil(run.len().div_ceil(MAX_BLOCKS));
                parts.extend(run.chunks(size).map(<[_]>::to_vec));
            }
        }
    }
    parts
}

impl Partition {
    pub fn of(blocks: &[SourceBlock]) -> Option<Self> {
        let cfg =
            Cfg::new(blocks.iter().map(|it| it.sides.iter().map(|side| BlockId(side.to as u32))))?;
        let count = |block: &BlockId| blocks[block.index()].count;
        // A DFS that visits the hottest successor last puts it first in reverse post-order.
        let coldest_first = |block| {
            let mut successors: Vec<BlockId> = cfg.successors(block).collect();
            successors.sort_by_key(|block| count(block).rank());
            successors
        };
        let mut order = Cfg::new(cfg.blocks().map(coldest_first))?.post_order();
        order.reverse();
        if blocks.iter().any(|block| block.count.may_have_run()) {
            order.retain(|block| *block == BlockId::ENTRY || count(block).may_have_run());
        }
        let members = cut(&cfg, &order);
        let mut part_of = cfg.per_block(None);
        for (part, blocks) in members.iter().enumerate() {
            blocks.iter().for_each(|&block| part_of[block] = Some(part));
        }
        Some(Self { cfg, members, part_of })
    }
}
