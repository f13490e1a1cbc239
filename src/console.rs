//! Results go to standard output; progress and warnings to standard error.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use pgokit_optimize::Observer;
use pgokit_system::files;
use pgokit_system::text::printable;
use serde::Serialize;
use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

pub fn note(text: &str) {
    // With standard error closed there is nobody to tell.
    let _ = writeln!(std::io::stderr(), "pgokit: {}", printable(text));
}

pub fn print_json(report: &impl Serialize) -> Result<()> {
    files::write_output(Path::new("-"), (serde_json::to_string_pretty(report)? + "\n").as_bytes())
}

pub fn report(report: &(impl Serialize + Display), as_json: bool) -> Result<()> {
    let text = || format!("{}\n", printable(report.to_string().trim_end()));
    if as_json {
        print_json(report)
    } else {
        files::write_output(Path::new("-"), text().as_bytes())
    }
}

/// A line for each stage, and on a terminal a spinner with the stage's latest output.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start() -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
        let spinner = ProgressBar::new_spinner()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(Duration::from_millis(250));
        }
        Self(spinner)
    }
}

impl Observer for Progress {
    fn begin(&self, stage: &str) {
        self.0.set_message("");
        self.0.reset_elapsed();
        self.note(stage);
    }

    fn detail(&self, detail: &str) {
        self.0.set_message(printable(detail).replace('\t', " "));
    }

    fn note(&self, text: &str) {
        self.0.suspend(|| note(text));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
