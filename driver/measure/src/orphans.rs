//! Terminates the commands that we started if we are killed. Otherwise an orphaned build would
//! disturb the next run, and an orphaned server would keep its port.
//!
//! A watchdog shell reads the set of live process groups from a pipe whenever it changes. When we
//! exit the pipe closes, and the shell kills the groups that it read last.

use rustix::process::Pid;
use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

const SCRIPT: &str = r#"
    while read -r line; do groups=$line; done
    [ -z "$groups" ] || { kill -s TERM -- $groups; sleep 1; kill -s KILL -- $groups; }"#;

struct Watchdog {
    /// `None` if the shell could not be started. Orphans then keep running, as with any program.
    shell: Option<Child>,
    groups: BTreeSet<i32>,
}

static WATCHDOG: LazyLock<Mutex<Watchdog>> = LazyLock::new(|| {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT]).current_dir("/").process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    Mutex::new(Watchdog { shell: shell.spawn().ok(), groups: BTreeSet::new() })
});

/// Starts the watchdog. Call this before starting a command, so that it is not part of the timing.
pub fn prepare() {
    LazyLock::force(&WATCHDOG);
}

/// While this value is alive, the watchdog kills the process group if we die.
pub struct OrphanGuard(i32);

impl OrphanGuard {
    pub fn new(group: Pid) -> Self {
        update_groups(|groups| groups.insert(group.as_raw_pid()));
        Self(group.as_raw_pid())
    }
}

impl Drop for OrphanGuard {
    fn drop(&mut self) {
        update_groups(|groups| groups.remove(&self.0));
    }
}

fn update_groups(edit: impl FnOnce(&mut BTreeSet<i32>) -> bool) {
    let mut watchdog = WATCHDOG.lock().unwrap_or_else(PoisonError::into_inner);
    edit(&mut watchdog.groups);
    let line =
        Vec::from_iter(watchdog.groups.iter().map(|group| format!("-{group}"))).join(" ") + "\n";
    if let Some(input) = watchdog.shell.as_mut().and_then(|shell| shell.stdin.as_mut()) {
        let _ = input.write_all(line.as_bytes());
    }
}
