//! The stage configuration: a file in the temporary folder of a wrapped build, from which each
//! wrapper learns what to do and where to log.

use anyhow::{Context, Result};
use pgokit_plan::{Compiler, Stage};
use pgokit_protocol::build_log::{self, Event};
use pgokit_protocol::log;
use pgokit_system::files::{self, AnyPath};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// A symbolic link to the running pgokit, in the build's folder.
pub const RUSTC_WRAPPER_LINK: &str = "pgokit-rustc";
/// A symbolic link to the running pgokit, in the temporary folder of one link step.
pub const LINKER_LINK: &str = "pgokit-ld";
const CONFIG_FILE: &str = "config.json";

pub type Environment = Vec<(OsString, OsString)>;

#[derive(Default, Serialize, Deserialize)]
pub struct StageConfig {
    /// The build's temporary folder.
    pub folder: AnyPath,
    pub cache: AnyPath,
    pub build_log: AnyPath,
    /// The folder in which the build's links share their ThinLTO backends.
    pub backends: AnyPath,
    /// The folder of the object cache, if the build has one.
    pub objects: Option<AnyPath>,
    pub stage: Stage,
    /// The folder that a whole build runs in. A single call of a compiler has none.
    pub project: Option<AnyPath>,
    /// The LLVM version of rustc, in a build that is known to use it.
    pub rustc_llvm: Option<u32>,
    /// The clang that `cc` stands for, if there is one.
    pub clang: Option<Compiler>,
    /// Set in a call from a sealed stage.
    pub prepared: Option<Prepared>,
}

/// What a sealed stage has worked out for its clang beforehand, since a call has no lasting cache.
#[derive(Serialize, Deserialize)]
pub struct Prepared {
    /// The [`Compiler::version`] that our passes have been tried in.
    pub version: String,
    /// The flags for which `standard_library` has the bitcode of the extern templates.
    pub library_flags: Vec<String>,
    pub standard_library: Option<AnyPath>,
    pub c_interface: Option<AnyPath>,
}

impl StageConfig {
    /// One whose files are in a new temporary folder. It has no cache and no stage yet.
    pub fn temporary() -> Result<(TempDir, Self)> {
        let temporary = tempfile::Builder::new().prefix("pgokit-").tempdir();
        let temporary = temporary.context("cannot create a temporary folder; check TMPDIR")?;
        let folder = std::path::absolute(temporary.path())?;
        let [build_log, backends] = ["build-log", "lto"].map(|name| AnyPath(folder.join(name)));
        Ok((temporary, Self { folder: AnyPath(folder), build_log, backends, ..Self::default() }))
    }

    /// Also starts an empty build log.
    pub fn store(&self) -> Result<()> {
        files::write(&self.build_log, b"")?;
        files::store_json(&self.file(), self)
    }

    pub fn file(&self) -> PathBuf {
        self.folder.join(CONFIG_FILE)
    }

    pub fn prepared_for(&self, compiler: &Compiler) -> Option<&Prepared> {
        self.prepared.as_ref().filter(|prepared| prepared.version == compiler.version)
    }

    pub fn in_folder(folder: &Path) -> Option<Self> {
        files::load_json(&folder.join(CONFIG_FILE))
    }

    pub fn log(&self, event: &Event) -> Result<()> {
        if !matches!(event, Event::OutputReports { .. }) {
            log::line(|| format!("{event:?}"));
        }
        build_log::append(&self.build_log, event)
            .with_context(|| format!("cannot write {}", self.build_log.display()))
    }
}
