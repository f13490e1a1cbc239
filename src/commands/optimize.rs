//! `pgokit optimize`.

use super::{measuring, values};
use crate::console::{self, Progress};
use anyhow::{Context, Result};
use clap::ArgMatches;
use pgokit_optimize::config::{Config, Training};
use pgokit_plan::Passes;
use pgokit_protocol::settings::Counters;
use std::num::NonZeroU64;
use std::path::PathBuf;

/// Flags replace the settings of pgokit.toml. Each CMD is a shell line.
#[derive(clap::Args)]
pub struct Options {
    /// The command that builds the project
    #[arg(long, value_name = "CMD")]
    build: Option<String>,
    /// A command that runs the program on a typical workload; may be repeated
    #[arg(long, value_name = "CMD")]
    train: Vec<String>,
    /// Multiply the counts of the preceding --train by N
    #[arg(long, value_name = "N")]
    weight: Vec<NonZeroU64>,
    /// Stop the preceding --train after this time, and keep its counts
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds)]
    time_limit: Vec<f64>,
    /// A server to run during the preceding --train; after --measure, one for measuring and
    /// training alike
    #[arg(long, value_name = "CMD")]
    server: Vec<String>,
    /// A command that succeeds once that server is ready
    #[arg(long, value_name = "CMD")]
    ready: Vec<String>,
    /// A prefix, such as an emulator, for the build's programs in those commands [default: Cargo's
    /// runner]
    #[arg(long, value_name = "CMD")]
    runner: Option<String>,
    /// A command that removes what the build made; runs before each build
    #[arg(long, value_name = "CMD")]
    clean: Option<String>,
    /// The project's tests, which the optimized build must pass; may be repeated
    #[arg(long, value_name = "CMD")]
    check: Vec<String>,
    /// Do not check the optimized build by running the training commands again
    #[arg(long)]
    no_rerun: bool,
    /// Make one build from this profile and its recorded recipe, without training or measuring
    #[arg(long, value_name = "FILE", conflicts_with_all = ["tune", "measure", "require"])]
    profile: Option<PathBuf>,
    /// A command to measure on the optimized build and on a build without the profile
    #[arg(long, value_name = "CMD")]
    measure: Option<String>,
    #[command(flatten)]
    measuring: measuring::Options,
    /// A file to copy into $PGOKIT_OUT after each build; may be repeated [default: all that is
    /// linked]
    #[arg(long, value_name = "PATH")]
    artifact: Vec<PathBuf>,
    /// Search for the fastest tuning, and record it in pgokit.toml
    #[arg(long)]
    tune: bool,
    /// Sample the training with a timer, and make no instrumented build
    #[arg(long, conflicts_with_all = ["counters", "profile"])]
    sample: bool,
    /// How threads update counters [default: per-thread]
    #[arg(long, value_parser = values::counters())]
    counters: Option<Counters>,
    /// Whose passes to use [default: auto, which is ours wherever the plugin loads]
    #[arg(long, value_parser = values::passes())]
    passes: Option<Passes>,
    #[command(flatten)]
    applying: super::wrapped::Applying,
}

impl Options {
    /// The settings of `pgokit.toml`, overridden by these flags.
    pub fn config(&self, matches: &ArgMatches) -> Result<Config> {
        let file = self.applying.over(self.measuring.over(Config::load()?));
        let mut train = self.training(matches)?;
        let server =
            assign_to_training("server", &self.server, matches, &mut train, |it| &mut it.server);
        let ready =
            assign_to_training("ready", &self.ready, matches, &mut train, |it| &mut it.ready);
        Ok(Config {
            build: self.build.clone().or(file.build),
            runner: self.runner.clone().or(file.runner),
            clean: self.clean.clone().or(file.clean),
            measure: self.measure.clone().or(file.measure),
            server: server.or(file.server),
            ready: ready.or(file.ready),
            artifacts: flags_or(&self.artifact, file.artifacts),
            check: flags_or(&self.check, file.check),
            rerun: self.no_rerun.then_some(false).or(file.rerun),
            passes: self.passes.or(file.passes),
            counters: self.counters.or(file.counters),
            sample: self.sample.then_some(true).or(file.sample),
            train: flags_or(&train, file.train),
            ..file
        })
    }

    /// The training commands, each with its weight and its time limit.
    fn training(&self, matches: &ArgMatches) -> Result<Vec<Training>> {
        let mut train: Vec<Training> = self.train.iter().map(Training::new).collect();
        for (position, weight) in positions(matches, "weight").zip(&self.weight) {
            let training = train.get_mut(training_before(matches, position));
            training.context("--weight belongs to a --train; pass that too")?.weight =
                Some(*weight);
        }
        for (position, limit) in positions(matches, "time_limit").zip(&self.time_limit) {
            let training = train.get_mut(training_before(matches, position));
            training.context("--time-limit belongs to a --train; pass that too")?.time_limit =
                Some(*limit);
        }
        Ok(train)
    }

    pub fn run(&self, config: Config) -> Result<()> {
        let (cache, progress) = (crate::embedded::cache()?, Progress::start());
        let report = match &self.profile {
            Some(profile) => pgokit_optimize::build_again(&cache, &config, profile, &progress),
            None => pgokit_optimize::optimize(&cache, &config, self.tune, &progress),
        };
        drop(progress);
        let report = report?;
        console::report(&report, self.applying.json)?;
        report.check(&config.gate())
    }
}

/// A flag that may be repeated replaces the file's whole list.
fn flags_or<T: Clone>(flags: &[T], file: Vec<T>) -> Vec<T> {
    if flags.is_empty() { file } else { flags.to_vec() }
}

/// The position of each occurrence of a flag on the command line.
fn positions(matches: &ArgMatches, flag: &str) -> impl Iterator<Item = usize> {
    matches.indices_of(flag).into_iter().flatten()
}

/// The index of the last `--train` before `position`, or else of the first.
fn training_before(matches: &ArgMatches, position: usize) -> usize {
    positions(matches, "train").filter(|&command| command < position).count().saturating_sub(1)
}

/// Assigns each value of `--server` or `--ready` to the `--train` that it follows. Returns the
/// value that follows `--measure` or has no `--train`, which applies to all commands.
fn assign_to_training(
    flag: &str,
    lines: &[String],
    matches: &ArgMatches,
    train: &mut [Training],
    field: fn(&mut Training) -> &mut Option<String>,
) -> Option<String> {
    let mut common = None;
    for (position, line) in positions(matches, flag).zip(lines.iter().cloned()) {
        let last =
            |flag: &str| positions(matches, flag).filter(|&command| command < position).max();
        match train.get_mut(training_before(matches, position)) {
            Some(training) if last("measure") <= last("train") => *field(training) = Some(line),
            _ => common = Some(line),
        }
    }
    common
}
