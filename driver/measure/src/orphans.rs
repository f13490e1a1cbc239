//! Ends our commands if we are killed ourselves. A build that went on would disturb the next run,
//! and a server would keep its port.
//!
//! One shell is told each change to the set of live process groups, and acts when its input closes.

use rustix::process::Pid;
use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

const SCRIPT: &str = r#"
    while read -r line; do groups=$line; done
    [ -z "$groups" ] || { kill -s TERM -- $groups; sleep 1; kill -s KILL -- $groups; }"#;

struct Guard {
    /// Without it, commands are only left running as those of any other program would be.
    shell: Option<Child>,
    groups: BTreeSet<i32>,
}

static GUARD: LazyLock<Mutex<Guard>> = LazyLock::new(|| {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT]).current_dir("/").process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    Mutex::new(Guard { shell: shell.spawn().ok(), groups: BTreeSet::new() })
});

/// To be called before a command starts, so that the shell's own start is not timed with it.
pub fn prepare() {
    LazyLock::force(&GUARD);
}

/// While this lives, a process group dies with us.
pub struct Tie(i32);

impl Tie {
    pub fn new(group: Pid) -> Self {
        change(|groups| groups.insert(group.as_raw_pid()));
        Self(group.as_raw_pid())
    }
}

impl Drop for Tie {
    fn drop(&mut self) {
        change(|groups| groups.remove(&self.0));
    }
}

fn change(edit: impl FnOnce(&mut BTreeSet<i32>) -> bool) {
    let mut guard = GUARD.lock().unwrap_or_else(PoisonError::into_inner);
    edit(&mut guard.groups);
    let line =
        Vec::from_iter(guard.groups.iter().map(|group| format!("-{group}"))).join(" ") + "\n";
    if let Some(input) = guard.shell.as_mut().and_then(|shell| shell.stdin.as_mut()) {
        let _ = input.write_all(line.as_bytes());
    }
}
