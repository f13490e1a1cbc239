//! Corrects the estimated counts of machine blocks, using the recorded counts.
//!
//! When the optimizer threads jumps or duplicates blocks, it often leaves very inaccurate
//! probabilities, and the error spreads to all later blocks. So if a block's source lines ran far
//! more often than the machine blocks account for, its count is raised to match. These blocks, and
//! those with a recorded count, are then held fixed while the other counts are solved again.

use crate::line_match::LineMatch;
use pgokit_cfg::{BlockId, Cfg, PerBlock, PerEdge, frequencies};
use std::collections::HashMap;

/// A line is undercounted if its machine blocks together have less than this fraction of its
/// recorded count. The value is below 1/4, because unrolling by four is common and is no error.
const UNDERCOUNT_RATIO: f64 = 0.2;

/// Returns the corrected count of each block whose lines are all undercounted.
pub fn raised(
    cfg: &Cfg,
    line_match: &PerBlock<LineMatch>,
    counts: &PerBlock<f64>,
) -> PerBlock<Option<f64>> {
    // Add one to each count, so that blocks that all have a count of zero get equal shares.
    let mut machine_totals = HashMap::new();
    for block in cfg.blocks() {
        for (origin, _) in &line_match[block].counted_lines {
            *machine_totals.entry(origin).or_insert(0.0) += counts[block] + 1.0;
        }
    }
    let raise = |block: BlockId| {
        let lines = line_match[block].counted_lines.iter();
        let factors = lines.map(|(origin, count)| *count as f64 / machine_totals[origin]);
        let factor = factors.reduce(f64::min)?;
        // An unrolled or vectorized loop rightly runs less often than its lines.
        let is_loop = cfg.successors(block).any(|next| next == block);
        (factor * UNDERCOUNT_RATIO > 1.0 && !is_loop).then_some(factor * (counts[block] + 1.0))
    };
    cfg.blocks().map(raise).collect()
}

/// Solves for the count of every block, given the counts that are `fixed`.
pub fn solve_with_fixed(
    cfg: &Cfg,
    probabilities: &PerEdge<f64>,
    fixed: &PerBlock<Option<f64>>,
) -> Option<PerBlock<f64>> {
    // A new entry block feeds each fixed block its count, and the edges into fixed blocks are
    // redirected to a new exit block.
    let shifted = |block: BlockId| BlockId(block.0 + 1);
    let exit = BlockId(cfg.block_count() as u32 + 1);
    let fed =
        Vec::from_iter(cfg.blocks().filter_map(|block| Some((shifted(block), fixed[block]?))));
    let total = fed.iter().map(|&(_, count)| count).sum::<f64>().max(1.0);
    let redirect = |next: BlockId| if fixed[next].is_some() { exit } else { shifted(next) };
    let mut successors = vec![Vec::from_iter(fed.iter().map(|&(block, _)| block))];
    successors.extend(cfg.blocks().map(|block| cfg.successors(block).map(redirect).collect()));
    successors.push(Vec::new());
    let probabilities =
        fed.iter().map(|&(_, count)| count / total).chain(probabilities.iter().copied());
    let solved = frequencies(&Cfg::new(successors)?, &probabilities.collect());
    Some(cfg.blocks().map(|block| total * solved[shifted(block)]).collect())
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
        let probabilities = PerEdge(vec![0.01, 0.99, 1.0, 0.75, 0.25]);
        let fixed = PerBlock(vec![Some(100.0), Some(50.0), None, Some(100.0)]);
        let solved = solve_with_fixed(&graph(), &probabilities, &fixed).unwrap();
        assert!(solved.iter().map(|count| count.round()).eq([100.0, 50.0, 200.0, 100.0]));
    }

    #[test]
    fn an_undercounted_block_is_raised_unless_it_may_be_unrolled() {
        let line_match = |(number, count)| {
            let origin = Origin { own: Line { file: "a.c".into(), number }, inlined: Vec::new() };
            LineMatch { counted_lines: vec![(origin, count)], ..LineMatch::default() }
        };
        let line_match = (1..).zip([100, 50, 200, 100]).map(line_match).collect();
        let found = raised(&graph(), &line_match, &PerBlock(vec![100.0, 1.0, 4.0, 100.0]));
        assert_eq!(found.0, [None, Some(50.0), None, None]);
    }
}
