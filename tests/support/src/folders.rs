//! Folders that outlive one test.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// The root of the checkout.
pub fn repository() -> &'static Path {
    let support = Path::new(env!("CARGO_MANIFEST_DIR"));
    support.ancestors().nth(2).expect("the kit is in tests/support")
}

/// A folder under Cargo's target folder that all tests share, and that stays between runs.
pub fn shared_folder(name: &str) -> PathBuf {
    let folder = target_folder().join("testkit").join(name);
    create_folder(&folder);
    folder
}

fn target_folder() -> PathBuf {
    let program = env::current_exe().expect("the running program has a path");
    let marked = program.ancestors().find(|folder| folder.join("CACHEDIR.TAG").exists());
    marked.map_or_else(|| repository().join("target"), Path::to_path_buf)
}

/// Waits until no other thread or process holds `path`, and holds it until the result is dropped.
#[must_use]
pub fn lock(path: &Path) -> File {
    let mut name = path.as_os_str().to_owned();
    name.push(".lock");
    create_folder(path.parent().expect("a locked path is inside a folder"));
    File::create(&name)
        .and_then(|file| file.lock().map(|()| file))
        .unwrap_or_else(|error| panic!("cannot lock {}: {error}", path.display()))
}

pub(crate) fn create_folder(folder: &Path) {
    fs::create_dir_all(folder)
        .unwrap_or_else(|error| panic!("cannot create {}: {error}", folder.display()));
}
