//! The answer that a run ends with, as text and as JSON.

use crate::built::Built;
use crate::folder::PROFILE_FILE;
use crate::own_builds::OwnBuilds;
use anyhow::{Result, bail};
use pgokit_measure::{Agreement, Gate, Outcome, Verdict};
use pgokit_toolchain::Tuning;
use pgokit_toolchain::summary::Summary;
use pgokit_toolchain::text::shell_word;
use serde::Serialize;
use std::fmt;
use std::path::PathBuf;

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
    /// What to pass to `pgokit explain`, if the build left anything that it can explain.
    #[serde(skip)]
    pub(crate) trained_program: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Medians of the time, which is wall-clock time where the metric is no time.
    pub baseline_seconds: f64,
    pub optimized_seconds: f64,
    pub baseline_code_bytes: u64,
    pub optimized_code_bytes: u64,
    #[serde(flatten)]
    pub own_builds: OwnBuilds,
    /// Null for programs without symbols.
    pub stack: Option<pgokit_resources::Growth>,
}

#[derive(Serialize)]
pub struct Candidate {
    pub tuning: Vec<Tuning>,
    pub measurement: Option<Measurement>,
    pub failure: Option<String>,
}

impl Candidate {
    /// The percentage that it seems to gain, if it gains any and nothing speaks against it.
    pub fn gain(&self) -> Option<f64> {
        let sound = self.measurement.as_ref().filter(|measured| measured.is_sound())?;
        Some(sound.outcome.gain_percent()).filter(|&gain| gain > 0.0)
    }

    pub fn wins(&self) -> bool {
        self.measurement.as_ref().is_some_and(Measurement::is_a_win)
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
            trained_program: None,
        }
    }

    /// Fails unless the measurement shows what `gate` asks for.
    pub fn check(&self, gate: &Gate) -> Result<()> {
        match &self.measurement {
            Some(measured) if !gate.conditions.is_empty() => match measured.own_builds.doubt() {
                Some(doubt) => bail!("--require is not met: {doubt}"),
                None => gate.check(&measured.outcome),
            },
            _ => Ok(()),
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
    fn is_sound(&self) -> bool {
        self.outcome.output != Agreement::Differs && self.own_builds.doubt().is_none()
    }

    pub fn is_a_win(&self) -> bool {
        self.is_sound() && self.outcome.verdict == Verdict::Faster
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.outcome)?;
        writeln!(f, "builds:    {}", self.own_builds)?;
        let (before, after) = (self.baseline_code_bytes, self.optimized_code_bytes);
        writeln!(
            f,
            "code size: {before} -> {after} bytes ({:+.1}%)",
            100.0 * (after as f64 - before as f64) / before.max(1) as f64
        )?;
        self.stack.iter().try_for_each(|growth| writeln!(f, "stack:     {}", growth.headline()))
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
                Some(measured) if measured.outcome.output == Agreement::Differs => {
                    "its output differs".to_owned()
                }
                Some(measured) => measured.outcome.headline(),
                None => tried.failure.clone().unwrap_or_default(),
            };
            writeln!(f, "tried:     {}: {outcome}", names(&tried.tuning))?;
        }
        match (&self.confirmation, self.tuning.is_empty()) {
            (Some(confirming), false) => writeln!(
                f,
                "tuning:    {}, confirmed as {}",
                names(&self.tuning),
                confirming.outcome.headline()
            )?,
            (None, false) => writeln!(f, "tuning:    {}", names(&self.tuning))?,
            _ if self.candidates.is_empty() => {}
            _ => writeln!(f, "tuning:    none wins beyond the noise")?,
        }
        self.measurement.iter().try_for_each(|measured| write!(f, "{measured}"))?;
        let Some(program) = &self.trained_program else { return Ok(()) };
        write!(
            f,
            "see what the profile did: pgokit explain {} --profile {} --html pgokit.html",
            shell_word(program),
            self.profile
        )
    }
}
