//! The runtime's one lock.
//!
//! Its holder has signals blocked and makes only system calls, so it never waits for anything that
//! the program can hold. It is not held across `fork`, where the program's own handlers may wait
//! for threads that need it. Instead it lies in a `MADV_WIPEONFORK` page, which a child sees as
//! zeros. That both releases the lock and tells the next holder about the fork.

use super::memory::{AtomicIntegers, WipedOnFork};
use super::{signals, task};
use core::cell::UnsafeCell;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

struct State {
    /// The holding thread's id, or zero. [`HAS_WAITERS`] may be added.
    owner: AtomicU32,
    /// The process in which the lock was first taken. Zero before that, and so after a fork.
    process: AtomicU32,
}

const HAS_WAITERS: u32 = 1 << 31;

// SAFETY: see its fields.
unsafe impl AtomicIntegers for State {}

static STATE: WipedOnFork<State> =
    WipedOnFork::new(State { owner: AtomicU32::new(0), process: AtomicU32::new(0) });

/// A value that only the lock's holder can reach.
pub struct Locked<T>(UnsafeCell<T>);

// SAFETY: the value is reached only by the one thread that holds the lock.
unsafe impl<T: Send> Sync for Locked<T> {}

impl<T> Locked<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// A fork may have interrupted the previous holder, so the value must tolerate that at any
    /// point.
    ///
    /// `None` in the handler of a fault that the holder itself caused.
    pub fn lock(&self) -> Option<Guard<'_, T>> {
        let _blocked = signals::Blocked::new();
        if !acquire() {
            return None;
        }
        let new_process = (STATE.process.load(Relaxed) == 0).then(task::process_id);
        if let Some(id) = new_process {
            STATE.enable();
            STATE.process.store(id, Relaxed);
        }
        Some(Guard { locked: self, new_process, _blocked })
    }
}

pub struct Guard<'a, T> {
    locked: &'a Locked<T>,
    /// This process's id, if it has never held the lock before.
    pub new_process: Option<u32>,
    _blocked: signals::Blocked,
}

impl<T> Guard<'_, T> {
    pub fn value(&mut self) -> &mut T {
        // SAFETY: this thread holds the lock, and `acquire` refuses it a second time.
        unsafe { &mut *self.locked.0.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        if STATE.owner.swap(0, Release) & HAS_WAITERS != 0 {
            task::wake_one(&STATE.owner);
        }
    }
}

fn acquire() -> bool {
    let (owner, thread) = (&STATE.owner, task::thread_id());
    let mut claim = thread;
    loop {
        match owner.compare_exchange(0, claim, Acquire, Relaxed) {
            Ok(_) => return true,
            Err(seen) if seen & !HAS_WAITERS == thread => return false,
            Err(seen) => {
                if owner.compare_exchange(seen, seen | HAS_WAITERS, Relaxed, Relaxed).is_ok() {
                    task::wait(owner, seen | HAS_WAITERS, 100_000);
                    // Only one waiter is woken, so it must wake the next.
                    claim |= HAS_WAITERS;
                }
            }
        }
    }
}

/// Resets the lock in a forked child where `MADV_WIPEONFORK` is missing: on Linux before 4.14, and
/// in some emulators.
pub fn reset_if_inherited() {
    let process = STATE.process.load(Relaxed);
    if process != 0 && process != task::process_id() {
        STATE.process.store(0, Relaxed);
        STATE.owner.store(0, Release);
    }
}
