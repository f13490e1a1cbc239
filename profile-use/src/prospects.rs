//! Adds up the work that a faster allocator or a newer CPU would do better, so that the report can
//! say when one is worth a try.

use pgokit_cfg::Counts;
use pgokit_counter_plan::Plan;
use pgokit_llvm::{Instruction, Kind};
use pgokit_protocol::work::Work;

const ALLOCATORS: [&[u8]; 6] =
    [b"malloc", b"calloc", b"realloc", b"free", b"aligned_alloc", b"posix_memalign"];
/// C++'s `new` and `delete`, as their symbols start.
const OPERATORS: [&[u8]; 4] = [b"_Znw", b"_Zna", b"_Zdl", b"_Zda"];
/// rustc mangles the names of its allocator's functions, which end in these.
const RUST_ALLOCATORS: [&[u8]; 4] =
    [b"__rust_alloc", b"__rust_alloc_zeroed", b"__rust_realloc", b"__rust_dealloc"];
const BIT_COUNTS: [&[u8]; 3] = [b"llvm.ctpop.", b"llvm.ctlz.", b"llvm.cttz."];

pub fn work_of(plan: &Plan, counts: &Counts) -> Work {
    let mut work = Work { name_hash: pgokit_profdata::name_hash(&plan.name), ..Work::default() };
    for block in plan.cfg.blocks().filter(|&block| counts.blocks[block] > 0) {
        let count = counts.blocks[block] as f64;
        for instruction in plan.blocks[block].instructions() {
            let callee = instruction.called_function().map(|callee| callee.name());
            let callee = callee.unwrap_or_default();
            work.instructions += count;
            if allocates(&callee) {
                work.allocations += count;
            } else if suits_newer_cpus(instruction) {
                work.for_newer_cpus += count;
            }
        }
    }
    work
}

fn allocates(callee: &[u8]) -> bool {
    ALLOCATORS.contains(&callee)
        || OPERATORS.iter().any(|start| callee.starts_with(start))
        || RUST_ALLOCATORS.iter().any(|end| callee.ends_with(end))
}

pub fn suits_newer_cpus(instruction: Instruction) -> bool {
    match instruction.kind() {
        Kind::FloatArithmetic => true,
        Kind::Shift => instruction.operand(1).is_some_and(|distance| !distance.is_constant()),
        _ => instruction.called_function().map(|callee| callee.name()).is_some_and(|callee| {
            callee.starts_with(b"llvm.fmuladd.")
                || BIT_COUNTS.iter().any(|start| callee.starts_with(start))
        }),
    }
}
