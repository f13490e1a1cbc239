//! The temporary folder of one wrapped build, through which wrappers learn the stage and report back.

use crate::stage::Stage;
use anyhow::{Context, Result};
use pgokit_protocol::log;
use pgokit_system::files::{self, AnyPath};
use pgokit_system::process::SESSION_VARIABLE;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

/// The first argument with which a wrapper script calls pgokit. Scripts outlive the pgokit that
/// wrote them, so this never changes.
pub(crate) const ENTRY_ARGUMENT: &str = "__wrap";
/// Links to the running pgokit, in the session's folder.
pub(crate) const PROGRAM_LINK: &str = "pgokit";
pub(crate) const RUSTC_WRAPPER_LINK: &str = "pgokit-rustc";
/// The same, in the folder of one link.
pub(crate) const LINKER_LINK: &str = "pgokit-ld";
pub(crate) const BRIEF_FILE: &str = "brief.json";

pub(crate) type Environment = Vec<(OsString, OsString)>;

/// All that a wrapper needs to know.
#[derive(Serialize, Deserialize)]
pub(crate) struct Brief {
    pub folder: AnyPath,
    pub cache: AnyPath,
    /// The file that wrappers log to.
    pub events: AnyPath,
    pub stage: Stage,
    /// The folder that a whole build runs in. A single call of a compiler has none.
    pub project: Option<AnyPath>,
    /// The LLVM version of rustc, in a build that is known to use it.
    pub rustc_llvm: Option<u32>,
}

impl Brief {
    pub fn of_this_process() -> Option<Self> {
        Self::in_folder(Path::new(&std::env::var_os(SESSION_VARIABLE)?))
    }

    pub fn in_folder(folder: &Path) -> Option<Self> {
        files::recall(&folder.join(BRIEF_FILE))
    }

    /// One appending write, which other wrappers cannot cut into.
    pub fn log(&self, event: &Event) -> Result<()> {
        log::line(|| format!("{event:?}"));
        let mut line = serde_json::to_vec(event)?;
        line.push(b'\n');
        let path = &self.events;
        let log = std::fs::File::options().append(true).create(true).open(path);
        log.and_then(|mut log| log.write_all(&line))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn reports_folder(&self) -> PathBuf {
        self.folder.join("reports")
    }
}

pub(crate) fn events_in(file: &Path) -> Vec<Event> {
    let log = std::fs::read(file).unwrap_or_default();
    let lines = log.split(|&byte| byte == b'\n');
    lines.filter_map(|line| serde_json::from_slice(line).ok()).collect()
}

/// What a wrapper logs, before it becomes the compiler. Paths are absolute.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Event {
    Compiled {
        sources: Vec<AnyPath>,
        objects: Vec<AnyPath>,
        /// What the same call linked them into.
        linked: Vec<AnyPath>,
        own_passes: bool,
    },
    Linked {
        output: AnyPath,
        inputs: Vec<AnyPath>,
        is_program: bool,
    },
    /// Made by the build, with nothing added: assembled code, or the result of `-r`.
    Passed {
        outputs: Vec<AnyPath>,
    },
    /// Source went to a compiler that we cannot work with.
    Bypassed {
        compiler: String,
    },
    /// For a target that our passes do not serve.
    OtherTarget {
        sources: Vec<AnyPath>,
        links: bool,
    },
    /// An output had the sections of our passes, whatever the build has done with it since.
    Marked(AnyPath),
    /// BOLT has worked on a linked file.
    LaidOut,
    /// Why it has not.
    NotLaidOut(String),
    Probed,
    RanCargo,
    /// Cargo has rustc write below `build`, and offers the results below `target`.
    CargoFolders {
        build: AnyPath,
        target: AnyPath,
    },
    /// Why a compile takes no part in the recipe's LTO.
    LacksLto(String),
    Remark(String),
}
