//! A lock that needs no C library and notices when its holder asks again.

use super::os;
use core::cell::UnsafeCell;
use core::sync::atomic::AtomicI32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub struct Lock<T> {
    /// The holding thread, negated while it forks, or zero.
    holder: AtomicI32,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only by the one thread that holds the lock.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self { holder: AtomicI32::new(0), value: UnsafeCell::new(value) }
    }

    /// False if this thread holds the lock already, as in a signal handler.
    fn acquire(&self, sign: i32) -> bool {
        let thread = os::thread_id();
        loop {
            match self.holder.compare_exchange(0, sign * thread, Acquire, Relaxed) {
                Ok(_) => return true,
                Err(holder) if holder.wrapping_abs() == thread => return false,
                Err(_) => os::pause(),
            }
        }
    }

    /// The lock must be held.
    fn use_and_release<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: this thread holds the lock, and `acquire` refuses it a second time.
        let result = action(unsafe { &mut *self.value.get() });
        self.holder.store(0, Release);
        result
    }

    pub fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.acquire(1).then(|| self.use_and_release(action))
    }

    pub fn hold_across_fork(&self) {
        self.acquire(-1);
    }

    /// Ends [`Self::hold_across_fork`], in the parent or the child.
    pub fn release_after_fork(&self, action: impl FnOnce(&mut T)) {
        if self.holder.load(Relaxed) < 0 {
            self.holder.store(os::thread_id(), Relaxed);
            self.use_and_release(action);
        }
    }
}
