//! Writing files whole, naming them by content, and finding programs.

use anyhow::{Context, Result};
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

pub use pgokit_protocol::AnyPath;

/// Marks a folder of compiler wrappers, in which a search for a real program must not end.
pub const WRAPPER_FOLDER_MARK: &str = ".pgokit-wrappers";

const DIGEST_BYTES: usize = 10;

/// A short name for a sequence of byte strings.
pub fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hasher = Md5::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize()[..DIGEST_BYTES].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Whether [`digest`] could have given this.
pub fn is_digest(name: &[u8]) -> bool {
    name.len() == 2 * DIGEST_BYTES && name.iter().all(u8::is_ascii_hexdigit)
}

pub fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Whether the file can be read and its content passes `test`.
pub fn satisfies(path: &Path, test: impl FnOnce(&[u8]) -> bool) -> bool {
    fs::read(path).is_ok_and(|bytes| test(&bytes))
}

/// An empty file beside `path`, for [`NamedTempFile::persist`] to move there once it is complete.
pub fn draft_for(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    tempfile::Builder::new()
        .prefix(".pgokit-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder.unwrap_or(Path::new(".")))
}

/// Replaces `path` whole or not at all.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with_mode(path, bytes, 0o666)
}

pub fn write_with_mode(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let replace = || -> io::Result<()> {
        let mut draft = draft_for(path, mode)?;
        draft.write_all(bytes)?;
        draft.into_temp_path().persist(path).map_err(|failure| failure.error)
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

/// Makes a link whose path determines its target, unless it is there already.
pub fn link_once(target: &Path, link: &Path) -> Result<()> {
    match std::os::unix::fs::symlink(target, link) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
            Err(error).with_context(|| format!("cannot create {}", link.display()))
        }
        _ => Ok(()),
    }
}

/// Waits for sole use of `folder`, which lasts until the result is dropped.
pub fn lock(folder: &Path) -> Result<File> {
    create_folder(folder)?;
    let path = folder.join("lock");
    let locked = File::create(&path).and_then(|file| file.lock().map(|()| file));
    locked.with_context(|| format!("cannot lock {}", path.display()))
}

/// Tells one version of a file from the next without reading it.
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
        Some(Self {
            bytes: metadata.len(),
            modified: seconds.saturating_add(metadata.mtime_nsec()),
        })
    }
}

/// When a file was last made or changed, in the terms of [`Stamp::modified`]. Unlike that time, `cp -p`
/// does not carry this one over.
pub fn changed_at(path: &Path) -> Option<i64> {
    path.metadata().ok().map(|file| file.ctime() * 1_000_000_000 + file.ctime_nsec())
}

/// The folders of `PATH`, without those that hold our wrappers.
pub fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|dir| !dir.join(WRAPPER_FOLDER_MARK).exists()).collect()
}

pub fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

/// The absolute path of the program that a shell would start for `name`. Links stay as they are,
/// since clang and rustup go by the name under which they are called.
pub fn which(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    let name = name.as_ref();
    let found = if name.as_bytes().contains(&b'/') {
        Some(PathBuf::from(name)).filter(|path| is_executable(path))
    } else {
        search_path().into_iter().map(|dir| dir.join(name)).find(|path| is_executable(path))
    };
    std::path::absolute(found?).ok()
}

/// The newest installed version of one of LLVM's tools that serve any compiler.
pub fn which_newest(name: &str) -> Option<PathBuf> {
    let entries = search_path().into_iter().filter_map(|dir| fs::read_dir(dir).ok()).flatten();
    let versions = entries.flatten().filter_map(|entry| {
        entry.file_name().to_str()?.strip_prefix(name)?.strip_prefix('-')?.parse::<u32>().ok()
    });
    versions.max().and_then(|major| which(format!("{name}-{major}"))).or_else(|| which(name))
}

/// The last part of a path, or nothing if that is not UTF-8.
pub fn file_name(path: &(impl AsRef<OsStr> + ?Sized)) -> &str {
    Path::new(path).file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// Reads what [`store`] wrote. A missing or damaged file counts as no knowledge.
pub fn recall<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub fn store(path: &Path, value: &impl Serialize) -> Result<()> {
    create_folder(path.parent().unwrap_or(path))?;
    write(path, &serde_json::to_vec(value)?)
}

/// Like [`write`], but the file keeps its mode, and a symbolic link stays one.
pub fn replace_content(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?;
    let permissions = fs::metadata(&path)?.permissions();
    write_with_mode(&path, bytes, permissions.mode())?;
    // The umask may have taken some away.
    Ok(fs::set_permissions(&path, permissions)?)
}

/// For a path that the user chose, which may be `-`, a device or a pipe. A file with hard links is
/// written in place, so that its other names keep leading to it.
pub fn deliver(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = match fs::symlink_metadata(path) {
        Ok(file) if file.is_file() && file.nlink() > 1 => fs::write(path, bytes),
        _ => pgokit_io::output::replace(path, |out| out.write_all(bytes)),
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}
