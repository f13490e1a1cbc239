//! Tells the runtime before code starts a thread that the C library does not know. Such a thread has its
//! creator's thread pointer, or one of the program's own making, so the checks cannot read its id.

use crate::arch::ThreadAccess;
use crate::escapes::{JUMPS, SYSTEM_CALLS};
use crate::marker::prototype;
use pgokit_llvm::build::{Builder, Type};
use pgokit_llvm::{Instruction, Module, Value};
use pgokit_runtime::abi::symbol;

const CLONE3: i64 = 435;
const CLONE_VM: u64 = 0x100;

pub fn announce_all(module: Module, arch: ThreadAccess) {
    // `clone` is also a common name for other functions, which have no stack and no flags.
    for call in module.calls_of_declared(c"clone").filter(|call| call.operands().len() > 4) {
        if let Some(flags) = call.operand(2).filter(|it| it.integer_width() == Some(32)) {
            announce(call, Some(flags), true);
        }
    }
    for call in module.calls_of_declared(c"syscall").filter(|call| call.operands().len() > 3) {
        if call.operand(0).and_then(Value::as_integer) == Some(arch.clone_number) {
            announce(call, call.operand(1).filter(|it| it.integer_width().is_some()), false);
        }
    }
    for function in module.definitions() {
        let mut places = Vec::from_iter(
            function.instructions().filter(|&it| is_assembly_that_starts_thread(it, arch)),
        );
        // Nothing can be added to a naked function.
        if !places.is_empty() && function.has_attribute("naked") {
            places = Vec::from_iter(function.calls());
        }
        places.into_iter().for_each(|place| announce(place, None, false));
    }
}

/// Without `flags`, the call is taken to start a thread.
fn announce<'ir>(call: Instruction<'ir>, flags: Option<Value<'ir>>, is_by_name: bool) {
    let builder = Builder::before(call);
    let hook = prototype(symbol::BEFORE_CLONE, &[Type::Word, Type::Word]);
    let flags = flags.map_or(builder.word(CLONE_VM), |flags| builder.to_word(flags));
    builder
        .call(builder.module().runtime_function(hook), &[flags, builder.word(is_by_name.into())]);
}

/// A thread on a new stack cannot go on in the surrounding function, so its assembly has to jump away.
/// That tells it from a `fork`, and from a system call that has the same number as an argument.
fn is_assembly_that_starts_thread(call: Instruction, arch: ThreadAccess) -> bool {
    let Some(text) = call.assembly() else { return false };
    let text = String::from_utf8_lossy(&text);
    let has_any = |signs: &[&str], text: &str| signs.iter().any(|it| text.contains(it));
    if !has_any(&SYSTEM_CALLS, &text) || !has_any(&JUMPS, &text.replace("syscall", "")) {
        return false;
    }
    let spelled = text.split(|it: char| !it.is_ascii_alphanumeric()).filter_map(|word| {
        word.strip_prefix("0x").map_or(word.parse(), |hex| i64::from_str_radix(hex, 16)).ok()
    });
    // Without optimization, a constant gets to the assembly through a variable.
    let is_unoptimized = call.block().function().has_attribute("optnone");
    let sources = call.block().instructions().filter(|&it| is_unoptimized || it == call);
    let passed = sources.flat_map(Instruction::operands).filter_map(Value::as_integer);
    spelled.chain(passed).any(|number| number == arch.clone_number || number == CLONE3)
}
