//! Corrects the estimates of machine blocks with the counts that were recorded.
//!
//! When the optimizer threads jumps or copies blocks, it often leaves probabilities that are far off,
//! and the error spreads to all that follows. So a block whose lines ran much more than it accounts for
//! is raised to their count. These blocks and those with a recorded count are then held fixed, and the
//! others are solved again from them.

use crate::evidence::Evidence;
use pgokit_cfg::{BlockId, Cfg, PerBlock, PerEdge, frequencies};
use std::collections::HashMap;

/// A line is short of its count if all its machine blocks together reach less than this part of it.
/// Unrolling by four, which is common, must not count.
const SHORT: f64 = 0.2;

/// The new count of each block all of whose lines are short.
pub fn raised(
    cfg: &Cfg,
    evidence: &PerBlock<Evidence>,
    counts: &PerBlock<f64>,
) -> PerBlock<Option<f64>> {
    // One more than a block's count, so that blocks which all have none share alike.
    let mut reached = HashMap::new();
    for block in cfg.blocks() {
        for (origin, _) in &evidence[block].counted_lines {
            *reached.entry(origin).or_insert(0.0) += counts[block] + 1.0;
        }
    }
    let raise = |block: BlockId| {
        let lines = evidence[block].counted_lines.iter();
        let factors = lines.map(|(origin, count)| *count as f64 / reached[origin]);
        let factor = factors.reduce(f64::min)?;
        // An unrolled or vectorized loop rightly runs less often than its lines.
        let is_loop = cfg.successors(block).any(|next| next == block);
        (factor * SHORT > 1.0 && !is_loop).then_some(factor * (counts[block] + 1.0))
    };
    cfg.blocks().map(raise).collect()
}

/// The count of every block, given those that are `fixed`.
pub fn solve_around(
    cfg: &Cfg,
    chances: &PerEdge<f64>,
    fixed: &PerBlock<Option<f64>>,
) -> Option<PerBlock<f64>> {
    // A new entry feeds the fixed blocks, and what used to reach them goes to a new exit.
    let moved = |block: BlockId| BlockId(block.0 + 1);
    let exit = BlockId(cfg.block_count() as u32 + 1);
    let fed = Vec::from_iter(cfg.blocks().filter_map(|block| Some((moved(block), fixed[block]?))));
    let total = fed.iter().map(|&(_, count)| count).sum::<f64>().max(1.0);
    let redirect = |next: BlockId| if fixed[next].is_some() { exit } else { moved(next) };
    let mut successors = vec![Vec::from_iter(fed.iter().map(|&(block, _)| block))];
    successors.extend(cfg.blocks().map(|block| cfg.successors(block).map(redirect).collect()));
    successors.push(Vec::new());
    let chances = fed.iter().map(|&(_, count)| count / total).chain(chances.iter().copied());
    let solved = frequencies(&Cfg::new(successors)?, &chances.collect());
    Some(cfg.blocks().map(|block| total * solved[moved(block)]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::place::{Line, Origin};

    /// The entry leads to 1 or to the exit, 1 to 2, and 2 to itself or to the exit.
    fn graph() -> Cfg {
        let successors: [&[u32]; 4] = [&[1, 3], &[2], &[2, 3], &[]];
        Cfg::new(successors.map(|next| next.iter().copied().map(BlockId))).unwrap()
    }

    #[test]
    fn a_fixed_block_decides_what_follows_it() {
        let chances = PerEdge(vec![0.01, 0.99, 1.0, 0.75, 0.25]);
        let fixed = PerBlock(vec![Some(100.0), Some(50.0), None, Some(100.0)]);
        let solved = solve_around(&graph(), &chances, &fixed).unwrap();
        assert!(solved.iter().map(|count| count.round()).eq([100.0, 50.0, 200.0, 100.0]));
    }

    #[test]
    fn a_block_that_is_short_of_its_line_is_raised_unless_it_may_be_unrolled() {
        let evidence = |(number, count)| {
            let origin = Origin { own: Line { file: "a.c".into(), number }, inlined: Vec::new() };
            Evidence { counted_lines: vec![(origin, count)], ..Evidence::default() }
        };
        let evidence = (1..).zip([100, 50, 200, 100]).map(evidence).collect();
        let found = raised(&graph(), &evidence, &PerBlock(vec![100.0, 1.0, 4.0, 100.0]));
        assert_eq!(found.0, [None, Some(50.0), None, None]);
    }
}
