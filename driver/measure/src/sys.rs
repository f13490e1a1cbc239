//! The system calls that have no safe wrapper. All of this crate's `unsafe` is here.

use libc::{c_int, c_uint, pid_t};
use rustix::fs::{Mode, OFlags};
use rustix::mount::{MountPropagationFlags, mount_bind, mount_change};
use rustix::thread::UnshareFlags;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{io, mem};

/// A child or a traced task that has stopped or ended.
pub struct Waited {
    pub pid: pid_t,
    pub status: c_int,
    /// User and system time, including that of the descendants that it waited for.
    pub cpu: Duration,
    /// The largest peak resident set size among it and those descendants.
    pub peak_bytes: u64,
}

/// Waits for any process that the calling thread has started or traces.
pub fn wait_for_own() -> io::Result<Waited> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, for which zero is valid.
    let mut used: libc::rusage = unsafe { mem::zeroed() };
    loop {
        // SAFETY: both pointers are to live locals.
        let pid =
            unsafe { libc::wait4(-1, &mut status, libc::__WALL | libc::__WNOTHREAD, &mut used) };
        if pid > 0 {
            let time = |time: libc::timeval| {
                Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
            };
            let cpu = time(used.ru_utime) + time(used.ru_stime);
            return Ok(Waited { pid, status, cpu, peak_bytes: used.ru_maxrss as u64 * 1024 });
        }
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
}

/// The CPU time so far of a running process, with all its threads.
pub fn cpu_time_of(pid: pid_t) -> Option<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: both pointers are to live locals.
    let is_read = unsafe {
        libc::clock_getcpuclockid(pid, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    is_read.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// Makes the thread that spawns `command` its tracer. If `ptrace` is forbidden, it runs untraced.
pub fn trace(command: &mut Command) {
    // SAFETY: between fork and exec this makes one system call, which touches no memory.
    unsafe {
        command.pre_exec(|| {
            libc::ptrace(libc::PTRACE_TRACEME, 0, 0_usize, 0_usize);
            Ok(())
        })
    };
}

/// A stopped tracee of the calling thread. A request fails only if the tracee has been killed in
/// the meantime, which the next wait reports.
#[derive(Clone, Copy)]
pub struct Stopped(pub pid_t);

pub enum SyscallStop {
    Entry { number: u64, arguments: [u64; 6] },
    Exit { result: i64 },
}

impl Stopped {
    /// Traces its descendants too, and stops each at `exec` and before its end.
    pub fn follow_descendants(self) {
        let options = libc::PTRACE_O_TRACESYSGOOD
            | libc::PTRACE_O_TRACEFORK
            | libc::PTRACE_O_TRACEVFORK
            | libc::PTRACE_O_TRACECLONE
            | libc::PTRACE_O_TRACEEXEC
            | libc::PTRACE_O_TRACEEXIT;
        // SAFETY: this request takes a number, and touches no memory of ours.
        unsafe { libc::ptrace(libc::PTRACE_SETOPTIONS, self.0, 0_usize, options as usize) };
    }

    /// Resumes it, delivering `signal` unless that is zero.
    pub fn resume(self, stops_at_calls: bool, signal: c_int) {
        let request: c_uint = if stops_at_calls { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT };
        // SAFETY: both requests take a number, and touch no memory of ours.
        unsafe { libc::ptrace(request, self.0, 0_usize, signal as usize) };
    }

    /// The system call that it is stopped at. Needs Linux 5.3.
    pub fn call(self) -> Option<SyscallStop> {
        // SAFETY: the struct holds only integers, for which zero is valid.
        let mut info: libc::ptrace_syscall_info = unsafe { mem::zeroed() };
        let size = size_of_val(&info);
        // SAFETY: the kernel writes at most `size` bytes. If it fails, `op` stays "none".
        unsafe { libc::ptrace(libc::PTRACE_GET_SYSCALL_INFO, self.0, size, &raw mut info) };
        // SAFETY: every member of the union holds only integers, and all its bytes are set.
        let (entry, exit) = unsafe { (info.u.entry, info.u.exit) };
        match info.op {
            libc::PTRACE_SYSCALL_INFO_ENTRY => {
                Some(SyscallStop::Entry { number: entry.nr, arguments: entry.args })
            }
            libc::PTRACE_SYSCALL_INFO_EXIT => Some(SyscallStop::Exit { result: exit.sval }),
            _ => None,
        }
    }
}

/// Bind-mounts each `(source, target)` pair in a mount namespace that is private to `command`.
/// Spawning the command fails if the system does not allow mount namespaces.
pub fn bind_privately<'a>(
    command: &mut Command,
    files: impl Iterator<Item = (&'a Path, &'a Path)>,
) -> io::Result<()> {
    let c_path = |path: &Path| CString::new(path.as_os_str().as_bytes());
    let files: Vec<(CString, CString)> = files
        .map(|(source, target)| Ok((c_path(source)?, c_path(target)?)))
        .collect::<io::Result<_>>()?;
    let [user, group] = [rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw()]
        .map(|id| format!("{id} {id} 1"));
    let write = |path: &CStr, text: &str| {
        rustix::io::write(rustix::fs::open(path, OFlags::WRONLY, Mode::empty())?, text.as_bytes())
    };
    let enter = move || -> io::Result<()> {
        // SAFETY: neither flag unshares file descriptors, which is what could harm other threads.
        let unshare = |flags| unsafe { rustix::thread::unshare_unsafe(flags) };
        if unshare(UnshareFlags::NEWNS).is_err() {
            // Without privileges, mounts need a user namespace. The user stays the same in it.
            unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)?;
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", &user)?;
            write(c"/proc/self/gid_map", &group)?;
        }
        mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        Ok(files.iter().try_for_each(|(source, target)| mount_bind(&**source, &**target))?)
    };
    // SAFETY: between fork and exec this only makes system calls. It neither allocates nor locks.
    unsafe { command.pre_exec(enter) };
    Ok(())
}
