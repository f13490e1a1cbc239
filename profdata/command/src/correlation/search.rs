//! Finds the program that wrote a raw profile, by its build ID.

use super::program::Program;
use crate::names::hexadecimal;
use pgokit_io::Printable;
use pgokit_profdata::raw::{
    CorrelatedFunctions, Correlation, FunctionData, ProgramLookup, RawProfile,
};
use pgokit_profdata::{Error, ErrorKind, Result};
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) struct Correlator {
    /// Folders with files named `.build-id/AB/CDEF.debug`, and what to read from those.
    folders: Option<(Vec<PathBuf>, Correlation)>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    programs: Vec<Arc<Program>>,
    /// For each program that a profile came from, the counters that belong to no function.
    unexplained: BTreeMap<PathBuf, u64>,
}

impl Correlator {
    pub fn new(programs: Vec<Program>, folders: Option<(Vec<PathBuf>, Correlation)>) -> Self {
        let programs = programs.into_iter().map(Arc::new).collect();
        Self { folders, known: Mutex::new(Known { programs, ..Known::default() }) }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The warnings to print once all profiles are read, with at most `max_descriptions`
    /// incomplete descriptions for each program.
    pub fn warnings(&self, max_descriptions: usize) -> Vec<Error> {
        let mut known = self.known();
        known.programs.sort_by(|a, b| a.path.cmp(&b.path));
        let mut warnings = Vec::new();
        for program in &known.programs {
            warnings.extend(program.warnings.iter().take(max_descriptions).cloned());
            let (cause, fix) = match known.unexplained.get(&program.path) {
                Some(0) => continue,
                Some(count) => (
                    format!(
                        "{count} of its counters belong to no function that it describes, and are left out"
                    ),
                    "compile every file with the same -profile-correlate, and with -g for debug-info",
                ),
                None => (
                    "no input needed this program".into(),
                    "check that its profiles are among the inputs",
                ),
            };
            warnings
                .push(Error::new(ErrorKind::Incompatible, cause).fix(fix).in_file(&program.path));
        }
        warnings
    }

    /// The program with one of these build IDs.
    fn by_id(&self, ids: &[Vec<u8>]) -> Option<Arc<Program>> {
        let is_wanted =
            |program: &Program| program.build_id.as_ref().is_some_and(|id| ids.contains(id));
        self.known().programs.iter().find(|program| is_wanted(program)).cloned()
    }

    /// Reads the files in the folders that are named after these IDs.
    fn fetch(&self, ids: &[Vec<u8>]) -> Result<()> {
        let Some((folders, how)) = &self.folders else { return Ok(()) };
        let mut known = self.known();
        for id in ids.iter().map(|id| hexadecimal(id)) {
            let name = format!(".build-id/{}/{}.debug", &id[..2], &id[2..]);
            if let Some(path) =
                folders.iter().map(|folder| folder.join(&name)).find(|path| path.exists())
                && known.programs.iter().all(|program| program.path != path)
            {
                known.programs.push(Arc::new(Program::read(&path, *how)?));
            }
        }
        Ok(())
    }

    /// Without a build ID, a program matches if it is the only one whose counters section has the
    /// same size.
    fn by_size(&self, raw: &RawProfile, ids: &[Vec<u8>]) -> Option<Arc<Program>> {
        let known = self.known();
        let mut fitting = known.programs.iter().filter(|program| {
            ids.is_empty() && program.counter_bytes() == raw.counters.rest().len() as u64
        });
        let first = fitting.next()?;
        fitting.next().is_none().then(|| first.clone())
    }

    fn not_found(&self, raw: &RawProfile, ids: &[Vec<u8>], how: Correlation) -> Error {
        let describe = |id: Option<&Vec<u8>>, bytes| match id {
            Some(id) => format!("build ID {}", hexadecimal(id)),
            None => format!("no build ID and {bytes} bytes of counters"),
        };
        let wanted = describe(ids.first(), raw.counters.rest().len() as u64);
        let mut cause = format!("this profile is from a program with {wanted}");
        if self.folders.is_none() {
            for program in &self.known().programs {
                let found = describe(program.build_id.as_ref(), program.counter_bytes());
                cause += &format!(", but {} has {found}", Printable::path(&program.path));
            }
        }
        for folder in self.folders.iter().flat_map(|(folders, _)| folders) {
            cause += &format!(", which is not in {}", Printable::path(&folder.join(".build-id")));
        }
        Error::new(ErrorKind::Incompatible, cause)
            .fix(format!("pass the build that wrote it with {}", how.option()))
    }
}

impl ProgramLookup for Correlator {
    fn correlate(&self, raw: &RawProfile) -> Result<Option<CorrelatedFunctions>> {
        let ids = raw.binary_ids()?;
        if raw.correlation.is_some() {
            self.fetch(&ids)?;
        }
        // If only some of a program's files were built for correlation, its profile looks complete.
        let program = match (self.by_id(&ids), raw.correlation) {
            (Some(program), _) => program,
            (None, None) => return Ok(None),
            (None, Some(how)) => {
                self.by_size(raw, &ids).ok_or_else(|| self.not_found(raw, &ids, how))?
            }
        };
        let bytes = raw.counters.rest().len() as u64;
        if bytes != program.counter_bytes() {
            let (path, expected) = (Printable::path(&program.path), program.counter_bytes());
            let cause =
                format!("this profile has {bytes} bytes of counters, but {path} has {expected}");
            let error = Error::new(ErrorKind::Incompatible, cause);
            return Err(error.fix("pass the build that wrote it"));
        }
        let functions = program.functions_for(raw);
        let own = raw.functions().map(|(function, _)| function);
        let count = unexplained(raw, own.chain(functions.iter().copied()));
        self.known().unexplained.insert(program.path.clone(), count);
        Ok(Some(CorrelatedFunctions { functions, names: program.names.clone() }))
    }
}

/// The number of counters that have counted and belong to none of `functions`.
fn unexplained(raw: &RawProfile, functions: impl Iterator<Item = FunctionData>) -> u64 {
    // With single-byte coverage, the zero padding between functions looks like blocks that ran.
    if raw.kind.single_byte_coverage {
        return 0;
    }
    let mut counters: Vec<u64> = raw.counters.endian.words(raw.counters.rest()).collect();
    let mut ranges: Vec<_> = functions
        .map(|function| (function.counters_at as usize / 8, function.counter_count as usize))
        .collect();
    ranges.sort_unstable();
    let mut done = 0;
    for (start, count) in ranges {
        let end = start.saturating_add(count).min(counters.len()).max(done);
        counters[start.clamp(done, end)..end].fill(0);
        done = end;
    }
    counters.iter().filter(|&&count| count != 0).count() as u64
}

impl fmt::Debug for Correlator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Correlator").field("folders", &self.folders).finish_non_exhaustive()
    }
}
