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

/// Makes a test for each clang from `fn test(version: u32)`. Those for the versions that CI does
/// not install are ignored, and `scripts/compiler-matrix` runs them.
#[macro_export]
macro_rules! in_each_clang {
    ($test:ident) => { $crate::in_each_clang!($test, clang_22 22); };
    ($test:ident except 22) => { $crate::in_each_clang!($test,); };
    ($test:ident, $($more:tt)*) => {
        $crate::in_each_clang!(
            @tests $test, clang_16 16 clang_19 19 clang_23 23 $($more)*;
            clang_17 17 clang_18 18 clang_20 20 clang_21 21
        );
    };
    (@tests $test:ident, $($name:ident $version:literal)*; $($other:ident $its:literal)*) => {
        mod $test {
            $(#[test] fn $name() { super::$test($version) })*
            $(#[test] #[ignore = "scripts/compiler-matrix runs it"] fn $other() { super::$test($its) })*
        }
    };
}
