//! x86-64, where a segment prefix adds the base of FS or GS to the address of any access.

use pgokit_llvm::Value;
use pgokit_llvm::build::Builder;

/// LLVM's address spaces for the segments.
const GS: u32 = 256;
const FS: u32 = 257;

pub fn thread_local<'ir>(builder: &Builder<'ir>, offset: Value<'ir>) -> Value<'ir> {
    builder.to_pointer(offset, FS)
}

pub fn biased_by_register<'ir>(builder: &Builder<'ir>, pointer: Value<'ir>) -> Value<'ir> {
    builder.to_pointer(builder.to_word(pointer), GS)
}
