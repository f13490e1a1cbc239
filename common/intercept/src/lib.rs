//! Which programs of a build are wrapped, and how a call of one reaches pgokit.
//!
//! The `hook` is loaded into every process of a build, so this crate does without `std`.

#![cfg_attr(not(feature = "std"), no_std)]
#![deny(unsafe_code)]

#[cfg(feature = "hook")]
#[allow(unsafe_code)]
mod hook;
mod role;

pub use role::{Role, triple_in_name};

/// Names the folder of the wrapped build that a process belongs to. It is empty in the tools that a
/// wrapper starts.
pub const BUILD_VARIABLE: &str = "PGOKIT_SESSION";
/// pgokit itself, in that folder.
pub const PROGRAM_FILE: &str = "pgokit";
/// The first argument with which a wrapper script calls pgokit. CMake and Meson remember the paths
/// of old scripts, so this never changes.
pub const ENTRY_ARGUMENT: &str = "__wrap";
/// The same for the hook.
pub const HOOK_ARGUMENT: &str = "__hook";
