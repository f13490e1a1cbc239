//! Collects what a wrapped build produced, and checks that its compiles really went through pgokit.

use crate::stale_objects;
use crate::summary::Summary;
use crate::uplift::uplifted;
use anyhow::{Result, bail};
use pgokit_objfile::{contents, marks, names};
use pgokit_plan::{Passes, Stage};
use pgokit_profdata::Record;
use pgokit_protocol::applied::ModuleReport;
use pgokit_protocol::build_log::{self, Event};
use pgokit_protocol::section;
use pgokit_system::files::{self, AnyPath, Stamp};
use pgokit_system::text::counted;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Files with their size and modification time at the end of a build.
pub type Outputs = BTreeMap<AnyPath, Stamp>;

#[derive(Debug, Default)]
pub struct BuildReport {
    /// How many sources or crates were compiled with the stage's flags.
    pub compiled: usize,
    pub sources: Outputs,
    /// Objects and Rust libraries.
    pub objects: Outputs,
    /// Programs and shared libraries, including those that an earlier build of this stage in this
    /// folder linked and that have not changed since.
    pub linked: Outputs,
    /// Objects and archives that went into links.
    pub link_inputs: Outputs,
    /// Whether a link named an input that does not exist.
    pub lacks_link_inputs: bool,
    /// When the build began, in the unit of [`Stamp::modified`].
    pub started: i64,
    /// Whether the build tool rebuilds by itself when the stage changes, as Cargo and Bazel do.
    pub tracks_stage: bool,
    /// Whether a compiler was called by its full path.
    pub calls_by_path: bool,
    /// Whether clang went without the recipe's LTO, since it ran its own passes.
    pub lacks_lto: bool,
    /// Whether BOLT has worked on any of the links.
    pub ran_bolt: bool,
    /// Whether our allocator went into any of them.
    pub has_allocator: bool,
    /// Whether some of the code keeps per-thread counters from working.
    pub needs_atomic_counters: bool,
    /// Why BOLT skipped a linked file, if it did.
    pub bolt_refusal: Option<String>,
    /// What the profile-use pass did. A module may be listed more than once.
    pub modules: Vec<ModuleReport>,
    /// Remarks for the user, without duplicates.
    pub remarks: BTreeSet<String>,
    used_compiler_passes: bool,
    /// How many sources went to each compiler that we cannot use.
    unsupported: BTreeMap<String, usize>,
    other_targets_sources: Vec<AnyPath>,
    linked_for_other_target: bool,
    /// The targets without a runtime of ours to which the build applies its profile.
    targets: BTreeSet<String>,
    /// The `other_target` of the modules in programs and shared libraries.
    linked_targets: BTreeSet<Option<String>>,
    /// Each `build-dir` of Cargo, with its target folder.
    cargo_folders: BTreeMap<AnyPath, AnyPath>,
    ran_configure_checks: bool,
    linked_now: Vec<AnyPath>,
    /// The encoded reports in each output.
    output_reports: BTreeMap<AnyPath, Vec<u8>>,
    /// Whether each output that should show our passes' mark does.
    marks: BTreeMap<AnyPath, bool>,
}

fn stamped(paths: impl IntoIterator<Item = AnyPath>) -> impl Iterator<Item = (AnyPath, Stamp)> {
    paths.into_iter().filter_map(|path| Stamp::of(&path).map(|stamp| (path, stamp)))
}

impl BuildReport {
    /// Adds up the events in the log, without the checks of [`Self::of_build`].
    pub fn of_log(log: &Path) -> Self {
        let mut report = Self::default();
        build_log::read(log).into_iter().for_each(|event| report.add(event));
        report
    }

    /// For a build of `stage` that has ended. `project` is its folder, unless it was a single call.
    pub fn of_build(
        log: &Path,
        stage: &Stage,
        project: Option<&Path>,
        started: i64,
    ) -> Result<Self> {
        let mut report = Self { started, ..Self::of_log(log) };
        if report.tracks_stage {
            let copies =
                report.linked_now.iter().flat_map(|it| uplifted(it, &report.cargo_folders));
            report.linked_now.extend(Vec::from_iter(copies));
        }
        report.linked.extend(stamped(report.linked_now.clone()));
        if let Some(project) = project {
            report.add_earlier_links(stage, project)?;
        }
        let outputs = std::mem::take(&mut report.output_reports).into_iter();
        let distinct = outputs.map(|(path, reports)| (report.linked.contains_key(&path), reports));
        for (is_linked, reports) in BTreeSet::from_iter(distinct) {
            let modules: Vec<ModuleReport> = section::decode(&reports).unwrap_or_default();
            if is_linked {
                report.linked_targets.extend(modules.iter().map(|it| it.other_target.clone()));
            }
            report.modules.extend(modules);
        }
        if report.compiled > 0 {
            for (compiler, count) in &report.unsupported {
                report.remarks.insert(format!(
                    "{} went to {compiler} and gained nothing; have the build use clang for them",
                    counted(*count, "source file")
                ));
            }
        }
        report.check_marks(stage.passes)?;
        let older = report.link_inputs.keys().filter(|input| !report.objects.contains_key(input));
        let stale_objects =
            stale_objects::remarks(older.map(|it| &**it), stage, report.used_compiler_passes);
        report.remarks.extend(stale_objects);
        Ok(report)
    }

    /// What a build that was killed has compiled and linked. Cargo keeps track of its own outputs.
    pub fn outputs_in(log: &Path) -> Outputs {
        let mut report = Self::of_log(log);
        report.objects.extend(stamped(report.linked_now));
        // A call is logged before it runs, and the user may have put a file of their own there
        // since.
        report.objects.retain(|path, _| !report.tracks_stage && is_compiled(path));
        report.objects
    }

    fn add(&mut self, event: Event) {
        match event {
            Event::Compile { sources, objects, own_passes } => {
                self.compiled += sources.len();
                self.sources.extend(stamped(sources));
                self.objects.extend(stamped(objects));
                self.used_compiler_passes |= !own_passes;
            }
            Event::Link { output, inputs } => {
                self.linked_now.push(output);
                self.lacks_link_inputs |= inputs.iter().any(|input| !input.exists());
                self.link_inputs.extend(stamped(inputs));
            }
            Event::PassThrough { outputs } => self.objects.extend(stamped(outputs)),
            Event::UnsupportedCompiler { name, sources } => {
                *self.unsupported.entry(name).or_default() += sources;
            }
            Event::OtherTarget { sources, links } => {
                self.other_targets_sources.extend(sources);
                self.linked_for_other_target |= links;
            }
            Event::ForTarget(name) => drop(self.targets.insert(name)),
            Event::ConfigureCheck => self.ran_configure_checks = true,
            Event::TracksStage => self.tracks_stage = true,
            Event::CalledByPath => self.calls_by_path = true,
            Event::CargoFolders { build, target } => drop(self.cargo_folders.insert(build, target)),
            Event::Applied(report) => {
                self.modules.extend(section::decode(&report).unwrap_or_default())
            }
            Event::OutputReports { output, reports } => {
                drop(self.output_reports.insert(output, reports))
            }
            Event::OutputChecked { output, has_mark } => drop(self.marks.insert(output, has_mark)),
            Event::NeedsAtomicCounters(output) => {
                if !std::mem::replace(&mut self.needs_atomic_counters, true) {
                    self.remarks.insert(format!(
                        "{} uses GS or sets FS, so all of its program needs --counters atomic",
                        output.display()
                    ));
                }
            }
            Event::Bolt(Ok(())) => self.ran_bolt = true,
            Event::Bolt(Err(refusal)) => {
                self.remarks.insert(refusal.clone());
                self.bolt_refusal = Some(refusal);
            }
            Event::Allocator(licence) => {
                self.has_allocator = true;
                self.remarks.insert(format!(
                    "mimalloc is linked in, so ship its MIT licence with the program: {}",
                    licence.display()
                ));
            }
            Event::LacksLto(cause) => {
                self.lacks_lto = true;
                self.remarks.insert(format!("building without LTO, since {cause}"));
            }
            Event::Remark(remark) => drop(self.remarks.insert(remark)),
        }
    }

    /// Warns of outputs that lack the mark of our passes. A flag or a wrapper can keep the compiler
    /// from running them, and it may then have run LLVM's instead.
    fn check_marks(&mut self, passes: Passes) -> Result<()> {
        let is_new = |path: &Path| Stamp::of(path).is_some_and(|it| it.modified >= self.started);
        let outputs = self.marks.iter().filter(|(path, _)| is_new(path));
        let (marked, unmarked): (Vec<_>, Vec<_>) = outputs.partition(|(_, has_mark)| **has_mark);
        let Some((first, _)) = unmarked.first() else { return Ok(()) };
        let remark = format!(
            "pgokit's passes did not run for {}, such as {}; look for a flag like \
             -disable-llvm-passes, or a compiler wrapper that drops arguments or LD_PRELOAD",
            counted(unmarked.len(), "file"),
            first.display()
        );
        if marked.is_empty() && passes == Passes::Own {
            bail!(remark);
        }
        self.remarks.insert(remark);
        Ok(())
    }

    /// A partial rebuild links only some programs, and a Cargo with nothing to do links none. So
    /// the stage remembers what earlier builds in this project and for these targets have linked,
    /// with the reports in it.
    fn add_earlier_links(&mut self, stage: &Stage, project: &Path) -> Result<()> {
        if self.linked.is_empty() && !self.tracks_stage {
            return Ok(());
        }
        let targets = self.targets.iter().map(String::as_bytes);
        let key = files::digest([project.as_os_str().as_bytes()].into_iter().chain(targets));
        let file = stage.folder.join(format!("linked-{key}"));
        let stored = std::fs::read(&file).unwrap_or_default();
        let earlier: Vec<(AnyPath, Stamp, &[u8])> =
            postcard::from_bytes(&stored).unwrap_or_default();
        for (path, stamp, reports) in earlier {
            if Stamp::of(&path) == Some(stamp) {
                self.output_reports.entry(path.clone()).or_insert_with(|| reports.to_vec());
                self.linked.insert(path, stamp);
            }
        }
        let reports = |path| self.output_reports.get(path).map_or(&[][..], Vec::as_slice);
        let links =
            Vec::from_iter(self.linked.iter().map(|(path, stamp)| (path, stamp, reports(path))));
        files::write(&file, &postcard::to_stdvec(&links)?)
    }

    /// Whether the command only ran a configure step.
    pub fn only_configured(&self) -> bool {
        self.ran_configure_checks
            && self.compiled == 0
            && self.unsupported.is_empty()
            && self.linked_now.is_empty()
            && !self.is_cross_build()
    }

    /// Whether the program itself was built for an unsupported target, rather than just an embedded
    /// part of it such as a GPU kernel.
    pub fn is_cross_build(&self) -> bool {
        let is_the_program = |source| self.linked.is_empty() || self.sources.contains_key(source);
        self.linked_for_other_target || self.other_targets_sources.iter().any(is_the_program)
    }

    /// Objects and archives below `folder` that were linked, but that a compiler made in an earlier
    /// build. What an assembler or `objcopy` made is the same in every stage.
    pub fn stale_inputs(&self, folder: &Path) -> Vec<&Path> {
        let old = self.link_inputs.iter().filter(|(_, stamp)| stamp.modified < self.started);
        let own = old.map(|(path, _)| &**path).filter(|path| path.starts_with(folder));
        own.filter(|path| files::satisfies(path, marks::is_from_compiler)).collect()
    }

    /// Fails, with advice, if no code was compiled with this stage's flags.
    pub fn check_took_effect(&self, stage: &Stage) -> Result<()> {
        // A compiler cache in front of the wrapper hides compiles, but not their results.
        let has_stage = |bytes: &[u8]| match stage.instruments() {
            true => marks::has_counters(bytes),
            false => contents::section(bytes, names::APPLIED).is_ok_and(|it| !it.is_empty()),
        };
        let mut fresh = self.link_inputs.iter().filter(|(_, stamp)| stamp.modified >= self.started);
        let mut from_cache = || fresh.any(|(path, _)| files::satisfies(path, has_stage));
        // What such a tool finds up to date was built with this stage.
        let up_to_date = self.tracks_stage && !self.linked.is_empty();
        if self.compiled > 0 || up_to_date || from_cache() {
            return Ok(());
        }
        if self.is_cross_build() {
            let fix = match stage.has_counters() {
                true => "train on x86-64 or AArch64 Linux, and use that profile for them",
                false => "a profile applies to programs, and not to kernels for a GPU or BPF",
            };
            bail!("the build compiled only for other targets; {fix}");
        }
        if let Some(compiler) = self.unsupported.keys().next() {
            bail!(
                "the build compiled with {compiler}, and pgokit needs clang; make it use $CC and \
                 $CXX, as in `make CC=cc CXX=c++`, or configure it anew under pgokit"
            );
        }
        if self.tracks_stage && self.cargo_folders.is_empty() {
            bail!(
                "Bazel built no program or shared library that shows pgokit's work; name one among \
                 its targets"
            );
        }
        bail!(
            "the build compiled nothing through pgokit. If it was up to date, clean it first. If \
             it clears the environment and calls the compiler by its full path, give it the \
             compilers that `pgokit stage` writes"
        )
    }

    /// The programs and shared libraries that hold our counters, one path for each.
    pub fn instrumented(&self) -> Vec<PathBuf> {
        let has_shapes = |bytes: &[u8]| marks::mentions(bytes, names::SHAPES);
        self.distinct_linked().into_iter().filter(|it| files::satisfies(it, has_shapes)).collect()
    }

    /// The paths of [`Self::linked`]. Of several links to one file, only the shortest path is kept.
    pub fn distinct_linked(&self) -> Vec<PathBuf> {
        let mut paths: Vec<PathBuf> = self.linked.keys().map(|path| path.0.clone()).collect();
        paths.sort_by_key(|path| path.as_os_str().len());
        let mut seen = BTreeSet::new();
        paths.retain(|path| path.metadata().is_ok_and(|it| seen.insert((it.dev(), it.ino()))));
        paths
    }

    /// There is no summary where the compiler's own passes applied the profile. A build for several
    /// targets gets that of the target to which the least applies, so that no other can hide it.
    /// Targets that only have code which was not trained, such as a build tool, are passed over.
    pub fn summary(&self, records: &[Record]) -> Option<Summary> {
        let cross_build = self.is_cross_build();
        if self.modules.is_empty() && !(cross_build && self.compiled == 0) {
            return None;
        }
        let mut by_target: BTreeMap<&Option<String>, Vec<&ModuleReport>> = BTreeMap::new();
        self.modules.iter().for_each(|it| by_target.entry(&it.other_target).or_default().push(it));
        let has_several = by_target.len() > 1;
        let summaries = by_target.into_iter().map(|(target, modules)| {
            let is_linked = match has_several {
                true => self.linked_targets.contains(target),
                false => !self.linked.is_empty(),
            };
            Summary { target: target.clone(), ..Summary::new(records, modules, is_linked) }
        });
        let rank = |it: &Summary| (it.is_foreign || it.counts == 0, it.applied_percent.to_bits());
        let least = summaries.min_by_key(rank);
        let none = || Summary::new(records, [], !self.linked.is_empty());
        Some(Summary { cross_build, ..least.unwrap_or_else(none) })
    }
}

/// Whether the file is ELF or bitcode, or is empty as it may be after a compiler was killed.
fn is_compiled(path: &Path) -> bool {
    let Ok(start) = files::read_prefix(path, 4) else { return false };
    start.is_empty() || contents::is_elf(&start) || contents::is_bitcode(&start)
}
