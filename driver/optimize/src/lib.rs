//! `pgokit optimize`: builds with instrumentation, trains, merges, builds with the profile, checks
//! the result, and measures the gain.
//!
//! `stages.rs` has the order of these steps. Each step has its own file, which adds methods to the
//! `Run` of `run.rs`. The build "in place" is the one that the project's own folders currently
//! hold.

#![forbid(unsafe_code)]

mod backup;
mod budget;
mod build;
mod built;
mod candidate;
mod check;
mod checked;
mod code;
pub mod config;
mod fallback;
mod folder;
pub mod init;
mod inspector;
mod instrumented;
mod invalidate;
mod journal;
mod measure;
mod measurement;
mod messages;
mod objects;
mod optimized;
mod own_builds;
mod recipe;
mod report;
mod run;
mod runner;
mod sampled;
mod shell;
mod stages;
mod train;
mod trained_programs;
mod transcript;
mod tune;

pub use folder::PROFILE_FILE;
pub use pgokit_measure::{Interrupted, Observer};
pub use report::Report;
pub use stages::{build_again, optimize};
