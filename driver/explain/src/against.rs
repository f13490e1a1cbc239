//! Two builds side by side.

use crate::explained::{Branch, Explained, Order, Placed};
use crate::place::Place;
use serde::Serialize;
use std::collections::HashMap;

#[derive(Serialize)]
pub struct Difference {
    pub function: String,
    /// The branches whose hot side changed.
    pub branches: Vec<Turned>,
    /// The blocks that follow another one than in the other build, by their ids in this one.
    pub moved: Vec<u64>,
    pub order: Vec<u64>,
    /// The other build's blocks, by the ids that they have in this one where it has them.
    pub other_order: Vec<Option<u64>>,
}

#[derive(Serialize)]
pub struct Turned {
    pub block: String,
    pub place: Option<Place>,
    pub hot: HotSide,
    pub other_hot: HotSide,
}

#[derive(Serialize)]
pub struct HotSide {
    pub to: String,
    pub probability: u32,
}

/// `None` if the two are alike.
pub fn compare(this: &Explained, other: &Explained) -> Option<Difference> {
    let (moved, order, other_order) = this
        .order
        .as_ref()
        .zip(other.order.as_ref())
        .map(|(this, other)| compare_orders(this, other))
        .unwrap_or_default();
    let branches: Vec<Turned> =
        paired_branches(this, other).filter_map(|(a, b)| turned(this, a, other, b)).collect();
    (!branches.is_empty() || !moved.is_empty()).then(|| Difference {
        function: this.name.clone(),
        branches,
        moved,
        order,
        other_order,
    })
}

/// By their place in the function if its graph is the same, and otherwise by their source line.
fn paired_branches<'a>(
    this: &'a Explained,
    other: &'a Explained,
) -> impl Iterator<Item = (&'a Branch, &'a Branch)> {
    let is_same_graph = this
        .blocks
        .iter()
        .map(|block| &block.successors)
        .eq(other.blocks.iter().map(|block| &block.successors));
    let by_line: HashMap<_, _> = other
        .branches
        .iter()
        .filter_map(|branch| Some((line_of(&branch.place)?, branch)))
        .collect();
    this.branches.iter().enumerate().filter_map(move |(index, branch)| {
        let twin = if is_same_graph {
            other.branches.get(index)
        } else {
            by_line.get(&line_of(&branch.place)?).copied()
        };
        Some((branch, twin.filter(|twin| twin.edges.len() == branch.edges.len())?))
    })
}

fn line_of(place: &Option<Place>) -> Option<(u32, u32)> {
    place.as_ref().map(|place| (place.line, place.column))
}

fn turned(this: &Explained, a: &Branch, other: &Explained, b: &Branch) -> Option<Turned> {
    let (slot, other_slot) = (a.hot_slot()?, b.hot_slot()?);
    let side = |function: &Explained, branch: &Branch, slot: usize| HotSide {
        to: function.blocks[branch.edges[slot].to as usize].name.clone(),
        probability: branch.edges[slot].probability,
    };
    (a.edges[slot].to != a.edges[other_slot].to).then(|| Turned {
        block: this.blocks[a.block as usize].name.clone(),
        place: a.place.clone(),
        hot: side(this, a, slot),
        other_hot: side(other, b, other_slot),
    })
}

/// Ids hold from build to build only while the code is the same, so a line that is one block's alone goes first.
fn compare_orders(this: &Order, other: &Order) -> (Vec<u64>, Vec<u64>, Vec<Option<u64>>) {
    let unique_lines = |order: &Order| {
        let mut ids: HashMap<_, Option<u64>> = HashMap::new();
        for (line, id) in
            order.blocks.iter().filter_map(|block| Some((line_of(&block.place)?, block.id)))
        {
            ids.entry(line).and_modify(|id| *id = None).or_insert(Some(id));
        }
        ids
    };
    let (own_lines, other_lines) = (unique_lines(this), unique_lines(other));
    let own: HashMap<u64, &Placed> = this.blocks.iter().map(|block| (block.id, block)).collect();
    let id_here = |block: &Placed| {
        let line = line_of(&block.place);
        let by_line = line.and_then(|line| other_lines[&line].and(*own_lines.get(&line)?));
        by_line
            .or(own.get(&block.id).filter(|twin| line_of(&twin.place) == line).map(|twin| twin.id))
    };
    let other_order: Vec<Option<u64>> = other.blocks.iter().map(id_here).collect();
    let theirs: Vec<u64> = other_order.iter().flatten().copied().collect();
    let before: HashMap<u64, Option<u64>> = theirs
        .iter()
        .copied()
        .zip([None].into_iter().chain(theirs.iter().copied().map(Some)))
        .collect();
    let order: Vec<u64> = this.blocks.iter().map(|block| block.id).collect();
    let common: Vec<u64> = order.iter().copied().filter(|id| before.contains_key(id)).collect();
    let moved = common
        .windows(2)
        .filter(|pair| before[&pair[1]] != Some(pair[0]))
        .map(|pair| pair[1])
        .collect();
    (moved, order, other_order)
}
