//! What a wrapped build did.
//!
//! The wrappers and the profile-use pass append events to one build log. [`BuildReport`] is what
//! those events add up to. Every figure about a build is computed from it: the [`summary`] of how
//! much of the profile was applied, and the [`Estimates`] of what the extras would gain.

#![forbid(unsafe_code)]

mod build_report;
mod estimates;
pub mod export;
pub mod linked;
mod stale_objects;
pub mod summary;
mod uplift;

pub use build_report::{BuildReport, Outputs};
pub use estimates::Estimates;
