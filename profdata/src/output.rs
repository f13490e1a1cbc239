//! Replaces a file whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// How files begin that are not in place yet. A merge of a folder passes over them.
pub(crate) const TEMPORARY_PREFIX: &str = ".pgokit-tmp-";

pub(crate) type Output<'a> = BufWriter<&'a mut dyn Write>;

/// Has `fill` write the new content of `path`, or standard output for `-`.
///
/// The content goes to a new file that takes the old one's name when it is complete. A link stays
/// a link, and a device or a pipe is written in place.
pub(crate) fn replace(
    path: &Path,
    fill: impl FnOnce(&mut Output<'_>) -> io::Result<()>,
) -> Result<()> {
    let write = |target: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(64 << 10, target);
        fill(&mut out)?;
        out.flush()
    };
    let written = if path == Path::new("-") {
        // A reader such as `head` may stop listening.
        write(&mut io::stdout().lock())
            .or_else(|e| if e.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(e) })
    } else if let Some(target) = file_behind(path) {
        replace_file(&target, |file| write(file))
    } else {
        OpenOptions::new().append(true).open(path).and_then(|mut device| write(&mut device))
    };
    written.map_err(|error| Error::writing(path, &error))
}

/// The regular file, present or not, that `path` leads to. `None` for anything else, and for
/// names like `/dev/stdout` that stand for an open descriptor.
fn file_behind(path: &Path) -> Option<PathBuf> {
    const MAX_LINKS: usize = 40;
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return None;
    }
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        if path.starts_with("/proc") || path.starts_with("/dev/fd") {
            return None;
        }
        let Ok(target) = fs::read_link(&path) else { return Some(path) };
        path = folder_of(&path).join(target);
    }
    None
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn replace_file(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let create = |path: &Path| OpenOptions::new().write(true).create_new(true).open(path);
    let mut temporary =
        tempfile::Builder::new().prefix(TEMPORARY_PREFIX).make_in(folder_of(path), create)?;
    if let Ok(old) = fs::metadata(path) {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    write(temporary.as_file_mut())?;
    // Some file systems report a full disk only now.
    temporary.as_file().sync_data()?;
    temporary.persist(path).map(drop).map_err(|failure| failure.error)
}
