//! `profdata order`: a function order that keeps page faults at start-up low.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::subcommand::Subcommand;
use crate::partitioning::{best_order, fault_area};
use pgokit_io::printable;
use pgokit_profdata::error::{Error, ErrorKind, Result};
use pgokit_profdata::profile::Profile;
use pgokit_profdata::text::Symbols;

#[derive(clap::Args)]
pub(super) struct Options {
    /// A profile with temporal traces
    input: PathBuf,
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Keep the last N traces aside, and judge the order by them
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
        let Some(training) =
            profile.traces.len().checked_sub(self.num_test_traces).filter(|&left| left > 0)
        else {
            let (cause, fix) = match profile.traces.len() {
                0 => (
                    "there are no temporal traces".into(),
                    "instrument with -mllvm -pgo-temporal-instrumentation",
                ),
                count => (
                    format!("there are only {count} temporal traces"),
                    "pass a smaller --num-test-traces",
                ),
            };
            return Err(Error::new(ErrorKind::NoInput, cause).fix(fix).in_file(&self.input));
        };
        let (training, test) = profile.traces.split_at(training);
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
