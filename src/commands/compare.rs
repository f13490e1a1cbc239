//! `pgokit compare`.

use super::measuring;
use crate::console::{self, Progress};
use anyhow::{Context, Result, ensure};
use pgokit_measure::{Agreement, Comparison, Interrupted, Method, Outcome, Side, Signals, Task};
use pgokit_optimize::config::Config;
use std::path::Path;
use tempfile::TempDir;

/// The verdict is on B, relative to A. Each CMD is a shell line.
#[derive(clap::Args)]
pub struct Options {
    #[arg(value_name = "CMD_A")]
    first: String,
    #[arg(value_name = "CMD_B")]
    second: String,
    #[command(flatten)]
    measuring: measuring::Options,
    /// A server to start before each run and stop after it; give it once for both commands, or once
    /// for A and once for B
    #[arg(long, value_name = "CMD")]
    server: Vec<String>,
    /// A command that succeeds once the server is ready; give it once or twice, like --server
    #[arg(long, value_name = "CMD", requires = "server")]
    ready: Vec<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Options {
    pub fn run(&self) -> Result<()> {
        ensure!(
            self.server.len().max(self.ready.len()) <= 2,
            "there are two sides, so give --server and --ready at most twice each"
        );
        let settings = self.measuring.over(Config::default());
        let method = settings.method()?;
        method.check()?;
        let logs = TempDir::with_prefix("pgokit-compare-");
        let mut logs = logs.context("cannot create a temporary folder; check TMPDIR")?;
        let outcome = self.measure(&method, logs.path());
        // Keep the logs if the report or the error is going to name them.
        logs.disable_cleanup(match &outcome {
            Ok(outcome) => outcome.output == Agreement::Differs && !self.json,
            Err(error) => !error.is::<Interrupted>(),
        });
        let outcome = outcome?;
        console::report(&outcome, self.json)?;
        settings.gate().check(&outcome)
    }

    fn measure(&self, method: &Method, logs: &Path) -> Result<Outcome> {
        let side = |index: usize, letter: &str, command: &str| {
            let own = |lines: &[String]| lines.get(index).or(lines.first()).cloned();
            let (server, ready) = (own(&self.server), own(&self.ready));
            let task = Task { server, ready, command: command.into() };
            Side::new(&format!("command {letter}"), task, logs.join(letter))
        };
        let sides = vec![side(0, "A", &self.first), side(1, "B", &self.second)];
        let (signals, progress) = (Signals::catch()?, Progress::start());
        let comparison = Comparison::new(sides, method, &signals, &progress);
        let footprints = [comparison.watch(0)?, comparison.watch(1)?].map(Some);
        comparison.measure(&footprints)?.remove(0)
    }
}
