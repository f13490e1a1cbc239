//! Algorithms on plain control-flow graphs. Nothing here knows of LLVM.

#![forbid(unsafe_code)]

mod cfg;
mod conservation;
mod counters;
mod counts;
mod frequencies;
mod inference;
mod matching;
mod placement;
mod probabilities;
mod recovery;
#[cfg(test)]
mod testing;
mod weights;

pub use cfg::{Arc, BlockId, Cfg, EdgeId, PerBlock, PerEdge};
pub use counters::{Candidate, CounterLayout, CounterSite, Preference};
pub use counts::Counts;
pub use frequencies::frequencies;
pub use inference::Transfer;
pub use matching::{Matching, Print, Sketch, Test, match_blocks};
pub use placement::{place, taken_flow};
pub use probabilities::{Expectation, Probability, dead_blocks, probabilities};
pub use weights::branch_weights;
