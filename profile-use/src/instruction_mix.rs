//! Adds up the executed instructions that a faster allocator or AVX2 would speed up, so that the
//! report can say when one of these is worth trying.

use pgokit_cfg::Counts;
use pgokit_counter_plan::Plan;
use pgokit_llvm::{Instruction, Kind};
use pgokit_protocol::applied::InstructionMix;

const ALLOCATORS: [&[u8]; 6] =
    [b"malloc", b"calloc", b"realloc", b"free", b"aligned_alloc", b"posix_memalign"];
/// C++'s `new` and `delete`, as their symbols start.
const OPERATORS: [&[u8]; 4] = [b"_Znw", b"_Zna", b"_Zdl", b"_Zda"];
/// rustc mangles the names of its allocator's functions, which end in these.
const RUST_ALLOCATORS: [&[u8]; 4] =
    [b"__rust_alloc", b"__rust_alloc_zeroed", b"__rust_realloc", b"__rust_dealloc"];
const BIT_COUNTS: [&[u8]; 3] = [b"llvm.ctpop.", b"llvm.ctlz.", b"llvm.cttz."];

pub fn of(plan: &Plan, counts: &Counts) -> InstructionMix {
    let name_hash = pgokit_profdata::name_hash(&plan.name);
    let mut mix = InstructionMix { name_hash, ..InstructionMix::default() };
    for block in plan.cfg.blocks().filter(|&block| counts.blocks[block] > 0) {
        let count = counts.blocks[block] as f64;
        for instruction in plan.blocks[block].instructions() {
            let callee = instruction.called_function().map(|callee| callee.name());
            let callee = callee.unwrap_or_default();
            mix.instructions += count;
            if allocates(&callee) {
                mix.allocator_calls += count;
            } else if is_faster_with_avx2(instruction) {
                mix.faster_with_avx2 += count;
            }
        }
    }
    mix
}

fn allocates(callee: &[u8]) -> bool {
    ALLOCATORS.contains(&callee)
        || OPERATORS.iter().any(|start| callee.starts_with(start))
        || RUST_ALLOCATORS.iter().any(|end| callee.ends_with(end))
}

pub fn is_faster_with_avx2(instruction: Instruction) -> bool {
    match instruction.kind() {
        Kind::FloatArithmetic => true,
        Kind::Shift => instruction.operand(1).is_some_and(|distance| !distance.is_constant()),
        _ => instruction.called_function().map(|callee| callee.name()).is_some_and(|callee| {
            callee.starts_with(b"llvm.fmuladd.")
                || BIT_COUNTS.iter().any(|start| callee.starts_with(start))
        }),
    }
}
