//! `cargo pgokit`, which runs `pgokit cargo` from the same folder.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let pgokit = std::env::current_exe().unwrap_or_default().with_file_name("pgokit");
    // Cargo passes the subcommand's name first.
    let mut arguments = std::env::args_os().skip(1).peekable();
    arguments.next_if(|first| first == "pgokit");
    let failure = Command::new(&pgokit).arg("cargo").args(arguments).exec();
    let path = pgokit.display();
    eprintln!("pgokit: error: cannot start {path}: {failure}; install both programs in one folder");
    ExitCode::FAILURE
}
