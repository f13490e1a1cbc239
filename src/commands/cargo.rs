//! `cargo pgokit`: the same commands, with `cargo build --release` as the build and a target folder
//! of their own.

use super::{optimize, wrapped};
use anyhow::{Context, Result};
use clap::ArgMatches;
use pgokit_system::text::shell_word;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

const BUILD: [&str; 3] = ["cargo", "build", "--release"];
/// Set once pgokit has restarted itself with `CARGO_TARGET_DIR` pointing at its own target folder.
const MOVED: &str = "PGOKIT_CARGO_TARGET_DIR";

/// Builds in target/pgokit, so that the usual build stays fresh. Arguments after `--` go to
/// `cargo build`.
#[derive(clap::Args)]
#[group(skip)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    optimize: OptimizeArgs,
}

#[derive(clap::Args)]
struct OptimizeArgs {
    #[command(flatten)]
    options: optimize::Options,
    /// More arguments for `cargo build`
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Instrument, train, optimize and measure (the default); commands find the programs in
    /// $PGOKIT_OUT
    Optimize(Box<OptimizeArgs>),
    /// Build with instrumentation
    Instrument(wrapped::Instrument),
    /// Build with a profile
    ProfileUse(wrapped::ProfileUse),
}

fn build_command(arguments: &[OsString]) -> Vec<OsString> {
    let names_profile =
        |word: &OsString| word == "--release" || word.as_encoded_bytes().starts_with(b"--profile");
    let start = if arguments.iter().any(names_profile) { &BUILD[..2] } else { &BUILD };
    start.iter().map(OsString::from).chain(arguments.iter().cloned()).collect()
}

impl Options {
    pub fn run(self, matches: &ArgMatches) -> Result<ExitCode> {
        // Training commands must see the variable too. A running program cannot safely change its
        // own environment, so pgokit starts itself again.
        if std::env::var_os(MOVED).is_none() {
            let folder = pgokit_wrap::target_folder()?.join("pgokit");
            let mut again = std::process::Command::new(std::env::current_exe()?);
            again.args(std::env::args_os().skip(1));
            again.env(MOVED, &folder).env("CARGO_TARGET_DIR", &folder);
            return Err(again.exec()).context("cannot start pgokit again");
        }
        let optimize = match self.command {
            None => self.optimize,
            Some(Command::Optimize(optimize)) => *optimize,
            Some(Command::Instrument(mut options)) => {
                options.subject.command = build_command(&options.subject.command);
                return options.run();
            }
            Some(Command::ProfileUse(mut options)) => {
                options.subject.command = build_command(&options.subject.command);
                return options.run();
            }
        };
        let mut config =
            optimize.options.config(matches.subcommand().map_or(matches, |(_, own)| own))?;
        if config.build.is_none() || !optimize.arguments.is_empty() {
            let words = build_command(&optimize.arguments);
            config.build = Some(Vec::from_iter(words.iter().map(shell_word)).join(" "));
        }
        optimize.options.run(config).map(|()| ExitCode::SUCCESS)
    }
}
