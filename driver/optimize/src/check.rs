//! Checks a finished build: that no instrumentation is left in it, that the training commands print
//! the same, and that the project's tests pass.

use crate::backup::Backup;
use crate::built::Built;
use crate::checked::{Checked, Rerun};
use crate::config::Training;
use crate::run::{Run, WithAnyRecipe};
use crate::transcript::{OutputMatch, Transcript};
use crate::{code, folder, journal};
use anyhow::{Result, anyhow, bail};
use pgokit_measure::{Interrupted, Placed};
use pgokit_objfile::marks;
use pgokit_system::files::{self, AnyPath};
use std::time::Instant;

const STALE_ADVICE: &str = "some part of the build was not redone; pass --clean with a command that \
                            also empties any cache of the build's own, such as `go clean -cache`";

/// What each training command printed. `None` for one that was stopped at its time limit.
pub type Transcripts = Vec<Option<Transcript>>;

#[derive(Debug, thiserror::Error)]
#[error(
    "the output of training differs: {command}\nthe whole output is in {log}, and was {expected}"
)]
pub struct OutputDiffers {
    command: String,
    log: String,
    expected: String,
    transcripts: Transcripts,
}

impl Run<'_> {
    /// `built` must be the build that the project's folders currently hold.
    pub fn check(&mut self, built: &Built) -> Result<Checked> {
        let began = Instant::now();
        self.check_for_counters(built)?;
        let mut training = Vec::new();
        if self.reruns() {
            let transcripts = self.rerun(built)?;
            if self.first_that_differs(&transcripts).is_some() {
                self.rerun_instrumented()?;
            }
            if let Some(index) = self.first_that_differs(&transcripts) {
                let log = |prefix: &str| self.folder.log(&format!("{prefix}train-{}", index + 1));
                bail!(OutputDiffers {
                    command: self.config.train[index].command.clone(),
                    log: log(&format!("{}-", built.name)).display().to_string(),
                    expected: log("").display().to_string(),
                    transcripts,
                });
            }
            let commands = self.config.train.iter().map(|training| training.command.clone());
            let output_matches = commands.zip(self.output_matches(&transcripts));
            training.extend(output_matches.map(|(command, output)| Rerun { command, output }));
        }
        self.run_checks(built)?;
        self.budget.checking = self.budget.checking.max(began.elapsed());
        Ok(Checked { training, check: self.config.check.clone() })
    }

    /// Builds without the profile and repeats the checks, to learn whether the profile or the
    /// recipe caused `failure` at all. Returns true if the failure was only output that varies from
    /// run to run.
    pub fn check_without_profile(&mut self, failure: &anyhow::Error) -> Result<bool> {
        let plain = self.build_without_profile()?;
        let without_profile = |advice: &'static str| {
            move |error: anyhow::Error| match error.is::<Interrupted>() {
                true => error,
                false => error.context(advice),
            }
        };
        if self.reruns() {
            let advice = "training cannot run twice, even without the profile; make it repeatable, or pass --no-rerun";
            let transcripts = self.rerun(&plain).map_err(without_profile(advice))?;
            self.add_references(transcripts);
        }
        self.run_checks(&plain)
            .map_err(without_profile("the check fails without the profile too"))?;
        let differing = failure.downcast_ref::<OutputDiffers>();
        Ok(differing.is_some_and(|it| self.first_that_differs(&it.transcripts).is_none()))
    }

    fn reruns(&self) -> bool {
        self.trained.is_some() && self.config.rerun != Some(false)
    }

    fn check_for_counters(&self, built: &Built) -> Result<()> {
        // A tool with a cache of its own, such as Go, may reuse what an earlier stage compiled.
        let present = journal::project_files(self.folder.project());
        let touched = present.filter(|(_, stamp)| stamp.modified >= built.started).map(|it| it.0);
        let made = built.products.iter().map(|(path, _)| path.clone());
        // A project may have instrumented programs of its own as test inputs. Only ours name our
        // folder of raw profiles.
        let raw_folder = format!("{}/raw/", folder::NAME);
        let is_ours = |path: &AnyPath| {
            code::has_counters(path)
                && files::satisfies(path, |it| marks::mentions(it, &raw_folder))
        };
        let Some(path) = made.chain(touched).find(is_ours) else { return Ok(()) };
        bail!(WithAnyRecipe(anyhow!("{} is still instrumented: {STALE_ADVICE}", path.display())))
    }

    fn rerun(&mut self, built: &Built) -> Result<Transcripts> {
        let again = self.train_again(built, "checking by training")?;
        if again.wrote_profile {
            let fault = anyhow!("training still runs an instrumented program: {STALE_ADVICE}");
            bail!(WithAnyRecipe(fault));
        }
        Ok(again.transcripts)
    }

    /// Trains the instrumented programs a second time, which shows which output is repeatable
    /// without another build. That proves nothing if training compiles, or runs its own copies of
    /// the programs.
    fn rerun_instrumented(&mut self) -> Result<()> {
        let has_rerun = self.references.iter().any(|references| references.len() > 1);
        let Some(trained) = self.trained.clone().filter(|it| !it.has_compiled && !has_rerun) else {
            return Ok(());
        };
        let mut backup = Backup::new(&self.folder)?;
        for (path, _) in trained.instrumented.products.iter().filter(|(path, _)| path.is_file()) {
            backup.add(path)?;
            Placed { kept: self.copy_of(&trained.instrumented, path), path: path.0.clone() }
                .put_in_place()?;
        }
        let again =
            self.train_again(&trained.instrumented, "finding out what is repeatable in training");
        backup.restore()?;
        self.signals.check()?;
        // If this run is unusable, the caller falls back on a build without the profile.
        if let Some(again) = again.ok().filter(|again| again.wrote_profile && !again.has_compiled) {
            self.add_references(again.transcripts);
        }
        Ok(())
    }

    /// Adds the output of a build without the profile to what later builds are compared with.
    pub fn add_references(&mut self, transcripts: Transcripts) {
        self.references.resize(transcripts.len(), Vec::new());
        self.references.iter_mut().zip(transcripts).for_each(|(known, new)| known.extend(new));
    }

    fn output_matches(&self, transcripts: &Transcripts) -> Vec<OutputMatch> {
        let compare = |(own, references): (&Option<Transcript>, &Vec<Transcript>)| match own {
            Some(own) if !references.is_empty() => own.compare(references),
            _ => OutputMatch::NotCompared,
        };
        transcripts.iter().zip(&self.references).map(compare).collect()
    }

    fn first_that_differs(&self, transcripts: &Transcripts) -> Option<usize> {
        self.output_matches(transcripts).iter().position(|&it| it == OutputMatch::Differs)
    }

    fn run_checks(&mut self, built: &Built) -> Result<()> {
        for (number, command) in (1..).zip(&self.config.check) {
            self.observer.begin(&format!("checking ({number} of {})", self.config.check.len()));
            let (log, raw) = (format!("{}-check-{number}", built.name), self.folder.raw("check"));
            self.run_command("the check", &Training::new(command), &log, &raw, built, None)?;
        }
        Ok(())
    }
}
