//! Compares a function's branches and block order between two builds, for `--against`.

use crate::function_report::{Branch, FunctionReport, Order, OrderedBlock};
use crate::place::Place;
use serde::Serialize;
use std::collections::HashMap;

#[derive(Serialize)]
pub struct Difference {
    pub function: String,
    /// The branches whose likeliest successor changed.
    pub branches: Vec<FlippedBranch>,
    /// The blocks that are placed after a different block than in the other build, by their ids in
    /// this build.
    pub moved: Vec<u64>,
    pub order: Vec<u64>,
    /// The other build's order, by block ids of this build. `None` is a block without a match.
    pub other_order: Vec<Option<u64>>,
}

#[derive(Serialize)]
pub struct FlippedBranch {
    pub block: String,
    pub place: Option<Place>,
    pub hot: HotSuccessor,
    pub other_hot: HotSuccessor,
}

#[derive(Serialize)]
pub struct HotSuccessor {
    pub to: String,
    pub probability: u32,
}

/// Returns `None` if there is no difference.
pub fn compare(this: &FunctionReport, other: &FunctionReport) -> Option<Difference> {
    let orders = this.order.as_ref().zip(other.order.as_ref());
    let (moved, order, other_order) =
        orders.map(|(this, other)| compare_orders(this, other)).unwrap_or_default();
    let branches: Vec<FlippedBranch> =
        paired_branches(this, other).filter_map(|(a, b)| flipped(this, a, other, b)).collect();
    let differs = !branches.is_empty() || !moved.is_empty();
    differs.then(|| Difference { function: this.name.clone(), branches, moved, order, other_order })
}

/// Pairs up the branches of the two builds: by index if the CFG is the same, and otherwise by
/// source line and column.
fn paired_branches<'a>(
    this: &'a FunctionReport,
    other: &'a FunctionReport,
) -> impl Iterator<Item = (&'a Branch, &'a Branch)> {
    let successors = |it: &'a FunctionReport| it.blocks.iter().map(|block| &block.successors);
    let is_same_graph = successors(this).eq(successors(other));
    let by_line: HashMap<_, _> =
        other.branches.iter().filter_map(|it| Some((line_and_column(&it.place)?, it))).collect();
    this.branches.iter().enumerate().filter_map(move |(index, branch)| {
        let counterpart = if is_same_graph {
            other.branches.get(index)
        } else {
            by_line.get(&line_and_column(&branch.place)?).copied()
        };
        Some((
            branch,
            counterpart.filter(|counterpart| counterpart.edges.len() == branch.edges.len())?,
        ))
    })
}

fn line_and_column(place: &Option<Place>) -> Option<(u32, u32)> {
    place.as_ref().map(|place| (place.line, place.column))
}

fn flipped(
    this: &FunctionReport,
    a: &Branch,
    other: &FunctionReport,
    b: &Branch,
) -> Option<FlippedBranch> {
    let (slot, other_slot) = (a.hot_slot()?, b.hot_slot()?);
    let side = |function: &FunctionReport, branch: &Branch, slot: usize| HotSuccessor {
        to: function.blocks[branch.edges[slot].to as usize].name.clone(),
        probability: branch.edges[slot].probability,
    };
    (a.edges[slot].to != a.edges[other_slot].to).then(|| FlippedBranch {
        block: this.blocks[a.block as usize].name.clone(),
        place: a.place.clone(),
        hot: side(this, a, slot),
        other_hot: side(other, b, other_slot),
    })
}

/// Returns the `moved`, `order` and `other_order` of a [`Difference`].
///
/// Block ids are stable between builds only if the code is the same. So blocks are matched by
/// source location where that is unique in both builds, and otherwise by id.
fn compare_orders(this: &Order, other: &Order) -> (Vec<u64>, Vec<u64>, Vec<Option<u64>>) {
    let unique_lines = |order: &Order| {
        let mut ids: HashMap<_, Option<u64>> = HashMap::new();
        for (line, id) in
            order.blocks.iter().filter_map(|it| Some((line_and_column(&it.place)?, it.id)))
        {
            ids.entry(line).and_modify(|id| *id = None).or_insert(Some(id));
        }
        ids
    };
    let (own_lines, other_lines) = (unique_lines(this), unique_lines(other));
    let own: HashMap<u64, &OrderedBlock> =
        this.blocks.iter().map(|block| (block.id, block)).collect();
    let id_here = |block: &OrderedBlock| {
        let line = line_and_column(&block.place);
        let by_line = line.and_then(|line| other_lines[&line].and(*own_lines.get(&line)?));
        by_line.or(own
            .get(&block.id)
            .filter(|counterpart| line_and_column(&counterpart.place) == line)
            .map(|counterpart| counterpart.id))
    };
    let other_order: Vec<Option<u64>> = other.blocks.iter().map(id_here).collect();
    let theirs = other_order.iter().flatten().copied();
    let previous: HashMap<u64, Option<u64>> =
        theirs.clone().zip([None].into_iter().chain(theirs.map(Some))).collect();
    let order: Vec<u64> = this.blocks.iter().map(|block| block.id).collect();
    let common: Vec<u64> = order.iter().copied().filter(|id| previous.contains_key(id)).collect();
    let moved = common.windows(2).filter(|pair| previous[&pair[1]] != Some(pair[0]));
    (moved.map(|pair| pair[1]).collect(), order, other_order)
}
