//! Shows what a profile did to a program: from counts to branch probabilities to block placement.
//!
//! Counts and branch weights belong to IR blocks, and come from the explain data that the build
//! stores in the executable. The final order belongs to machine blocks, and comes from LLVM's basic
//! block address map (the "block map"). Only source lines connect the two kinds of block.
//! `counting` carries the IR's counts back to the functions as they were written, which `source`
//! presents.

#![forbid(unsafe_code)]

mod against;
mod analysis;
mod block_map;
mod copies;
mod counting;
mod debug_info;
mod demangle;
mod dot;
mod function_report;
mod ir;
mod line_match;
mod lookup;
mod machine_counts;
mod module;
mod names;
mod order;
mod page;
mod percent;
mod place;
mod refit;
mod report;
mod sides;
mod source;
mod subject;
mod tally;
mod text;

pub use block_map::never_run_ranges;
pub use report::Report;
pub use subject::Subject;
