//! Runs a merge: distributes the files among threads, and combines their totals.
//!
//! The inputs are sorted first, and an input's *rank* is its index in that order. Ranks break all
//! ties, so that the result does not depend on which thread read which file.

use super::failure::FailureMode;
use super::totals::Totals;
use super::worker::{ReadOptions, Share, SharedBinaries, Worker};
use crate::error::{Error, Result};
use crate::flat::FlatRecords;
use crate::format::{Format, OLDEST_WRITTEN, since};
use crate::inputs::{self, Input};
use crate::profile::Profile;
use crate::record::{Record, ValueKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// More threads than this only wait for the disk and add memory.
const MAX_DEFAULT_THREADS: usize = 16;

/// A merge to be run. Its result does not depend on the order of the inputs or the number of
/// threads.
///
/// ```
/// use pgokit_profdata::{Format, Kind, Merge, Profile, Record};
///
/// let folder = tempfile::tempdir()?;
/// let run = folder.path().join("run.proftext");
/// let mut profile = Profile::new(Kind::ir());
/// profile.records.push(Record::new("main", 7, vec![1, 10]));
/// profile.write(&run, Format::Text)?;
///
/// let merged = Merge::new().input(&run, 1).input(&run, 2).run()?;
/// assert_eq!(merged.profile.records[0].counters, [3, 30]);
/// merged.profile.write(folder.path().join("all.profdata"), merged.format)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Merge {
    inputs: Vec<Input>,
    programs: Vec<PathBuf>,
    failure_mode: FailureMode,
    threads: usize,
    #[doc(hidden)]
    pub options: ReadOptions,
}

/// The result of a merge.
#[derive(Debug)]
#[non_exhaustive]
pub struct Merged {
    /// The sum of the inputs.
    pub profile: Profile,
    /// The functions that are not in `profile`, if the merge allowed flat records.
    #[doc(hidden)]
    pub flat: FlatRecords,
    /// The indexed format that the compilers which made the inputs can read.
    pub format: Format,
    /// How many files were added up.
    pub files: usize,
    /// Inputs and records that were left out, counts that saturated, and functions that did not
    /// agree.
    pub warnings: Vec<Error>,
    /// The inputs that could not be read.
    #[doc(hidden)]
    pub left_out: Vec<PathBuf>,
}

impl Merge {
    /// A merge without inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file, or all files below a folder. Each count is multiplied by `weight`.
    pub fn input(&mut self, path: impl AsRef<Path>, weight: u64) -> &mut Self {
        self.inputs.push(Input { path: path.as_ref().to_owned(), weight: weight.into() });
        self
    }

    /// Adds inputs whose weights may be fractions.
    #[doc(hidden)]
    pub fn inputs(&mut self, inputs: &[Input]) -> &mut Self {
        self.inputs.extend_from_slice(inputs);
        self
    }

    /// Stores the shapes of this instrumented program's functions with the result, by which
    /// `pgokit profile-use` finds them again after edits. Shapes that inputs hold are always kept.
    pub fn program(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.programs.push(path.as_ref().to_owned());
        self
    }

    /// Sets when bad inputs make the merge fail.
    pub fn failure_mode(&mut self, mode: FailureMode) -> &mut Self {
        self.failure_mode = mode;
        self
    }

    /// Sets the maximum number of threads. Zero, the default, chooses it from the number of cores.
    pub fn threads(&mut self, threads: usize) -> &mut Self {
        self.threads = threads;
        self
    }

    /// Reads and adds up the inputs.
    pub fn run(&self) -> Result<Merged> {
        self.run_with_progress(|_, _| {})
    }

    /// Like [`Self::run`]. After each file, `progress` gets the number done and the number in all.
    pub fn run_with_progress(&self, progress: impl Fn(usize, usize) + Sync) -> Result<Merged> {
        let mut files = inputs::expand(&self.inputs)?;
        // Where inputs disagree, the first in this order wins.
        files.sort_unstable();
        let (next, done, binaries) =
            (AtomicUsize::new(0), AtomicUsize::new(0), SharedBinaries::default());
        let threads = self.thread_count(files.len());
        let share = match (files.len(), threads) {
            (1, _) => Share::TheOnlyFile,
            (_, 1) => Share::AllFiles,
            _ => Share::SomeFiles,
        };
        let work = || {
            let mut worker = Worker::new(&self.options, &binaries, share);
            worker.drops_faded = files.iter().any(|input| input.weight >= 1.into());
            loop {
                let rank = next.fetch_add(1, Relaxed);
                let Some(input) = files.get(rank) else { break };
                worker.add(rank, input);
                progress(done.fetch_add(1, Relaxed) + 1, files.len());
            }
            worker.finish()
        };
        let totals = std::thread::scope(|scope| {
            // A thread that cannot be started leaves its share to the others.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
            let others: Vec<_> = (1..threads).filter_map(spawn).collect();
            others.into_iter().fold(work(), |totals, other| {
                totals.join(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })
        });
        self.finish(totals, &files)
    }

    fn thread_count(&self, files: usize) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        match self.threads {
            0 => cores().min(MAX_DEFAULT_THREADS).min(files.div_ceil(2)),
            asked => asked.min(files),
        }
    }

    fn finish(&self, mut totals: Totals, files: &[Input]) -> Result<Merged> {
        let failures: Vec<Error> = std::mem::take(&mut totals.failures).into_values().collect();
        self.failure_mode.check(&failures, files.len())?;
        let version = totals.version;
        let stored = std::mem::take(&mut totals.shapes);
        let flat = std::mem::take(&mut totals.flat);
        let (mut profile, mut conflicts) = totals.into_profile(files, self.options.trace_limits)?;
        conflicts.extend(stored.attach(&self.programs, files, &mut profile, &flat)?);
        let format = Format::Indexed(version.max(version_needed(&profile)));
        let files = files.len() - failures.len();
        Ok(Merged {
            profile,
            flat,
            format,
            files,
            left_out: failures.iter().filter_map(Error::unread_input).collect(),
            warnings: failures.into_iter().chain(conflicts).collect(),
        })
    }
}

/// The oldest indexed version that holds all counts of `profile`. Binary IDs do not raise it:
/// LLVM 13 to 15 write them in raw files, and cannot read them in indexed ones.
pub fn version_needed(profile: &Profile) -> u32 {
    let any = |test: fn(&Record) -> bool| profile.records.iter().any(test);
    let has_vtables = any(|record| !record.sites(ValueKind::VTable).is_empty());
    let needs = [
        (profile.kind.temporal, since::TRACES),
        (any(|record| !record.bitmap.is_empty()), since::BITMAPS),
        (profile.kind.loop_entries || has_vtables, since::VTABLES),
    ];
    let versions = needs.into_iter().filter_map(|(needed, version)| needed.then_some(version));
    versions.fold(OLDEST_WRITTEN, u32::max)
}

/// The records of a profile that was read from `path`, with those of one function added up.
pub fn sum_of(profile: Profile, path: &Path) -> Result<Profile> {
    let (options, binaries) = (ReadOptions::default(), SharedBinaries::default());
    let mut worker = Worker::new(&options, &binaries, Share::TheOnlyFile);
    worker.add_profile(0, profile, 1.into(), crate::impossible::CountRange::of([]));
    let files = [Input { path: path.to_owned(), weight: 1.into() }];
    Ok(worker.finish().into_profile(&files, options.trace_limits)?.0)
}
