//! Runs the training commands.

use crate::built::Built;
use crate::config::Training;
use crate::run::Run;
use crate::runner::{self, Runner};
use anyhow::Result;
use pgokit_measure::{Job, Line, Server};
use pgokit_profdata::Merge;
use pgokit_protocol::settings::raw_pattern;
use pgokit_toolchain::Session;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

fn has_files(folder: &Path) -> bool {
    std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

impl Run<'_> {
    /// Returns the merge of what training wrote. `round` goes before the names of its files.
    pub fn train(&mut self, instrumented: &Built, round: &str) -> Result<Merge> {
        let began = Instant::now();
        // Programs that do not inherit our environment write here.
        let default = self.folder.raw(&format!("{round}default"));
        let mut merge = Merge::new();
        let mut programs: BTreeSet<PathBuf> =
            instrumented.shaped.iter().map(|path| path.0.clone()).collect();
        // What a command leaves running may serve the next ones, and ends with training.
        let mut background: Vec<Job> = Vec::new();
        let mut key = format!("{:?}", instrumented.products);
        let mut may_resume = !has_files(&default);
        self.folder.renew(&default)?;
        for (number, training) in (1..).zip(&self.config.train) {
            let name = format!("{round}train-{number}");
            let raw = self.folder.raw(&format!("{round}{number}"));
            key = pgokit_system::files::digest([key, format!("{training:?}")]);
            may_resume &= self.journal.recall::<()>(&name, &key).is_some() && has_files(&raw);
            if may_resume {
                self.observer.note(&format!("taking up the finished training command {number}"));
            } else {
                self.observer.begin(&format!("training ({number} of {})", self.config.train.len()));
                self.folder.renew(&raw)?;
                // `make check` and `cargo run` compile too, and must do so as the build did.
                let session = self.session(&instrumented.stage)?;
                let job = self.run_training(training, &name, &raw, &session, instrumented);
                let record = session.finish()?;
                self.note_made(&record)?;
                programs.extend(record.instrumented());
                background.push(job?);
                let is_served = background.iter().any(Job::is_alive);
                if let Some(job) = background
                    .last()
                    .filter(|_| !has_files(&raw) && !has_files(&default) && !is_served)
                {
                    return Err(job.failure("training wrote no profile, so it ran no program of this build; check the command's path"));
                }
                if !is_served {
                    self.journal.record(&name, &key, &())?;
                }
            }
            if has_files(&raw) || background.iter().any(Job::is_alive) {
                merge.input(&raw, training.weight.map_or(1, u64::from));
            }
        }
        drop(background);
        self.budget.training = self.budget.training.max(began.elapsed());
        merge.input(&default, 1);
        programs.iter().filter(|path| path.exists()).for_each(|path| _ = merge.program(path));
        Ok(merge)
    }

    /// For a build whose counts are not ours to collect.
    pub fn run_all_training(&self, built: &Built, round: &str) -> Result<()> {
        let session = Session::start(self.kit, &self.toolchain, &built.stage)?;
        let (count, raw) = (self.config.train.len(), self.folder.raw(round));
        let run = |(number, training)| {
            self.observer.begin(&format!("training ({number} of {count})"));
            self.run_training(training, &format!("{round}train-{number}"), &raw, &session, built)
        };
        (1..).zip(&self.config.train).map(run).collect::<Result<Vec<Job>>>().map(drop)
    }

    fn run_training(
        &self,
        training: &Training,
        name: &str,
        raw: &Path,
        session: &Session,
        built: &Built,
    ) -> Result<Job> {
        let runner = Runner::of(self.config, built);
        let line = |text: &str, log: &Path| {
            let mut line = Line::new(&runner.apply(text), log)?;
            session.enter(&mut line.command);
            line.command
                .env("LLVM_PROFILE_FILE", raw_pattern(raw))
                .env(runner::VARIABLE, &runner.prefix)
                .env("PGOKIT_OUT", self.folder.out(&built.name));
            Ok(line)
        };
        let log = self.folder.new_log(name)?;
        let start_server = |text: &str| {
            let server = line(text, &self.folder.new_log(&format!("{name}-server"))?)?;
            let ready = training.ready.as_deref().map(|ready| || line(ready, &log));
            Server::start(server, ready, &self.signals)
        };
        let mut server = training.server.as_deref().map(start_server).transpose()?;
        let mut job = line(&training.command, &log)?.start()?;
        let limit = training.time_limit.map(Duration::from_secs_f64);
        let show: &dyn Fn(&str) = &|news| self.observer.detail(news);
        let timed_out = job.wait(&self.signals, limit, Some(show))?.is_none();
        server.iter_mut().try_for_each(|server| server.check(&self.signals))?;
        if timed_out {
            self.observer.note(&format!(
                "`{}` reached its time limit and was stopped; its counts are kept",
                training.command
            ));
            job.stop();
        } else {
            job.finish("training", &self.signals, None)
                .map_err(|failure| runner.explain(failure))?;
        }
        Ok(job)
    }
}
