//! Maintains the [`ThreadDirectory`]. Only the holder of the lock changes its entries.
//!
//! Instrumented code checks only a thread's home slot. If a live thread occupies that, a new one
//! takes one of the next few by linear probing. Each thread inserts its own entry, so it needs no
//! memory ordering to read it.

use crate::abi::ThreadDirectory;
use crate::sys::memory::WipedOnFork;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicIsize, AtomicU32, AtomicU64};

const SLOTS: usize = ThreadDirectory::SLOTS;
const MAX_PROBES: usize = 32;

pub static DIRECTORY: WipedOnFork<ThreadDirectory> = WipedOnFork::new(ThreadDirectory {
    id_offset: AtomicI64::new(0),
    ids: [const { AtomicU32::new(0) }; SLOTS],
    biases: [const { AtomicU64::new(0) }; SLOTS],
    register_id_offset: AtomicI64::new(0),
});

// Unlike the directory, these survive a fork.
static IS_OPEN: AtomicBool = AtomicBool::new(false);
static ID_OFFSET: AtomicIsize = AtomicIsize::new(0);
static BARE_THREADS: AtomicU32 = AtomicU32::new(BareThreads::None as u32);

/// Which threads the process has had that the C library does not know. Where their ids would be read,
/// instrumented code has to call the runtime, which asks the kernel.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
#[repr(u32)]
pub enum BareThreads {
    None,
    /// They have the thread pointer of a known thread, and a bias of their own in the register.
    WithOwnBias,
    Any,
}

pub fn bare_threads() -> BareThreads {
    match BARE_THREADS.load(SeqCst) {
        0 => BareThreads::None,
        1 => BareThreads::WithOwnBias,
        _ => BareThreads::Any,
    }
}

/// Prepares for such threads, and returns all that are expected now.
///
/// Other modules call this, maybe before this one is relocated. So it reaches only our own statics.
pub extern "C" fn expect(threads: BareThreads) -> BareThreads {
    if threads != BareThreads::None {
        BARE_THREADS.fetch_max(threads as u32, SeqCst);
        publish_offsets();
    }
    bare_threads()
}

/// `offset` is that of the id from the thread pointer, if it is known.
pub fn open(offset: Option<isize>) {
    DIRECTORY.enable();
    ID_OFFSET.store(offset.unwrap_or(0), SeqCst);
    IS_OPEN.store(true, SeqCst);
    publish_offsets();
}

/// From now on, all threads count in the first storage.
pub fn close() {
    IS_OPEN.store(false, SeqCst);
    ID_OFFSET.store(0, SeqCst);
    publish_offsets();
}

pub fn is_open() -> bool {
    IS_OPEN.load(SeqCst)
}

/// `None` if the ids at that offset do not tell all threads apart.
pub fn id_offset() -> Option<isize> {
    let offset = ID_OFFSET.load(SeqCst);
    (offset != 0 && bare_threads() == BareThreads::None).then_some(offset)
}

/// [`expect`] takes no lock, so this starts again if that has come in between.
fn publish_offsets() {
    loop {
        let (threads, offset) = (bare_threads(), ID_OFFSET.load(SeqCst) as i64);
        let up_to = |limit| if threads <= limit { offset } else { 0 };
        DIRECTORY.id_offset.store(up_to(BareThreads::None), SeqCst);
        DIRECTORY.register_id_offset.store(up_to(BareThreads::WithOwnBias), SeqCst);
        if threads == bare_threads() {
            return;
        }
    }
}

fn slots_for(thread: u32) -> impl Iterator<Item = usize> {
    (0..MAX_PROBES).map(move |step| (thread as usize + step) % SLOTS)
}

fn slot_of(thread: u32) -> Option<usize> {
    slots_for(thread).find(|&slot| DIRECTORY.ids[slot].load(Relaxed) == thread)
}

pub fn bias_of(thread: u32) -> Option<usize> {
    slot_of(thread).map(|slot| DIRECTORY.biases[slot].load(Relaxed) as usize)
}

/// Inserts the calling thread. If there is no room, it takes the lock for each of its lookups.
pub fn enter(thread: u32, bias: usize, is_alive: impl Fn(u32) -> bool) {
    let is_free = |&slot: &usize| match DIRECTORY.ids[slot].load(Relaxed) {
        0 => true,
        other => !is_alive(other),
    };
    if let Some(slot) = slot_of(thread).or_else(|| slots_for(thread).find(is_free)) {
        DIRECTORY.biases[slot].store(bias as u64, Relaxed);
        DIRECTORY.ids[slot].store(thread, Relaxed);
    }
}

pub fn remove(thread: u32) {
    if let Some(slot) = slot_of(thread) {
        DIRECTORY.ids[slot].store(0, Relaxed);
    }
}
