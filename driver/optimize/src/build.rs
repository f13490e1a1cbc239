//! Runs one build of the project, and keeps copies of what it linked.

use crate::built::Built;
use crate::invalidate::{self, Backdated, Invalidation};
use crate::journal::is_unchanged;
use crate::objects::Objects;
use crate::run::Run;
use anyhow::{Context, Result, bail, ensure};
use pgokit_measure::{Job, Line};
use pgokit_objfile::contents;
use pgokit_plan::Stage;
use pgokit_report::summary::Summary;
use pgokit_report::{BuildReport, Estimates, Outputs};
use pgokit_system::files::{self, AnyPath, Stamp};
use pgokit_system::text;
use pgokit_toolchain::{InputProfile, Mode};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Instant;

/// Copies a file atomically, with its permissions and its modification time.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let copied = || -> std::io::Result<()> {
        let temporary = files::temp_file_beside(to, 0o600)?.into_temp_path();
        fs::copy(from, &temporary)?;
        File::open(&temporary)?.set_modified(fs::metadata(from)?.modified()?)?;
        Ok(temporary.persist(to)?)
    };
    copied().with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

/// The target of `path` if that is a symbolic link. Builds are swapped at the paths of their
/// products, and that must not replace a link.
fn link_target(path: &Path) -> AnyPath {
    let target = path.is_symlink().then(|| path.canonicalize().ok()).flatten();
    AnyPath(target.unwrap_or_else(|| path.to_owned()))
}

impl Run<'_> {
    /// Runs the build, unless an interrupted run has already finished it. `profile` is the one that
    /// `stage` applies.
    pub fn build(
        &mut self,
        name: &str,
        stage: &Stage,
        profile: Option<&InputProfile>,
    ) -> Result<Built> {
        let is_usable = |built: &Built| match name {
            "baseline" => self.folder.copies(name).exists(),
            _ => {
                self.in_place.as_deref().is_none_or(|in_place| in_place == name)
                    && built.products.iter().all(is_unchanged)
            }
        };
        if let Some(built) = self.journal.lookup(name, stage.key()).filter(is_usable) {
            let note = format!("reusing the finished {name} build, whose inputs are unchanged");
            self.observer.note(&note);
            return Ok(built);
        }
        self.observer.begin(&format!("building the {name} program"));
        let is_first = self.in_place.replace(name.to_owned()).is_none();
        let _backdated = is_first.then(|| Backdated::objects_in(self.folder.project()));
        let report = match self.link_again(name, stage)? {
            Some(report) => report,
            None => self.compile_and_link(name, stage)?,
        };
        let summary = profile.and_then(|profile| report.summary(profile.records()));
        let built = self.keep(name, stage, &report, summary)?;
        self.objects = Objects::of(&built, &report);
        self.journal.record_sources(&report.sources);
        self.journal.record(name, stage.key(), &built)?;
        Ok(built)
    }

    /// Leaves a build without the profile in place.
    pub fn build_without_profile(&mut self) -> Result<Built> {
        self.build("plain", &self.stage(&Mode::Plain)?, None)
    }

    /// Has the build link the objects that are in place, if they fit the stage. `None` if they do not, or
    /// if the build does not simply link them again.
    fn link_again(&mut self, name: &str, stage: &Stage) -> Result<Option<BuildReport>> {
        let Some(objects) = self.objects.take().filter(|objects| objects.fit_stage(stage)) else {
            return Ok(None);
        };
        let began = Instant::now();
        // These include the programs that training and the checks have linked.
        let mut linked = self.journal.made();
        let header = |path: &Path| files::read_prefix(path, 64).unwrap_or_default();
        linked.retain(|path| contents::is_linked_elf(&header(path)));
        let (report, outcome) = self.clean_and_build(name, stage, &linked, None)?;
        self.signals.check()?;
        if outcome.is_err() || !objects.were_relinked_by(&report) {
            self.budget.link = Some(self.budget.build + began.elapsed());
            return Ok(None);
        }
        self.budget.link = self.budget.link.max(Some(began.elapsed()));
        report.remarks.iter().for_each(|remark| self.observer.note(remark));
        Ok(Some(report))
    }

    fn compile_and_link(&mut self, name: &str, stage: &Stage) -> Result<BuildReport> {
        let began = Instant::now();
        let report = self.run_build(name, stage)?;
        let longest = match stage.instruments_cspgo() {
            true => self.budget.cspgo_build.get_or_insert_default(),
            false => &mut self.budget.build,
        };
        *longest = began.elapsed().max(*longest);
        report.check_took_effect(stage)?;
        self.check_all_was_rebuilt(&report).map(|()| report)
    }

    fn run_build(&mut self, name: &str, stage: &Stage) -> Result<BuildReport> {
        let (mut made, clean) = (self.journal.made(), self.config.clean.as_deref());
        let (mut report, mut outcome) = self.clean_and_build(name, stage, &made, clean)?;
        if self.invalidation == Invalidation::Removal
            && invalidate::lacks_an_object(&made)
            && self.has_skipped_work(&report, outcome.is_ok())
        {
            self.signals.check()?;
            self.observer.note(
                "the build did not remake the removed files, so it runs again with old, empty ones",
            );
            self.invalidation = Invalidation::OldPlaceholders;
            made.extend(self.journal.made());
            (report, outcome) = self.clean_and_build(name, stage, &made, clean)?;
        }
        report.remarks.iter().for_each(|remark| self.observer.note(remark));
        outcome.map(|()| report)
    }

    fn has_skipped_work(&self, report: &BuildReport, has_succeeded: bool) -> bool {
        let lacks_files =
            if has_succeeded { report.linked.is_empty() } else { report.lacks_link_inputs };
        !report.tracks_stage
            && (lacks_files || !report.stale_inputs(self.folder.project()).is_empty())
    }

    /// Runs `clean`, removes what was `made`, and builds. The report is returned even if the build fails, together with that
    /// outcome.
    fn clean_and_build(
        &mut self,
        name: &str,
        stage: &Stage,
        made: &[PathBuf],
        clean: Option<&str>,
    ) -> Result<(BuildReport, Result<()>)> {
        let log = self.folder.new_log(name)?;
        // Cleaning may have a build system configure itself again, which must find the same
        // compilers.
        let wrapped = self.wrap(stage)?;
        let start = |text: &str| {
            let mut line = Line::new(text, &log)?;
            wrapped.enter(&mut line.command, true);
            // What the build itself runs is not training.
            line.command.env("LLVM_PROFILE_FILE", "/dev/null");
            line.start()
        };
        if let Some(clean) = clean {
            self.clean(start(clean)?, made.is_empty(), &log)?;
        }
        self.invalidation.apply(made);
        let outcome =
            self.finish(start(self.config.build.as_deref().unwrap_or_default())?, "the build");
        invalidate::remove_placeholders(made);
        let report = wrapped.finish()?;
        self.record_outputs(&report)?;
        Ok((report, outcome))
    }

    fn finish(&self, mut job: Job, what: &str) -> Result<()> {
        let show = |news: &str| self.observer.detail(news);
        if job.wait(&self.signals, self.budget.for_a_step(), Some(&show))?.is_none() {
            job.stop();
            return Err(job.failure(&format!("{what} was stopped, since --budget ran out")));
        }
        job.finish(what, &self.signals, None)?;
        job.detach();
        Ok(())
    }

    /// Tolerates a failure before the first build, since a project that has never been built often
    /// cannot be cleaned.
    fn clean(&self, mut job: Job, is_first_build: bool, log: &Path) -> Result<()> {
        let ending = job.wait(&self.signals, None, Some(&|news| self.observer.detail(news)))?;
        // Higher codes are the shell's, for a command that it could not run or that was killed.
        let has_refused =
            ending.and_then(|it| it.status.code()).is_some_and(|code| (1..126).contains(&code));
        if !(is_first_build && has_refused) {
            return self.finish(job, "the clean command");
        }
        self.observer.note(&format!(
            "the clean command failed, as it may before a first build; its output is in {}",
            log.display()
        ));
        Ok(())
    }

    /// Records the files that the build made, which must be removed before the next stage. Cargo
    /// and Bazel need none of that, since they rebuild when the stage changes.
    pub fn record_outputs(&mut self, report: &BuildReport) -> Result<()> {
        let is_new = |stamp: &Stamp| !report.tracks_stage && stamp.modified >= report.started;
        let made = report.objects.iter().chain(&report.linked).filter(|(_, stamp)| is_new(stamp));
        self.journal.record_outputs(made.map(|(path, stamp)| (path.clone(), *stamp)))?;
        files::write(&self.folder.build_log(), b"")
    }

    fn check_all_was_rebuilt(&self, report: &BuildReport) -> Result<()> {
        let stale = report.stale_inputs(self.folder.project());
        if report.tracks_stage || stale.is_empty() {
            return Ok(());
        }
        let (count, first) = (text::counted(stale.len(), "file"), stale[0].display());
        let fact = format!("the build linked {count} that it did not compile, such as {first}");
        if self.config.clean.is_none() {
            bail!(
                "{fact}; pass --clean with a command that removes old objects, or `true` if these are prebuilt"
            );
        }
        self.observer
            .note(&format!("{fact}; they gain nothing unless the clean command removes them"));
        Ok(())
    }

    fn keep(
        &self,
        name: &str,
        stage: &Stage,
        report: &BuildReport,
        summary: Option<Summary>,
    ) -> Result<Built> {
        let mut products =
            Outputs::from_iter(report.linked.iter().map(|(it, stamp)| (link_target(it), *stamp)));
        let mut main_products = Vec::new();
        for artifact in &self.config.artifacts {
            let stamp = Stamp::of(artifact).with_context(|| {
                format!("the build left no file {}; check --artifact", artifact.display())
            })?;
            let path = AnyPath(std::path::absolute(artifact)?);
            let clashes = |other: &AnyPath| other.file_name() == path.file_name() && *other != path;
            ensure!(
                !main_products.iter().any(clashes),
                "two artifacts are named like {}, and $PGOKIT_OUT can hold only one; rename one in the build",
                artifact.display()
            );
            // An artifact that the build did not write belongs to the user, such as a settings
            // file, and is not swapped.
            if files::changed_at(&path) >= Some(report.started) {
                products.insert(link_target(&path), stamp);
            }
            main_products.push(path);
        }
        if main_products.is_empty() {
            main_products = report.distinct_linked().into_iter().map(AnyPath).collect();
        }
        let built = Built {
            name: name.to_owned(),
            stage: stage.clone(),
            products: products.into_iter().collect(),
            main_products,
            shaped: report.instrumented().into_iter().map(AnyPath).collect(),
            started: report.started,
            tracks_stage: report.tracks_stage,
            calls_by_path: report.calls_by_path,
            lacks_lto: report.lacks_lto && !report.tracks_stage,
            ran_bolt: report.ran_bolt,
            has_allocator: report.has_allocator,
            needs_atomic_counters: report.needs_atomic_counters,
            bolt_refusal: report.bolt_refusal.clone(),
            estimates: Estimates::of(&report.modules),
            summary,
        };
        self.keep_copies(&built).map(|()| built)
    }

    /// Fills the build's `$PGOKIT_OUT`, and copies the products that a measurement or a check will
    /// have to swap back in.
    fn keep_copies(&self, built: &Built) -> Result<()> {
        let out = self.folder.out(&built.name);
        self.folder.recreate(&out)?;
        for path in built.main_products.iter().rev() {
            copy(path, &out.join(path.file_name().unwrap_or_default()))?;
        }
        self.folder.recreate(&self.folder.copies(&built.name))?;
        let is_swapped_in = match built.stage.is_final() {
            true => self.config.measure.is_some(),
            false => built.stage.instruments() && self.config.rerun != Some(false),
        };
        if !is_swapped_in {
            return Ok(());
        }
        built.products.iter().try_for_each(|(path, _)| copy(path, &self.copy_of(built, path)))
    }

    /// The path at which the copy of one of a build's products is kept.
    pub fn copy_of(&self, built: &Built, product: &Path) -> PathBuf {
        let name = files::digest([link_target(product).as_os_str().as_encoded_bytes()]);
        self.folder.copies(&built.name).join(name)
    }
}
