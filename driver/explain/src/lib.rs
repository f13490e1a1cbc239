//! What a profile did to a program: from counts to edge probabilities to block placement.
//!
//! Counts and weights belong to the IR's blocks, which the build's survey has, and the order to
//! machine blocks, which LLVM's block map has. Only debug lines join the two.

#![forbid(unsafe_code)]

mod against;
mod analysis;
mod block_map;
mod debug_info;
mod demangle;
mod dot;
mod evidence;
mod explained;
mod ir;
mod lookup;
mod machine_counts;
mod names;
mod order;
mod page;
mod percent;
mod place;
mod refit;
mod report;
mod subject;
mod text;

pub use block_map::never_run_ranges;
pub use report::Report;
pub use subject::Subject;
