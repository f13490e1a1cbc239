//! What the end-to-end tests and the benchmark share. Everything here panics on failure, with a
//! message that says what was run and what it printed.

#![forbid(unsafe_code)]

mod browser;
mod command;
mod folders;
mod missing;
mod scratch;
mod text_profile;
mod tools;
mod workloads;

pub use browser::Browser;
pub use command::{Cmd, Output, shell_quoted};
pub use folders::{lock, repository, shared_folder};
pub use scratch::{Scratch, files_ending_in};
pub use text_profile::{TextProfile, TextRecord, ValueSite};
pub use tools::llvm;
pub use workloads::{Input, Language, Package, Workload, copy_folder, crate_source};

/// The `pgokit` command under test, as a [`Cmd`]. `pgokit!(dir)` runs it in that folder.
#[macro_export]
macro_rules! pgokit {
    ($($dir:expr)?) => { $crate::Cmd::new(env!("CARGO_BIN_EXE_pgokit"))$(.dir(&$dir))? };
}

/// The `profdata` command under test, as a [`Cmd`]. `profdata!(dir)` runs it in that folder.
#[macro_export]
macro_rules! profdata {
    ($($dir:expr)?) => { $crate::Cmd::new(env!("CARGO_BIN_EXE_profdata"))$(.dir(&$dir))? };
}
