//! AArch64, where the thread pointer is a system register.

use pgokit_llvm::Value;
use pgokit_llvm::build::Builder;

/// Reads the thread pointer with inline assembly. LLVM may reuse the result of its own intrinsic,
/// which is wrong in a coroutine that resumes on another thread.
pub fn thread_local<'ir>(builder: &Builder<'ir>, offset: Value<'ir>) -> Value<'ir> {
    builder.to_pointer(builder.add(builder.word_from_assembly("mrs $0, tpidr_el0"), offset), 0)
}
