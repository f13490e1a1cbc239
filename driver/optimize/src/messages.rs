//! Passes on what the runtime says in training, such as that counts are lost.
//!
//! Test harnesses and daemons keep a program's standard error to themselves, so the runtime also
//! appends each message to a file, which exists only during training.

use crate::transcript;
use anyhow::{Result, ensure};
use pgokit_measure::Observer;
use pgokit_runtime::abi::ATOMIC_ADVICE;
use pgokit_system::files;
use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

/// Each process of a test suite may report the same fault with another file name.
const MAX_SHOWN: usize = 10;

/// A server that has changed its user must still be able to say that it cannot write its profile.
const WRITABLE_BY_ALL: u32 = 0o622;

#[derive(Debug, thiserror::Error)]
#[error("per-thread counters cannot work in this program")]
pub struct NeedsAtomicCounters;

pub struct Messages {
    file: PathBuf,
    seen: BTreeSet<String>,
    may_change_counters: bool,
}

impl Messages {
    pub fn open(file: PathBuf, may_change_counters: bool) -> Result<Self> {
        files::write(&file, b"")?;
        let _some_file_systems_refuse =
            fs::set_permissions(&file, Permissions::from_mode(WRITABLE_BY_ALL));
        Ok(Self { file, seen: BTreeSet::new(), may_change_counters })
    }

    /// Shows the new messages, also the wrapper's in `logs`. Fails with [`NeedsAtomicCounters`] if the
    /// runtime asks for those and the counters may be changed.
    pub fn repeat(
        &mut self,
        logs: impl IntoIterator<Item = PathBuf>,
        observer: &dyn Observer,
    ) -> Result<()> {
        for log in logs.into_iter().chain([self.file.clone()]) {
            for message in transcript::own_messages(&log)? {
                if self.seen.insert(message.clone()) && self.seen.len() <= MAX_SHOWN {
                    observer.note(&format!("in training: {message}"));
                }
            }
        }
        let asks_for_atomic = self.seen.iter().any(|message| message.ends_with(ATOMIC_ADVICE));
        ensure!(!(asks_for_atomic && self.may_change_counters), NeedsAtomicCounters);
        Ok(())
    }
}

impl Drop for Messages {
    fn drop(&mut self) {
        let _already_gone = fs::remove_file(&self.file);
    }
}
