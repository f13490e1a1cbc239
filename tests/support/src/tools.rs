//! The tools that tests run.

use crate::Cmd;

/// One version of an LLVM tool: `llvm("clang++", 22)` runs `clang++-22`.
pub fn llvm(tool: &str, version: u32) -> Cmd {
    Cmd::new(format!("{tool}-{version}"))
}
