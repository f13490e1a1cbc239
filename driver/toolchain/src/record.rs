//! What a wrapped build made, and whether it was really built through us.

use crate::brief::{Brief, Event, events_in};
use crate::leftovers;
use crate::passes::Passes;
use crate::prospects::Prospects;
use anyhow::{Result, bail};
use pgokit_protocol::applied::ModuleReport;
use pgokit_protocol::section::{self, Record};
use pgokit_protocol::settings::COUNTED_MARK;
use pgokit_system::files::{self, AnyPath, Stamp, mentions};
use pgokit_system::text::counted;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Files as a build left them.
pub type Outputs = BTreeMap<AnyPath, Stamp>;

#[derive(Debug, Default)]
pub struct BuildRecord {
    /// How many sources or crates were compiled with the stage's flags.
    pub compiled: usize,
    pub sources: Outputs,
    /// Objects and Rust libraries.
    pub objects: Outputs,
    /// Programs and shared libraries, with those that an earlier build of this stage in this
    /// folder linked and that have not changed since.
    pub linked: Outputs,
    /// Objects and archives that went into links.
    pub link_inputs: Outputs,
    /// Whether a link named one that is not there.
    pub lacks_link_inputs: bool,
    /// When the build began, in the terms of [`Stamp::modified`].
    pub started: i64,
    pub linked_a_program: bool,
    pub used_compiler_passes: bool,
    pub ran_cargo: bool,
    /// Whether clang went without the recipe's LTO, since it ran its own passes.
    pub lacks_lto: bool,
    /// Whether BOLT has worked on any of its links.
    pub ran_bolt: bool,
    /// Why it has left one alone.
    pub bolt_refusal: Option<String>,
    pub prospects: Prospects,
    /// Each thing that the user should know, once.
    pub remarks: BTreeSet<String>,
    bypassed: BTreeMap<String, usize>,
    other_targets_sources: Vec<AnyPath>,
    linked_for_other_target: bool,
    /// Each `build-dir` of Cargo, with its target folder.
    cargo_folders: BTreeMap<AnyPath, AnyPath>,
    probed: bool,
    linked_now: Vec<AnyPath>,
    /// What our passes should have left their mark in.
    to_be_marked: Outputs,
    marked: BTreeSet<AnyPath>,
    instruments: bool,
    loose_reports: Vec<ModuleReport>,
}

fn stamped(paths: impl IntoIterator<Item = AnyPath>) -> impl Iterator<Item = (AnyPath, Stamp)> {
    paths.into_iter().filter_map(|path| Stamp::of(&path).map(|stamp| (path, stamp)))
}

impl BuildRecord {
    pub(crate) fn gather(brief: &Brief, started: i64) -> Result<Self> {
        let mut record =
            Self { started, instruments: brief.stage.instruments(), ..Self::default() };
        events_in(&brief.events).into_iter().for_each(|event| record.note(event));
        if record.ran_cargo {
            let copies =
                record.linked_now.iter().flat_map(|output| uplifted(output, &record.cargo_folders));
            record.linked_now.extend(copies.collect::<Vec<_>>());
        }
        record.linked.extend(stamped(record.linked_now.clone()));
        if brief.project.is_some() {
            record.join_earlier_links(&brief.stage.folder)?;
        }
        record.loose_reports = reports_in_folder(&brief.reports_folder());
        let removed = record.linked.keys().map(|path| brief.stage.removed_reports_file(path));
        let removed = removed.filter_map(|file| section::decode(&std::fs::read(file).ok()?).ok());
        record.loose_reports.extend(removed.flatten());
        record.prospects = Prospects::gather(&brief.reports_folder());
        if record.compiled > 0 {
            for (compiler, count) in &record.bypassed {
                record.remarks.insert(format!(
                    "{} went to {compiler} and gained nothing; have the build use clang for them",
                    counted(*count, "source file")
                ));
            }
        }
        if brief.stage.settings.is_some() {
            record.check_marks(brief.stage.passes)?;
        }
        let others = record.link_inputs.keys().filter(|input| !record.objects.contains_key(input));
        let leftovers = leftovers::remarks(
            others.map(|path| &**path),
            &brief.stage,
            record.used_compiler_passes,
        );
        record.remarks.extend(leftovers);
        Ok(record)
    }

    /// What a session that never finished has compiled and linked. Cargo keeps track of its own.
    pub fn outputs_in(events: &Path) -> Outputs {
        let mut record = Self::default();
        events_in(events).into_iter().for_each(|event| record.note(event));
        record.objects.extend(stamped(record.linked_now));
        // A call is logged before it runs, and the user may have put a file of their own there since.
        record.objects.retain(|path, _| !record.ran_cargo && is_compiled(path));
        record.objects
    }

    /// A compiler can be kept from running our passes, and may then have run its own.
    fn check_marks(&mut self, passes: Passes) -> Result<()> {
        let has_mark = |path: &&AnyPath| match self.instruments {
            true => mentions(path, COUNTED_MARK),
            false => self.marked.contains(path) || has_reports(path),
        };
        let made = self.to_be_marked.iter().filter(|(_, stamp)| stamp.modified >= self.started);
        let (marked, unmarked): (Vec<_>, Vec<_>) = made.map(|(path, _)| path).partition(has_mark);
        let Some(first) = unmarked.first() else { return Ok(()) };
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

    fn note(&mut self, event: Event) {
        match event {
            Event::Compiled { sources, objects, linked, own_passes } => {
                self.compiled += sources.len();
                self.sources.extend(stamped(sources));
                self.used_compiler_passes |= !own_passes;
                if own_passes {
                    self.to_be_marked.extend(stamped(objects.iter().cloned().chain(linked)));
                }
                self.objects.extend(stamped(objects));
            }
            Event::Linked { output, inputs, is_program } => {
                self.linked_now.push(output);
                self.linked_a_program |= is_program;
                self.lacks_link_inputs |= inputs.iter().any(|input| !input.exists());
                self.link_inputs.extend(stamped(inputs));
            }
            Event::Passed { outputs } => self.objects.extend(stamped(outputs)),
            Event::Bypassed { compiler } => *self.bypassed.entry(compiler).or_default() += 1,
            Event::OtherTarget { sources, links } => {
                self.other_targets_sources.extend(sources);
                self.linked_for_other_target |= links;
            }
            Event::CargoFolders { build, target } => drop(self.cargo_folders.insert(build, target)),
            Event::Marked(path) => drop(self.marked.insert(path)),
            Event::LaidOut => self.ran_bolt = true,
            Event::NotLaidOut(remark) => {
                self.remarks.insert(remark.clone());
                self.bolt_refusal = Some(remark);
            }
            Event::Probed => self.probed = true,
            Event::RanCargo => self.ran_cargo = true,
            Event::LacksLto(cause) => {
                self.lacks_lto = true;
                self.remarks.insert(format!("building without LTO, since {cause}"));
            }
            Event::Remark(remark) => drop(self.remarks.insert(remark)),
        }
    }

    /// A partial rebuild links only some programs, and a Cargo with nothing to do links none.
    fn join_earlier_links(&mut self, stage_folder: &Path) -> Result<()> {
        if self.linked.is_empty() && !self.ran_cargo {
            return Ok(());
        }
        let here = std::env::current_dir().unwrap_or_default();
        let note = stage_folder
            .join(format!("linked-{}.json", files::digest([here.as_os_str().as_bytes()])));
        let earlier: Vec<(AnyPath, Stamp)> = files::recall(&note).unwrap_or_default();
        self.linked
            .extend(earlier.into_iter().filter(|(path, stamp)| Stamp::of(path) == Some(*stamp)));
        files::store(&note, &self.linked.iter().collect::<Vec<_>>())
    }

    /// Whether the command only ran a configure step.
    pub fn only_configured(&self) -> bool {
        self.probed
            && self.compiled == 0
            && self.bypassed.is_empty()
            && self.linked_now.is_empty()
            && !self.is_cross_build()
    }

    /// Whether the program itself was built for another target, and not just some part that ours
    /// carries along, such as a GPU kernel.
    pub fn is_cross_build(&self) -> bool {
        let is_the_program = |source| self.linked.is_empty() || self.sources.contains_key(source);
        self.linked_for_other_target || self.other_targets_sources.iter().any(is_the_program)
    }

    /// Objects and archives below `folder` that were linked, but come from an earlier build.
    pub fn stale_inputs(&self, folder: &Path) -> Vec<&Path> {
        let old = self
            .link_inputs
            .iter()
            .filter(|(path, stamp)| stamp.modified < self.started && path.starts_with(folder));
        old.map(|(path, _)| &**path).collect()
    }

    /// Fails, saying what to change, if the build got nothing from this stage.
    pub fn check_took_effect(&self) -> Result<()> {
        // A compiler cache in front of the wrapper hides compiles, but not their results.
        let from_cache = || {
            let mut fresh =
                self.link_inputs.iter().filter(|(_, stamp)| stamp.modified >= self.started);
            fresh.any(|(path, _)| match self.instruments {
                true => mentions(path, COUNTERS_SECTION),
                false => has_reports(path),
            })
        };
        // Cargo goes by the stage, so what it finds up to date is.
        let up_to_date = self.ran_cargo && !self.linked.is_empty();
        if self.compiled > 0 || up_to_date || from_cache() {
            return Ok(());
        }
        if self.is_cross_build() {
            bail!("the build compiled only for other targets; build for x86-64 or AArch64 Linux");
        }
        if let Some(compiler) = self.bypassed.keys().next() {
            bail!(
                "the build compiled with {compiler}, and pgokit needs clang; make it use $CC and \
                 $CXX, as in `make CC=cc CXX=c++`, or configure it anew under pgokit"
            );
        }
        bail!(
            "the build compiled nothing through pgokit. If it was up to date, clean it first. If \
             it calls a compiler by its full path, make it use $CC and $CXX; for CMake or Meson, \
             configure a new build folder under pgokit"
        )
    }

    /// The programs and shared libraries that hold our counters, one path for each.
    pub fn instrumented(&self) -> Vec<PathBuf> {
        self.distinct_linked()
            .into_iter()
            .filter(|path| mentions(path, pgokit_shapes::SECTION))
            .collect()
    }

    /// [`Self::linked`], with only the shortest path of those that name one file.
    pub fn distinct_linked(&self) -> Vec<PathBuf> {
        let mut paths: Vec<PathBuf> = self.linked.keys().map(|path| path.0.clone()).collect();
        paths.sort_by_key(|path| path.as_os_str().len());
        let mut seen = BTreeSet::new();
        paths
            .retain(|path| path.metadata().is_ok_and(|file| seen.insert((file.dev(), file.ino()))));
        paths
    }

    /// What the profile-use pass said about each module. Outputs are read too, since a compiler
    /// that a cache stood in for has said nothing. A module may so turn up more than once.
    pub fn reports(&self) -> Vec<ModuleReport> {
        let outputs = self.objects.keys().map(|path| path.0.clone()).chain(self.distinct_linked());
        let stored = outputs.filter_map(|path| section::read(&std::fs::read(path).ok()?).ok());
        stored.flatten().chain(self.loose_reports.iter().cloned()).collect()
    }
}

/// Every instrumented module has this section, and the runtime alone has none.
const COUNTERS_SECTION: &str = "__llvm_prf_names";

/// Whether it is ELF or bitcode, or as empty as a compiler that was killed leaves it.
fn is_compiled(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(4).read_to_end(&mut start));
    read.is_ok() && matches!(&start[..], b"" | b"\x7fELF" | b"BC\xc0\xde")
}

/// In an object, an archive, bitcode, assembly or the text of IR.
fn has_reports(path: &Path) -> bool {
    let in_sections =
        |bytes: Vec<u8>| section::read::<ModuleReport>(&bytes).is_ok_and(|it| !it.is_empty());
    mentions(path, ModuleReport::SECTION) || std::fs::read(path).is_ok_and(in_sections)
}

pub(crate) fn reports_in_folder(folder: &Path) -> Vec<ModuleReport> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| section::decode(&std::fs::read(entry.path()).ok()?).ok())
        .flatten()
        .collect()
}

/// The names under which Cargo offers a file that rustc wrote: links beside it or one up. With a
/// `build-dir` they are at those places in the target folder, and copies if that is on another disk.
fn uplifted(output: &Path, cargo_folders: &BTreeMap<AnyPath, AnyPath>) -> Vec<AnyPath> {
    let Ok(original) = output.metadata() else { return Vec::new() };
    let moved = (cargo_folders.iter())
        .filter_map(|(build, target)| Some(target.join(output.strip_prefix(build).ok()?)));
    let places = Vec::from_iter(moved.chain((original.nlink() > 1).then(|| output.to_owned())));
    let folders = places.iter().flat_map(|place| place.ancestors().skip(1).take(2));
    let entries = folders.filter_map(|folder| std::fs::read_dir(folder).ok()).flatten().flatten();
    let is_same = |entry: &std::fs::DirEntry| match entry.metadata() {
        Ok(file) if file.dev() == original.dev() => file.ino() == original.ino(),
        Ok(file) if file.len() == original.len() => {
            std::fs::read(entry.path()).ok() == std::fs::read(output).ok()
        }
        _ => false,
    };
    entries.filter(is_same).map(|entry| AnyPath(entry.path())).collect()
}
