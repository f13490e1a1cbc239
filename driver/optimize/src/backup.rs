//! Backs up the current build's files while another build's files temporarily take their paths.

use crate::folder::WorkFolder;
use anyhow::Result;
use pgokit_measure::Placed;
use pgokit_system::files;
use std::path::{Path, PathBuf};

/// Restores the files when it is dropped. They are the same inodes, with their hard links and
/// modes, unless they are on another file system than the work folder.
pub struct Backup {
    folder: PathBuf,
    files: Vec<Placed>,
}

impl Backup {
    pub fn new(work: &WorkFolder) -> Result<Self> {
        let folder = work.path().join("aside");
        work.recreate(&folder).map(|()| Self { folder, files: Vec::new() })
    }

    pub fn add(&mut self, path: &Path) -> Result<()> {
        let kept = self.folder.join(files::digest([path.as_os_str().as_encoded_bytes()]));
        if path.is_file() && !kept.exists() {
            Placed { kept: path.to_owned(), path: kept.clone() }.put_in_place()?;
            self.files.push(Placed { kept, path: path.to_owned() });
        }
        Ok(())
    }

    pub fn restore(&mut self) -> Result<()> {
        self.files.drain(..).try_for_each(|file| {
            file.put_in_place()?;
            Ok(std::fs::remove_file(&file.kept)?)
        })
    }
}

impl Drop for Backup {
    fn drop(&mut self) {
        // This is reached with files left only if the run is already failing for another reason.
        let _ = self.restore();
    }
}
