//! Traces a command and its descendants with `ptrace`, to learn their footprint.
//!
//! Stopping at system calls is slow, so it goes on only while they can tell something: through each
//! program's start, when it loads its libraries, and beyond that while no hazard has been seen.
//! A watched run is never timed.

use crate::footprint::{Effect, Footprint};
use crate::sys::{CallStop, Stopped, Waited};
use libc::{c_int, pid_t};
use procfs::process::{MMPermissions, MMapPath, Process};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use syscalls::Sysno;

const CALLS_AT_START: u32 = 500;
const MAX_CALLS: u32 = 100_000;
/// With `PTRACE_O_TRACESYSGOOD`, the signal of a stop at a system call.
const AT_CALL: c_int = libc::SIGTRAP | 0x80;

#[derive(Default)]
struct Task {
    /// The process that started it; none for a thread or the command itself.
    parent: Option<pid_t>,
    /// Since it last started a program.
    calls: u32,
    /// The call that it is in.
    pending: Option<Effect>,
}

pub struct Watcher {
    /// The files that the command was given for its output, which it may open again.
    own_output: Vec<PathBuf>,
    tasks: HashMap<pid_t, Task>,
    calls: u32,
}

fn link_in_proc(pid: pid_t, name: &str) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/{name}")).ok()
}

fn file_of(pid: pid_t, descriptor: u64) -> Option<PathBuf> {
    link_in_proc(pid, &format!("fd/{descriptor}"))
}

fn loaded_code(pid: pid_t) -> impl Iterator<Item = PathBuf> {
    let maps = Process::new(pid).and_then(|process| process.maps()).into_iter().flatten();
    maps.filter_map(|map| match map.pathname {
        MMapPath::Path(path) if map.perms.contains(MMPermissions::EXECUTE) => Some(path),
        _ => None,
    })
}

impl Watcher {
    pub fn new() -> Self {
        Self { own_output: Vec::new(), tasks: HashMap::new(), calls: 0 }
    }

    /// Takes note of a task that has stopped or ended, and lets it run on.
    pub fn handle(&mut self, waited: &Waited, footprint: &mut Footprint) {
        let (pid, status) = (waited.pid, waited.status);
        if !libc::WIFSTOPPED(status) {
            self.tasks.remove(&pid);
            footprint.peak_bytes = footprint.peak_bytes.max(waited.peak_bytes);
            return;
        }
        let mut signal = 0;
        match (libc::WSTOPSIG(status), status >> 16) {
            _ if !footprint.is_watched => self.begin(pid, footprint),
            // A new task's first stop is none of the program's doing.
            (libc::SIGSTOP, 0) if !self.tasks.contains_key(&pid) => self.add_task(pid, footprint),
            (AT_CALL, _) => self.note_call(pid, footprint),
            (_, libc::PTRACE_EVENT_EXEC) => {
                self.tasks.entry(pid).or_default().calls = 0;
                footprint.ran.extend(link_in_proc(pid, "exe"));
            }
            (_, libc::PTRACE_EVENT_EXIT) => footprint.ran.extend(loaded_code(pid)),
            (sent, 0) => signal = sent,
            _ => {}
        }
        let is_starting = self.tasks.get(&pid).is_some_and(|task| task.calls < CALLS_AT_START);
        Stopped(pid).resume(is_starting || footprint.hazard.is_none(), signal);
    }

    fn begin(&mut self, pid: pid_t, footprint: &mut Footprint) {
        footprint.is_watched = true;
        Stopped(pid).follow_descendants();
        self.own_output.extend([1, 2].into_iter().filter_map(|output| file_of(pid, output)));
        self.tasks.insert(pid, Task::default());
    }

    fn add_task(&mut self, pid: pid_t, footprint: &mut Footprint) {
        let status = Process::new(pid).and_then(|process| process.status()).ok();
        let task = match status {
            Some(status) if status.tgid == pid => {
                let parent = Some(status.ppid);
                if self.tasks.values().any(|task| task.parent == parent) {
                    footprint.note_pacing("runs several processes at once");
                }
                Task { parent, ..Task::default() }
            }
            _ => {
                footprint.note_hazard("starts threads");
                Task { calls: CALLS_AT_START, ..Task::default() }
            }
        };
        self.tasks.insert(pid, task);
    }

    fn note_call(&mut self, pid: pid_t, footprint: &mut Footprint) {
        let task = self.tasks.entry(pid).or_default();
        match Stopped(pid).call() {
            Some(CallStop::Entry { number, arguments }) => {
                let call =
                    Sysno::new(number as usize).map_or("an unknown call", |call| call.name());
                let effect = Effect::of(call, arguments);
                match effect {
                    Effect::Shared => footprint.note_hazard(format!("uses {call}")),
                    Effect::Waits => footprint.note_pacing(format!("waits in {call}")),
                    Effect::MapsCode { descriptor } => {
                        footprint.ran.extend(file_of(pid, descriptor))
                    }
                    Effect::Private | Effect::Opens { .. } => {}
                }
                task.pending = Some(effect);
                task.calls = task.calls.saturating_add(1);
                self.calls = self.calls.saturating_add(1);
                if self.calls > MAX_CALLS {
                    footprint.note_hazard("makes too many system calls to be followed");
                }
            }
            Some(CallStop::Exit { result }) => {
                if let Some(Effect::Opens { to_write }) = task.pending.take()
                    && let Ok(descriptor) = u64::try_from(result)
                    && let Some(path) = file_of(pid, descriptor)
                {
                    self.note_open(path, to_write, footprint);
                }
            }
            None => footprint.note_hazard("makes system calls that could not be followed"),
        }
    }

    fn note_open(&self, path: PathBuf, to_write: bool, footprint: &mut Footprint) {
        use std::os::unix::fs::FileTypeExt;
        // The link of an unnamed pipe is no path.
        if !path.is_absolute() || path == Path::new("/dev/null") || self.own_output.contains(&path)
        {
            return;
        }
        if to_write {
            footprint.note_hazard(format!("writes {}", path.display()));
        } else if path.metadata().is_ok_and(|file| file.file_type().is_fifo()) {
            footprint.note_hazard(format!("reads the pipe {}", path.display()));
        }
        footprint.opened.insert(path);
    }
}
