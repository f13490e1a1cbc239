//! Maintains the [`ThreadDirectory`]. Only the holder of the lock changes it.
//!
//! Instrumented code checks only a thread's home slot. If a live thread occupies that, a new one
//! takes one of the next few by linear probing. Each thread inserts its own entry, so it needs no
//! memory ordering to read it.

use crate::abi::ThreadDirectory;
use crate::sys::memory::WipedOnFork;
use core::sync::atomic::{AtomicI64, AtomicIsize, AtomicU32, AtomicU64, Ordering::Relaxed};

const SLOTS: usize = ThreadDirectory::SLOTS;
const MAX_PROBES: usize = 32;

pub static DIRECTORY: WipedOnFork<ThreadDirectory> = WipedOnFork::new(ThreadDirectory {
    id_offset: AtomicI64::new(0),
    ids: [const { AtomicU32::new(0) }; SLOTS],
    biases: [const { AtomicU64::new(0) }; SLOTS],
});

/// A copy of the directory's `id_offset` that survives a fork.
static ID_OFFSET: AtomicIsize = AtomicIsize::new(0);

/// Lets threads find their ids at this offset from the thread pointer. With `None`, they all count
/// in the first storage.
pub fn set_id_offset(offset: Option<isize>) {
    DIRECTORY.enable();
    ID_OFFSET.store(offset.unwrap_or(0), Relaxed);
    DIRECTORY.id_offset.store(offset.unwrap_or(0) as i64, Relaxed);
}

pub fn id_offset() -> Option<isize> {
    let offset = ID_OFFSET.load(Relaxed);
    (offset != 0).then_some(offset)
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
