//! The result of a comparison, as text and as JSON.

use crate::metric::{Cost, Metric};
use crate::schedule::Schedule;
use crate::statistics::{Change, Verdict};
use serde::Serialize;
use std::fmt;
use std::path::PathBuf;

/// A candidate relative to the baseline. Pairs have the baseline first.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub verdict: Verdict,
    pub change: Change,
    pub confidence: f64,
    /// A smaller change than this could not have been seen.
    pub resolution_percent: f64,
    /// The number of runs of each side.
    pub runs: usize,
    pub metric: Metric,
    /// Each side's median figure: seconds, instructions, or what it printed.
    pub medians: [f64; 2],
    /// Each side's median time: CPU time if that is the metric, and otherwise wall-clock time.
    #[serde(skip)]
    pub seconds: [f64; 2],
    #[serde(flatten)]
    pub schedule: Schedule,
    pub output: Agreement,
    /// The files that hold the standard output of each side's last run.
    #[serde(skip)]
    pub output_files: [PathBuf; 2],
}

/// Whether the two sides print the same standard output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Agreement {
    Agrees,
    Differs,
    /// The baseline's own output differs between runs.
    Varies,
}

impl Outcome {
    /// The percentage by which the candidate seems better; negative if it seems worse.
    pub fn gain_percent(&self) -> f64 {
        if self.metric.higher_is_better() { self.change.percent } else { -self.change.percent }
    }

    /// The largest regression that is within the confidence interval, in percent.
    pub(crate) fn worst_loss_percent(&self) -> f64 {
        let Change { low_percent, high_percent, .. } = self.change;
        if self.metric.higher_is_better() { -low_percent } else { high_percent }
    }

    /// The verdict with its interval, on one line.
    pub fn headline(&self) -> String {
        let Change { percent, low_percent, high_percent } = self.change;
        let digits = if self.resolution_percent < 0.25 { 2 } else { 1 };
        let verdict = match self.verdict {
            Verdict::Faster => format!("{:.digits$}% faster", percent.abs()),
            Verdict::Slower => format!("{:.digits$}% slower", percent.abs()),
            Verdict::NoMeasurableChange => "no measurable change".to_owned(),
        };
        format!(
            "{verdict} ({:.0}% confidence interval {low_percent:+.digits$}% to {high_percent:+.digits$}%)",
            100.0 * self.confidence
        )
    }

    fn write_figures(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = self.medians;
        // Enough decimals to give the smaller value four significant digits.
        let digits = (3.0 - first.min(second).log10().floor()).clamp(0.0, 12.0) as usize;
        let (digits, unit, suffix) = match self.metric {
            Metric::Cost(Cost::Wall) => (digits, " s", ""),
            Metric::Cost(Cost::Cpu) => (digits, " s", " of CPU"),
            Metric::Cost(Cost::Instructions) => (0, "", " instructions"),
            Metric::Higher(_) => (digits, "", " (higher is better)"),
            Metric::Lower(_) => (digits, "", " (lower is better)"),
        };
        write!(f, "{first:.digits$}{unit} -> {second:.digits$}{unit}{suffix}")
    }
}

/// The lines are aligned with the columns of `pgokit optimize`'s report.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const INDENT: &str = "           ";
        let label = match self.metric {
            Metric::Cost(Cost::Wall | Cost::Cpu) => "time:",
            Metric::Cost(Cost::Instructions) => "count:",
            Metric::Higher(_) | Metric::Lower(_) => "figure:",
        };
        write!(f, "{label:11}{}\n{INDENT}", self.headline())?;
        self.write_figures(f)?;
        write!(f, ", medians of {} runs each, ", self.runs)?;
        match &self.schedule {
            Schedule::SideBySide => writeln!(f, "side by side on one core"),
            Schedule::InTurn { reason: None } => writeln!(f, "in turn"),
            Schedule::InTurn { reason: Some(reason) } => writeln!(f, "in turn since {reason}"),
        }?;
        if self.verdict == Verdict::NoMeasurableChange {
            let digits = if self.resolution_percent < 0.25 { 2 } else { 1 };
            write!(f, "{INDENT}a change under about {:.digits$}% ", self.resolution_percent)?;
            let advice = "; for a finer answer, raise --budget or --runs";
            let advice = if self.resolution_percent > 1.0 { advice } else { "" };
            writeln!(f, "could not have been seen{advice}")?;
        }
        let [first, second] = self.output_files.each_ref().map(|file| file.display());
        match self.output {
            Agreement::Agrees => writeln!(f, "output:    agrees"),
            Agreement::Differs => writeln!(f, "output:    DIFFERS; compare {first} with {second}"),
            Agreement::Varies => {
                writeln!(f, "output:    varies from run to run, so it cannot be compared")
            }
        }
    }
}
