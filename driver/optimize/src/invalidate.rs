//! Forces a build system to remake the files that an earlier build made with other flags.

use crate::folder;
use pgokit_system::files;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Invalidation {
    Removal,
    /// Replaces each file with an empty, very old one. Under `.SECONDARY`, make does not remake a
    /// missing object while the target that needs it is newer than the source. It does remake an
    /// object that exists and is out of date.
    OldPlaceholders,
}

impl Invalidation {
    /// Errors are ignored. A file that stays makes the build compile too little, which the caller
    /// detects.
    pub fn apply(self, made: &[PathBuf]) {
        for path in made {
            // A symbolic link belongs to the user, so it stays. Its target is backdated instead.
            let _ = match path.is_symlink() {
                true => File::open(path).and_then(|file| file.set_modified(long_ago())),
                false => fs::remove_file(path),
            };
            let _ = backdate_libtool_stamp(path);
            if self == Self::OldPlaceholders {
                let _ = File::create_new(path).and_then(|file| file.set_modified(long_ago()));
            }
        }
    }
}

/// The objects in the project's CMake and Meson build folders, which look out of date for as long as
/// this lives. The user's own builds may have made them. Those that are not remade get their times
/// back, so that other build folders stay as they were.
pub struct Backdated(Vec<(PathBuf, SystemTime)>);

impl Backdated {
    pub fn objects_in(project: &Path) -> Self {
        let is_searched = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || ![".git", folder::NAME].iter().any(|it| entry.file_name() == *it)
        };
        let entries = walkdir::WalkDir::new(project).into_iter().filter_entry(is_searched);
        let objects =
            entries.flatten().filter(|it| it.file_type().is_file() && is_generated(it.path()));
        let backdate = |entry: walkdir::DirEntry| {
            let modified = entry.metadata().ok()?.modified().ok()?;
            File::open(entry.path()).ok()?.set_modified(long_ago()).ok()?;
            Some((entry.into_path(), modified))
        };
        Self(objects.filter_map(backdate).collect())
    }
}

impl Drop for Backdated {
    fn drop(&mut self) {
        for (path, modified) in &self.0 {
            if path.metadata().and_then(|it| it.modified()).is_ok_and(|it| it == long_ago()) {
                let _ = File::open(path).and_then(|file| file.set_modified(*modified));
            }
        }
    }
}

/// CMake keeps a target's objects below `CMakeFiles/TARGET.dir`, and Meson in `TARGET.p`.
fn is_generated(path: &Path) -> bool {
    let has_ending =
        |folder: &Path, ending: &str| folder.extension().is_some_and(|it| it == ending);
    let is_cmakes = |it: &Path| {
        has_ending(it, "dir") && it.parent().is_some_and(|it| it.ends_with("CMakeFiles"))
    };
    is_object(path)
        && (path.parent().is_some_and(|it| has_ending(it, "p")) || path.ancestors().any(is_cmakes))
}

/// Removes the placeholders that the build did not overwrite.
pub fn remove_placeholders(made: &[PathBuf]) {
    let is_placeholder =
        |file: fs::Metadata| file.len() == 0 && file.modified().ok() == Some(long_ago());
    for path in made.iter().filter(|path| path.metadata().is_ok_and(is_placeholder)) {
        let _ = fs::remove_file(path);
    }
}

pub fn lacks_an_object(made: &[PathBuf]) -> bool {
    made.iter().any(|path| is_object(path) && !path.exists())
}

fn is_object(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "o")
}

fn long_ago() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1)
}

/// Backdates libtool's `a.lo`. make tracks that file, and not the objects `a.o` and `.libs/a.o`
/// behind it.
fn backdate_libtool_stamp(object: &Path) -> Option<()> {
    let folder = is_object(object).then(|| object.parent())??;
    let folder = if folder.ends_with(".libs") { folder.parent()? } else { folder };
    let stamp = folder.join(object.file_name()?).with_extension("lo");
    let start = files::read_prefix(&stamp, 200).ok()?;
    memchr::memmem::find(&start, b" - a libtool object file")?;
    File::open(stamp).ok()?.set_modified(long_ago()).ok()
}
