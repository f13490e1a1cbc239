//! The journal of the steps that a run has finished. An interrupted run resumes from it, provided
//! that no input has changed.

use crate::config::{self, Config};
use crate::folder::{self, WorkFolder};
use anyhow::Result;
use pgokit_report::{BuildReport, Outputs};
use pgokit_system::files::{self, AnyPath, Stamp};
use pgokit_toolchain::{Cache, Toolchain};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// A larger project is not tracked, and always starts from the beginning.
const MAX_FILES: usize = 500_000;
const SOURCE_ENDINGS: &[&str] =
    &["c", "cc", "cpp", "cxx", "h", "hh", "hpp", "hxx", "inc", "rs", "S"];
const BUILD_VARIABLES: &[&str] = &[
    "CC",
    "CXX",
    "CFLAGS",
    "CXXFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
    "RUSTFLAGS",
    "CARGO_ENCODED_RUSTFLAGS",
];

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// A digest of the build commands, the compilers and their environment variables.
    setup: String,
    /// The files that no finished stage has changed, and all sources.
    inputs: Vec<(AnyPath, Stamp)>,
    /// For each finished step, by name: the key of its inputs, and its result.
    stages: BTreeMap<String, (String, serde_json::Value)>,
    /// The files that our builds compiled and linked. This list is kept after a run has finished.
    made: Vec<(AnyPath, Stamp)>,
}

pub struct Journal {
    path: PathBuf,
    project: PathBuf,
    stored: Stored,
    is_tracked: bool,
}

fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|ending| SOURCE_ENDINGS.iter().any(|source| ending == *source))
}

pub fn is_unchanged((path, stamp): &(AnyPath, Stamp)) -> bool {
    Stamp::of(path) == Some(*stamp)
}

pub fn project_files(project: &Path) -> impl Iterator<Item = (AnyPath, Stamp)> {
    const SKIPPED: [&str; 5] =
        [".git", ".hg", folder::NAME, config::FILE_NAME, folder::PROFILE_FILE];
    let is_searched = |entry: &walkdir::DirEntry| {
        let is_subfolder = entry.depth() > 0 && entry.file_type().is_dir();
        let is_cache = is_subfolder && entry.path().join("CACHEDIR.TAG").exists();
        !is_cache && !SKIPPED.iter().any(|name| entry.file_name() == *name)
    };
    let entries = walkdir::WalkDir::new(project).into_iter().filter_entry(is_searched);
    let files = entries.flatten().filter_map(|entry| {
        Stamp::of(entry.path()).map(|stamp| (AnyPath(entry.into_path()), stamp))
    });
    // Our own output may be redirected to a file in the project, which is not an input.
    let own_output = ["1", "2"].map(|descriptor| {
        std::fs::read_link(Path::new("/proc/self/fd").join(descriptor)).unwrap_or_default()
    });
    files.filter(move |(path, _)| !own_output.contains(&path.0)).take(MAX_FILES)
}

impl Journal {
    pub fn open(
        folder: &WorkFolder,
        config: &Config,
        toolchain: &Toolchain,
        cache: &Cache,
    ) -> Result<Self> {
        let variables: Vec<_> = BUILD_VARIABLES.iter().map(std::env::var_os).collect();
        let compilers: Vec<_> = toolchain.compilers().map(|compiler| compiler.identity()).collect();
        let commands = (&config.build, &config.clean, &config.artifacts, config.measure.is_some());
        let setup =
            files::digest([format!("{:?}", (commands, variables, compilers, cache.identity()))]);
        let mut stored: Stored = files::load_json(&folder.journal()).unwrap_or_default();
        stored.made.extend(BuildReport::outputs_in(&folder.build_log()));
        let present: Vec<_> = project_files(folder.project()).collect();
        let known: Outputs = stored.inputs.iter().cloned().collect();
        let has_new_source =
            present.iter().any(|(path, _)| is_source(path) && !known.contains_key(path));
        let is_tracked = present.len() < MAX_FILES;
        if stored.setup != setup
            || stored.stages.is_empty()
            || has_new_source
            || !stored.inputs.iter().all(is_unchanged)
        {
            stored = Stored { setup, inputs: present, stages: BTreeMap::new(), made: stored.made };
        }
        let project = folder.project().to_owned();
        let journal = Self { path: folder.journal(), project, stored, is_tracked };
        journal.save().map(|()| journal)
    }

    pub fn lookup<T: DeserializeOwned>(&self, stage: &str, key: &str) -> Option<T> {
        let (_, result) =
            self.stored.stages.get(stage).filter(|(known, _)| known == key && self.is_tracked)?;
        serde_json::from_value(result.clone()).ok()
    }

    pub fn record(&mut self, stage: &str, key: &str, result: &impl Serialize) -> Result<()> {
        let mut inputs: Outputs =
            project_files(&self.project).filter(|(path, _)| is_source(path)).collect();
        // A file that the step changed is its output, and no longer counts as an input. A source
        // keeps its old stamp, since the user may have edited it meanwhile.
        let earlier = self.stored.inputs.drain(..);
        inputs.extend(earlier.filter(|file| is_source(&file.0) || is_unchanged(file)));
        self.stored.inputs = inputs.into_iter().collect();
        let entry = (key.to_owned(), serde_json::to_value(result)?);
        self.stored.stages.insert(stage.to_owned(), entry);
        self.save()
    }

    /// Tracks the compiled sources that lie outside the project's folder as inputs too.
    pub fn record_sources(&mut self, sources: &Outputs) {
        let outside = sources.iter().filter(|(path, _)| {
            !path.starts_with(&self.project) || path.iter().any(|part| part == "..")
        });
        self.stored.inputs.extend(outside.map(|(path, stamp)| (path.clone(), *stamp)));
    }

    pub fn record_outputs(
        &mut self,
        made: impl IntoIterator<Item = (AnyPath, Stamp)>,
    ) -> Result<()> {
        self.stored.made.extend(made);
        self.save()
    }

    /// The files that our builds made, and that nothing has changed since. All builds count, since
    /// a measurement that was killed may have left any of them in place.
    pub fn made(&self) -> Vec<PathBuf> {
        let unchanged = self.stored.made.iter().filter(|file| is_unchanged(file));
        unchanged.map(|(path, _)| path.0.clone()).collect()
    }

    /// Forgets the finished steps, so that the next run trains again.
    pub fn finish(&mut self) -> Result<()> {
        self.stored.stages.clear();
        self.stored.inputs.clear();
        self.stored.made.retain(is_unchanged);
        self.save()
    }

    fn save(&self) -> Result<()> {
        files::store_json(&self.path, &self.stored)
    }
}
