//! Recovers the control-flow graph of a function from its machine code.

use super::file::Program;
use super::instruction::{Flow, Instruction};
use super::{aarch64, x86_64};
use object::Architecture;
use pgokit_cfg::{BlockId, Cfg, PerBlock};
use std::collections::BTreeSet;
use std::ops::Range;

pub(crate) struct MachineFunction {
    pub instructions: Vec<Instruction>,
    /// The indices of each block's instructions. The last two blocks have none: one stands for a jump out
    /// of the function, and all indirect jumps go through the other.
    pub blocks: PerBlock<Range<usize>>,
    /// A conditional branch has its fall-through first.
    pub cfg: Cfg,
}

fn index_at(instructions: &[Instruction], address: u64) -> Option<usize> {
    instructions.binary_search_by_key(&address, |it| it.address).ok()
}

/// The instructions that the function's jump tables lead to. Any address that it computes is taken for a
/// table, for as long as the entries there lead to its instructions.
fn cases(program: &Program, instructions: &[Instruction]) -> BTreeSet<usize> {
    let tables = BTreeSet::from_iter(instructions.iter().filter_map(|it| it.table));
    let mut cases = BTreeSet::new();
    for &table in &tables {
        let bytes = program.bytes_from(table).unwrap_or_default();
        let room = tables.range(table..).nth(1).map_or(usize::MAX, |next| (next - table) as usize);
        let bytes = &bytes[..bytes.len().min(room)];
        let relative =
            |&entry: &[u8; 4]| table.wrapping_add_signed(i32::from_le_bytes(entry).into());
        let (relative, absolute) = (bytes.as_chunks().0.iter().map(relative), bytes.as_chunks().0);
        cases.extend(relative.map_while(|target| index_at(instructions, target)));
        cases.extend(
            absolute.iter().map_while(|&it| index_at(instructions, u64::from_le_bytes(it))),
        );
    }
    cases
}

impl MachineFunction {
    pub fn decode(program: &Program, addresses: &Range<u64>) -> Option<Self> {
        let size = usize::try_from(addresses.end - addresses.start).ok()?;
        let code = program.bytes_from(addresses.start)?.get(..size)?;
        let instructions = match program.architecture {
            Architecture::Aarch64 => aarch64::decode(code, addresses.start),
            _ => x86_64::decode(code, addresses.start),
        };
        let has_indirect_jump = instructions.iter().any(|it| it.flow == Flow::Jump(None));
        let mut cases =
            if has_indirect_jump { cases(program, &instructions) } else { <_>::default() };
        let (mut targets, mut starts) = (BTreeSet::new(), BTreeSet::from([0]));
        let mut after_jumps = Vec::new();
        for (index, instruction) in instructions.iter().enumerate() {
            if let Flow::Branch(target) | Flow::Jump(Some(target)) = instruction.flow {
                targets.extend(index_at(&instructions, target));
            }
            let mut rest = index + 1..instructions.len();
            match instruction.flow {
                Flow::Branch(_) => starts.extend(rest.next()),
                Flow::Jump(_) | Flow::End => {
                    after_jumps.extend(rest.find(|&next| instructions[next].flow != Flow::Padding));
                }
                _ => {}
            }
        }
        // Code that nothing else leads to is a case whose table was not found, or a landing pad.
        cases.extend(after_jumps.iter().filter(|it| has_indirect_jump && !targets.contains(it)));
        starts.extend(targets.into_iter().chain(after_jumps).chain(cases.iter().copied()));
        let starts = Vec::from_iter(starts);

        let block_at =
            |index: usize| BlockId(starts.partition_point(|&start| start < index) as u32);
        let (outside, hub) = (BlockId(starts.len() as u32), BlockId(starts.len() as u32 + 1));
        let to = |address| index_at(&instructions, address).map_or(outside, block_at);
        let (mut blocks, mut successors) = (Vec::new(), Vec::new());
        for (&start, end) in
            starts.iter().zip(starts[1..].iter().copied().chain([instructions.len()]))
        {
            let mut own = instructions[start..end].iter().map(|it| it.flow).zip(start..);
            let last =
                own.find(|(flow, _)| matches!(flow, Flow::Branch(_) | Flow::Jump(_) | Flow::End));
            blocks.push(start..last.map_or(end, |(_, index)| index + 1));
            successors.push(match last.map(|(flow, _)| flow) {
                Some(Flow::Branch(target)) => vec![block_at(end), to(target)],
                Some(Flow::Jump(target)) => vec![target.map_or(hub, to)],
                Some(_) => Vec::new(),
                None => vec![block_at(end)],
            });
        }
        blocks.extend([0..0, 0..0]);
        // An indirect jump may also be a tail call.
        successors.extend([Vec::new(), cases.into_iter().map(block_at).chain([outside]).collect()]);
        Some(Self { cfg: Cfg::new(successors)?, blocks: PerBlock(blocks), instructions })
    }

    pub fn index_at(&self, address: u64) -> Option<usize> {
        index_at(&self.instructions, address)
    }
}
