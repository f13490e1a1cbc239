//! The result of measuring one build against another.

use crate::own_builds::OwnBuilds;
use pgokit_measure::{Agreement, Emulated, Outcome, Verdict};
use serde::Serialize;
use std::fmt;

#[derive(Clone, Serialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Median times. They are wall-clock times if the metric is not a time.
    pub baseline_seconds: f64,
    pub optimized_seconds: f64,
    pub baseline_code_bytes: u64,
    pub optimized_code_bytes: u64,
    /// The peak resident memory in one run of each.
    pub baseline_peak_bytes: u64,
    pub optimized_peak_bytes: u64,
    #[serde(flatten)]
    pub own_builds: OwnBuilds,
    /// Null for programs without symbols.
    pub stack: Option<pgokit_resources::Growth>,
}

/// The result of running the measure command.
pub enum Measured {
    Timed(Box<Measurement>),
    Emulated(Emulated),
}

impl Measurement {
    pub fn output_differs(&self) -> bool {
        self.outcome.output == Agreement::Differs
    }

    pub fn headline(&self) -> String {
        if self.output_differs() { "its output differs".into() } else { self.outcome.headline() }
    }

    pub fn memory(&self) -> String {
        let [before, after] =
            [self.baseline_peak_bytes, self.optimized_peak_bytes].map(|it| it as f64 / 1e6);
        format!("{before:.1} -> {after:.1} MB")
    }

    pub fn is_sound(&self) -> bool {
        !self.output_differs() && self.own_builds.doubt().is_none()
    }

    pub fn is_slower(&self) -> bool {
        self.outcome.verdict == Verdict::Slower && self.own_builds.doubt().is_none()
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
        let percent = 100.0 * (after as f64 - before as f64) / before.max(1) as f64;
        writeln!(f, "code size: {before} -> {after} bytes ({percent:+.1}%)")?;
        self.stack.iter().try_for_each(|growth| writeln!(f, "stack:     {}", growth.headline()))
    }
}
