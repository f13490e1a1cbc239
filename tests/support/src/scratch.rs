//! A folder for one test.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::thread;

use tempfile::TempDir;

use crate::folders::create_folder;
use crate::{Cmd, llvm};

/// A new, empty folder. It is removed when the test passes, and kept when it fails.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("pgokit-test-").expect("the temporary folder is writable"))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path().join(name)
    }

    /// Writes a file, and the folders that lead to it.
    #[track_caller]
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        create_folder(path.parent().expect("the file is inside the scratch folder"));
        fs::write(&path, contents).expect("the scratch folder is writable");
        path
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&self.bytes(name)).into_owned()
    }

    #[track_caller]
    pub fn bytes(&self, name: impl AsRef<Path>) -> Vec<u8> {
        let path = self.join(name);
        match fs::read(&path) {
            Ok(bytes) => bytes,
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    /// The files at any depth whose names end in `suffix`, sorted.
    pub fn files(&self, suffix: &str) -> Vec<PathBuf> {
        files_ending_in(self.path(), suffix)
    }

    /// A command that runs in this folder. `./NAME` is a program in it.
    pub fn cmd(&self, program: impl AsRef<OsStr>) -> Cmd {
        Cmd::new(program).dir(self)
    }

    pub fn sh(&self, line: &str) -> Cmd {
        Cmd::sh(line).dir(self)
    }

    pub fn llvm(&self, tool: &str, version: u32) -> Cmd {
        llvm(tool, version).dir(self)
    }
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl AsRef<Path> for Scratch {
    fn as_ref(&self) -> &Path {
        self.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.disable_cleanup(true);
            eprintln!("the test's files are kept in {}", self.path().display());
        }
    }
}

/// The files at any depth under `folder` whose names end in `suffix`, sorted.
pub fn files_ending_in(folder: &Path, suffix: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(files_ending_in(&entry.path(), suffix));
        } else if entry.file_name().to_string_lossy().ends_with(suffix) {
            found.push(entry.path());
        }
    }
    found.sort();
    found
}
