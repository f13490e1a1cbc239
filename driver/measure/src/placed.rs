//! Lets the sides find different files at one path, since a command names a program where it was
//! built. Runs in turn have the file replaced. Runs side by side each get a view of their own.

use crate::job::{Line, SHELL};
use crate::signals::Signals;
use crate::sys;
use anyhow::{Context, Result};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A file that a side is to find at `path`, where the other sides find theirs.
#[derive(Clone, Debug)]
pub struct Placed {
    pub kept: PathBuf,
    pub path: PathBuf,
}

impl Placed {
    /// Replaces the file at `path` whole, by a hard link where that can be made.
    pub fn put_in_place(&self) -> Result<()> {
        let identity = |path: &Path| path.metadata().map(|file| (file.dev(), file.ino())).ok();
        if identity(&self.path).is_some_and(|there| Some(there) == identity(&self.kept)) {
            return Ok(());
        }
        let link_or_copy = |draft: &Path| {
            fs::hard_link(&self.kept, draft).or_else(|_| {
                fs::copy(&self.kept, draft)?;
                File::open(draft)?.set_modified(self.kept.metadata()?.modified()?)
            })
        };
        let folder = self.path.parent().unwrap_or(Path::new("."));
        let draft = tempfile::Builder::new().prefix(".pgokit-").make_in(folder, link_or_copy);
        draft
            .and_then(|draft| Ok(draft.persist(&self.path)?))
            .with_context(|| format!("cannot replace {}", self.path.display()))
    }
}

/// Has `command`, and no other, see these files in their places.
pub(crate) fn bind(command: &mut Command, files: &[Placed]) -> Result<()> {
    if !files.is_empty() {
        sys::bind_privately(command, files.iter().map(|file| (&*file.kept, &*file.path)))?;
    }
    Ok(())
}

/// Whether the system lets a command start after [`bind`].
pub(crate) fn can_bind(files: &[Placed], signals: &Signals) -> bool {
    let attempt = || -> Result<_> {
        let mut nothing = Command::new(SHELL);
        bind(nothing.args(["-c", ":"]), files)?;
        Line::of(nothing, Path::new("/dev/null")).start()?.finish("", signals, None)
    };
    files.is_empty() || attempt().is_ok()
}
