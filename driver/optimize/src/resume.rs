//! What a run has finished, so that the next one can take up from there if nothing has changed.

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
    /// Of the commands, the compilers and their variables.
    setup: String,
    /// The files that no finished stage has changed, and all sources.
    inputs: Vec<(AnyPath, Stamp)>,
    /// Each stage's name, with what it depended on and what came of it.
    stages: BTreeMap<String, (String, serde_json::Value)>,
    /// What our builds compiled and linked. This outlasts a finished run.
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
    let is_ours_or_a_cache = |entry: &walkdir::DirEntry| {
        [".git", ".hg", folder::NAME, config::FILE_NAME, folder::PROFILE_FILE]
            .iter()
            .any(|name| entry.file_name() == *name)
            || entry.depth() > 0
                && entry.file_type().is_dir()
                && entry.path().join("CACHEDIR.TAG").exists()
    };
    let entries = walkdir::WalkDir::new(project)
        .into_iter()
        .filter_entry(move |entry| !is_ours_or_a_cache(entry));
    let files = entries.flatten().filter_map(|entry| {
        Stamp::of(entry.path()).map(|stamp| (AnyPath(entry.into_path()), stamp))
    });
    // A terminal's output may be redirected into the project.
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
        let parts = (
            &config.build,
            &config.clean,
            &config.artifacts,
            config.measure.is_some(),
            variables,
            compilers,
            cache.identity(),
        );
        let setup = files::digest([format!("{parts:?}")]);
        let mut stored: Stored = files::recall(&folder.journal()).unwrap_or_default();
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
        let journal = Self {
            path: folder.journal(),
            project: folder.project().to_owned(),
            stored,
            is_tracked,
        };
        journal.save().map(|()| journal)
    }

    pub fn recall<T: DeserializeOwned>(&self, stage: &str, key: &str) -> Option<T> {
        let (_, result) =
            self.stored.stages.get(stage).filter(|(known, _)| known == key && self.is_tracked)?;
        serde_json::from_value(result.clone()).ok()
    }

    pub fn record(&mut self, stage: &str, key: &str, result: &impl Serialize) -> Result<()> {
        let mut inputs: Outputs =
            project_files(&self.project).filter(|(path, _)| is_source(path)).collect();
        // What the stage changed is its output. A source keeps its old stamp, since the user may have edited it.
        inputs.extend(
            self.stored.inputs.drain(..).filter(|file| is_source(&file.0) || is_unchanged(file)),
        );
        self.stored.inputs = inputs.into_iter().collect();
        self.stored
            .stages
            .insert(stage.to_owned(), (key.to_owned(), serde_json::to_value(result)?));
        self.save()
    }

    /// Sources may lie outside the project's folder.
    pub fn note_sources(&mut self, sources: &Outputs) {
        let outside = sources.iter().filter(|(path, _)| {
            !path.starts_with(&self.project) || path.iter().any(|part| part == "..")
        });
        self.stored.inputs.extend(outside.map(|(path, stamp)| (path.clone(), *stamp)));
    }

    pub fn note_made(&mut self, made: impl IntoIterator<Item = (AnyPath, Stamp)>) -> Result<()> {
        self.stored.made.extend(made);
        self.save()
    }

    /// What our builds made, as far as nothing else has changed it. A measurement that was killed may
    /// have left any of the builds in place.
    pub fn made(&self) -> Vec<PathBuf> {
        self.stored
            .made
            .iter()
            .filter(|file| is_unchanged(file))
            .map(|(path, _)| path.0.clone())
            .collect()
    }

    /// The next run is to train afresh.
    pub fn finish(&mut self) -> Result<()> {
        self.stored.stages.clear();
        self.stored.inputs.clear();
        self.stored.made.retain(is_unchanged);
        self.save()
    }

    fn save(&self) -> Result<()> {
        files::store(&self.path, &self.stored)
    }
}
