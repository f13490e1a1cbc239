//! The data for the page's block order pane: a function's blocks in their final order, each with
//! its source lines, and the most frequently taken jumps.

use super::inlining::Inlinings;
use super::listing::{Listing, MAX_STEPS_BACK};
use super::sources::Sources;
use crate::function_report::{FunctionReport, Order, OrderedBlock};
use crate::place::Origin;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::HashMap;

const JUMPS_LISTED: usize = 20;

/// Picks the source line that represents a block. The optimizer moves code between blocks, so this
/// is the line whose count is closest to the block's own.
fn main_origin<'a>(block: &'a OrderedBlock, listing: &Listing) -> Option<&'a Origin> {
    block.origins.iter().min_by_key(|origin| {
        let (line, is_inlined) = (listing.count(&origin.own), !origin.inlined.is_empty());
        match line.checked_sub(block.count) {
            Some(excess) => (0, excess),
            // Only inlined code can run more often than its line.
            None => (if is_inlined { 1 } else { 2 }, block.count - line),
        }
    })
}

/// See `readOrder` in `data.js`.
pub fn embed(
    function: &FunctionReport,
    order: &Order,
    listing: &Listing,
    sources: &mut Sources,
    inlinings: &mut Inlinings,
) -> Value {
    let positions: HashMap<u64, usize> =
        order.blocks.iter().map(|block| block.id).zip(0..).collect();
    let mut hottest_predecessor: HashMap<u64, (u64, &OrderedBlock)> = HashMap::new();
    for block in &order.blocks {
        for jump in block.jumps.iter().filter(|jump| jump.to != block.id) {
            let known = hottest_predecessor.entry(jump.to).or_insert((jump.count, block));
            *known = std::cmp::max_by_key((jump.count, block), *known, |&(count, _)| count);
        }
    }
    let row_before = |block: &OrderedBlock| {
        let before =
            std::iter::successors(Some(block), |block| Some(hottest_predecessor.get(&block.id)?.1));
        let last = before.take(MAX_STEPS_BACK).find_map(|block| block.origins.last());
        last.and_then(|origin| listing.row(&origin.own)).or(listing.head())
    };
    let block = |block: &OrderedBlock| {
        let main = main_origin(block, listing);
        let rows = match main {
            Some(origin) => listing.rows_of(Some(&origin.own), &block.origins),
            None => Vec::from_iter(row_before(block)),
        };
        let chain = main.map(|origin| inlinings.embed(&origin.inlined, sources));
        let name = function.name_in_order(block.id);
        json!([name, block.bytes, block.count, u8::from(block.is_estimate), rows, chain])
    };
    let blocks: Value = order.blocks.iter().map(block).collect();

    let mut taken: Vec<_> = order.taken_jumps().collect();
    taken.sort_by_key(|(_, jump)| Reverse(jump.count));
    let jumps = taken.iter().take(JUMPS_LISTED).map(|(block, jump)| {
        // A jump is a block's last instruction.
        let row = row_before(block);
        json!([
            positions[&block.id],
            positions[&jump.to],
            jump.count,
            u8::from(jump.is_estimate),
            row
        ])
    });
    json!({
        "is_real": order.is_real,
        "taken": order.taken,
        "taken_if_simple": order.taken_in_our_placement,
        "is_estimate": order.is_taken_estimated(),
        "entries_left": function.out_of_line_entry_count(),
        "blocks": blocks,
        "jumps": jumps.collect::<Value>(),
        "jump_count": taken.len(),
    })
}
