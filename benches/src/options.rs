//! The command line that all benchmarks accept.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Parser, ValueEnum, value_parser};
use pgokit_testkit::Workload;

/// Measures pgokit beside stock LLVM, and prints Markdown tables.
#[derive(Clone, Debug, Parser)]
pub struct Options {
    /// The command to measure [default: $PGOKIT_BIN, or else the release build]
    #[arg(long, value_name = "FILE")]
    pub pgokit: Option<PathBuf>,
    /// Another build of the command, such as the last release, to compare with
    #[arg(long, value_name = "FILE")]
    pub against: Option<PathBuf>,
    /// Measure only these workloads
    #[arg(short, long = "workload", value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(all_workloads().map(|workload| workload.name)))]
    pub workloads: Vec<String>,
    /// How often each program is timed
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(6..))]
    pub rounds: u32,
}

/// Measures pgokit beside stock LLVM, and prints Markdown tables.
#[derive(Parser)]
pub struct WithFigures<Figure: ValueEnum + Send + Sync + 'static> {
    #[command(flatten)]
    pub options: Options,
    /// Measure only these figures
    #[arg(long, value_enum, value_delimiter = ',')]
    only: Vec<Figure>,
}

impl<Figure: ValueEnum + PartialEq + Send + Sync + 'static> WithFigures<Figure> {
    pub fn wants(&self, figure: Figure) -> bool {
        self.only.is_empty() || self.only.contains(&figure)
    }
}

fn all_workloads() -> impl Iterator<Item = Workload> {
    Workload::SMALL.into_iter().chain(Workload::LARGE)
}

impl Options {
    /// A large workload is among them only if it is named.
    pub fn selected(&self) -> Vec<Workload> {
        if self.workloads.is_empty() { Workload::SMALL.into() } else { self.selected_with_large() }
    }

    pub fn selected_with_large(&self) -> Vec<Workload> {
        let is_named = |workload: &Workload| self.workloads.iter().any(|n| n == workload.name);
        all_workloads().filter(|w| self.workloads.is_empty() || is_named(w)).collect()
    }
}
