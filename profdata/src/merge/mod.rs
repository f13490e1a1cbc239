//! Merges instrumentation profiles of any format and version.

mod failure;
mod run;
mod shapes;
mod single;
mod totals;
mod traces;
mod worker;

pub use failure::FailureMode;
pub use run::{Merge, Merged};
pub use {
    run::{sum_of, version_needed},
    traces::TraceLimits,
};
