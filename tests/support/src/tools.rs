//! The tools that tests run.

use crate::Cmd;

/// The LLVM versions whose stock runtime and tools have our raw format.
pub const LLVM_VERSIONS: [u32; 2] = [19, 22];

/// The clangs that our passes are compared with stock's in. `scripts/compiler-matrix` names more.
pub fn clangs() -> Vec<u32> {
    let list = std::env::var("TESTED_CLANGS").unwrap_or_else(|_| "16 19 22 23".to_owned());
    list.split_whitespace().map(|version| version.parse().expect("a major version")).collect()
}

/// One version of an LLVM tool: `llvm("clang++", 22)` runs `clang++-22`.
pub fn llvm(tool: &str, version: u32) -> Cmd {
    Cmd::new(format!("{tool}-{version}"))
}
