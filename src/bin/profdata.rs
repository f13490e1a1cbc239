//! The `profdata` command by itself.

use std::process::ExitCode;

fn main() -> ExitCode {
    pgokit_profdata_command::run("profdata", std::env::args_os().skip(1)).into()
}
