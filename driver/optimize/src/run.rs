//! The state that all steps of one `pgokit optimize` run share.

use crate::budget::Budget;
use crate::built::Trained;
use crate::checked::LeftOut;
use crate::config::Config;
use crate::folder::WorkFolder;
use crate::invalidate::Invalidation;
use crate::journal::Journal;
use crate::objects::Objects;
use crate::transcript::Transcript;
use anyhow::{Context, Result};
use pgokit_measure::{Method, Observer, Signals, Task};
use pgokit_plan::Stage;
use pgokit_protocol::settings::Counters;
use pgokit_system::files::Stamp;
use pgokit_toolchain::{Cache, Languages, Mode, Toolchain, stage};
use pgokit_transforms::recipe::Recipe;
use pgokit_wrap::{KeptFiles, WrappedBuild};
use std::time::Duration;

pub struct Run<'a> {
    pub cache: &'a Cache,
    pub config: &'a Config,
    pub observer: &'a dyn Observer,
    pub toolchain: Toolchain,
    pub folder: WorkFolder,
    pub journal: Journal,
    pub signals: Signals,
    pub method: Method,
    pub budget: Budget,
    /// The recipe that the run starts with, without any extras.
    pub recipe: Recipe,
    pub counters: Counters,
    /// What is measured, with the server that it has turned out to need.
    pub task: Task,
    /// The name of the build that the project's own folders hold.
    pub in_place: Option<String>,
    pub objects: Option<Objects>,
    /// When the run began, by the file system's clock.
    pub started: Stamp,
    /// How this project's build system has to be forced to rebuild.
    pub invalidation: Invalidation,
    pub trained: Option<Trained>,
    /// For each training command, what it has printed on builds without the profile.
    pub references: Vec<Vec<Transcript>>,
    pub left_out: Vec<LeftOut>,
}

impl<'a> Run<'a> {
    pub fn start(
        cache: &'a Cache,
        config: &'a Config,
        observer: &'a dyn Observer,
        recipe: Recipe,
    ) -> Result<Self> {
        let languages = Languages::of_command(config.build_command()?.split_whitespace());
        let folder = WorkFolder::take()?;
        let passes = config.passes.unwrap_or_default();
        let toolchain =
            Toolchain::for_build(cache, languages, passes, &|note| observer.note(note))?;
        toolchain.check_recipe(&recipe.with_extras(config.extras()))?;
        let journal = Journal::open(&folder, config, &toolchain, cache)?;
        let started = Stamp::of(&folder.journal()).context("the journal has vanished")?;
        Ok(Self {
            cache,
            config,
            observer,
            journal,
            toolchain,
            folder,
            signals: Signals::catch()?,
            method: config.method()?,
            budget: Budget::default(),
            recipe,
            counters: config.counters.unwrap_or_default(),
            task: config.task(),
            in_place: None,
            objects: None,
            started,
            invalidation: Invalidation::Removal,
            trained: None,
            references: Vec::new(),
            left_out: Vec::new(),
        })
    }

    pub fn stage(&self, mode: &Mode) -> Result<Stage> {
        stage::prepare(self.cache, mode, self.toolchain.passes)
    }

    /// Starts a wrapped build for a command that may compile. Its log is in the work folder, so its
    /// outputs are known even if pgokit is killed.
    pub fn wrap(&self, stage: &Stage) -> Result<WrappedBuild> {
        let results = self.folder.results().join(&stage.results_key);
        let kept = KeptFiles { log: &self.folder.build_log(), results: &results };
        WrappedBuild::keeping(Some(kept), self.cache, &self.toolchain, stage)
    }

    /// Ends a run that has gone through. Its objects and backends stay for the next one.
    pub fn finish_run(&mut self) -> Result<()> {
        self.folder.remove_results_before(self.started.modified);
        self.journal.finish()
    }

    /// Gives the next comparison its `part` of the time that is left, or else its usual time.
    pub fn limit_measuring(&mut self, part: impl FnOnce(&Budget) -> Option<Duration>) {
        self.method.budget = part(&self.budget).or(self.config.budget.map(Duration::from_secs_f64));
    }
}

/// An error in the user's commands or in the profile, which no other recipe would avoid.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct WithAnyRecipe(pub anyhow::Error);
