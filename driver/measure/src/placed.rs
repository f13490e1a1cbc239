//! Makes each side find its own build at the same path, since the user's command names an
//! executable by the path where it was built.
//!
//! When the sides run one after another, the file is replaced before each run. When they run
//! concurrently, each gets a bind mount in a private mount namespace.

use crate::job::{Line, SHELL};
use crate::signals::Signals;
use crate::sys;
use anyhow::{Context, Result};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// One side's build of a file. It is stored at `kept`, and must appear at `path` when that side
/// runs.
#[derive(Clone, Debug)]
pub struct Placed {
    pub kept: PathBuf,
    pub path: PathBuf,
}

impl Placed {
    /// Atomically replaces the file at `path`, with a hard link if possible and otherwise a copy.
    pub fn put_in_place(&self) -> Result<()> {
        let identity = |path: &Path| path.metadata().map(|file| (file.dev(), file.ino())).ok();
        if identity(&self.path).is_some_and(|there| Some(there) == identity(&self.kept)) {
            return Ok(());
        }
        let link_or_copy = |temporary: &Path| {
            fs::hard_link(&self.kept, temporary).or_else(|_| {
                fs::copy(&self.kept, temporary)?;
                File::open(temporary)?.set_modified(self.kept.metadata()?.modified()?)
            })
        };
        let folder = self.path.parent().unwrap_or(Path::new("."));
        let temporary = tempfile::Builder::new().prefix(".pgokit-").make_in(folder, link_or_copy);
        temporary
            .and_then(|temporary| Ok(temporary.persist(&self.path)?))
            .with_context(|| format!("cannot replace {}", self.path.display()))
    }
}

/// Bind-mounts each file at its `path`, for `command` only.
pub(crate) fn bind(command: &mut Command, files: &[Placed]) -> Result<()> {
    if !files.is_empty() {
        sys::bind_privately(command, files.iter().map(|file| (&*file.kept, &*file.path)))?;
    }
    Ok(())
}

/// Whether the system lets a command start after [`bind`].
pub(crate) fn can_bind(files: &[Placed], signals: &Signals) -> bool {
    let attempt = || -> Result<_> {
        let mut no_op = Command::new(SHELL);
        bind(no_op.args(["-c", ":"]), files)?;
        Line::of(no_op, Path::new("/dev/null")).start()?.finish("", signals, None)
    };
    files.is_empty() || attempt().is_ok()
}
