//! Tells how a file was compiled, by searching its bytes for the names of sections and symbols.
//! Unlike parsing, that works alike on ELF, bitcode, assembly, textual IR and archives of them.

use crate::names::{COUNTERS_PREFIX, PROFILE_COUNTERS, PROFILE_NAMES};
use crate::{archive, contents};

/// Our instrumentation pass leaves a section and a symbol of this name in every module it sees.
pub const INSTRUMENTED: &str = ".pgokit.counted";

/// The same for a module with which per-thread counters cannot work.
pub const NEEDS_ATOMIC_COUNTERS: &str = ".pgokit.atomic";

pub fn mentions(file: &[u8], name: &str) -> bool {
    memchr::memmem::find(file, name.as_bytes()).is_some()
}

/// Whether it is bitcode, or has the identification that compilers leave in `.comment`. A file that is
/// neither ELF nor an archive of ELF files, such as a thin archive, is taken to be a compiler's.
pub fn is_from_compiler(file: &[u8]) -> bool {
    archive::members(file).iter().any(|member| !contents::is_elf(member.bytes))
        || !mentions(file, "\x7fELF")
        || ["clang version", "GCC: ("].iter().any(|sign| mentions(file, sign))
}

pub fn has_our_counters(file: &[u8]) -> bool {
    mentions(file, INSTRUMENTED)
}

/// Whether LLVM's own pass instrumented a function in it, and ours none.
pub fn has_only_stock_counters(file: &[u8]) -> bool {
    !has_our_counters(file) && mentions(file, PROFILE_COUNTERS) && mentions(file, COUNTERS_PREFIX)
}

/// Whether it has counters from either our pass or LLVM's. This looks for the section of function
/// names, which the runtime alone does not have.
pub fn has_counters(file: &[u8]) -> bool {
    mentions(file, PROFILE_NAMES)
}

/// Whether an IR-level instrumentation pass has seen it, even if it found no function to count.
pub fn needs_profile_runtime(file: &[u8]) -> bool {
    mentions(file, "__llvm_profile_raw_version")
}
