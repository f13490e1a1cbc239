//! Keeps the files of the build in place safe while another build's stand at their paths.

use crate::folder::WorkFolder;
use anyhow::Result;
use pgokit_measure::Placed;
use pgokit_system::files;
use std::path::{Path, PathBuf};

/// Puts the files back when it is dropped. They are the very same ones, with their links and modes,
/// unless they lie on another file system.
pub struct SetAside {
    folder: PathBuf,
    files: Vec<Placed>,
}

impl SetAside {
    pub fn new(work: &WorkFolder) -> Result<Self> {
        let folder = work.path().join("aside");
        work.renew(&folder).map(|()| Self { folder, files: Vec::new() })
    }

    pub fn add(&mut self, path: &Path) -> Result<()> {
        let kept = self.folder.join(files::digest([path.as_os_str().as_encoded_bytes()]));
        if path.is_file() && !kept.exists() {
            Placed { kept: path.to_owned(), path: kept.clone() }.put_in_place()?;
            self.files.push(Placed { kept, path: path.to_owned() });
        }
        Ok(())
    }

    pub fn put_back(&mut self) -> Result<()> {
        self.files.drain(..).try_for_each(|file| {
            file.put_in_place()?;
            Ok(std::fs::remove_file(&file.kept)?)
        })
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        // The run is already failing for another cause.
        let _ = self.put_back();
    }
}
