//! The files that a traced run used, and the classification of its system calls by whether they
//! could interfere with a concurrent run.

use std::collections::BTreeSet;
use std::path::PathBuf;

/// Paths are absolute, with links resolved.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    /// False if the system forbids `ptrace`, or the command fails when it is traced.
    pub is_traced: bool,
    /// Programs that were started, and libraries that were loaded.
    pub ran: BTreeSet<PathBuf>,
    /// Other files that were opened while system calls were being traced.
    pub opened: BTreeSet<PathBuf>,
    /// The first sign that the run could disturb another, or needs more than one core. It completes
    /// a sentence about the command, as in "writes /tmp/out".
    pub(crate) hazard: Option<String>,
    /// The first sign that its wall-clock time on an idle machine differs from its CPU time.
    pub(crate) timing_mismatch: Option<String>,
    /// The peak resident memory of its largest process, plus that of its server.
    pub peak_bytes: u64,
    /// A digest of standard output.
    pub(crate) output: [u8; 16],
}

impl Footprint {
    pub(crate) fn note_hazard(&mut self, hazard: impl Into<String>) {
        self.hazard.get_or_insert_with(|| hazard.into());
    }

    pub(crate) fn note_timing_mismatch(&mut self, timing_mismatch: impl Into<String>) {
        self.timing_mismatch.get_or_insert_with(|| timing_mismatch.into());
    }

    pub(crate) fn join(&mut self, other: Self) {
        self.is_traced &= other.is_traced;
        self.ran.extend(other.ran);
        self.opened.extend(other.opened);
        self.hazard = self.hazard.take().or(other.hazard);
        self.timing_mismatch = self.timing_mismatch.take().or(other.timing_mismatch);
        self.peak_bytes += other.peak_bytes;
    }

    pub fn touched(&self, path: &std::path::Path) -> bool {
        self.ran.contains(path) || self.opened.contains(path)
    }
}

/// How a system call could affect a concurrent run.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// It only reads, or changes only the process itself.
    Private,
    /// It may block without using the CPU.
    Waits,
    /// It opens a file, which is identified by the descriptor that it returns.
    Opens {
        to_write: bool,
    },
    MapsCode {
        descriptor: u64,
    },
    /// It changes or uses something that processes share.
    Shared,
}

/// System calls that are harmless whatever their arguments. Writes are included, because the hazard
/// is detected when the file or connection is opened. New threads and child processes are detected
/// when they start.
const PRIVATE_CALLS: &str = "
    read readv pread64 preadv preadv2 write writev pwrite64 lseek close close_range dup dup2 dup3
    pipe pipe2 eventfd2 epoll_create1 epoll_ctl sendfile splice copy_file_range ftruncate memfd_create
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
    getdents getdents64 getxattr lgetxattr fgetxattr getcwd chdir fchdir umask fadvise64 readahead
    brk munmap mremap mprotect madvise mincore get_mempolicy membarrier
    clone clone3 fork vfork execve execveat wait4 waitid exit exit_group
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack tgkill
    arch_prctl prctl set_tid_address set_robust_list rseq prlimit64 getrlimit setrlimit capget
    getpid getppid gettid getpgrp getpgid getsid getuid geteuid getgid getegid getgroups
    getresuid getresgid getpriority sched_getaffinity getcpu getrandom uname sysinfo
    clock_gettime clock_getres gettimeofday time times getrusage";

const WAITING_CALLS: &str = "
    nanosleep clock_nanosleep pause rt_sigsuspend rt_sigtimedwait select pselect6 ppoll epoll_wait
    epoll_pwait sched_yield restart_syscall";

impl Effect {
    /// A call that is not known to be harmless counts as shared.
    pub fn of(call: &str, arguments: [u64; 6]) -> Self {
        let int = |index: usize| arguments[index] as i32;
        let opens = |flags: i32| Self::Opens {
            to_write: flags & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) != libc::O_RDONLY,
        };
        let is_in = |calls: &str| calls.split_ascii_whitespace().any(|listed| listed == call);
        match call {
            "open" => opens(int(1)),
            "openat" => opens(int(2)),
            "creat" => opens(libc::O_CREAT),
            "mmap" if int(2) & libc::PROT_EXEC != 0 && int(3) & libc::MAP_ANONYMOUS == 0 => {
                Self::MapsCode { descriptor: arguments[4] }
            }
            "mmap" => Self::Private,
            "fcntl" => match int(1) {
                libc::F_SETLK | libc::F_SETLKW | libc::F_OFD_SETLK | libc::F_OFD_SETLKW => {
                    Self::Shared
                }
                _ => Self::Private,
            },
            // Programs ask whether their output is a terminal.
            "ioctl" => match arguments[1] as libc::Ioctl {
                libc::TCGETS | libc::TCGETS2 | libc::TIOCGWINSZ | libc::TIOCGPGRP => Self::Private,
                libc::FIOCLEX | libc::FIONBIO | libc::FIONREAD => Self::Private,
                _ => Self::Shared,
            },
            // Rust's runtime polls with a zero timeout at startup, and `pthread_once` calls
            // `FUTEX_WAKE` even without waiters. Neither blocks.
            "poll" if int(2) == 0 => Self::Private,
            "futex" if int(1) & libc::FUTEX_CMD_MASK == libc::FUTEX_WAKE => Self::Private,
            "poll" | "futex" => Self::Waits,
            _ if is_in(PRIVATE_CALLS) => Self::Private,
            _ if is_in(WAITING_CALLS) => Self::Waits,
            _ => Self::Shared,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn every_listed_name_is_a_system_call() {
        for name in [PRIVATE_CALLS, WAITING_CALLS].concat().split_ascii_whitespace() {
            assert!(name.parse::<syscalls::Sysno>().is_ok(), "{name}");
        }
    }

    #[test]
    fn arguments_decide_where_the_name_does_not() {
        let second = |call, value: i32| Effect::of(call, [3, value as u64, 0, 0, 0, 0]);
        assert_eq!(second("open", libc::O_CLOEXEC), Effect::Opens { to_write: false });
        assert_eq!(second("open", libc::O_RDWR), Effect::Opens { to_write: true });
        assert_eq!(second("fcntl", libc::F_GETFL), Effect::Private);
        assert_eq!(second("fcntl", libc::F_SETLK), Effect::Shared);
        assert_eq!(second("futex", libc::FUTEX_WAIT), Effect::Waits);
        assert_eq!(second("a_call_of_the_future", 0), Effect::Shared);
    }
}
