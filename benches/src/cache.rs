//! Results that take long to make, kept in folders that several benchmarks may use at once.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{self, Path, PathBuf};
use std::{env, io};

use pgokit_testkit::{lock, shared_folder};

const FINISHED: &str = ".finished";

/// `PGOKIT_BENCH_DIR`, or else a folder under Cargo's target folder. It is safe to delete.
pub fn cache_folder() -> PathBuf {
    match env::var_os("PGOKIT_BENCH_DIR").filter(|folder| !folder.is_empty()) {
        Some(folder) => path::absolute(folder).expect("the current folder exists"),
        None => shared_folder("bench"),
    }
}

/// The folder for `name` and `key`. If it is not there yet, `fill` gets it empty.
pub fn cached(name: &str, key: impl Hash, fill: impl FnOnce(&Path)) -> PathBuf {
    let entry = Entry::new(name, key);
    if let Some(claim) = entry.claim() {
        fill(&entry.folder);
        claim.finish();
    }
    entry.folder
}

pub(crate) struct Entry {
    pub folder: PathBuf,
}

/// The right to fill an entry. Unless it is finished, the next user starts afresh.
pub(crate) struct Claim {
    marker: PathBuf,
    _lock: File,
}

impl Entry {
    pub fn new(name: &str, key: impl Hash) -> Self {
        Self { folder: cache_folder().join(format!("{name}-{:016x}", digest(key))) }
    }

    /// Waits for whoever is filling the entry. `None` if it is finished.
    pub fn claim(&self) -> Option<Claim> {
        let claim = Claim { marker: self.folder.join(FINISHED), _lock: lock(&self.folder) };
        if claim.marker.exists() {
            return None;
        }
        if self.folder.exists() {
            or_panic(fs::remove_dir_all(&self.folder), &self.folder);
        }
        or_panic(fs::create_dir(&self.folder), &self.folder);
        Some(claim)
    }
}

impl Claim {
    pub fn finish(self) {
        write(&self.marker, "");
    }
}

pub(crate) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(crate) fn file_digest(path: &Path) -> u64 {
    digest(or_panic(fs::read(path), path))
}

pub(crate) fn write(path: &Path, text: &str) {
    or_panic(fs::write(path, text), path);
}

pub(crate) fn write_numbers(path: &Path, numbers: &[f64]) {
    write(path, &numbers.iter().map(|number| format!("{number}\n")).collect::<String>());
}

pub(crate) fn read_numbers(path: &Path) -> Vec<f64> {
    let text = or_panic(fs::read_to_string(path), path);
    text.lines().map(|line| line.parse().expect("the file holds numbers")).collect()
}

pub(crate) fn or_panic<T>(result: io::Result<T>, path: &Path) -> T {
    result.unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
