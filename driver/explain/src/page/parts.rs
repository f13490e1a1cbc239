//! Cuts a function's graph into parts that are small enough to read.

use crate::explained::Explained;
use pgokit_cfg::{BlockId, Cfg, PerBlock};
use std::collections::HashSet;

const MAX_BLOCKS: usize = 30;
/// A block with more ways out that ran is a hub, such as an interpreter's dispatch. What follows each
/// of its ways is drawn side by side, so a part takes only this many.
const MAX_WAYS: usize = 4;

pub struct Parts {
    /// The function's graph, whose edges lead past the blocks that only pass control on.
    pub cfg: Cfg,
    /// Each part's blocks, every one after those that lead to it other than round a loop.
    pub members: Vec<Vec<BlockId>>,
    /// `None` for a block that never ran.
    pub part_of: PerBlock<Option<usize>>,
}

/// Without what the function's lines show to be empty, such as the blocks that split edges.
fn without_empty_blocks(function: &Explained) -> Option<Cfg> {
    /// Empty blocks may form a loop.
    const LONGEST_CHAIN: usize = 8;
    let has_lines = function.blocks.iter().any(|block| !block.origins.is_empty());
    let past = |block: &u32| match function.blocks.get(*block as usize)? {
        empty if has_lines && empty.origins.is_empty() && empty.successors.len() == 1 => {
            Some(empty.successors[0])
        }
        _ => None,
    };
    let end = |&block: &u32| {
        BlockId(
            std::iter::successors(Some(block), past).take(LONGEST_CHAIN).last().unwrap_or(block),
        )
    };
    Cfg::new(function.blocks.iter().map(|block| block.successors.iter().map(end)))
}

/// Ends a part after a hub, and else where one of a hub's ways begins, as far as sizes allow.
fn cut(cfg: &Cfg, order: &[BlockId]) -> Vec<Vec<BlockId>> {
    if order.len() <= MAX_BLOCKS {
        return vec![order.to_vec()];
    }
    let (drawn, mut hubs, mut ways) =
        (HashSet::<BlockId>::from_iter(order.iter().copied()), HashSet::new(), HashSet::new());
    for &block in order {
        let own: HashSet<BlockId> = cfg.successors(block).filter(|to| drawn.contains(to)).collect();
        if own.len() > MAX_WAYS {
            hubs.insert(block);
            ways.extend(own);
        }
    }
    let mut parts: Vec<Vec<BlockId>> = Vec::new();
    for run in order.chunk_by(|last, next| !hubs.contains(last) && !ways.contains(next)) {
        let has_room = |part: &&mut Vec<BlockId>| {
            part.len() + run.len() <= MAX_BLOCKS
                && !part.iter().any(|block| hubs.contains(block))
                && part.iter().filter(|block| ways.contains(block)).count() < MAX_WAYS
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

impl Parts {
    pub fn of(function: &Explained) -> Option<Self> {
        let cfg = without_empty_blocks(function)?;
        let count = |block: &BlockId| function.blocks[block.index()].count;
        // A search that visits the hottest successor last puts it first in the reversed order.
        let coldest_first = |block| {
            let mut successors: Vec<BlockId> = cfg.successors(block).collect();
            successors.sort_by_key(count);
            successors
        };
        let mut order = Cfg::new(cfg.blocks().map(coldest_first))?.post_order();
        order.reverse();
        if function.heat() > 0.0 {
            order.retain(|block| *block == BlockId::ENTRY || count(block) > 0);
        }
        let members = cut(&cfg, &order);
        let mut part_of = cfg.per_block(None);
        for (part, blocks) in members.iter().enumerate() {
            blocks.iter().for_each(|&block| part_of[block] = Some(part));
        }
        Some(Self { cfg, members, part_of })
    }
}
