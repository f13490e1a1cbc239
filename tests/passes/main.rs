//! The instrument and profile-use passes, beside stock LLVM's.

mod bad_input;
mod cases;
#[path = "../common/mod.rs"]
mod common;
mod compare;
mod flags;
mod two_branches;
mod workloads;
