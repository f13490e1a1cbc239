//! Processes and threads.

use super::arch::Sysno;
use super::call::{Errno, Result, call};
use super::paths;
use core::sync::atomic::AtomicU32;

/// Used in place of an id if the system call for it fails.
const UNKNOWN_ID: u32 = i32::MAX as u32;

pub fn process_id() -> u32 {
    // SAFETY: the call has no arguments.
    unsafe { call(Sysno::getpid, []) }.map_or(UNKNOWN_ID, |id| id as u32)
}

pub fn thread_id() -> u32 {
    // SAFETY: the call has no arguments.
    unsafe { call(Sysno::gettid, []) }.map_or(UNKNOWN_ID, |id| id as u32)
}

/// `None` if it cannot be determined.
pub fn is_thread_alive(process: u32, thread: u32) -> Option<bool> {
    if process == UNKNOWN_ID || thread == UNKNOWN_ID {
        return None;
    }
    // SAFETY: signal zero is never delivered.
    match unsafe { call(Sysno::tgkill, [process as usize, thread as usize, 0]) } {
        Ok(_) => Some(true),
        Err(error) => (error == Errno::ESRCH).then_some(false),
    }
}

/// Returns `false` if it cannot be determined.
pub fn is_only_thread() -> bool {
    // The folder's link count is the number of threads plus two.
    paths::status(c"/proc/self/task").is_ok_and(|folder| folder.links == 3)
}

/// Whether a seccomp filter is installed, which may kill the process for an unexpected system call.
pub fn is_sandboxed() -> bool {
    // SAFETY: this option takes no pointer.
    unsafe { call(Sysno::prctl, [libc::PR_GET_SECCOMP as usize]) != Ok(0) }
}

/// Sleeps while `word` holds `value`, until [`wake_one`] or the timeout, which must be under a
/// second.
pub fn wait(word: &AtomicU32, value: u32, microseconds: u32) {
    let time = libc::timespec { tv_sec: 0, tv_nsec: 1000 * i64::from(microseconds) };
    let operation = (libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG) as usize;
    let arguments = [word.as_ptr() as usize, operation, value as usize, &raw const time as usize];
    // SAFETY: the pointers are to an atomic word and to a `timespec`.
    let _ = unsafe { call(Sysno::futex, arguments) };
}

pub fn wake_one(word: &AtomicU32) {
    let operation = (libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG) as usize;
    // SAFETY: the pointer is to an atomic word.
    let _ = unsafe { call(Sysno::futex, [word.as_ptr() as usize, operation, 1]) };
}

pub fn sleep(microseconds: u32) {
    wait(&AtomicU32::new(0), 0, microseconds);
}

/// Waits for another process until `attempt` succeeds, but only for about three seconds, since that
/// process may have been stopped.
pub fn retry(mut attempt: impl FnMut() -> bool) -> Result<()> {
    for round in 1..=700 {
        if attempt() {
            return Ok(());
        }
        sleep((round * 25).min(5000));
    }
    Err(Errno::EAGAIN)
}

/// Calls `receive` with the name of the host, which is empty if it is not known.
#[inline(never)] // Keeps the buffer out of the caller's stack frame.
pub fn with_host_name<R>(receive: impl FnOnce(&[u8]) -> R) -> R {
    const FIELD: usize = 65;
    let mut names = [[0_u8; FIELD]; 6];
    // SAFETY: the buffer has the layout of the kernel's `utsname`.
    let _ = unsafe { call(Sysno::uname, [names.as_mut_ptr() as usize]) };
    receive(names[1].split(|&byte| byte == 0).next().unwrap_or_default())
}

/// Whether this is a thread other than the main one, whose id equals the process id. In a forked
/// child, the main thread is the one that forked. Returns `false` if the ids are unknown.
pub fn other_than_first_thread(process: u32) -> bool {
    let thread = thread_id();
    thread != process && thread != UNKNOWN_ID && process != UNKNOWN_ID
}
