//! The final report of a run, as text and as JSON.

use crate::built::Built;
use crate::checked::{Checked, LeftOut};
use crate::config::NO_TUNING;
use crate::own_builds::OwnBuilds;
use anyhow::{Result, bail, ensure};
use pgokit_measure::{Agreement, Condition, Emulated, Gate, Outcome, Verdict};
use pgokit_report::Estimates;
use pgokit_report::summary::Summary;
use pgokit_system::text::shell_word;
use pgokit_transforms::Transform;
use pgokit_transforms::recipe::{Extras, Recipe};
use serde::Serialize;
use std::fmt;
use std::path::{Path, PathBuf};

// An extra is suggested if it could speed up at least this percentage of the work. Programs with an
// estimate of 3% have gained 3 to 7% from mimalloc.
const MIN_ALLOCATOR_PERCENT: f64 = 3.0;
const MIN_MULTIVERSIONING_PERCENT: f64 = 5.0;

#[derive(Default, Serialize)]
pub struct Report {
    pub(crate) profile: String,
    /// The artifacts, or else all that was linked.
    pub(crate) programs: Vec<String>,
    pub(crate) summary: Option<Summary>,
    pub(crate) measurement: Option<Measurement>,
    /// Replaces the measurement if the programs ran under an emulator, where timing means nothing.
    pub(crate) emulated: Option<Emulated>,
    pub(crate) tuning: Vec<Transform>,
    pub(crate) checked: Checked,
    pub(crate) left_out: Vec<LeftOut>,
    /// Why the build in place is one without the profile.
    pub(crate) rejection: Option<String>,
    /// What `--tune` tried, against the default.
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) confirmation: Option<Measurement>,
    pub(crate) extras: Extras,
    /// The build with the extras against the build without them, which `measurement` describes.
    pub(crate) extras_measurement: Option<Measurement>,
    #[serde(rename = "prospects")]
    pub(crate) estimates: Estimates,
    /// What to pass to `pgokit explain`, if the build left anything that it can explain.
    #[serde(skip)]
    pub(crate) trained_program: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Median times. They are wall-clock times if the metric is not a time.
    pub baseline_seconds: f64,
    pub optimized_seconds: f64,
    pub baseline_code_bytes: u64,
    pub optimized_code_bytes: u64,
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

#[derive(Serialize)]
pub struct Candidate {
    pub tuning: Vec<Transform>,
    pub measurement: Option<Measurement>,
    pub failure: Option<String>,
}

impl Candidate {
    pub fn new(recipe: &Recipe, measured: Result<Measurement>) -> Self {
        let first_line = |error: &_| format!("{error:#}").lines().next().map(str::to_owned);
        let failure = measured.as_ref().err().and_then(first_line);
        Self { tuning: recipe.tuning(), measurement: measured.ok(), failure }
    }

    /// The measured gain in percent, if it is positive and the measurement is sound. It need not be
    /// significant.
    pub fn gain(&self) -> Option<f64> {
        let sound = self.measurement.as_ref().filter(|measured| measured.is_sound())?;
        Some(sound.outcome.gain_percent()).filter(|&gain| gain > 0.0)
    }

    /// Whether it failed, was not measured soundly, or is significantly slower.
    pub fn harms(&self) -> bool {
        let is_fine = |it: &Measurement| it.is_sound() && it.outcome.verdict != Verdict::Slower;
        !self.measurement.as_ref().is_some_and(is_fine)
    }
}

impl Report {
    /// Fails unless the optimized build is in place, and its measurement shows what `gate` asks
    /// for.
    pub fn check(&self, gate: &Gate) -> Result<()> {
        self.check_gate(gate)?;
        let Some(rejection) = &self.rejection else { return Ok(()) };
        let is_slower =
            self.measurement.as_ref().is_some_and(|it| it.is_slower() && !it.output_differs());
        let advice = match is_slower {
            true => "train on work like the measure command's",
            false => "look for undefined behaviour, or send output that may differ to /dev/null",
        };
        bail!(
            "with the profile alone {rejection}, so the build in place is one without it; {advice}"
        )
    }

    fn check_gate(&self, gate: &Gate) -> Result<()> {
        if let Some(emulated) = &self.emulated {
            for condition in &gate.conditions {
                ensure!(*condition == Condition::SameOutput, "--require is not met: {emulated}");
                ensure!(emulated.same_output, "--require is not met: the output differs");
            }
        }
        match &self.measurement {
            Some(measured) if !gate.conditions.is_empty() => match measured.own_builds.doubt() {
                Some(doubt) => bail!("--require is not met: {doubt}"),
                None => gate.check(&measured.outcome),
            },
            _ => Ok(()),
        }
    }

    fn write_extras(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.extras != Extras::default() {
            let names = Vec::from_iter(self.extras.transforms().map(Transform::name));
            write!(f, "extras:    {}", names.join(" + "))?;
            match &self.extras_measurement {
                Some(measured) => writeln!(f, ", on top of the above: {}", measured.headline())?,
                None => writeln!(f)?,
            }
        }
        let Estimates { allocator_percent: allocating, newer_cpus_percent: computing } =
            self.estimates;
        if self.extras.allocator.is_none() && allocating >= MIN_ALLOCATOR_PERCENT {
            writeln!(
                f,
                "try:       --allocator mimalloc, since about {allocating}% of training's work was in the allocator"
            )?;
        }
        if !self.extras.cpu_clones && computing >= MIN_MULTIVERSIONING_PERCENT {
            writeln!(
                f,
                "try:       --cpu-clones, since about {computing}% of training's work has quicker instructions on newer CPUs"
            )?;
        }
        Ok(())
    }

    pub(crate) fn take_measured(&mut self, measured: Option<Measured>) {
        match measured {
            Some(Measured::Timed(measurement)) => self.measurement = Some(*measurement),
            Some(Measured::Emulated(emulated)) => self.emulated = Some(emulated),
            None => {}
        }
    }

    pub(crate) fn conclude(&mut self, optimized: Built, profile: &Path) {
        let here = std::env::current_dir().unwrap_or_default();
        let paths = optimized.main_products.iter().map(|it| it.strip_prefix(&here).unwrap_or(it));
        self.programs = paths.map(|path| path.display().to_string()).collect();
        let recipe = optimized.stage.recipe.without(|it| {
            it.is_lto() && optimized.lacks_lto || it == Transform::Bolt && !optimized.ran_bolt
        });
        (self.tuning, self.extras) = (recipe.tuning(), recipe.extras());
        (self.profile, self.estimates) = (profile.display().to_string(), optimized.estimates);
        self.summary = optimized.summary;
    }
}

fn names(tuning: &[Transform]) -> String {
    let names = Vec::from_iter(tuning.iter().map(|transform| transform.name()));
    if names.is_empty() { NO_TUNING.to_owned() } else { names.join(" + ") }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = self.measurement.as_ref().map(Measurement::headline).or(self.failure.clone());
        write!(f, "{}: {}", names(&self.tuning), outcome.unwrap_or_default())
    }
}

impl Measurement {
    pub fn output_differs(&self) -> bool {
        self.outcome.output == Agreement::Differs
    }

    fn headline(&self) -> String {
        if self.output_differs() { "its output differs".into() } else { self.outcome.headline() }
    }

    fn is_sound(&self) -> bool {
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

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "profile:   {}", self.profile)?;
        match &self.summary {
            Some(summary) => {
                writeln!(f, ", {:.1}% of its counts applied", summary.applied_percent)?
            }
            None => writeln!(f)?,
        }
        self.candidates.iter().try_for_each(|tried| writeln!(f, "tried:     {tried}"))?;
        write!(f, "tuning:    {}", names(&self.tuning))?;
        match self.confirmation.as_ref().filter(|confirming| confirming.is_a_win()) {
            Some(confirming) => writeln!(f, ", confirmed as {}", confirming.headline())?,
            None if self.candidates.is_empty() => writeln!(f)?,
            None => writeln!(f, ", since no candidate wins beyond the noise")?,
        }
        for left_out in &self.left_out {
            writeln!(f, "left out:  {}, since with it {}", left_out.name(), left_out.reason)?;
        }
        writeln!(f, "checked:   {}", self.checked)?;
        self.measurement.iter().try_for_each(|measured| write!(f, "{measured}"))?;
        if let Some(emulated) = &self.emulated {
            writeln!(f, "time:      not measured, since {emulated}")?;
            let verdict = if emulated.same_output { "the same" } else { "differs" };
            writeln!(f, "output:    {verdict} in one run of each build")?;
        }
        self.write_extras(f)?;
        let Some(program) = self.trained_program.as_ref().map(shell_word) else { return Ok(()) };
        write!(f, "see what the profile did: ")?;
        write!(f, "pgokit explain {program} --profile {} --html pgokit.html", self.profile)
    }
}
