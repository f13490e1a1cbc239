//! One build of the project, and the copies that are kept of it.

use crate::built::Built;
use crate::outdate::{self, Outdating};
use crate::resume::is_unchanged;
use crate::run::Run;
use anyhow::{Context, Result, bail, ensure};
use pgokit_measure::{Job, Line};
use pgokit_plan::Stage;
use pgokit_report::summary::Summary;
use pgokit_report::{BuildReport, Estimates, Outputs};
use pgokit_system::files::{self, AnyPath, Stamp};
use pgokit_system::text;
use pgokit_toolchain::{InputProfile, Mode};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Instant;

/// Copies a file whole or not at all, with its permissions and its time.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let copied = || -> std::io::Result<()> {
        let draft = files::draft_for(to, 0o600)?.into_temp_path();
        fs::copy(from, &draft)?;
        File::open(&draft)?.set_modified(fs::metadata(from)?.modified()?)?;
        Ok(draft.persist(to)?)
    };
    copied().with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

/// Builds are swapped at the paths of their products, which must leave a symbolic link as it is.
fn behind_link(path: &Path) -> AnyPath {
    let target = path.is_symlink().then(|| path.canonicalize().ok()).flatten();
    AnyPath(target.unwrap_or_else(|| path.to_owned()))
}

impl Run<'_> {
    /// `profile` is the one that `stage` applies.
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
        if let Some(built) = self.journal.recall(name, stage.key()).filter(is_usable) {
            self.observer
                .note(&format!("taking up the finished {name} build, whose inputs are unchanged"));
            return Ok(built);
        }
        self.observer.begin(&format!("building the {name} program"));
        self.in_place = Some(name.to_owned());
        let began = Instant::now();
        let report = self.run_build(name, stage)?;
        let longest = match stage.instruments_cspgo() {
            true => self.budget.cspgo_build.get_or_insert_default(),
            false => &mut self.budget.build,
        };
        *longest = began.elapsed().max(*longest);
        report.check_took_effect(stage)?;
        self.check_all_was_rebuilt(&report)?;
        let summary = profile.and_then(|profile| report.summary(profile.records()));
        let built = self.keep(name, stage, &report, summary)?;
        self.journal.note_sources(&report.sources);
        self.journal.record(name, stage.key(), &built)?;
        Ok(built)
    }

    /// Leaves a build without the profile in place.
    pub fn build_plainly(&mut self) -> Result<Built> {
        self.build("plain", &self.stage(&Mode::Plain)?, None)
    }

    fn run_build(&mut self, name: &str, stage: &Stage) -> Result<BuildReport> {
        let mut made = self.journal.made();
        let (mut report, mut outcome) = self.build_anew(name, stage, &made)?;
        if self.outdating == Outdating::Removal
            && outdate::lacks_an_object(&made)
            && self.has_skipped_work(&report, outcome.is_ok())
        {
            self.signals.check()?;
            self.observer.note(
                "the build does not miss files that were removed, so it runs again with old, empty ones",
            );
            self.outdating = Outdating::OldPlaceholders;
            made.extend(self.journal.made());
            (report, outcome) = self.build_anew(name, stage, &made)?;
        }
        report.remarks.iter().for_each(|remark| self.observer.note(remark));
        outcome.map(|()| report)
    }

    fn has_skipped_work(&self, report: &BuildReport, has_succeeded: bool) -> bool {
        let lacks_files =
            if has_succeeded { report.linked.is_empty() } else { report.lacks_link_inputs };
        !report.ran_cargo && (lacks_files || !report.stale_inputs(self.folder.project()).is_empty())
    }

    /// Gives the report even of a build that failed.
    fn build_anew(
        &mut self,
        name: &str,
        stage: &Stage,
        made: &[PathBuf],
    ) -> Result<(BuildReport, Result<()>)> {
        let log = self.folder.new_log(name)?;
        // Cleaning may have a build system configure itself again, which must find the same compilers.
        let wrapped = self.wrap(stage)?;
        let start = |text: &str| {
            let mut line = Line::new(text, &log)?;
            wrapped.enter(&mut line.command);
            // What the build itself runs is not training.
            line.command.env("LLVM_PROFILE_FILE", "/dev/null");
            line.start()
        };
        if let Some(clean) = &self.config.clean {
            self.clean(start(clean)?, made.is_empty(), &log)?;
        }
        self.outdating.apply(made);
        let outcome =
            self.finish(start(self.config.build.as_deref().unwrap_or_default())?, "the build");
        outdate::remove_placeholders(made);
        let report = wrapped.finish()?;
        self.note_made(&report)?;
        Ok((report, outcome))
    }

    fn finish(&self, mut job: Job, what: &str) -> Result<()> {
        job.finish(what, &self.signals, Some(&|news| self.observer.detail(news)))?;
        job.let_go();
        Ok(())
    }

    /// A project that has never been built often cannot be cleaned either.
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

    /// Cargo rebuilds by itself when the stage changes. Other builds need these files removed.
    pub fn note_made(&mut self, report: &BuildReport) -> Result<()> {
        let made = report
            .objects
            .iter()
            .chain(&report.linked)
            .filter(|(_, stamp)| !report.ran_cargo && stamp.modified >= report.started);
        self.journal.note_made(made.map(|(path, stamp)| (path.clone(), *stamp)))?;
        files::write(&self.folder.build_log(), b"")
    }

    fn check_all_was_rebuilt(&self, report: &BuildReport) -> Result<()> {
        let stale = report.stale_inputs(self.folder.project());
        let Some(first) = stale.first().filter(|_| !report.ran_cargo) else { return Ok(()) };
        let fact = format!(
            "the build linked {} that it did not compile, such as {}",
            text::counted(stale.len(), "file"),
            first.display()
        );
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
            Outputs::from_iter(report.linked.iter().map(|(it, stamp)| (behind_link(it), *stamp)));
        let mut main_products = Vec::new();
        for artifact in &self.config.artifacts {
            let stamp = Stamp::of(artifact).with_context(|| {
                format!("the build left no file {}; check --artifact", artifact.display())
            })?;
            let path = AnyPath(std::path::absolute(artifact)?);
            ensure!(
                !main_products
                    .iter()
                    .any(|other: &AnyPath| other.file_name() == path.file_name() && *other != path),
                "two artifacts are named like {}, and $PGOKIT_OUT can hold only one; rename one in the build",
                artifact.display()
            );
            // Any other is the user's, such as a file of settings.
            if files::changed_at(&path) >= Some(report.started) {
                products.insert(behind_link(&path), stamp);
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
            ran_cargo: report.ran_cargo,
            lacks_lto: report.lacks_lto && !report.ran_cargo,
            ran_bolt: report.ran_bolt,
            bolt_refusal: report.bolt_refusal.clone(),
            estimates: Estimates::of(&report.modules),
            summary,
        };
        self.keep_copies(&built).map(|()| built)
    }

    /// Fills the build's `$PGOKIT_OUT`, and keeps what a measurement or a check has to put back.
    fn keep_copies(&self, built: &Built) -> Result<()> {
        let out = self.folder.out(&built.name);
        self.folder.renew(&out)?;
        for path in built.main_products.iter().rev() {
            copy(path, &out.join(path.file_name().unwrap_or_default()))?;
        }
        self.folder.renew(&self.folder.copies(&built.name))?;
        let is_put_back = match built.stage.is_final() {
            true => self.config.measure.is_some(),
            false => built.stage.instruments() && self.config.rerun != Some(false),
        };
        if !is_put_back {
            return Ok(());
        }
        built.products.iter().try_for_each(|(path, _)| copy(path, &self.copy_of(built, path)))
    }

    /// Where the copy of one of a measured build's products is.
    pub fn copy_of(&self, built: &Built, product: &Path) -> PathBuf {
        self.folder
            .copies(&built.name)
            .join(files::digest([behind_link(product).as_os_str().as_encoded_bytes()]))
    }
}
