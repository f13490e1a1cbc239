//! What the IR's counts say of a machine block, going by the source lines that they share.

use crate::debug_info::Written;
use crate::explained::Block;
use crate::place::{Line, Origin};
use crate::subject::Description;
use pgokit_cfg::{BlockId, PerBlock};
use std::collections::HashMap;

/// How often each line's blocks ran in all functions together, which no copy of it can exceed.
pub struct Ceilings(HashMap<Line, u64>);

impl Ceilings {
    pub fn of<'a>(functions: impl Iterator<Item = Description<'a>>) -> Self {
        let mut totals: HashMap<Line, u64> = HashMap::new();
        for function in functions {
            let Some(counts) = function.counts() else {
                continue;
            };
            for (block, &count) in function.function.blocks.iter().zip(&counts.blocks) {
                for origin in &block.origins {
                    let Some(file) = function.files.get(origin.file as usize) else { continue };
                    let total =
                        totals.entry(Line { file: file.clone(), number: origin.line }).or_default();
                    *total = total.saturating_add(count);
                }
            }
        }
        Self(totals)
    }
}

#[derive(Default)]
pub struct Evidence {
    /// The IR blocks from its lines.
    pub kin: Vec<BlockId>,
    /// Whether all of its code was inlined after the profile was applied. Its count then rests on
    /// how the callee behaved for all of its callers together.
    pub is_inlined_late: bool,
    /// The most that it can have run.
    pub ceiling: Option<u64>,
    /// Those of its lines that the IR has, each with the count of its rarest block there.
    pub counted_lines: Vec<(Origin, u64)>,
}

impl Evidence {
    pub fn of_all(
        machine: &PerBlock<Written>,
        ir: &[Block],
        ceilings: &Ceilings,
    ) -> PerBlock<Self> {
        let mut by_own_line: HashMap<u32, Vec<(BlockId, &Origin)>> = HashMap::new();
        for (id, block) in (0..).map(BlockId).zip(ir) {
            for origin in &block.origins {
                by_own_line.entry(origin.own.number).or_default().push((id, origin));
            }
        }
        let of_block = |written: &Written| {
            let (mut kin, mut counted_lines, mut ceiling) = (Vec::new(), Vec::new(), None);
            let mut is_inlined_late = !written.origins.is_empty();
            for origin in &written.origins {
                let of_line = by_own_line.get(&origin.own.number).map_or(&[][..], Vec::as_slice);
                let is_same =
                    |(_, other): &&(BlockId, &Origin)| other.innermost() == origin.innermost();
                let same: Vec<BlockId> =
                    of_line.iter().filter(is_same).map(|&(block, _)| block).collect();
                let counts = same.iter().map(|block| ir[block.index()].count);
                counted_lines.extend(counts.clone().min().map(|least| (origin.clone(), least)));
                let most = match counts.max() {
                    Some(most) if origin.inlined.is_empty() => Some(most),
                    _ => ceilings.0.get(origin.innermost()).copied(),
                };
                ceiling = ceiling.max(most);
                if same.is_empty() {
                    // It was inlined after the profile was applied, so the IR has only the call.
                    kin.extend(of_line.iter().map(|&(block, _)| block));
                }
                is_inlined_late &= same.is_empty() && !origin.inlined.is_empty();
                kin.extend(same);
            }
            counted_lines.sort_unstable();
            counted_lines.dedup();
            Self { kin, is_inlined_late, ceiling, counted_lines }
        };
        machine.iter().map(of_block).collect()
    }
}
