//! The pass that attaches a profile to the IR.

#![forbid(unsafe_code)]

mod annotate;
mod clones;
mod counted;
mod fast_paths;
mod identity;
mod latitude;
mod name_index;
mod pass;
mod profile;
mod prospects;
mod remapping;
mod report;
mod resolve;
mod specialize;
mod stale;
mod summary;
mod weights;

pub use clones::CloneForNewerCpus;
pub use fast_paths::SplitFastPaths;
pub use pass::ProfileUse;
pub use specialize::Specialize;
