//! Recognizes code with which per-thread counters cannot work. Its module gets atomic ones, and a
//! mark that tells the driver that the rest of the program needs them too.
//!
//! A program that sets the GS base would move the counters, and one that sets the FS base would move
//! what tells its threads apart. A thread from a bare `clone` has its creator's thread pointer, and so
//! cannot be told apart from it.

use pgokit_llvm::{Function, Instruction, Module, Value};
use pgokit_objfile::{Arch, marks};
use std::ffi::CStr;

/// A module flag, which carries the decision to counter lowering.
const FLAG: &str = "pgokit.atomic";

const ARCH_PRCTL: i64 = 158;
const ARCH_SET_GS: i64 = 0x1001;
const ARCH_SET_FS: i64 = 0x1002;
const CLONE_VM: i64 = 0x100;
const CLONE_VFORK: i64 = 0x4000;

pub fn mark_if_needed(module: Module) {
    let is_x86 = module.target().runtime_arch() == Some(Arch::X86_64);
    if is_x86 && sets_segment_base(module) || shares_counters_by_clone(module) {
        module.enable_flag(FLAG);
        module.leave_mark(marks::NEEDS_ATOMIC_COUNTERS);
    }
}

pub fn is_marked(module: Module) -> bool {
    module.has_flag(FLAG)
}

fn calls_of<'ir>(module: Module<'ir>, name: &CStr) -> impl Iterator<Item = Instruction<'ir>> {
    let declared = module.function(name).filter(|function| function.is_declaration());
    declared.into_iter().flat_map(|function| function.value().users())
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
    calls_of(module, c"arch_prctl").any(|call| may_set(call, 0))
        || calls_of(module, c"syscall")
            .any(|call| constant_argument(call, 0) == Some(ARCH_PRCTL) && may_set(call, 1))
        || INTRINSICS.iter().any(|name| calls_of(module, name).next().is_some())
        || code.any(|it| it.assembly().is_some_and(|text| depends_on_base(&text)))
}

/// `clone` is also a common name for other functions, which have no stack and no flags.
fn shares_counters_by_clone(module: Module) -> bool {
    calls_of(module, c"clone").any(|call| {
        let has_flags = call.operands().len() > 4
            && call.operand(2).is_some_and(|flags| flags.integer_width() == Some(32));
        let runs_beside_caller = |flags: i64| flags & (CLONE_VM | CLONE_VFORK) == CLONE_VM;
        has_flags && constant_argument(call, 2).is_none_or(runs_beside_caller)
    })
}
