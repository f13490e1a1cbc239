//! Starts the runtime, from the module's constructor or from the first check that comes before it.
//!
//! Another module's constructor may call into this one, also from threads that it starts. Counts can
//! move to the file without loss only while no other thread makes any, so that happens as early as it can.

use super::runtimes;
use crate::process;
use crate::sys::startup::{self, StartupInfo};
use crate::sys::{arch, imports, task};
use core::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32};

/// This is [`crate::abi::symbol::HAS_STARTED`].
static HAS_STARTED: AtomicBool = AtomicBool::new(false);

core::arch::global_asm!(
    ".globl __pgokit_has_started",
    ".hidden __pgokit_has_started",
    ".set __pgokit_has_started, {}",
    sym HAS_STARTED,
);

/// The thread that is starting the runtime, or zero.
static STARTING_THREAD: AtomicU32 = AtomicU32::new(0);

/// The thread that has counted before the C library was ready, or zero. There is no other at that time.
static EARLY_THREAD: AtomicU32 = AtomicU32::new(0);

pub(super) fn has_started() -> bool {
    HAS_STARTED.load(Acquire)
}

/// For a check in instrumented code, which may run at any time.
pub(super) extern "C" fn start_if_possible() {
    if has_started() {
        return;
    }
    if !startup::is_c_library_ready() {
        // Either the starting thread sees this store, or we see that thread.
        EARLY_THREAD.store(task::thread_id(), SeqCst);
        if STARTING_THREAD.load(SeqCst) == 0 {
            return;
        }
    }
    arch::preserving_wide_vectors(start);
}

/// For callers that cannot run before the C library is ready.
#[inline(never)] // Keeps its frame out of the hooks.
pub(super) fn start() {
    if has_started() {
        return;
    }
    let thread = task::thread_id();
    match STARTING_THREAD.compare_exchange(0, thread, SeqCst, SeqCst) {
        Ok(_) => {}
        // The program has an instrumented version of a function that we call.
        Err(other) if other == thread => return,
        Err(_) if task::retry(has_started).is_ok() => return,
        // The other thread waits for a lock that this one holds, or was left behind by a fork.
        Err(_) => STARTING_THREAD.store(thread, SeqCst),
    }
    // SAFETY: the C library is ready.
    let startup = unsafe { imports::preserving_errno(|| StartupInfo::gather()) };
    if !startup.is_program {
        runtimes::ask_oldest();
    }
    let early_thread = EARLY_THREAD.load(SeqCst);
    let other = (early_thread != 0 && early_thread != thread).then_some(early_thread);
    process::with(|process| process.start(startup, other));
    HAS_STARTED.store(true, Release);
}
