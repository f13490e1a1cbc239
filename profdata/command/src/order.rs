//! `profdata order`: a function order that keeps page faults at start-up low.

use super::subcommand::Subcommand;
use crate::partitioning::{best_order, fault_area};
use pgokit_io::printable;
use pgokit_profdata::text::Symbols;
use pgokit_profdata::{Error, ErrorKind, Profile, Result};
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub(super) struct Options {
    /// A profile with temporal traces
    input: PathBuf,
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Hold out the last N traces, and evaluate the order on them
    #[arg(long, value_name = "N", default_value_t = 0)]
    num_test_traces: usize,
}

impl Subcommand for Options {
    fn output(&self) -> &Path {
        &self.output
    }

    fn protected(&self) -> Vec<&Path> {
        vec![&self.input]
    }

    fn run(&self) -> Result<()> {
        let profile = Profile::read(&self.input)?;
        let count = profile.traces.len();
        let no_input =
            |cause: &str, fix| Error::new(ErrorKind::NoInput, cause).fix(fix).in_file(&self.input);
        if count == 0 {
            let fix = "instrument with -mllvm -pgo-temporal-instrumentation";
            return Err(no_input("there are no temporal traces", fix));
        } else if count <= self.num_test_traces {
            let cause = format!("there are only {count} temporal traces");
            return Err(no_input(&cause, "pass a smaller --num-test-traces"));
        }
        let (training, test) = profile.traces.split_at(count - self.num_test_traces);
        let (order, symbols) = (best_order(training), Symbols::of(&profile));
        pgokit_profdata::write_output(&self.output, |out| {
            writeln!(out, "# Ordered {} functions", order.len())?;
            if !test.is_empty() {
                let area = format!("{:.6e}", fault_area(&order, test, |_| 1.0));
                let (digits, exponent) = area.split_once('e').unwrap_or_default();
                writeln!(out, "# Total area under the page fault curve: {digits}e+{exponent:0>2}")?;
            }
            for &function in &order {
                let name = symbols.get(function).unwrap_or_default();
                let start =
                    name.iter().position(|&byte| byte == b';').map_or(0, |separator| separator + 1);
                if start > 0 {
                    writeln!(out, "# {}", printable(&name[..start - 1]))?;
                }
                writeln!(out, "{}", printable(&name[start..]))?;
            }
            Ok(())
        })
    }
}
