//! Algorithms on plain control-flow graphs. Nothing here knows of LLVM.

#![forbid(unsafe_code)]

mod cfg;
mod counters;
mod recovery;
#[cfg(test)]
mod testing;
mod weights;

pub use cfg::{Arc, BlockId, Cfg, EdgeId, PerBlock, PerEdge};
pub use counters::{Candidate, CounterLayout, CounterSite, Preference};
pub use recovery::Counts;
pub use weights::branch_weights;
