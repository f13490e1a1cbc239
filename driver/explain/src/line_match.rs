//! Matches machine blocks to IR blocks by their source lines, to find which recorded counts apply
//! to each machine block.

use crate::debug_info::SourceRange;
use crate::function_report::Block;
use crate::place::{Line, Origin};
use crate::subject::Description;
use pgokit_cfg::{BlockId, PerBlock};
use std::collections::HashMap;

/// The total count of each source line over all its copies in the IR. No machine block with that
/// line is given a higher count.
pub struct LineTotals(HashMap<Line, u64>);

impl LineTotals {
    pub fn of<'a>(functions: impl Iterator<Item = Description<'a>>) -> Self {
        let mut totals: HashMap<Line, u64> = HashMap::new();
        for function in functions {
            let Some(counts) = function.counts() else { continue };
            // A line that was inlined at two calls has two copies, and each has a hottest block.
            let (body, mut copies) = (&function.function.body, HashMap::new());
            for (block, &count) in body.blocks.iter().zip(&counts.blocks) {
                for &site in block.steps.iter().flat_map(|step| &step.sites).chain(&block.site) {
                    let Some(place) = function.place(Some(site)) else { continue };
                    let most = copies
                        .entry((place.whole_line(), body.sites[site.0 as usize].inlined_at))
                        .or_default();
                    *most = count.max(*most);
                }
            }
            for ((line, _), count) in copies {
                let total = totals.entry(line).or_default();
                *total = total.saturating_add(count);
            }
        }
        Self(totals)
    }
}

/// What the IR says about one machine block.
#[derive(Default)]
pub struct LineMatch {
    /// The IR blocks that share a source line with it.
    pub ir_blocks: Vec<BlockId>,
    /// Whether all of its code was inlined after the profile was applied. Its count is then based
    /// on the callee's average behaviour over all callers.
    pub is_inlined_late: bool,
    /// An upper bound on its count.
    pub max_count: Option<u64>,
    /// Its source lines that also occur in the IR, each with the minimum count of their IR blocks.
    pub counted_lines: Vec<(Origin, u64)>,
}

impl LineMatch {
    pub fn of_all(
        machine: &PerBlock<SourceRange>,
        ir: &[Block],
        line_totals: &LineTotals,
    ) -> PerBlock<Self> {
        let mut by_own_line: HashMap<u32, Vec<(BlockId, &Origin)>> = HashMap::new();
        for (id, block) in (0..).map(BlockId).zip(ir) {
            for origin in &block.origins {
                by_own_line.entry(origin.own.number).or_default().push((id, origin));
            }
        }
        let of_block = |source: &SourceRange| {
            let (mut ir_blocks, mut counted_lines, mut max_count) = (Vec::new(), Vec::new(), None);
            let mut is_inlined_late = !source.origins.is_empty();
            for origin in &source.origins {
                let of_line = by_own_line.get(&origin.own.number).map_or(&[][..], Vec::as_slice);
                let is_same =
                    |(_, other): &&(BlockId, &Origin)| other.innermost() == origin.innermost();
                let same: Vec<BlockId> =
                    of_line.iter().filter(is_same).map(|&(block, _)| block).collect();
                let counts = same.iter().map(|block| ir[block.index()].count);
                counted_lines.extend(counts.clone().min().map(|min| (origin.clone(), min)));
                let max = match counts.max() {
                    Some(max) if origin.inlined.is_empty() => Some(max),
                    _ => line_totals.0.get(origin.innermost()).copied(),
                };
                max_count = max_count.max(max);
                if same.is_empty() {
                    // It was inlined after the profile was applied, so the IR has only the call.
                    ir_blocks.extend(of_line.iter().map(|&(block, _)| block));
                }
                is_inlined_late &= same.is_empty() && !origin.inlined.is_empty();
                ir_blocks.extend(same);
            }
            counted_lines.sort_unstable();
            counted_lines.dedup();
            Self { ir_blocks, is_inlined_late, max_count, counted_lines }
        };
        machine.iter().map(of_block).collect()
    }
}
