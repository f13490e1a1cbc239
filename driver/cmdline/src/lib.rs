//! Parses the command lines of clang, rustc, Cargo and Bazel, and the options that they pass on to LLVM.
//!
//! Each tool has a table of the options that matter to pgokit. Nothing here touches a file.

#![forbid(unsafe_code)]

pub mod backend_flags;
mod bazel;
mod cargo;
mod clang;
mod clang_options;
pub mod library_flags;
mod llvm;
mod rustc;
mod table;
pub mod unit_flags;

pub use bazel::BazelCall;
pub use cargo::CargoCall;
pub use clang::ClangCall;
pub use clang_options::Goal;
pub use llvm::LlvmOptions;
pub use pgokit_intercept::Role;
pub use rustc::{CrateType, RustcCall};
pub use table::starts_with_any;

/// The target of a compiler that cannot be asked for it, such as gcc.
pub fn triple_by_name(program: &std::path::Path) -> &str {
    pgokit_intercept::triple_in_name(pgokit_system::files::file_name(program))
        .unwrap_or(pgokit_objfile::Arch::HOST.triple())
}

/// A command line without quotes, as a list of arguments.
#[cfg(test)]
fn words(line: &str) -> Vec<std::ffi::OsString> {
    line.split_whitespace().map(Into::into).collect()
}
