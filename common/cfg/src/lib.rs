//! Algorithms on plain control-flow graphs. Nothing here knows of LLVM.

#![forbid(unsafe_code)]

mod cfg;
mod conservation;
mod counts;
mod fitting;
mod frequencies;
mod inference;
mod laplacian;
mod matching;
mod placement;
mod probabilities;
mod recovery;
mod spanning_tree;
#[cfg(test)]
mod testing;
mod unwinding;
mod weights;

pub use cfg::{Arc, BlockId, Cfg, EdgeId, PerBlock, PerEdge};
pub use counts::Counts;
pub use fitting::{Flows, Observation, Prior, fit};
pub use frequencies::frequencies;
pub use inference::CountTransfer;
pub use matching::{BlockFingerprint, ConditionHash, FingerprintedCfg, Matching, match_blocks};
pub use placement::{place, taken_flow};
pub use probabilities::{Expectation, Probability, dead_blocks, probabilities};
pub use spanning_tree::{Candidate, CounterLayout, CounterSite, Preference};
pub use unwinding::WithoutUnwinding;
pub use weights::branch_weights;
