//! `pgokit optimize`.

use super::values;
use crate::console::{self, Progress};
use anyhow::{Result, ensure};
use clap::ArgMatches;
use pgokit_optimize::config::{Config, FEWEST_RUNS, MOST_RUNS, Training};
use pgokit_protocol::settings::Counters;
use pgokit_toolchain::Passes;
use std::num::NonZeroU64;
use std::path::PathBuf;

/// Flags replace the settings of pgokit.toml. Each CMD is a shell line.
#[derive(clap::Args)]
pub struct Options {
    /// Builds the project
    #[arg(long, value_name = "CMD")]
    build: Option<String>,
    /// Runs the program as it is really used; may be repeated
    #[arg(long, value_name = "CMD")]
    train: Vec<String>,
    /// Multiplies the counts of the --train before it
    #[arg(long, value_name = "N")]
    weight: Vec<NonZeroU64>,
    /// Stops the --train before it after this time, and keeps its counts
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds)]
    time_limit: Vec<f64>,
    /// Runs while the --train before it does
    #[arg(long, value_name = "CMD")]
    server: Vec<String>,
    /// Succeeds once that server can be used
    #[arg(long, value_name = "CMD")]
    ready: Vec<String>,
    /// Removes what the build made; runs before each build
    #[arg(long, value_name = "CMD")]
    clean: Option<String>,
    /// Is timed on the optimized build and on one without the profile
    #[arg(long, value_name = "CMD")]
    measure: Option<String>,
    /// How often to time each build [default: what fits 40 seconds, from 10 to 100]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(i64::from(FEWEST_RUNS)..=MOST_RUNS.into()))]
    runs: Option<u32>,
    /// A file to copy into $PGOKIT_OUT after each build; may be repeated [default: all that is linked]
    #[arg(long, value_name = "PATH")]
    artifact: Vec<PathBuf>,
    /// Also try ThinLTO, Ext-TSP, function splitting and function order, and record what wins
    #[arg(long)]
    tune: bool,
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
    /// The file's settings, with these flags over them.
    pub fn config(&self, matches: &ArgMatches) -> Result<Config> {
        let file = Config::load()?;
        let mut train: Vec<Training> = self.train.iter().map(Training::new).collect();
        let mut attach = |flag: &str, set: &dyn Fn(&mut Training, usize)| -> Result<()> {
            for (nth, place) in matches.indices_of(flag).into_iter().flatten().enumerate() {
                ensure!(
                    !train.is_empty(),
                    "--{} belongs to a --train; pass that too",
                    flag.replace('_', "-")
                );
                let earlier = matches
                    .indices_of("train")
                    .into_iter()
                    .flatten()
                    .filter(|&command| command < place)
                    .count();
                set(&mut train[earlier.saturating_sub(1)], nth);
            }
            Ok(())
        };
        attach("weight", &|training, nth| training.weight = Some(self.weight[nth]))?;
        attach("time_limit", &|training, nth| training.time_limit = Some(self.time_limit[nth]))?;
        attach("server", &|training, nth| training.server = Some(self.server[nth].clone()))?;
        attach("ready", &|training, nth| training.ready = Some(self.ready[nth].clone()))?;
        let applying = &self.applying;
        Ok(Config {
            build: self.build.clone().or(file.build),
            clean: self.clean.clone().or(file.clean),
            measure: self.measure.clone().or(file.measure),
            runs: self.runs.or(file.runs),
            artifacts: if self.artifact.is_empty() {
                file.artifacts
            } else {
                self.artifact.clone()
            },
            min_applied: applying.min_applied.or(file.min_applied),
            passes: self.passes.or(file.passes),
            counters: self.counters.or(file.counters),
            exact: applying.exact.then_some(true).or(file.exact),
            partial: applying.partial.then_some(true).or(file.partial),
            explain: applying.no_explain.then_some(false).or(file.explain),
            tuning: applying.tuning.clone().or(file.tuning),
            train: if train.is_empty() { file.train } else { train },
        })
    }

    pub fn run(&self, config: Config) -> Result<()> {
        let report =
            pgokit_optimize::optimize(&crate::kit()?, &config, self.tune, &Progress::start())?;
        console::report(&report, self.applying.json)
    }
}
