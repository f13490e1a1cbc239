//! The pass that attaches a profile to the IR.

#![forbid(unsafe_code)]

mod annotate;
mod counted;
mod identity;
mod name_index;
mod pass;
mod profile;
mod remapping;
mod report;
mod resolve;
mod stale;
mod summary;

pub use pass::ProfileUse;
