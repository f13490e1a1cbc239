//! Runs the steps of `pgokit optimize` in order.

use crate::budget::Budget;
use crate::built::Built;
use crate::config::{self, Config};
use crate::fallback::{Attempt, Reference, by_suspicion};
use crate::folder::PROFILE_FILE;
use crate::measurement::Measured;
use crate::report::Report;
use crate::run::Run;
use crate::trained_programs;
use anyhow::{Result, bail, ensure};
use pgokit_measure::{Interrupted, Observer};
use pgokit_toolchain::{Cache, InputProfile, Mode, stage};
use pgokit_transforms::Transform;
use pgokit_transforms::recipe::{Extras, Recipe};
use std::path::Path;

/// Under `--tune`, the first measurement may take the budget divided by this.
const FIRST_MEASUREMENT_PARTS: u32 = 12;

/// Runs the loop in the current folder.
pub fn optimize(
    cache: &Cache,
    config: &Config,
    tune: bool,
    observer: &dyn Observer,
) -> Result<Report> {
    config.build_command()?;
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
    let budget = Budget::starting_now(if tune { method.budget } else { None });
    let allocator = if tune && config.allocator_is_tuned { None } else { config.allocator };
    let config = &Config { train: config.served_training(), allocator, ..config.clone() };
    let recipe = if tune { Recipe::default_of_optimize() } else { config.tuning_or_default() };
    let needs_counters = |it: &Transform| matches!(it, Transform::Cspgo | Transform::Bolt);
    if let Some(transform) = recipe.transforms().find(|it| config.samples() && needs_counters(it)) {
        bail!("{} needs an instrumented build; leave it out, or --sample", transform.name());
    }
    let mut run = Run { budget, ..Run::start(cache, config, observer, recipe)? };
    run.all_stages(tune).inspect_err(|error| {
        if error.is::<Interrupted>() {
            observer.note("the next run resumes from the last finished stage");
        }
    })
}

/// Makes one build with an existing profile, and checks it. Nothing is trained or measured.
pub fn build_again(
    cache: &Cache,
    config: &Config,
    path: &Path,
    observer: &dyn Observer,
) -> Result<Report> {
    let profile = InputProfile::open(path)?;
    profile.warning.iter().for_each(|warning| observer.note(warning));
    let config = &Config { measure: None, ..config.completed_by(&profile) };
    let recipe = config.recipe_for(&profile, &|note| observer.note(note));
    // The extras that are left out need not be installed.
    let Extras { allocator, cpu_clones } = recipe.extras();
    let config = &Config { allocator, cpu_clones: Some(cpu_clones), ..config.clone() };
    let mut run = Run::start(cache, config, observer, recipe.clone())?;
    let stage =
        run.stage(&Mode::ProfileUse(config.applying(&profile, &recipe, profile.layouts())))?;
    let built = run.build("optimized", &stage, Some(&profile))?;
    run.check_summary(&built, &profile)?;
    let mut report = Report { checked: run.check(&built)?, ..Report::default() };
    report.conclude(built, path);
    run.finish_run().map(|()| report)
}

impl Run<'_> {
    fn all_stages(&mut self, tune: bool) -> Result<Report> {
        let is_measured = self.config.measure.is_some();
        let build_baseline = || self.build("baseline", &self.stage(&Mode::Plain)?, None);
        let baseline = is_measured.then(build_baseline).transpose()?;
        let reference = baseline.as_ref().map(|built| Reference {
            built,
            title: "measuring against the baseline",
            may_be_slower: false,
        });
        let profile = self.make_profile()?;
        let (mut report, mut asked) = (Report::default(), self.recipe.clone());
        self.limit_measuring(|budget| budget.share(FIRST_MEASUREMENT_PARTS));
        // Under `--tune` a slower first build is not rejected, since the search may still find a
        // faster recipe.
        let first = reference.map(|it| Reference { may_be_slower: tune, ..it });
        let mut result = self.build_whole(&profile, &asked, first)?;
        if tune && result.rejection.is_none() {
            result = self.search(&profile, result, reference, &mut report)?;
            asked = result.built.stage.recipe.clone();
        }
        report.take_measured(result.measured.take());
        let (tuned, extras) = (asked.clone(), self.config.extras());
        asked = extras.transforms().fold(asked, |recipe, extra| recipe.with(extra));
        if asked != tuned && result.rejection.is_none() {
            result = self.add_extras(&profile, &result.built, reference, &mut report)?;
        }
        report.has_decided_on_allocator = self.config.allocator.is_some();
        let Attempt { built, checked, rejection, .. } = result;
        let path = if rejection.is_some() { profile.path() } else { Path::new(PROFILE_FILE) };
        if rejection.is_none() {
            if tune {
                self.config.record_tuning(&tuned)?;
            }
            self.store_profile(&profile, asked, &built)?;
            report.trained_program =
                trained_programs::trained_program(&built, &profile, &self.config.train);
        }
        (report.checked, report.rejection) = (checked, rejection);
        report.left_out = std::mem::take(&mut self.left_out);
        report.conclude(built, path);
        self.finish_run().map(|()| report)
    }

    /// Builds with `recipe`, treating all its transforms as suspects if that fails.
    fn build_whole(
        &mut self,
        profile: &InputProfile,
        recipe: &Recipe,
        reference: Option<Reference>,
    ) -> Result<Attempt> {
        self.build_with_fallback(profile, recipe, &by_suspicion(recipe), reference)
    }

    fn search(
        &mut self,
        profile: &InputProfile,
        start: Attempt,
        reference: Option<Reference>,
        report: &mut Report,
    ) -> Result<Attempt> {
        let is_slower = match &start.measured {
            Some(Measured::Emulated(emulated)) => bail!("--tune cannot choose, since {emulated}"),
            Some(Measured::Timed(measurement)) => measurement.is_slower(),
            None => false,
        };
        let best = self.tune(profile, &start.built, report)?;
        self.limit_measuring(Budget::for_the_result);
        if best != start.built.stage.recipe || is_slower {
            return self.build_whole(profile, &best, reference);
        }
        Ok(Attempt {
            measured: start.measured,
            ..self.build_with_fallback(profile, &best, &[], None)?
        })
    }

    /// Adds the allocator and function multiversioning. Their gain is not due to the profile, so it
    /// is measured separately.
    fn add_extras(
        &mut self,
        profile: &InputProfile,
        without: &Built,
        baseline: Option<Reference>,
        report: &mut Report,
    ) -> Result<Attempt> {
        let before = &without.stage.recipe;
        let suspects =
            Vec::from_iter(self.config.extras().transforms().filter(|&it| !before.has(it)));
        let recipe = Recipe::of(before.transforms().chain(suspects.clone()));
        let reference =
            Reference { built: without, title: "measuring the extras", may_be_slower: true };
        self.limit_measuring(Budget::for_the_result);
        let is_measured = report.measurement.is_some();
        let mut with = self.build_with_fallback(
            profile,
            &recipe,
            &suspects,
            is_measured.then_some(reference),
        )?;
        let kept = with.built.stage.recipe.clone();
        if let Some(Measured::Timed(measurement)) = with.measured.take()
            && kept != *before
            && report.extras_measurement.insert(*measurement).is_slower()
        {
            let suspects = Vec::from_iter(kept.transforms().filter(|&it| !before.has(it)));
            return self.build_with_fallback(profile, &kept, &suspects, baseline);
        }
        Ok(with)
    }

    /// Writes `pgokit.profdata`. This is done last, so that it is replaced only by a profile whose
    /// build has passed.
    fn store_profile(&self, regular: &InputProfile, asked: Recipe, built: &Built) -> Result<()> {
        let recipe = &built.stage.recipe;
        let with_cs_counts =
            recipe.has(Transform::Cspgo).then(|| InputProfile::open(&self.cs_profile_file(recipe)));
        let left_out = self.left_out.iter().map(|it| it.transform);
        let left_out = left_out.filter(|&it| !recipe.has(it));
        let stored = self.config.to_store(asked, left_out.collect(), stage::layouts(&built.stage)?);
        let with_cs_counts = with_cs_counts.transpose()?;
        with_cs_counts
            .as_ref()
            .unwrap_or(regular)
            .save_with_recipe(Path::new(PROFILE_FILE), &stored)
    }
}
