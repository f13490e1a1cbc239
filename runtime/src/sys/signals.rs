//! Keeps the program's signal handlers and the runtime out of each other's way.

use super::arch::Sysno;
use super::call::{Errno, Result, call};

const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// Synchronous signals are never blocked, because the kernel kills a thread that raises one while
/// it is blocked. A sandbox may also rely on its handler for SIGSYS.
const SYNCHRONOUS: u64 = bit(libc::SIGSEGV)
    | bit(libc::SIGBUS)
    | bit(libc::SIGILL)
    | bit(libc::SIGFPE)
    | bit(libc::SIGTRAP)
    | bit(libc::SIGSYS);

/// Blocks this thread's asynchronous signals until it is dropped.
pub struct Blocked {
    earlier: Option<u64>,
}

impl Blocked {
    pub fn new() -> Self {
        Self { earlier: change_mask(libc::SIG_BLOCK, !SYNCHRONOUS).ok() }
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        if let Some(mask) = self.earlier {
            // The program cannot go on without its signals, so this is worth a second try.
            let restore = || change_mask(libc::SIG_SETMASK, mask);
            let _ = restore().or_else(|_| restore());
        }
    }
}

/// Returns the earlier mask.
fn change_mask(how: i32, mask: u64) -> Result<u64> {
    let mut earlier = 0_u64;
    let arguments = [how as usize, &raw const mask as usize, &raw mut earlier as usize, 8];
    // SAFETY: both pointers are to signal sets of the stated size.
    unsafe { call(Sysno::rt_sigprocmask, arguments) }?;
    Ok(earlier)
}

/// Consumes the pending SIGXFSZ or SIGPIPE that accompanies a failed write, which would otherwise
/// terminate the program. Signals must be [`Blocked`].
pub fn discard_pending_for(error: &Errno) {
    let set = match *error {
        Errno::EFBIG => bit(libc::SIGXFSZ),
        Errno::EPIPE => bit(libc::SIGPIPE),
        _ => return,
    };
    let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    let arguments = [&raw const set as usize, 0, &raw const at_once as usize, 8];
    // SAFETY: the pointers are to a signal set of the stated size and to a `timespec`.
    let _ = unsafe { call(Sysno::rt_sigtimedwait, arguments) };
}
