//! The stages of the loop, in their order.

use crate::config::{self, Config};
use crate::folder::{PROFILE_FILE, WorkFolder};
use crate::hint;
use crate::report::Report;
use crate::resume::Journal;
use crate::run::Run;
use anyhow::{Context, Result, ensure};
use pgokit_measure::{Interrupted, Observer, Signals};
use pgokit_toolchain::profile::Profile;
use pgokit_toolchain::{Kit, Languages, Mode, Toolchain, summary};
use std::path::Path;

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
    let config = &Config { train: config.served_training(), ..config.clone() };
    let folder = WorkFolder::take()?;
    let languages = Languages::of_command(build.split_whitespace());
    let toolchain =
        Toolchain::for_build(kit, languages, config.passes.unwrap_or_default(), &|note| {
            observer.note(note)
        })?;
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
        task: config.task(),
        in_place: None,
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
        let tuning = if tune { Vec::new() } else { self.config.tuning.clone().unwrap_or_default() };
        let mut optimized = self.build_with(&profile, &tuning)?;
        self.observer.note(
            &optimized.summary.as_ref().map_or(summary::UNKNOWN.to_owned(), ToString::to_string),
        );
        summary::check(optimized.summary.as_ref(), &profile, self.config.min_applied)?;
        let mut report = Report::new(tuning);
        if tune {
            optimized = self.tune(&profile, optimized, &mut report)?;
        }
        if let Some(baseline) = &baseline {
            let mut measured =
                self.measure("measuring against the baseline", baseline, &optimized)?;
            measured.stack = self.stack_growth(baseline, &optimized);
            report.measurement = Some(measured);
        }
        report.trained_program = hint::trained_program(&optimized, &profile, &self.config.train);
        report.conclude(optimized);
        self.journal.finish()?;
        Ok(report)
    }

    fn make_profile(&mut self) -> Result<Profile> {
        let (raw_dir, counters) =
            (self.folder.raw("default"), self.config.counters.unwrap_or_default());
        let stage = self.stage(&Mode::Instrument { raw_dir: Some(&raw_dir), counters })?;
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
        let merge = self.train(&instrumented)?;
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
