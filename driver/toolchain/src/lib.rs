//! Finds compilers, caches the plugin and wraps builds.
//!
//! A [`Kit`] turns the files embedded in the command into a plugin for each LLVM version. A
//! [`Stage`] says what compilers are to do. A [`Session`] puts wrappers in the way of one build,
//! which add that stage's flags and log each call, and ends in a [`BuildRecord`] of what was made.

#![forbid(unsafe_code)]

mod cargo;
pub mod compiler;
pub mod doctor;
pub mod files;
mod kit;
pub mod llc;
pub mod llvm;
pub mod opt;
pub mod profile;
mod record;
mod runtime;
mod session;
mod shims;
mod stage;
pub mod summary;
pub mod text;
mod toolchain;
pub mod wrap;

pub use cargo::target_folder;
pub use kit::{Embedded, EmbeddedFile, Kit, Notify, run};
pub use record::{BuildRecord, Outputs};
pub use session::Session;
pub use stage::{Mode, Passes, Stage, Tuning};
pub use toolchain::{Languages, Toolchain};

/// The only target whose code is instrumented.
pub const TARGET: &str = "x86_64-unknown-linux-gnu";
