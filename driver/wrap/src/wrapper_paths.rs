//! Replaces the paths of our wrappers with those of the real compilers in `.pc` files and
//! `*-config` scripts, which a project installs to tell its users how it was built.
//!
//! CMake and some configure scripts record the compiler's full path, which under pgokit points into
//! the user's cache.

use crate::config::StageConfig;
use crate::shims;
use pgokit_system::files;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const ENDINGS: [&str; 3] = [".pc", "-config", "Config.sh"];
/// Only the first so many files of a project are looked at.
const MAX_FILES: usize = 500_000;
const MAX_BYTES: u64 = 1 << 20;

/// By its first link the project has been configured, but has installed nothing yet.
pub(crate) fn remove_at_first_link(config: &StageConfig) {
    if std::fs::File::create_new(config.folder.join("has-linked")).is_ok() {
        remove(config);
    }
}

/// This runs in every stage, since a later stage may consider an installed copy up to date. A file
/// that cannot be changed is skipped.
pub(crate) fn remove(config: &StageConfig) {
    let Some(project) = &config.project else { return };
    let wrappers = shims::folder_in(&config.cache).join("");
    let is_searched = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_bytes().starts_with(b".")
    };
    let entries = walkdir::WalkDir::new(project).into_iter().filter_entry(is_searched);
    for entry in entries.flatten().take(MAX_FILES) {
        let name = entry.file_name().as_bytes();
        if entry.file_type().is_file() && ENDINGS.iter().any(|it| name.ends_with(it.as_bytes())) {
            remove_from(entry.path(), wrappers.as_os_str().as_bytes());
        }
    }
}

fn remove_from(file: &Path, wrappers: &[u8]) -> Option<()> {
    let modified = file.metadata().ok().filter(|it| it.len() <= MAX_BYTES)?.modified().ok()?;
    let old = std::fs::read(file).ok().filter(|bytes| !bytes.contains(&0))?;
    let (mut new, mut done) = (Vec::new(), 0);
    for start in memchr::memmem::find_iter(&old, wrappers) {
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"/+-_.".contains(byte);
        let rest = start + wrappers.len();
        let end = rest + old[rest..].iter().take_while(is_in_name).count();
        let compiler = shims::unwrapped(OsStr::from_bytes(&old[start..end]).into());
        new.extend(old.get(done..start)?.iter().chain(compiler.as_os_str().as_bytes()));
        done = end;
    }
    new.extend(&old[done..]);
    if new != old {
        files::write_output(file, &new).ok()?;
        // Keep the modification time, or make would rebuild what depends on the file.
        std::fs::File::open(file).ok()?.set_modified(modified).ok()?;
    }
    Some(())
}
