//! The answer that a run ends with, as text and as JSON.

use crate::PROFILE_FILE;
use crate::build::Built;
use crate::statistics::{Change, Verdict};
use pgokit_toolchain::Tuning;
use pgokit_toolchain::summary::Summary;
use pgokit_toolchain::text::shell_word;
use serde::Serialize;
use std::fmt;

#[derive(Serialize)]
pub struct Report {
    profile: &'static str,
    /// The artifacts, or else all that was linked.
    programs: Vec<String>,
    summary: Option<Summary>,
    pub(crate) measurement: Option<Measurement>,
    pub(crate) tuning: Vec<Tuning>,
    /// What `--tune` tried, against the optimized build without tuning.
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) confirmation: Option<Measurement>,
}

#[derive(Serialize)]
pub struct Measurement {
    pub verdict: Verdict,
    pub change: Change,
    pub confidence: f64,
    pub runs: u32,
    /// Medians of wall-clock time.
    pub baseline_seconds: f64,
    pub optimized_seconds: f64,
    pub baseline_code_bytes: u64,
    pub optimized_code_bytes: u64,
    pub output: Agreement,
    /// Null for programs without symbols.
    pub stack: Option<pgokit_resources::Growth>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Agreement {
    Agrees,
    Differs,
    /// The baseline does not agree with itself.
    Varies,
}

#[derive(Serialize)]
pub struct Candidate {
    pub tuning: Vec<Tuning>,
    pub measurement: Option<Measurement>,
    pub failure: Option<String>,
}

impl Candidate {
    /// The percentage of time that it seems to save, if it saves any and gives the right output.
    pub fn gain(&self) -> Option<f64> {
        let sound =
            self.measurement.as_ref().filter(|measured| measured.output != Agreement::Differs)?;
        Some(-sound.change.percent).filter(|&gain| gain > 0.0)
    }

    pub fn wins(&self) -> bool {
        self.gain().is_some()
            && self.measurement.as_ref().is_some_and(|measured| measured.verdict == Verdict::Faster)
    }
}

impl Report {
    pub(crate) fn new(tuning: Vec<Tuning>) -> Self {
        Self {
            profile: PROFILE_FILE,
            programs: Vec::new(),
            summary: None,
            measurement: None,
            tuning,
            candidates: Vec::new(),
            confirmation: None,
        }
    }

    pub(crate) fn conclude(&mut self, optimized: Built) {
        let here = std::env::current_dir().unwrap_or_default();
        self.programs = optimized
            .main_products
            .iter()
            .map(|path| path.strip_prefix(&here).unwrap_or(path).display().to_string())
            .collect();
        self.summary = optimized.summary;
    }
}

fn names(tuning: &[Tuning]) -> String {
    tuning.iter().map(|tuning| tuning.name()).collect::<Vec<_>>().join(" + ")
}

impl Measurement {
    fn time(&self) -> String {
        let Change { percent, low_percent, high_percent } = self.change;
        let verdict = match self.verdict {
            Verdict::Faster => format!("{:.1}% faster", -percent),
            Verdict::Slower => format!("{percent:.1}% slower"),
            Verdict::NoMeasurableChange => "no measurable change".to_owned(),
        };
        format!(
            "{verdict} ({:.0}% confidence interval {low_percent:+.1}% to {high_percent:+.1}%)",
            100.0 * self.confidence
        )
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "time:      {}", self.time())?;
        writeln!(
            f,
            "           {:.3} s -> {:.3} s, medians of {} runs each",
            self.baseline_seconds, self.optimized_seconds, self.runs
        )?;
        let (before, after) = (self.baseline_code_bytes, self.optimized_code_bytes);
        writeln!(
            f,
            "code size: {before} -> {after} bytes ({:+.1}%)",
            100.0 * (after as f64 - before as f64) / before.max(1) as f64
        )?;
        self.stack.iter().try_for_each(|growth| writeln!(f, "stack:     {}", growth.headline()))?;
        f.write_str(match self.output {
            Agreement::Agrees => "output:    agrees\n",
            Agreement::Differs => {
                "output:    DIFFERS between the builds; compare .pgokit/logs/measure-*-output.log\n"
            }
            Agreement::Varies => {
                "output:    varies from run to run, so the builds cannot be compared by it\n"
            }
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let applied = self
            .summary
            .as_ref()
            .map(|summary| format!(", {:.1}% of its counts applied", summary.applied_percent));
        writeln!(f, "profile:   {}{}", self.profile, applied.unwrap_or_default())?;
        for tried in &self.candidates {
            let outcome = match &tried.measurement {
                Some(measured) if measured.output == Agreement::Differs => {
                    "its output differs".to_owned()
                }
                Some(measured) => measured.time(),
                None => tried.failure.clone().unwrap_or_default(),
            };
            writeln!(f, "tried:     {}: {outcome}", names(&tried.tuning))?;
        }
        match (&self.confirmation, self.tuning.is_empty()) {
            (Some(confirming), false) => writeln!(
                f,
                "tuning:    {}, confirmed as {}",
                names(&self.tuning),
                confirming.time()
            )?,
            (None, false) => writeln!(f, "tuning:    {}", names(&self.tuning))?,
            _ if self.candidates.is_empty() => {}
            _ => writeln!(f, "tuning:    none wins beyond the noise")?,
        }
        self.measurement.iter().try_for_each(|measured| write!(f, "{measured}"))?;
        let program = self.programs.first().map_or("PROGRAM".to_owned(), shell_word);
        write!(
            f,
            "see what the profile did: pgokit explain {program} --profile {} --html pgokit.html",
            self.profile
        )
    }
}
