//! AArch64, where the thread pointer is a system register.

use pgokit_llvm::Value;
use pgokit_llvm::build::{Builder, Prototype, Type};
use std::ffi::CStr;

/// Reads the thread pointer with inline assembly. LLVM may reuse the result of its own intrinsic,
/// which is wrong in a coroutine that resumes on another thread.
pub fn thread_local<'ir>(builder: &Builder<'ir>, offset: Value<'ir>) -> Value<'ir> {
    builder
        .to_pointer(builder.add(builder.word_from_assembly("mrs $0, tpidr_el0", "=r"), offset), 0)
}

pub fn call_slow_path<'ir>(builder: &Builder<'ir>, name: &'static CStr) -> Value<'ir> {
    let prototype = Prototype { name, parameters: &[], result: Type::Word };
    builder.call(builder.module().runtime_function(prototype), &[])
}
