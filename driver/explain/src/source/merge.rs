//! Makes one graph of those of a function's instances.

use crate::function_report::SourceBlock;
use crate::place::Place;
use crate::tally::Tally;
use std::collections::{BTreeMap, HashMap};

/// Tells a branch from the others of its instance, and finds it again in another instance.
type BranchKey = (Option<Place>, Vec<String>, usize);

fn keyed_branches(
    graph: &mut [SourceBlock],
) -> impl Iterator<Item = (BranchKey, &mut SourceBlock)> {
    let mut seen = BTreeMap::new();
    graph.iter_mut().filter(|block| block.sides.len() > 1).map(move |block| {
        let names = Vec::from_iter(block.sides.iter().map(|side| side.name.clone()));
        let ordinal =
            seen.entry((block.place.clone(), names.clone())).and_modify(|it| *it += 1).or_insert(0);
        ((block.place.clone(), names, *ordinal), block)
    })
}

/// Instances may differ in shape. The one with the most branches is shown, with the counts of all.
pub fn merged(mut graphs: Vec<Vec<SourceBlock>>, calls: Tally) -> Vec<SourceBlock> {
    graphs.sort_by_key(|graph| (graph.iter().filter(|it| it.sides.len() > 1).count(), graph.len()));
    let mut shown = graphs.pop().unwrap_or_default();
    let (alike, mut unlike): (Vec<_>, Vec<_>) =
        graphs.into_iter().partition(|graph| has_same_shape(graph, &shown));
    for graph in alike {
        for (block, other) in shown.iter_mut().zip(graph) {
            block.count += other.count;
            block
                .sides
                .iter_mut()
                .zip(other.sides)
                .for_each(|(side, other)| side.count += other.count);
        }
    }
    if unlike.is_empty() {
        return shown;
    }
    let mut branches = Vec::from_iter(keyed_branches(&mut shown));
    for graph in &mut unlike {
        let others = HashMap::<BranchKey, &mut SourceBlock>::from_iter(keyed_branches(graph));
        for (key, block) in &mut branches {
            for (index, side) in block.sides.iter_mut().enumerate() {
                let lacking = Tally::default().approximate_if(true);
                side.count += others.get(key).map_or(lacking, |it| it.sides[index].count);
            }
        }
    }
    // The other blocks have no counterparts, and get what flows into them.
    let mut incoming = vec![Tally::default(); shown.len()];
    incoming[0] = calls;
    for (index, block) in shown.iter_mut().enumerate() {
        block.count = match &mut block.sides[..] {
            [] => incoming[index].approximate_if(true),
            [only] => {
                only.count = incoming[index].approximate_if(true);
                only.count
            }
            sides => sides.iter().map(|side| side.count).sum(),
        };
        block.sides.iter().for_each(|side| incoming[side.to] += side.count);
    }
    shown
}

fn has_same_shape(a: &[SourceBlock], b: &[SourceBlock]) -> bool {
    fn sides(block: &SourceBlock) -> impl Iterator<Item = (&String, usize)> {
        block.sides.iter().map(|side| (&side.name, side.to))
    }
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.place == b.place && sides(a).eq(sides(b)))
}
