//! Replaces files atomically, so that a reader never sees a partly written one.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

pub type Output<'a> = BufWriter<&'a mut dyn Write>;

/// Calls `fill` to write the new content of `path`. The path `-` means standard output.
///
/// The content goes to a temporary file, which is renamed to `path` once it is complete. A symbolic
/// link is followed and stays a link. A device or a pipe is written directly.
pub fn replace(
    path: &Path,
    fill: impl FnOnce(&mut Output<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let write = |target: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(64 << 10, target);
        fill(&mut out)?;
        out.flush()
    };
    if path == Path::new("-") {
        // A reader such as `head` may close the pipe early, which is not an error.
        write(&mut io::stdout().lock())
            .or_else(|e| if e.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(e) })
    } else if is_stream(path) {
        OpenOptions::new().append(true).open(path).and_then(|mut stream| write(&mut stream))
    } else {
        AtomicWriteFile::open(path.canonicalize().as_deref().unwrap_or(path))
            .and_then(|mut file| write(&mut file).and_then(|()| file.commit()))
    }
}

/// Whether `path` is a device, a pipe, or a name for an open descriptor.
fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|start| path.starts_with(start))
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

/// Whether `name` has the form of a temporary file of [`replace`]: `.NAME.XXXXXX`.
pub fn is_temporary(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    let has_random_end = name.last_chunk::<7>().is_some_and(|[dot, random @ ..]| {
        *dot == b'.' && random.iter().all(u8::is_ascii_alphanumeric)
    });
    name.starts_with(b".") && name.len() > 8 && has_random_end
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
