//! Orders functions so that a program touches few pages while it starts.
//!
//! The functions that a trace reaches within its first 1, 2, 4, ... steps form groups, each of
//! which should lie on few pages. Balanced partitioning recursively bisects the functions so that
//! groups are split as little as possible. LLVM does the same in `BalancedPartitioning.cpp`, where
//! groups are called utility nodes.

mod choice;
mod pages;
mod partition;

pub(crate) use choice::best_order;
pub(crate) use pages::fault_area;
