//! The stages of the loop, in their order.

use crate::budget::Budget;
use crate::built::Built;
use crate::config::{self, Config};
use crate::folder::{PROFILE_FILE, WorkFolder};
use crate::hint;
use crate::outdate::Outdating;
use crate::report::{Measured, Measurement, Report};
use crate::resume::Journal;
use crate::run::{Run, WithAnyRecipe};
use anyhow::{Context, Result, ensure};
use pgokit_measure::{Emulated, Interrupted, Observer, Signals};
use pgokit_system::files;
use pgokit_toolchain::profile::Profile;
use pgokit_toolchain::{
    Counting, Extras, Kit, Languages, Mode, Recipe, Toolchain, Tuning, summary,
};
use std::path::Path;

/// The first measurement may take one of this many parts of a search's budget.
const FIRST_MEASUREMENT_PARTS: u32 = 12;

/// A build, and how it compares with the baseline if there is one.
type Attempt = (Built, Option<Measured>);

/// Runs the loop in the current folder.
pub fn optimize(kit: &Kit, config: &Config, tune: bool, observer: &dyn Observer) -> Result<Report> {
    let build = config
        .build
        .as_deref()
        .context("there is no build command; pass --build, or run `pgokit init`")?;
    ensure!(
        !config.train.is_empty(),
        "there is no training command; pass --train, or set `train` in {}",
        config::FILE_NAME
    );
    ensure!(
        !tune || config.measure.is_some(),
        "--tune needs something to measure; pass --measure too"
    );
    ensure!(
        config.require.is_empty() || config.measure.is_some(),
        "--require needs something to measure; pass --measure too"
    );
    let method = config.method()?;
    method.check()?;
    if config.measure.is_none() && method.metric.is_some() {
        observer.note("nothing is measured without --measure, whatever the metric");
    }
    let budget = Budget::starting_now(method.budget.filter(|_| tune));
    let config = &Config { train: config.served_training(), ..config.clone() };
    let folder = WorkFolder::take()?;
    let languages = Languages::of_command(build.split_whitespace());
    let toolchain =
        Toolchain::for_build(kit, languages, config.passes.unwrap_or_default(), &|note| {
            observer.note(note)
        })?;
    let recipe = match &config.tuning {
        Some(tuning) if !tune => Recipe::of(tuning),
        _ => Recipe::of(&Tuning::TRANSFORMS).with(Tuning::Lto),
    };
    toolchain.check_recipe(&Recipe { extras: config.extras(), ..recipe.clone() })?;
    let journal = Journal::open(&folder, config, &toolchain, kit)?;
    let mut run = Run {
        kit,
        config,
        observer,
        toolchain,
        folder,
        journal,
        signals: Signals::catch()?,
        method,
        budget,
        recipe,
        task: config.task(),
        in_place: None,
        outdating: Outdating::Removal,
    };
    run.all_stages(tune).inspect_err(|error| {
        if error.is::<Interrupted>() {
            observer.note("the next run takes up from the last finished stage");
        }
    })
}

impl Run<'_> {
    fn all_stages(&mut self, tune: bool) -> Result<Report> {
        let baseline = match self.config.measure {
            Some(_) => Some(self.build("baseline", &self.stage(&Mode::Plain)?, None)?),
            None => None,
        };
        let profile = self.make_profile()?;
        let (mut optimized, mut measured) = self.build_safely(&profile, baseline.as_ref())?;
        let mut report = Report::default();
        if let Some(Measured::Emulated(emulated)) = &measured {
            ensure!(!tune, "--tune cannot choose, since {emulated}");
        }
        if let (true, Some(baseline)) = (tune, &baseline) {
            let tuned = self.tune(&profile, &optimized, &mut report)?;
            self.config.record_tuning(&tuned.stage.recipe().tuning)?;
            if tuned.name != optimized.name {
                self.limit_measuring(Budget::for_the_result);
                measured =
                    Some(Measured::Timed(self.measure_against_baseline(baseline, &tuned)?.into()));
            }
            optimized = tuned;
        }
        match measured {
            Some(Measured::Timed(measurement)) => report.measurement = Some(*measurement),
            Some(Measured::Emulated(emulated)) => report.emulated = Some(emulated),
            None => {}
        }
        if self.config.extras() != Extras::default() {
            optimized = self.add_extras(&profile, &optimized, &mut report)?;
        }
        if optimized.stage.recipe().has(Tuning::SecondRound) {
            let both_rounds = files::read(&self.both_rounds_file(optimized.stage.recipe()))?;
            files::write(Path::new(PROFILE_FILE), &both_rounds)?;
        }
        report.trained_program = hint::trained_program(&optimized, &profile, &self.config.train);
        report.conclude(optimized);
        self.journal.finish()?;
        Ok(report)
    }

    /// LTO can break a program that is not quite right, so it is dropped if anything goes wrong.
    fn build_safely(&mut self, profile: &Profile, baseline: Option<&Built>) -> Result<Attempt> {
        let recipe = self.recipe.clone();
        let first = self.attempt(profile, &recipe, baseline);
        let fault = match &first {
            _ if recipe.lto().is_none() => return first,
            Err(error) if error.is::<Interrupted>() || error.is::<WithAnyRecipe>() => return first,
            Err(error) => format!("{error:#}").lines().next().unwrap_or_default().to_owned(),
            Ok((_, Some(measured))) if measured.output_differs() => "the output differs".to_owned(),
            Ok(_) => return first,
        };
        self.observer.note(&format!("falling back to a build without LTO, since with it {fault}"));
        self.attempt(profile, &recipe.without(Tuning::is_lto), baseline)
    }

    fn attempt(
        &mut self,
        profile: &Profile,
        recipe: &Recipe,
        baseline: Option<&Built>,
    ) -> Result<Attempt> {
        let built = self.build_with(profile, recipe)?;
        let summary = built.summary.as_ref();
        self.observer.note(&summary.map_or(summary::UNKNOWN.to_owned(), ToString::to_string));
        summary::check(summary, profile, self.config.min_applied).map_err(WithAnyRecipe)?;
        self.limit_measuring(|budget| budget.share(FIRST_MEASUREMENT_PARTS));
        let measured =
            baseline.map(|baseline| match self.measure_against_baseline(baseline, &built) {
                Ok(measurement) => Ok(Measured::Timed(measurement.into())),
                Err(error) => error.downcast::<Emulated>().map(Measured::Emulated),
            });
        Ok((built, measured.transpose()?))
    }

    fn measure_against_baseline(&mut self, baseline: &Built, built: &Built) -> Result<Measurement> {
        let mut measured = self.measure("measuring against the baseline", baseline, built)?;
        measured.stack = self.stack_growth(baseline, built);
        Ok(measured)
    }

    /// They are no gain of the profile's, so they are measured apart.
    fn add_extras(
        &mut self,
        profile: &Profile,
        without: &Built,
        report: &mut Report,
    ) -> Result<Built> {
        let recipe = Recipe { extras: self.config.extras(), ..without.stage.recipe().clone() };
        let with = self.build_with(profile, &recipe)?;
        if report.measurement.is_some() {
            self.limit_measuring(Budget::for_the_result);
            report.extras_measurement =
                Some(self.measure("measuring the extras", without, &with)?);
        }
        Ok(with)
    }

    fn make_profile(&mut self) -> Result<Profile> {
        let (raw_dir, counters) =
            (self.folder.raw("default"), self.config.counters.unwrap_or_default());
        let stage =
            self.stage(&Mode::Instrument(Counting { raw_dir: Some(&raw_dir), counters }))?;
        let key = serde_json::to_string(&(stage.key(), &self.config.train))?;
        let path = Path::new(PROFILE_FILE);
        if let Some(digest) = self.journal.recall::<String>("merge", &key)
            && let Some(profile) =
                Profile::open(path).ok().filter(|profile| profile.digest() == digest)
        {
            self.observer.note("taking up the profile of the last run, whose inputs are unchanged");
            return Ok(profile);
        }
        let instrumented = self.build("instrumented", &stage, None)?;
        let merge = self.train(&instrumented, "")?;
        self.observer.begin("merging");
        let merged = merge.run()?;
        merged.warnings.iter().for_each(|warning| self.observer.note(&warning.to_string()));
        let ran = merged.profile.records.iter().any(|record| record.ran());
        ensure!(
            ran,
            "training wrote a profile without counts; check that it runs the program, and lets it exit if the compiler's own passes are used"
        );
        merged.profile.write(path, merged.format)?;
        let profile = Profile::open(path)?;
        self.journal.record("merge", &key, &profile.digest())?;
        Ok(profile)
    }
}
