//! Recognizes code with which per-thread counters cannot work. Its module gets atomic ones, and a
//! mark that tells the driver that the rest of the program needs them too.
//!
//! A program that sets the GS base would move the counters, and one that sets the FS base would move
//! what tells its threads apart.

use pgokit_llvm::{Function, Instruction, Module, Value};
use pgokit_objfile::{Arch, marks};
use std::ffi::CStr;

/// A module flag, which carries the decision to counter lowering.
const FLAG: &str = "pgokit.atomic";

const ARCH_PRCTL: i64 = 158;
const ARCH_SET_GS: i64 = 0x1001;
const ARCH_SET_FS: i64 = 0x1002;

pub fn mark_if_needed(module: Module) {
    let is_x86 = module.target().runtime_arch() == Some(Arch::X86_64);
    if is_x86 && sets_segment_base(module) {
        module.enable_flag(FLAG);
        module.leave_mark(marks::NEEDS_ATOMIC_COUNTERS);
    }
}

pub fn is_marked(module: Module) -> bool {
    module.has_flag(FLAG)
}

fn constant_argument(call: Instruction, index: usize) -> Option<i64> {
    call.operand(index).and_then(Value::as_integer)
}

fn sets_segment_base(module: Module) -> bool {
    const INTRINSICS: [&CStr; 4] = [
        c"llvm.x86.wrgsbase.32",
        c"llvm.x86.wrgsbase.64",
        c"llvm.x86.wrfsbase.32",
        c"llvm.x86.wrfsbase.64",
    ];
    let may_set = |call, index| {
        constant_argument(call, index).is_none_or(|it| [ARCH_SET_GS, ARCH_SET_FS].contains(&it))
    };
    let depends_on_base = |text: &[u8]| {
        ["wrgsbase", "wrfsbase", "%gs", "gs:"].iter().any(|it| marks::mentions(text, it))
    };
    let mut code = module.definitions().into_iter().flat_map(Function::instructions);
    module.calls_of_declared(c"arch_prctl").any(|call| may_set(call, 0))
        || module
            .calls_of_declared(c"syscall")
            .any(|call| constant_argument(call, 0) == Some(ARCH_PRCTL) && may_set(call, 1))
        || INTRINSICS.iter().any(|name| module.calls_of_declared(name).next().is_some())
        || code.any(|it| it.assembly().is_some_and(|text| depends_on_base(&text)))
}
