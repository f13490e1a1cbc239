//! The `profdata` command. It is public only so that two binaries can share it, and may change.

mod arguments;
mod merge;
mod names;
mod order;
mod overlap;
mod show;
mod show_json;

use std::ffi::OsString;
use std::io::Write;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::error::{Error, Result};
pub use names::{demangle, printable};

/// Merge and inspect LLVM instrumentation profiles of any version, with llvm-profdata's flags
#[derive(Parser)]
#[command(name = "profdata", version, args_override_self = true)]
enum Command {
    /// Add up raw, indexed and text profiles
    Merge(Box<merge::Options>),
    /// Print what a profile holds
    Show(show::Options),
    /// Measure how alike two profiles are
    Overlap(overlap::Options),
    /// Order functions by when they first ran, from temporal traces
    Order(order::Options),
}

/// The command's flags, for completions and manuals.
pub fn command() -> clap::Command {
    Command::command().mut_subcommands(arguments::in_llvm_style)
}

/// Runs the command as `name`, and returns its exit status.
pub fn run(name: &'static str, words: impl IntoIterator<Item = OsString>) -> u8 {
    let command = command().bin_name(name).no_binary_name(true);
    let outcome = arguments::normalize(&command, words.into_iter().collect()).and_then(|words| {
        match command
            .try_get_matches_from(words)
            .and_then(|matches| Command::from_arg_matches(&matches))
        {
            Ok(Command::Merge(options)) => options.run(),
            Ok(Command::Show(options)) => options.run(),
            Ok(Command::Overlap(options)) => options.run(),
            Ok(Command::Order(options)) => options.run(),
            Err(usage) => return Ok(u8::from(usage.print().is_err() || usage.use_stderr())),
        }
        .map(|()| 0)
    });
    outcome.unwrap_or_else(|error| {
        complain("error", &error);
        1
    })
}

fn complain(level: &str, error: &Error) {
    // With standard error closed there is nobody to tell.
    let _ = writeln!(std::io::stderr(), "{level}: {error}");
}

/// Fails for the first of these sorts of profile that a flag asks for.
fn refuse(asked: &[(bool, &str)]) -> Result<()> {
    asked
        .iter()
        .find(|(is_asked, _)| *is_asked)
        .map_or(Ok(()), |(_, what)| Err(crate::kind::unsupported(what)))
}

const SAMPLES: &str = "sample profiles";
const MEMPROF: &str = "MemProf profiles";
const CORRELATION: &str = "profiles that need binary or debug-info correlation";
