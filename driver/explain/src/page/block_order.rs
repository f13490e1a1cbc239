//! The data for the page's block order pane: a function's blocks in their final order, each with
//! its source lines, and the most frequently taken jumps.

use super::excerpts::Excerpts;
use super::inlining::Inlinings;
use super::listing::Listing;
use super::runs::embed_figure;
use crate::function_report::{FunctionReport, Order, OrderedBlock};
use crate::place::Origin;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::HashMap;

const JUMPS_LISTED: usize = 20;

/// Picks the source line that represents a block. The optimizer moves code between blocks, so this
/// is the line whose count is closest to the block's own, and never one that ran much less often.
fn main_origin<'a>(block: &'a OrderedBlock, listing: &Listing) -> Option<&'a Origin> {
    let distance = |origin: &'a Origin| {
        let most = listing.count(&origin.own).map_or(u64::MAX, |count| count.most);
        // Among inlined code, the user's own says more than the library's.
        let is_library =
            origin.own.is_in_library() && origin.inlined.iter().all(|it| it.line.is_in_library());
        let is_too_rare = most.saturating_add(most / 20) < block.count;
        // Only inlined code can run more often than its line.
        (!is_too_rare || !origin.inlined.is_empty())
            .then_some(((is_library, is_too_rare, most.abs_diff(block.count)), origin))
    };
    Some(block.origins.iter().filter_map(distance).min_by_key(|&(distance, _)| distance)?.1)
}

/// See `readOrder` in `data.js`.
pub fn embed<'a>(
    function: &FunctionReport,
    order: &'a Order,
    listing: &Listing,
    excerpts: &mut Excerpts,
    inlinings: &mut Inlinings<'a>,
) -> Value {
    let positions: HashMap<u64, usize> =
        order.blocks.iter().map(|block| block.id).zip(0..).collect();
    let block = |block: &'a OrderedBlock| {
        let main = main_origin(block, listing);
        let lines = block.origins.iter().map(|origin| &origin.own);
        let rows = main.map(|main| listing.rows_of(Some(&main.own), lines)).unwrap_or_default();
        let runs = embed_figure(block.count, block.is_estimate);
        let mut fields =
            vec![json!(function.name_in_order(block.id)), json!(block.bytes), runs, json!(rows)];
        match main {
            Some(main) if main.inlined.is_empty() => {}
            Some(main) => fields.push(json!(inlinings.embed(main, excerpts))),
            None if block.is_shared_dispatch => fields.extend([json!([]), json!(1)]),
            None => {}
        }
        Value::from(fields)
    };
    let blocks: Value = order.blocks.iter().map(block).collect();

    let mut taken: Vec<_> = order.taken_jumps().collect();
    taken.sort_by_key(|jump| Reverse(jump.count));
    let jumps = taken.iter().take(JUMPS_LISTED).map(|jump| {
        let to = jump.to.map(|to| positions[&to]);
        json!([positions[&jump.from.id], to, embed_figure(jump.count, jump.is_estimate)])
    });
    json!({
        "is_real": order.is_real,
        "taken": embed_figure(order.taken, order.is_taken_estimated()),
        "taken_if_simple": embed_figure(order.taken_in_our_placement, order.is_taken_estimated()),
        "entries_left": function.out_of_line_entry_count(),
        "blocks": blocks,
        "jumps": jumps.collect::<Value>(),
        "jump_count": taken.len(),
    })
}
