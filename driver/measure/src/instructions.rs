//! Counts instructions with Valgrind, which needs no hardware counters and no privileges.

use crate::dumps::DumpKeeper;
use crate::job::SHELL;
use anyhow::{Context, Result, ensure};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Command;
use tempfile::TempDir;

/// A child process inherits its parent's count, and `exec` discards the count. So Callgrind is told
/// to dump and reset the count before each of these functions.
const DUMP_BEFORE: [&str; 7] =
    ["fork", "_Fork", "vfork", "posix_spawn*", "execve", "execveat", "fexecve"];

/// Counts the instructions of all processes that are started through [`Self::shell`].
pub struct Counter {
    /// It comes first, so that it is dropped while the folder is still there.
    dumps: DumpKeeper,
    folder: TempDir,
}

/// Fails with installation advice if Valgrind is missing.
pub fn check_tool() -> Result<()> {
    let version = Command::new("valgrind").arg("--version").output();
    version.map(drop).context("--metric instructions needs valgrind; install that package")
}

impl Counter {
    pub fn new() -> Result<Self> {
        let folder = TempDir::with_prefix("pgokit-instructions-");
        let folder = folder.context("cannot create a temporary folder; check TMPDIR")?;
        Ok(Self { dumps: DumpKeeper::watch(folder.path())?, folder })
    }

    pub fn shell(&self) -> Command {
        let folder = self.folder.path().to_string_lossy().replace('%', "%%");
        let mut valgrind = Command::new("valgrind");
        valgrind
            .args(["--quiet", "--tool=callgrind", "--trace-children=yes", "--vgdb=no"])
            .arg(format!("--callgrind-out-file={folder}/%p"))
            .args(DUMP_BEFORE.map(|function| format!("--dump-before={function}")))
            .arg(SHELL);
        valgrind
    }

    /// The total instruction count. All processes must have exited.
    pub fn total(mut self) -> Result<f64> {
        self.dumps.finish()?;
        let mut total = 0;
        for entry in fs::read_dir(self.folder.path())? {
            let lines = BufReader::new(File::open(entry?.path())?).split(b'\n');
            let summary = lines.map_while(Result::ok).find_map(|line| {
                str::from_utf8(line.strip_prefix(b"summary:")?).ok()?.trim().parse::<u64>().ok()
            });
            // A process that was killed leaves an empty file.
            total += summary.context(
                "valgrind gave no count for a process that was killed; have it end by SIGTERM or by itself",
            )?;
        }
        ensure!(total > 0, "valgrind counted no instructions");
        Ok(total as f64)
    }
}
