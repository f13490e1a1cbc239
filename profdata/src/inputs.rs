//! Expands input directories into the files below them.

use crate::error::{Error, ErrorKind, Result};
use crate::weight::Weight;
use pgokit_io::output::is_temporary;
use std::fs;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Input {
    pub path: PathBuf,
    pub weight: Weight,
}

pub fn expand(inputs: &[Input]) -> Result<Vec<Input>> {
    let mut files = Vec::new();
    for Input { path, weight } in inputs {
        let is_folder = path != Path::new("-")
            && fs::metadata(path).map_err(|error| Error::reading(path, &error))?.is_dir();
        let found = if is_folder { files_below(path)? } else { vec![path.clone()] };
        files.extend(found.into_iter().map(|path| Input { path, weight: *weight }));
    }
    if !files.is_empty() {
        return Ok(files);
    }
    Err(match inputs.first() {
        Some(folder) => Error::new(ErrorKind::NoInput, "this folder holds no files")
            .fix("run the instrumented program first, and check where it writes")
            .in_file(&folder.path),
        None => Error::new(ErrorKind::NoInput, "no input files specified")
            .fix("name files or folders, or a list of them with -f"),
    })
}

/// The regular files in a folder and below it, sorted. Links are followed, but no folder twice.
pub fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut seen = foldhash::HashSet::default();
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| {
        !entry.file_type().is_dir()
            || entry.path().canonicalize().map_or(true, |real| seen.insert(real))
    }) {
        match entry {
            Ok(file) if file.file_type().is_file() && !is_temporary(file.file_name()) => {
                files.push(file.into_path());
            }
            Ok(_) => {}
            // Dangling links and link cycles hide no file, so they are ignored.
            Err(error) if error.path().is_some_and(|link| link.is_symlink() && !link.exists()) => {}
            Err(error) => {
                if let Some(cause) = error.io_error() {
                    return Err(Error::reading(error.path().unwrap_or(folder), cause));
                }
            }
        }
    }
    Ok(files)
}
