//! Maintains the [`ThreadDirectory`]. Only the holder of the lock changes it.
//!
//! Instrumented code checks only a thread's home slot. If a live thread occupies that, a new one
//! takes one of the next few by linear probing. Each thread inserts its own entry, so it needs no
//! memory ordering to read it.

use crate::abi::ThreadDirectory;
use core::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering::Relaxed};

const SLOTS: usize = ThreadDirectory::SLOTS;
const MAX_PROBES: usize = 8;

pub static DIRECTORY: ThreadDirectory = ThreadDirectory {
    id_offset: AtomicI64::new(0),
    ids: [const { AtomicU32::new(0) }; SLOTS],
    biases: [const { AtomicU64::new(0) }; SLOTS],
};

fn slots_for(thread: u32) -> impl Iterator<Item = usize> {
    (0..MAX_PROBES).map(move |step| (thread as usize + step) % SLOTS)
}

fn slot_of(thread: u32) -> Option<usize> {
    slots_for(thread).find(|&slot| DIRECTORY.ids[slot].load(Relaxed) == thread)
}

pub fn bias_of(thread: u32) -> Option<usize> {
    slot_of(thread).map(|slot| DIRECTORY.biases[slot].load(Relaxed) as usize)
}

/// Inserts the calling thread. With thousands of threads this may evict another, which then inserts
/// itself again.
pub fn enter(thread: u32, bias: usize, is_alive: impl Fn(u32) -> bool) {
    let is_free = |&slot: &usize| match DIRECTORY.ids[slot].load(Relaxed) {
        0 => true,
        other => other == thread || !is_alive(other),
    };
    let slot = slots_for(thread).find(is_free).unwrap_or(thread as usize % SLOTS);
    DIRECTORY.biases[slot].store(bias as u64, Relaxed);
    DIRECTORY.ids[slot].store(thread, Relaxed);
}

pub fn remove(thread: u32) {
    if let Some(slot) = slot_of(thread) {
        DIRECTORY.ids[slot].store(0, Relaxed);
    }
}
