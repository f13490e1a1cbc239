//! The stage configuration: a file in the temporary folder of a wrapped build, from which each
//! wrapper learns what to do and where to log.

use anyhow::{Context, Result};
use pgokit_plan::{Compiler, Stage};
use pgokit_protocol::build_log::{self, Event};
use pgokit_protocol::log;
use pgokit_system::files::{self, AnyPath};
use pgokit_system::process::BUILD_VARIABLE;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::Path;

/// The first argument with which a wrapper script calls pgokit. CMake and Meson remember the paths
/// of old scripts, so this never changes.
pub const ENTRY_ARGUMENT: &str = "__wrap";
/// Symbolic links to the running pgokit, in the build's folder.
pub const PROGRAM_LINK: &str = "pgokit";
pub const RUSTC_WRAPPER_LINK: &str = "pgokit-rustc";
/// A symbolic link to the running pgokit, in the temporary folder of one link step.
pub const LINKER_LINK: &str = "pgokit-ld";
pub const CONFIG_FILE: &str = "config.json";

pub type Environment = Vec<(OsString, OsString)>;

#[derive(Serialize, Deserialize)]
pub struct StageConfig {
    /// The build's temporary folder.
    pub folder: AnyPath,
    pub cache: AnyPath,
    pub build_log: AnyPath,
    /// The folder in which the build's links share their ThinLTO backends.
    pub backends: AnyPath,
    pub stage: Stage,
    /// The folder that a whole build runs in. A single call of a compiler has none.
    pub project: Option<AnyPath>,
    /// The LLVM version of rustc, in a build that is known to use it.
    pub rustc_llvm: Option<u32>,
    /// The clang that `cc` stands for, if there is one.
    pub clang: Option<Compiler>,
}

impl StageConfig {
    pub fn of_this_process() -> Option<Self> {
        Self::in_folder(Path::new(&std::env::var_os(BUILD_VARIABLE)?))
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
