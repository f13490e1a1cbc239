//! x86-64, where a segment prefix adds the base of FS or GS to the address of any access.

use pgokit_llvm::Value;
use pgokit_llvm::build::Builder;
use std::ffi::CStr;

/// LLVM's address spaces for the segments.
const GS: u32 = 256;
const FS: u32 = 257;

pub fn thread_local<'ir>(builder: &Builder<'ir>, offset: Value<'ir>) -> Value<'ir> {
    builder.to_pointer(offset, FS)
}

pub fn biased_by_register<'ir>(builder: &Builder<'ir>, pointer: Value<'ir>) -> Value<'ir> {
    builder.to_pointer(builder.to_word(pointer), GS)
}

/// Hides the call in inline assembly. LLVM would otherwise give each leaf function a stack frame,
/// and run the prologue before an early return.
pub fn call_slow_path<'ir>(builder: &Builder<'ir>, name: &'static CStr) -> Value<'ir> {
    let name = name.to_string_lossy();
    let code = format!("lea -128(%rsp), %rsp\n\tcall {name}\n\tlea 128(%rsp), %rsp");
    builder.word_from_assembly(&code, "={ax},~{flags}")
}
