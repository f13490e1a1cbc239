//! Plain data that the command and the passes hand to each other.
//!
//! [`settings`] go in, through a file beside the plugin. Reports come out, as [`section`] records
//! in the object file, where they survive compiler caches and linking.

#![forbid(unsafe_code)]

pub mod applied;
mod bitcode;
pub mod log;
pub mod lto;
pub mod options;
pub mod section;
pub mod settings;
pub mod survey;
pub mod target;
pub mod work;

/// Ends the symbol of a function's whole code, where its own symbol has only the fast path.
pub const WHOLE_COPY_SUFFIX: &str = ".whole";
/// Ends the symbol of a function's copy for newer CPUs.
pub const NEWER_CPU_SUFFIX: &str = ".avx2";
