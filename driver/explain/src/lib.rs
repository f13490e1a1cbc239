//! What a profile did to a program: from branch weights to edge probabilities to block placement.
//!
//! Weights belong to IR branches, which the build's survey has, and the order to machine blocks,
//! which LLVM's block map has. Only debug lines join the two.

#![forbid(unsafe_code)]

mod against;
mod block_map;
mod dot;
mod function;
mod page;
mod program;
mod report;
mod text;

pub use program::{Subject, never_run_ranges};
pub use report::Report;
