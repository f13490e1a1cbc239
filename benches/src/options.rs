//! The command line that all benchmarks accept.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Parser, value_parser};
use pgokit_testkit::Workload;

/// Measures pgokit beside stock LLVM, and prints Markdown tables.
#[derive(Clone, Debug, Parser)]
pub struct Options {
    /// The command to measure [default: $PGOKIT_BIN, or else the release build]
    #[arg(long, value_name = "FILE")]
    pub pgokit: Option<PathBuf>,
    /// Measure only these workloads
    #[arg(short, long = "workload", value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(Workload::ALL.map(|workload| workload.name)))]
    pub workloads: Vec<String>,
    /// How often each program is timed
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(6..))]
    pub rounds: u32,
}

impl Options {
    pub fn selected(&self) -> Vec<Workload> {
        let is_named = |workload: &Workload| self.workloads.iter().any(|n| n == workload.name);
        Workload::ALL.into_iter().filter(|w| self.workloads.is_empty() || is_named(w)).collect()
    }
}
