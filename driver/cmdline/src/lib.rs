//! Parses the command lines of clang, rustc and Cargo, and the options that they pass on to LLVM.
//!
//! Each tool has a table of the options that matter to pgokit. Nothing here touches a file.

#![forbid(unsafe_code)]

pub mod backend_flags;
mod cargo;
mod clang;
mod clang_options;
pub mod library_flags;
mod llvm;
mod program;
mod rustc;
mod table;

pub use cargo::CargoCall;
pub use clang::ClangCall;
pub use clang_options::Goal;
pub use llvm::LlvmOptions;
pub use program::{Role, triple_by_name};
pub use rustc::{CrateType, RustcCall};

/// A command line without quotes, as a list of arguments.
#[cfg(test)]
fn words(line: &str) -> Vec<std::ffi::OsString> {
    line.split_whitespace().map(Into::into).collect()
}
