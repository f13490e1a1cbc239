//! The final report of a run, as text and as JSON.

use crate::built::Built;
use crate::candidate::{Candidate, names};
use crate::checked::{Checked, LeftOut};
use crate::measurement::{Measured, Measurement};
use anyhow::{Result, bail, ensure};
use pgokit_measure::{Condition, Emulated, Gate};
use pgokit_report::Estimates;
use pgokit_report::summary::Summary;
use pgokit_system::text::shell_word;
use pgokit_transforms::recipe::Extras;
use pgokit_transforms::{Phase, Transform};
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
    /// What `--tune` tried: the allocator against the default, and the rest against the better of those.
    pub(crate) candidates: Vec<Candidate>,
    /// The transforms of each candidate that `--budget` left no time for.
    pub(crate) untried: Vec<Vec<String>>,
    pub(crate) confirmation: Option<Measurement>,
    pub(crate) extras: Extras,
    /// The allocator that `--tune` chose against the default. `measurement` includes its gain.
    pub(crate) allocator_measurement: Option<Measurement>,
    /// The build with the other extras against the build without them, which `measurement` describes.
    pub(crate) extras_measurement: Option<Measurement>,
    /// Whether `--tune` or the settings have settled which allocator to use.
    #[serde(skip)]
    pub(crate) has_decided_on_allocator: bool,
    #[serde(rename = "prospects")]
    pub(crate) estimates: Estimates,
    /// What to pass to `pgokit explain`, if the build left anything that it can explain.
    #[serde(skip)]
    pub(crate) trained_program: Option<PathBuf>,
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
            write!(f, "extras:    {}", names(self.extras.transforms()))?;
            match &self.extras_measurement {
                Some(it) => writeln!(
                    f,
                    ", on top of the above: {}; peak memory {}",
                    it.headline(),
                    it.memory()
                )?,
                None => writeln!(f)?,
            }
        }
        if let (Some(it), Some(_)) = (&self.allocator_measurement, self.extras.allocator) {
            writeln!(f, "mimalloc:  by itself {}; peak memory {}", it.headline(), it.memory())?;
        }
        let Estimates { allocator_percent: allocating, newer_cpus_percent: computing } =
            self.estimates;
        if !self.has_decided_on_allocator && allocating >= MIN_ALLOCATOR_PERCENT {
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
        let has_tried = self.candidates.iter().any(|it| it.extras.allocator.is_some());
        self.has_decided_on_allocator |=
            has_tried || optimized.stage.recipe.has(Transform::Mimalloc);
        let recipe = optimized.stage.recipe.without(|it| match it.row().phase {
            Phase::Lto => optimized.lacks_lto,
            Phase::ProgramLink => !optimized.has_allocator,
            Phase::PostLink => !optimized.ran_bolt,
            _ => false,
        });
        (self.tuning, self.extras) = (recipe.tuning(), recipe.extras());
        (self.profile, self.estimates) = (profile.display().to_string(), optimized.estimates);
        self.summary = optimized.summary;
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
        for untried in &self.untried {
            writeln!(f, "not tried: {}, since --budget left no time", untried.join(" + "))?;
        }
        write!(f, "tuning:    {}", names(self.tuning.iter().copied()))?;
        match self.confirmation.as_ref().filter(|confirming| confirming.is_a_win()) {
            Some(confirming) => writeln!(f, ", confirmed as {}", confirming.headline())?,
            None if self.candidates.is_empty() || self.allocator_measurement.is_some() => {
                writeln!(f)?
            }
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
