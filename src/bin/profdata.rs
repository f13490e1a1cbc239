//! The `profdata` command by itself.

use std::process::ExitCode;

fn main() -> ExitCode {
    pgokit_profdata::cli::run("profdata", std::env::args_os().skip(1)).into()
}
