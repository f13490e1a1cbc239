//! Parses the command line and runs a subcommand.

use super::destination::Destination;
use super::messages::{report, usage_error, warn};
use super::subcommand::Subcommand;
use super::{arguments, diff, merge, order, overlap, rename, show};
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser};
use pgokit_profdata::Result;
use std::ffi::OsString;

/// Merge and inspect LLVM profiles of any version, with llvm-profdata's flags
#[derive(Parser)]
#[command(name = "profdata", version, args_override_self = true)]
enum Command {
    /// Add up profiles
    Merge(Box<merge::Options>),
    /// Print what a profile holds
    Show(show::Options),
    /// Measure how alike two profiles are
    Overlap(overlap::Options),
    /// Order functions by when they first ran, from temporal traces
    Order(order::Options),
    /// Tell whether a profile has gone stale: which hot functions and branches changed
    Diff(diff::Options),
    /// Give a profile the function names of another build of the same code, as on another host
    Rename(rename::Options),
}

/// The command's flags, for completions and manuals.
pub fn command() -> clap::Command {
    Command::command().mut_subcommands(arguments::in_llvm_style)
}

/// Runs the command as `name`, and returns its exit status.
pub fn run(name: &'static str, words: impl IntoIterator<Item = OsString>) -> u8 {
    try_run(command().bin_name(name).no_binary_name(true), words.into_iter().collect())
        .unwrap_or_else(|error| {
            report("error", &error);
            1
        })
}

fn try_run(mut command: clap::Command, words: Vec<OsString>) -> Result<u8> {
    let (words, response_files) = arguments::normalize(&command, words)?;
    if let Some(word) =
        words.iter().find(|word| *word == "--print-options" || *word == "--print-all-options")
    {
        let cause =
            format!("{} lists LLVM's own settings, which profdata does not have", word.display());
        return Err(usage_error(cause, "--help lists its options"));
    }
    let parsed = command
        .try_get_matches_from_mut(words)
        .and_then(|matches| Ok((Command::from_arg_matches(&matches)?, matches)));
    let (mut parsed, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(usage) => return Ok(u8::from(usage.print().is_err() || usage.use_stderr())),
    };
    if let Command::Merge(options) = &mut parsed {
        options.choose_kind();
    }
    let subcommand: &dyn Subcommand = match &parsed {
        Command::Merge(options) => &**options,
        Command::Show(options) => options,
        Command::Overlap(options) => options,
        Command::Order(options) => options,
        Command::Diff(options) => options,
        Command::Rename(options) => options,
    };
    let destination = Destination::of(subcommand.output());
    destination.check_not_among(response_files)?;
    destination.check_not_among(subcommand.protected())?;
    if let Some((name, matches)) = matches.subcommand() {
        let options =
            command.find_subcommand(name).into_iter().flat_map(clap::Command::get_arguments);
        for option in options {
            if let (Some(long), Some(reason)) = (option.get_long(), subcommand.why_ignored(option))
                && matches.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine)
            {
                warn(format!("--{long} has no effect {reason}"), "leave it out");
            }
        }
    }
    subcommand.run().map(|()| 0)
}
