//! The instructions whose operands are profiled.

use pgokit_cfg::{BlockId, PerBlock};
use pgokit_llvm::{Analyses, Block, Instruction, Kind, Value};

#[derive(Clone, Copy)]
pub struct Site<'ir> {
    pub block: BlockId,
    pub instruction: Instruction<'ir>,
    /// The operand to profile.
    pub value: Value<'ir>,
}

/// Each list is in the order of the function's instructions.
#[derive(Default)]
pub struct Sites<'ir> {
    /// Selects on one condition, with that condition.
    pub selects: Vec<Site<'ir>>,
    /// Indirect calls, with the pointer called.
    pub calls: Vec<Site<'ir>>,
    /// Memory operations whose size is not constant, with that size.
    pub sizes: Vec<Site<'ir>>,
}

/// `memcpy`, `memmove`, `memset`, `memcmp` and `bcmp` all take their size third.
const SIZE_OPERAND: usize = 2;

impl<'ir> Sites<'ir> {
    pub(crate) fn find(blocks: &PerBlock<Block<'ir>>, analyses: &Analyses<'ir>) -> Self {
        let mut sites = Self::default();
        for (block, code) in (0..).map(BlockId).zip(blocks.iter()) {
            for instruction in code.instructions() {
                let site = |value| Site { block, instruction, value };
                let kind = instruction.kind();
                if kind == Kind::Select {
                    let condition = instruction.operand(0);
                    sites
                        .selects
                        .extend(condition.filter(|on| on.integer_width().is_some()).map(site));
                } else if let Some(callee) = instruction.indirect_callee() {
                    sites.calls.push(site(callee));
                } else if kind == Kind::Call
                    && (instruction.is_memory_intrinsic() || analyses.compares_memory(instruction))
                {
                    let size = instruction.operand(SIZE_OPERAND);
                    sites.sizes.extend(size.filter(|size| !size.is_constant_integer()).map(site));
                }
            }
        }
        sites
    }
}
