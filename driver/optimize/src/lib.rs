//! The whole loop: build with counters, train, merge, build with the profile, and measure the gain.

#![forbid(unsafe_code)]

mod build;
pub mod config;
mod folder;
pub mod init;
mod measure;
mod process;
mod report;
mod resume;
mod statistics;
mod train;
mod tune;

pub use process::Interrupted;
pub use report::Report;

use anyhow::{Context, Result, ensure};
use build::Built;
use config::Config;
use folder::WorkFolder;
use pgokit_toolchain::profile::Profile;
use pgokit_toolchain::{Kit, Languages, Mode, Stage, Toolchain, Tuning, summary};
use process::Signals;
use resume::Journal;
use std::path::Path;

/// Where the loop leaves the profile.
pub const PROFILE_FILE: &str = "pgokit.profdata";

/// Hears what the loop is doing. Only the command itself prints.
pub trait Observer {
    /// A stage begins, and the one before it has ended.
    fn begin(&self, stage: &str);
    /// The latest news of the running stage, which the next replaces.
    fn detail(&self, detail: &str);
    /// Something that the user should know.
    fn note(&self, note: &str);
}

struct Run<'a> {
    kit: &'a Kit,
    config: &'a Config,
    observer: &'a dyn Observer,
    toolchain: Toolchain,
    folder: WorkFolder,
    journal: Journal,
    signals: Signals,
    /// The name of the build that the project's own folders hold.
    in_place: Option<String>,
}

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
    let folder = WorkFolder::take()?;
    let languages = Languages::of_command(build.split_whitespace());
    let toolchain =
        Toolchain::for_build(kit, languages, config.passes.unwrap_or_default(), &|note| {
            observer.note(note)
        })?;
    let journal = Journal::open(&folder, config, &toolchain, kit)?;
    Run {
        kit,
        config,
        observer,
        toolchain,
        folder,
        journal,
        signals: Signals::catch()?,
        in_place: None,
    }
    .all_stages(tune)
}

impl Run<'_> {
    fn stage(&self, mode: &Mode) -> Result<Stage> {
        Stage::prepare(self.kit, mode, self.toolchain.passes)
    }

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
            let measurement =
                self.measure("measuring against the baseline", baseline, &optimized, &optimized)?;
            let stack = self.stack_growth(baseline, &optimized);
            report.measurement = Some(report::Measurement { stack, ..measurement });
        }
        report.conclude(optimized);
        self.journal.finish()?;
        Ok(report)
    }

    /// Leaves this build in place.
    fn build_with(&mut self, profile: &Profile, tuning: &[Tuning]) -> Result<Built> {
        let is_set = |switch: Option<bool>| switch == Some(true);
        let (exact, partial, explain) = (
            is_set(self.config.exact),
            is_set(self.config.partial),
            self.config.explain != Some(false),
        );
        let stage = self.stage(&Mode::ProfileUse { profile, exact, partial, explain, tuning })?;
        let name = std::iter::once("optimized")
            .chain(tuning.iter().map(|tuning| tuning.name()))
            .collect::<Vec<_>>()
            .join("+");
        self.build(&name, &stage, Some(profile))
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
