//! Runs a build with wrappers in the place of its compilers.
//!
//! A [`WrappedBuild`] puts wrapper scripts first on `PATH` (`shims`) and points Cargo at a rustc
//! wrapper (`cargo`). Each wrapper starts pgokit again, and arrives in [`intercept`]. There it
//! reads the stage's configuration (`config`), looks up what the plan depends on (`facts`), and has
//! `pgokit-plan` decide what to add (`call`). Then it runs the compiler (`launch`) and
//! post-processes the outputs (`output`). What happened goes to the build log, which
//! `pgokit-report` reads at the end.
//!
//! A compiler that is called by its full path gets there through the hook of `pgokit-intercept`. A
//! build that gives it no environment, such as `bazel`, takes a `sealed` stage. The compile of one
//! source (`unit`) may come from the `object_cache`, or run on a `remote` worker.

#![forbid(unsafe_code)]

mod bazel;
mod bazel_events;
mod bolt;
mod build;
mod bundle;
mod call;
mod cargo;
mod compiled;
mod config;
mod facts;
mod intercept;
mod launch;
mod libraries;
mod link_hook;
mod linker;
mod object_cache;
mod output;
mod recorded_flags;
mod remote;
mod running;
mod sealed;
mod shims;
mod side_reports;
mod unit;
mod wrapper_paths;

pub use build::{KeptFiles, WrappedBuild};
pub use cargo::{runner as cargo_runner, target_folder};
pub use intercept::{compiler_called, intercept};
pub use launch::exit_code;
pub use sealed::{SealedStage, seal};
