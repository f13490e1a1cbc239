//! The instructions whose operands are profiled.

use crate::rules::{PgoVariant, Rules};
use pgokit_cfg::{BlockId, PerBlock};
use pgokit_llvm::{Block, Instruction, Kind, Value};
use pgokit_raw_format::values::{PerKind, ValueKind};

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
    /// Selects with a scalar condition. The site's value is that condition.
    pub selects: Vec<Site<'ir>>,
    /// Indirect calls with their function pointer, and memory operations with their size if that is
    /// not constant. Vtables are profiled only on request, and come from [`Self::find_vtables`].
    pub values: PerKind<Vec<Site<'ir>>>,
}

/// The size is the third argument of `memcpy`, `memmove`, `memset`, `memcmp` and `bcmp`.
const SIZE_OPERAND: usize = 2;

impl<'ir> Sites<'ir> {
    pub(crate) fn find(blocks: &PerBlock<Block<'ir>>, rules: &Rules) -> Self {
        let mut sites = Self::default();
        for (block, code) in (0..).map(BlockId).zip(blocks.iter()) {
            for instruction in code.instructions() {
                let site = |value| Site { block, instruction, value };
                let kind = instruction.kind();
                if kind == Kind::Select && rules.options.selects {
                    let condition =
                        instruction.operand(0).filter(|it| it.integer_width().is_some());
                    sites.selects.extend(condition.map(site));
                } else if let Some(callee) = instruction.indirect_callee() {
                    // After inlining, the hot indirect calls have been promoted.
                    if rules.variant == PgoVariant::Regular {
                        sites.values[ValueKind::CallTarget].push(site(callee));
                    }
                } else if kind == Kind::Call
                    && (instruction.is_memory_intrinsic()
                        || rules.options.memory_comparisons && instruction.compares_memory())
                {
                    let size = instruction.operand(SIZE_OPERAND);
                    sites.values[ValueKind::MemorySize]
                        .extend(size.filter(|size| !size.is_constant_integer()).map(site));
                }
            }
        }
        sites
    }

    /// The vtable pointer of each virtual call. Its site is the instruction after the one that
    /// produces the pointer. These sites do not affect the CFG hash.
    pub fn find_vtables(&self) -> Vec<Site<'ir>> {
        let site_of = |call: &Site<'ir>| {
            let table = call.instruction.vtable_pointer()?;
            Some(Site { instruction: table.next_insertion_point()?, value: table.value(), ..*call })
        };
        self.values[ValueKind::CallTarget].iter().filter_map(site_of).collect()
    }
}
