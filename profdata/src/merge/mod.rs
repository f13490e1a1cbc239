//! Merges instrumentation profiles of any format and version.

mod failure;
mod run;
mod shapes;
mod single;
mod totals;
mod traces;
mod worker;

pub use failure::FailureMode;
pub use run::{Merge, Merged, sum_of, version_needed};
pub use traces::TraceLimits;
