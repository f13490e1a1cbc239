//! Runs the training commands.

use crate::built::{Built, Trained};
use crate::config::Training;
use crate::messages::Messages;
use crate::run::Run;
use crate::runner::{self, Runner};
use crate::transcript::Transcript;
use anyhow::Result;
use pgokit_measure::{Job, Line, Server};
use pgokit_profdata::Merge;
use pgokit_protocol::settings::{Counters, raw_pattern};
use pgokit_report::BuildReport;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

// An uninstrumented build is taken to hang once it has run this many times as long as it did in
// training, plus the margin.
const TIMEOUT_FACTOR: f64 = 5.0;
const TIMEOUT_MARGIN_SECONDS: f64 = 60.0;

fn has_files(folder: &Path) -> bool {
    std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

/// A command that has ended, or that was stopped at its time limit.
pub struct Ran {
    /// Owns any processes that the command left running in the background.
    job: Job,
    /// `None` if it was stopped.
    pub seconds: Option<f64>,
    report: BuildReport,
}

impl Ran {
    pub fn has_compiled(&self) -> bool {
        self.report.compiled > 0 || !self.report.link_inputs.is_empty()
    }
}

/// The result of running all training commands again.
pub struct Retraining {
    /// `None` for a command that was stopped.
    pub transcripts: Vec<Option<Transcript>>,
    /// Whether a program wrote a raw profile.
    pub wrote_profile: bool,
    pub has_compiled: bool,
}

impl Run<'_> {
    /// Runs the training commands, and returns a merge that is set up with their raw profiles.
    /// `prefix` goes before the names of their logs and folders.
    pub fn train(&mut self, instrumented: &Built, prefix: &str) -> Result<(Merge, Trained)> {
        let began = Instant::now();
        // Programs that do not inherit our environment write here.
        let default = self.folder.raw(&format!("{prefix}default"));
        let (mut merge, mut trained) = (Merge::new(), Trained::new(instrumented));
        let mut programs: BTreeSet<PathBuf> =
            instrumented.shaped.iter().map(|path| path.0.clone()).collect();
        // A background process that one command starts may serve the next ones, so it lives until
        // training ends.
        let mut background: Vec<Job> = Vec::new();
        let mut key = format!("{:?}", instrumented.products);
        let mut may_resume = !has_files(&default);
        self.folder.recreate(&default)?;
        // Context-sensitive training keeps the counters with which the regular one has succeeded.
        let may_change_counters = prefix.is_empty() && self.counters == Counters::PerThread;
        let mut messages = Messages::open(self.folder.messages(), may_change_counters)?;
        for (number, training) in (1..).zip(&self.config.train) {
            let name = format!("{prefix}train-{number}");
            let raw = self.folder.raw(&format!("{prefix}{number}"));
            key = pgokit_system::files::digest([key, format!("{training:?}")]);
            let finished =
                (may_resume && has_files(&raw)).then(|| self.journal.lookup(&name, &key)).flatten();
            may_resume = finished.is_some();
            let (seconds, has_compiled) = if let Some(finished) = finished {
                self.observer.note(&format!("reusing the finished training command {number}"));
                finished
            } else {
                self.observer.begin(&format!("training ({number} of {})", self.config.train.len()));
                self.folder.recreate(&raw)?;
                let ran =
                    self.run_command("training", training, &name, &raw, instrumented, None)?;
                let server_log = training.server.as_ref().map(|_| format!("{name}-server"));
                let logs = server_log.iter().chain([&name]).map(|log| self.folder.log(log));
                messages.repeat(logs, self.observer)?;
                programs.extend(ran.report.instrumented());
                let ending = (ran.seconds, ran.has_compiled());
                if ran.seconds.is_none() {
                    self.observer.note(&format!(
                        "`{}` reached its time limit and was stopped; its counts are kept",
                        training.command
                    ));
                }
                let is_served = ran.job.is_alive() || background.iter().any(Job::is_alive);
                if !has_files(&raw) && !has_files(&default) && !is_served {
                    return Err(ran.job.failure("training wrote no profile, so it ran no program of this build; check the command's path"));
                }
                background.push(ran.job);
                if !is_served {
                    self.journal.record(&name, &key, &ending)?;
                }
                ending
            };
            trained.seconds.push(seconds);
            trained.has_compiled |= has_compiled;
            if has_files(&raw) || background.iter().any(Job::is_alive) {
                merge.input(&raw, training.weight.map_or(1, u64::from));
            }
        }
        drop(background);
        messages.repeat([], self.observer)?;
        self.budget.training = self.budget.training.max(began.elapsed());
        merge.input(&default, 1);
        programs.iter().filter(|path| path.exists()).for_each(|path| _ = merge.program(path));
        Ok((merge, trained))
    }

    /// Runs the training commands again without merging raw profiles: to check a build, or to
    /// collect BOLT's counts.
    pub fn train_again(&mut self, built: &Built, title: &str) -> Result<Retraining> {
        let (raw, prefix) = (self.folder.raw("again"), format!("{}-", built.name));
        self.folder.recreate(&raw)?;
        let mut runs = Vec::new();
        for (number, training) in (1..).zip(&self.config.train) {
            self.observer.begin(&format!("{title} ({number} of {})", self.config.train.len()));
            let usual = match &self.trained {
                Some(trained) if built.stage.is_final() => trained.seconds[number - 1],
                _ => None,
            };
            let timeout = usual.map(|seconds| seconds * TIMEOUT_FACTOR + TIMEOUT_MARGIN_SECONDS);
            let log = format!("{prefix}train-{number}");
            runs.push(self.run_command("training", training, &log, &raw, built, timeout)?);
        }
        let has_compiled = runs.iter().any(Ran::has_compiled);
        // Dropping the runs stops their background processes, which may still have been printing.
        let seconds = Vec::from_iter(runs.into_iter().map(|ran| ran.seconds));
        let transcripts = self.transcripts(&prefix, &seconds)?;
        Ok(Retraining { transcripts, wrote_profile: has_files(&raw), has_compiled })
    }

    /// Reads the logs of a training run. `seconds` tells which commands ended by themselves; the
    /// others get `None`.
    pub fn transcripts(
        &self,
        prefix: &str,
        seconds: &[Option<f64>],
    ) -> Result<Vec<Option<Transcript>>> {
        let read = |number| Transcript::read(&self.folder.log(&format!("{prefix}train-{number}")));
        (1..).zip(seconds).map(|(number, ended)| ended.map(|_| read(number)).transpose()).collect()
    }

    /// Runs one command, with its server if it has one. `what` names it in errors. A command
    /// without a time limit of its own fails after `timeout` seconds.
    pub fn run_command(
        &mut self,
        what: &str,
        training: &Training,
        log: &str,
        raw: &Path,
        built: &Built,
        timeout: Option<f64>,
    ) -> Result<Ran> {
        // `make check` and `cargo run` compile too, and must do so as the build did.
        let wrapped = self.wrap(&built.stage)?;
        let runner = Runner::of(self.config, built);
        let line = |text: &str, log: &str| {
            let mut line = Line::new(&runner.apply(text), &self.folder.new_log(log)?)?;
            wrapped.enter(&mut line.command, built.calls_by_path);
            line.command
                .env("LLVM_PROFILE_FILE", raw_pattern(raw))
                .env(runner::VARIABLE, &runner.prefix)
                .env("PGOKIT_OUT", self.folder.out(&built.name));
            anyhow::Ok(line)
        };
        let run = || {
            let start_server = |text: &str| {
                let ready =
                    training.ready.as_deref().map(|it| || line(it, &format!("{log}-ready")));
                Server::start(line(text, &format!("{log}-server"))?, ready, &self.signals)
            };
            let mut server = training.server.as_deref().map(start_server).transpose()?;
            let mut job = line(&training.command, log)?.start()?;
            let limit = training.time_limit.or(timeout).map(Duration::from_secs_f64);
            let spare = self.budget.for_a_step().filter(|&spare| limit.is_none_or(|it| spare < it));
            let show = |news: &str| self.observer.detail(news);
            let ending = job.wait(&self.signals, spare.or(limit), Some(&show))?;
            server.iter_mut().try_for_each(|server| server.check(&self.signals))?;
            match ending {
                Some(_) => {
                    job.finish(what, &self.signals, None).map_err(|it| runner.explain(it))?;
                }
                None if spare.is_some() => {
                    return Err(job.failure(&format!("{what} was stopped, since --budget ran out")));
                }
                None if training.time_limit.is_some() => job.stop(),
                None => return Err(job.failure(&format!("{what} did not end"))),
            }
            Ok((job, ending.map(|ending| ending.wall.as_secs_f64())))
        };
        let outcome = run();
        let report = wrapped.finish()?;
        self.record_outputs(&report)?;
        outcome.map(|(job, seconds)| Ran { job, seconds, report })
    }
}
