//! Runs a build with wrappers in the place of its compilers.
//!
//! A [`WrappedBuild`] puts wrapper scripts first on `PATH` (`shims`) and points Cargo at a rustc
//! wrapper (`cargo`). Each wrapper starts pgokit again, and arrives in [`intercept`]. There it
//! reads the stage's configuration (`config`), looks up what the plan depends on (`facts`), and has
//! `pgokit-plan` decide what to add (`call`). Then it runs the compiler (`launch`) and
//! post-processes the outputs (`output`). What happened goes to the build log, which
//! `pgokit-report` reads at the end.

#![forbid(unsafe_code)]

mod bolt;
mod build;
mod call;
mod cargo;
mod config;
mod facts;
mod intercept;
mod launch;
mod libraries;
mod link_hook;
mod linker;
mod output;
mod recorded_flags;
mod shims;
mod wrapper_paths;

pub use build::{KeptFiles, WrappedBuild};
pub use cargo::{runner as cargo_runner, target_folder};
pub use intercept::{compiler_called, intercept};
