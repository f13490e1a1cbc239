//! `profdata order`: a function order that keeps page faults at start-up low.

use std::io::Write;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};

use crate::error::{Error, ErrorKind, Result};
use crate::profile::{Profile, Trace};
use crate::text::Symbols;

/// LLVM's model of a page, so that the two tools' areas can be compared.
const FUNCTIONS_PER_PAGE: usize = 32;

#[derive(clap::Args)]
pub struct Options {
    /// A profile with temporal traces
    input: PathBuf,
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Keep the last N traces aside, and judge the order by them
    #[arg(long, value_name = "N", default_value_t = 0)]
    num_test_traces: usize,
}

impl Options {
    pub fn run(self) -> Result<()> {
        let profile = Profile::read(&self.input)?;
        let Some(training) =
            profile.traces.len().checked_sub(self.num_test_traces).filter(|&left| left > 0)
        else {
            let (cause, mend) = match profile.traces.len() {
                0 => (
                    "there are no temporal traces".into(),
                    "instrument with -mllvm -pgo-temporal-instrumentation",
                ),
                count => (
                    format!("there are only {count} temporal traces"),
                    "pass a smaller --num-test-traces",
                ),
            };
            return Err(Error::new(ErrorKind::NoInput, cause).mend(mend).in_file(&self.input));
        };
        let (training, test) = profile.traces.split_at(training);
        let (order, symbols) = (best_order(training), Symbols::of(&profile));
        crate::output::replace(&self.output, |out| {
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
                    writeln!(out, "# {}", super::printable(&name[..start - 1]))?;
                }
                writeln!(out, "{}", super::printable(&name[start..]))?;
            }
            Ok(())
        })
    }
}

/// The sum, over each step of each trace, of the pages touched so far.
fn fault_area(order: &[u64], traces: &[Trace], weigh: fn(&Trace) -> f64) -> f64 {
    let pages: HashMap<u64, usize> = order
        .iter()
        .enumerate()
        .map(|(place, &function)| (function, place / FUNCTIONS_PER_PAGE))
        .collect();
    let area = |trace: &Trace| {
        let mut touched = HashSet::default();
        let steps = trace.functions.iter().filter_map(|function| pages.get(function));
        let faults = steps.map(|page| {
            touched.insert(page);
            touched.len() as f64
        });
        weigh(trace) * faults.sum::<f64>()
    };
    traces.iter().map(area).sum()
}

/// Tries orders that suit traces which are alike and traces which are not, and takes the best.
fn best_order(traces: &[Trace]) -> Vec<u64> {
    let mut heaviest_first: Vec<&Trace> = traces.iter().collect();
    heaviest_first.sort_by_key(|trace| std::cmp::Reverse(trace.weight));
    // For each function, the traces that have it and its place in them.
    let mut places: HashMap<u64, Vec<(usize, usize)>> = HashMap::default();
    for (index, trace) in heaviest_first.iter().enumerate() {
        trace.functions.iter().enumerate().for_each(|(place, &function)| {
            places.entry(function).or_default().push((index, place))
        });
    }
    let earliest =
        |function: &u64| places[function].iter().map(|&(index, place)| (place, index)).min();
    let users = |function: &u64| {
        let weight: u128 = places[function]
            .iter()
            .map(|&(index, _)| u128::from(heaviest_first[index].weight))
            .sum();
        (
            std::cmp::Reverse(weight),
            places[function].iter().map(|&(index, _)| index).collect::<Vec<_>>(),
        )
    };
    let mut by_time: Vec<u64> = places.keys().copied().collect();
    by_time.sort_by_cached_key(earliest);
    let (mut by_users, mut by_phase, mut by_trace) =
        (by_time.clone(), by_time.clone(), by_time.clone());
    by_users.sort_by_cached_key(users);
    by_phase.sort_by_cached_key(|function| {
        (
            earliest(function).map(|(place, _)| (place / FUNCTIONS_PER_PAGE + 1).ilog2()),
            users(function),
        )
    });
    by_trace.sort_by_key(|function| places[function][0]);
    let scored = [by_time, by_users, by_phase, by_trace]
        .map(|order| (fault_area(&order, traces, |trace| trace.weight as f64), order));
    scored
        .into_iter()
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, order)| order)
        .unwrap_or_default()
}
