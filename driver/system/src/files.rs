//! File helpers: atomic writes, content digests, temporary files and the search for programs.

use anyhow::{Context, Result};
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempDir};

pub use pgokit_protocol::AnyPath;

/// A file that marks a folder of our compiler wrappers. Searches for the real program skip such
/// folders.
pub const WRAPPER_FOLDER_MARK: &str = ".pgokit-wrappers";

const DIGEST_BYTES: usize = 10;

/// A short hexadecimal hash of a sequence of byte strings, for use in file names.
pub fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hasher = Md5::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize()[..DIGEST_BYTES].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Whether `name` has the form of a [`digest`].
pub fn is_digest(name: &[u8]) -> bool {
    name.len() == 2 * DIGEST_BYTES && name.iter().all(u8::is_ascii_hexdigit)
}

pub fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Reads at most the first `max_bytes` of a file.
pub fn read_prefix(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes).read_to_end(&mut bytes).map(|_| bytes)
}

/// The paths of a folder's entries. A folder that cannot be read has none.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn temp_dir() -> Result<TempDir> {
    tempfile::tempdir().context("cannot create a temporary folder")
}

/// Whether the file can be read and its content passes `test`.
pub fn satisfies(path: &Path, test: impl FnOnce(&[u8]) -> bool) -> bool {
    fs::read(path).is_ok_and(|bytes| test(&bytes))
}

/// An empty file beside `path`, for [`NamedTempFile::persist`] to move there once it is complete.
pub fn temp_file_beside(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    tempfile::Builder::new()
        .prefix(".pgokit-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder.unwrap_or(Path::new(".")))
}

/// Replaces `path` atomically.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with_mode(path, bytes, 0o666)
}

pub fn write_with_mode(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let replace = || -> io::Result<()> {
        let mut temporary = temp_file_beside(path, mode)?;
        temporary.write_all(bytes)?;
        temporary.into_temp_path().persist(path).map_err(|failure| failure.error)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file whose path determines its content, unless it is there already.
pub fn write_once(path: &Path, bytes: &[u8]) -> Result<()> {
    if path.exists() {
        return Ok(());
    }
    create_folder(path.parent().unwrap_or(path))?;
    write(path, bytes)
}

/// Creates a symbolic link whose path determines its target, unless it is there already.
pub fn link_once(target: &Path, link: &Path) -> Result<()> {
    match std::os::unix::fs::symlink(target, link) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
            Err(error).with_context(|| format!("cannot create {}", link.display()))
        }
        _ => Ok(()),
    }
}

/// Sets the modification time to now, which marks an entry of a cache as used.
pub fn touch(path: &Path) -> io::Result<()> {
    File::open(path)?.set_modified(std::time::SystemTime::now())
}

/// Waits for an exclusive lock on `folder`, which is held until the result is dropped.
pub fn lock(folder: &Path) -> Result<File> {
    create_folder(folder)?;
    let path = folder.join("lock");
    let locked = File::create(&path).and_then(|file| file.lock().map(|()| file));
    locked.with_context(|| format!("cannot lock {}", path.display()))
}

/// A file's size and modification time, which show that it has changed without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    /// Nanoseconds since 1970.
    pub modified: i64,
}

impl Stamp {
    /// `None` for anything but a regular file.
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let seconds = metadata.mtime().saturating_mul(1_000_000_000);
        let modified = seconds.saturating_add(metadata.mtime_nsec());
        Some(Self { bytes: metadata.len(), modified })
    }
}

/// A file's ctime, in the unit of [`Stamp::modified`]. Unlike the modification time, `cp -p` does
/// not preserve it.
pub fn changed_at(path: &Path) -> Option<i64> {
    path.metadata().ok().map(|file| file.ctime() * 1_000_000_000 + file.ctime_nsec())
}

/// The folders of `PATH`, without those that hold our wrappers. If it is unset, they are the ones that
/// `execvp` searches.
pub fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    std::env::split_paths(&path).filter(|dir| !dir.join(WRAPPER_FOLDER_MARK).exists()).collect()
}

pub fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

/// The absolute path of the program that a shell would start for `name`. Symbolic links are not
/// resolved, since clang and rustup act on the name under which they are called.
pub fn which(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    let name = name.as_ref();
    let found = if name.as_bytes().contains(&b'/') {
        Some(PathBuf::from(name)).filter(|path| is_executable(path))
    } else {
        search_path().into_iter().map(|dir| dir.join(name)).find(|path| is_executable(path))
    };
    std::path::absolute(found?).ok()
}

/// The newest installed version of an LLVM tool whose version need not match the compiler's.
pub fn which_newest(name: &str) -> Option<PathBuf> {
    let entries = search_path().into_iter().filter_map(|dir| fs::read_dir(dir).ok()).flatten();
    let versions = entries.flatten().filter_map(|entry| {
        entry.file_name().to_str()?.strip_prefix(name)?.strip_prefix('-')?.parse::<u32>().ok()
    });
    versions.max().and_then(|major| which(format!("{name}-{major}"))).or_else(|| which(name))
}

/// The last component of a path. Empty if that is not UTF-8.
pub fn file_name(path: &(impl AsRef<OsStr> + ?Sized)) -> &str {
    Path::new(path).file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// Reads what [`store_json`] wrote. Returns `None` if the file is missing or damaged.
pub fn load_json<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub fn store_json(path: &Path, value: &impl Serialize) -> Result<()> {
    create_folder(path.parent().unwrap_or(path))?;
    write(path, &serde_json::to_vec(value)?)
}

/// Like [`write`], but the file keeps its mode, and a symbolic link stays one.
pub fn replace_content(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?;
    let permissions = fs::metadata(&path)?.permissions();
    write_with_mode(&path, bytes, permissions.mode())?;
    // The umask may have cleared some of the bits.
    Ok(fs::set_permissions(&path, permissions)?)
}

/// Writes to a path that the user chose, which may be `-`, a device or a pipe. A file with several
/// hard links is written in place, so that they all keep naming the same file.
pub fn write_output(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = match fs::symlink_metadata(path) {
        Ok(file) if file.is_file() && file.nlink() > 1 => fs::write(path, bytes),
        _ => pgokit_io::output::replace(path, |out| out.write_all(bytes)),
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}
