//! Has a build make again what an earlier one made with other flags.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outdating {
    Removal,
    /// Under `.SECONDARY`, make does not miss an object while the archive or list that needs it is
    /// newer than its source. It does compile one that is there and older.
    OldPlaceholders,
}

impl Outdating {
    /// A file that resists makes the build compile too little, for which the caller checks.
    pub fn apply(self, made: &[PathBuf]) {
        for path in made {
            // A link is the user's. A build that writes through one goes by the age of its target.
            let _ = match path.is_symlink() {
                true => File::open(path).and_then(|file| file.set_modified(long_ago())),
                false => fs::remove_file(path),
            };
            let _ = outdate_libtool_stamp(path);
            if self == Self::OldPlaceholders {
                let _ = File::create_new(path).and_then(|file| file.set_modified(long_ago()));
            }
        }
    }
}

/// Those that the build had no use for.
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

/// Under libtool, make knows `a.lo` and not the objects `a.o` and `.libs/a.o` that it stands for.
fn outdate_libtool_stamp(object: &Path) -> Option<()> {
    let folder = object.parent().filter(|_| is_object(object))?;
    let folder = if folder.ends_with(".libs") { folder.parent()? } else { folder };
    let stamp = folder.join(object.file_name()?).with_extension("lo");
    let mut start = Vec::new();
    File::open(&stamp).ok()?.take(200).read_to_end(&mut start).ok()?;
    memchr::memmem::find(&start, b" - a libtool object file")?;
    File::open(stamp).ok()?.set_modified(long_ago()).ok()
}
