//! `.pgokit`, where a run keeps its logs, raw profiles and copies of builds.

use anyhow::{Context, Result, bail, ensure};
use pgokit_system::files;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

/// Where the loop leaves the profile.
pub const PROFILE_FILE: &str = "pgokit.profdata";
pub const NAME: &str = ".pgokit";
/// Its presence also shows that pgokit made the folder, and so may delete files in it.
const LOCK_FILE: &str = "pgokit.lock";

pub struct WorkFolder {
    path: PathBuf,
    _lock: File,
}

impl WorkFolder {
    /// Creates and locks the folder. Fails at once if another run holds the lock.
    pub fn take() -> Result<Self> {
        let path = std::path::absolute(NAME).context("cannot find the current folder")?;
        let is_empty = fs::read_dir(&path).map_or(true, |mut entries| entries.next().is_none());
        ensure!(
            is_empty || path.join(LOCK_FILE).exists(),
            "{NAME} holds files that pgokit did not make; move it out of the way"
        );
        files::create_folder(&path)?;
        let lock = File::options().append(true).create(true).open(path.join(LOCK_FILE));
        let lock = lock.with_context(|| format!("cannot write in {}", path.display()))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another `pgokit optimize` is running in this folder; wait for it to end")
            }
            locked => locked.with_context(|| format!("cannot lock {}", path.display()))?,
        }
        files::write(&path.join(".gitignore"), b"*\n")?;
        files::create_folder(&path.join("logs"))?;
        Ok(Self { path, _lock: lock })
    }

    pub fn project(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.json")
    }

    /// The build log of the running command, or of the one that was running when pgokit was killed.
    pub fn build_log(&self) -> PathBuf {
        self.path.join("build-log")
    }

    /// The path is relative, so that it is short in messages.
    pub fn logs(&self) -> PathBuf {
        Path::new(NAME).join("logs")
    }

    pub fn log(&self, stage: &str) -> PathBuf {
        self.logs().join(format!("{stage}.log"))
    }

    /// Creates an empty log, and returns its path.
    pub fn new_log(&self, stage: &str) -> Result<PathBuf> {
        let path = self.log(stage);
        files::write(&path, b"").map(|()| path)
    }

    /// Where instrumented programs copy the runtime's messages.
    pub fn messages(&self) -> PathBuf {
        self.path.join("messages")
    }

    pub fn raw(&self, name: &str) -> PathBuf {
        self.path.join("raw").join(name)
    }

    /// The path is relative, so that it is short in messages.
    pub fn profile(&self, name: &str) -> PathBuf {
        Path::new(NAME).join(format!("{name}.profdata"))
    }

    /// What `$PGOKIT_OUT` names for a build.
    pub fn out(&self, build: &str) -> PathBuf {
        self.path.join("out").join(build)
    }

    /// Holds copies of all that a build linked.
    pub fn copies(&self, build: &str) -> PathBuf {
        self.path.join("copies").join(build)
    }

    /// Holds a folder for each stage's objects and ThinLTO backends.
    pub fn results(&self) -> PathBuf {
        self.path.join("results")
    }

    /// Removes the results that no build has made or used since `time`, which is in nanoseconds.
    /// One that cannot be removed only wastes space.
    pub fn remove_results_before(&self, time: i64) {
        for stage in files::entries(&self.results()) {
            for result in files::entries(&stage) {
                if files::changed_at(&result) < Some(time) {
                    let _ = fs::remove_file(&result).or_else(|_| fs::remove_dir_all(&result));
                }
            }
            let _not_empty = fs::remove_dir(stage);
        }
    }

    /// Empties or creates one of the subfolders.
    pub fn recreate(&self, folder: &Path) -> Result<()> {
        if folder.exists() {
            fs::remove_dir_all(folder)
                .with_context(|| format!("cannot empty {}", folder.display()))?;
        }
        files::create_folder(folder)
    }
}
