//! Traces a command and its descendants with `ptrace`, to find their footprint.
//!
//! Stopping at every system call is slow, so it is done only while it can reveal something: during
//! each program's startup, when it loads its libraries, and after that until a hazard has been
//! seen. A traced run is never timed.

use crate::footprint::{Effect, Footprint};
use crate::sys::{Stopped, SyscallStop, Waited};
use libc::{c_int, pid_t};
use procfs::process::{MMPermissions, MMapPath, Process};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use syscalls::Sysno;

const CALLS_AT_START: u32 = 500;
const MAX_CALLS: u32 = 100_000;
/// With `PTRACE_O_TRACESYSGOOD`, the signal of a stop at a system call.
const SYSCALL_STOP: c_int = libc::SIGTRAP | 0x80;

#[derive(Default)]
struct Tracee {
    /// The process that started it; none for a thread or the command itself.
    parent: Option<pid_t>,
    /// The number of system calls since its last `exec`.
    calls: u32,
    /// The system call that it has entered and not yet returned from.
    pending: Option<Effect>,
}

#[derive(Default)]
pub struct Tracer {
    /// The files that the command was given for its output, which it may open again.
    own_output: Vec<PathBuf>,
    tracees: HashMap<pid_t, Tracee>,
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

/// Unlike the figure from `wait4`, this leaves out the memory that the process had before its `exec`,
/// which was ours.
fn peak_bytes(pid: pid_t) -> u64 {
    let status = Process::new(pid).and_then(|process| process.status());
    status.ok().and_then(|status| status.vmhwm).unwrap_or(0) * 1024
}

impl Tracer {
    /// Records that a tracee has stopped or exited, and resumes it if it has stopped.
    pub fn handle(&mut self, waited: &Waited, footprint: &mut Footprint) {
        let (pid, status) = (waited.pid, waited.status);
        if !libc::WIFSTOPPED(status) {
            self.tracees.remove(&pid);
            if !footprint.is_traced {
                footprint.peak_bytes = footprint.peak_bytes.max(waited.peak_bytes);
            }
            return;
        }
        let mut signal = 0;
        match (libc::WSTOPSIG(status), status >> 16) {
            _ if !footprint.is_traced => self.begin(pid, footprint),
            // A new tracee starts with a SIGSTOP from `ptrace`, which must not be delivered.
            (libc::SIGSTOP, 0) if !self.tracees.contains_key(&pid) => {
                self.add_tracee(pid, footprint)
            }
            (SYSCALL_STOP, _) => self.record_syscall(pid, footprint),
            (_, libc::PTRACE_EVENT_EXEC) => {
                self.tracees.entry(pid).or_default().calls = 0;
                footprint.ran.extend(link_in_proc(pid, "exe"));
            }
            (_, libc::PTRACE_EVENT_EXIT) => {
                footprint.ran.extend(loaded_code(pid));
                footprint.peak_bytes = footprint.peak_bytes.max(peak_bytes(pid));
            }
            (sent, 0) => signal = sent,
            _ => {}
        }
        let is_starting =
            self.tracees.get(&pid).is_some_and(|tracee| tracee.calls < CALLS_AT_START);
        Stopped(pid).resume(is_starting || footprint.hazard.is_none(), signal);
    }

    fn begin(&mut self, pid: pid_t, footprint: &mut Footprint) {
        footprint.is_traced = true;
        Stopped(pid).follow_descendants();
        self.own_output.extend([1, 2].into_iter().filter_map(|output| file_of(pid, output)));
        self.tracees.insert(pid, Tracee::default());
    }

    fn add_tracee(&mut self, pid: pid_t, footprint: &mut Footprint) {
        let status = Process::new(pid).and_then(|process| process.status()).ok();
        let tracee = match status {
            Some(status) if status.tgid == pid => {
                let parent = Some(status.ppid);
                if self.tracees.values().any(|tracee| tracee.parent == parent) {
                    footprint.note_timing_mismatch("runs several processes at once");
                }
                Tracee { parent, ..Tracee::default() }
            }
            _ => {
                footprint.note_hazard("starts threads");
                Tracee { calls: CALLS_AT_START, ..Tracee::default() }
            }
        };
        self.tracees.insert(pid, tracee);
    }

    fn record_syscall(&mut self, pid: pid_t, footprint: &mut Footprint) {
        let tracee = self.tracees.entry(pid).or_default();
        match Stopped(pid).call() {
            Some(SyscallStop::Entry { number, arguments }) => {
                let call =
                    Sysno::new(number as usize).map_or("an unknown call", |call| call.name());
                let effect = Effect::of(call, arguments);
                match effect {
                    Effect::Shared => footprint.note_hazard(format!("uses {call}")),
                    Effect::Waits => footprint.note_timing_mismatch(format!("waits in {call}")),
                    Effect::MapsCode { descriptor } => {
                        footprint.ran.extend(file_of(pid, descriptor))
                    }
                    Effect::Private | Effect::Opens { .. } => {}
                }
                tracee.pending = Some(effect);
                tracee.calls = tracee.calls.saturating_add(1);
                self.calls = self.calls.saturating_add(1);
                if self.calls > MAX_CALLS {
                    footprint.note_hazard("makes too many system calls to be followed");
                }
            }
            Some(SyscallStop::Exit { result }) => {
                if let Some(Effect::Opens { to_write }) = tracee.pending.take()
                    && let Ok(descriptor) = u64::try_from(result)
                    && let Some(path) = file_of(pid, descriptor)
                {
                    self.record_open(path, to_write, footprint);
                }
            }
            None => footprint.note_hazard("makes system calls that could not be followed"),
        }
    }

    fn record_open(&self, path: PathBuf, to_write: bool, footprint: &mut Footprint) {
        use std::os::unix::fs::FileTypeExt;
        // For an anonymous pipe, the link in `/proc` is not an absolute path.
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
