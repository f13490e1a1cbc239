//! Counts values in a site's table of (value, count) entries.
//!
//! Addresses are stored as offsets in the module, so they add up across runs. A full table follows
//! the Space-Saving algorithm: a new value takes over the least frequent entry with its count.

use crate::abi::{self, TARGETS};
use crate::raw::memory::{Word, Words};
use crate::raw::{sections, x86_64};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The top bits of an offset's product with this are where the search for it starts.
pub const SPREAD: u32 = 0x9e37_79b1;

/// Until the unnamed entry has this count, evicted counts go to it. Calls that a program makes once
/// as it starts then do not add to the counts of the targets that follow them.
const SPILL_LIMIT: u64 = 64;

/// The size of the module, or zero before the runtime has started.
static EXTENT: AtomicU64 = AtomicU64::new(0);

pub fn get_ready(extent: usize) {
    EXTENT.set(extent as u64);
}

pub fn is_ready() -> bool {
    EXTENT.get() != 0
}

/// Zero for an address in another module, which has no name in this one's profile.
pub fn offset_of(address: u64) -> u64 {
    let offset = address.wrapping_sub(sections::base() as u64);
    if offset < EXTENT.get() || !is_ready() && offset <= u32::MAX.into() { offset } else { 0 }
}

/// The count of `offset`, and whether another value had to make room for it.
pub fn count_of(site: &Words, offset: u64) -> Option<(&AtomicU64, bool)> {
    let (targets, [[_, unnamed], ..]) = site.as_chunks::<2>().0.split_first_chunk::<TARGETS>()?
    else {
        return None;
    };
    if offset == 0 {
        return Some((unnamed, false));
    }
    let home = ((offset as u32).wrapping_mul(SPREAD) >> (32 - TARGETS.ilog2())) as usize;
    let mut least = &targets[home];
    for step in 0..TARGETS {
        let entry @ [value, count] = &targets[(home + step) % TARGETS];
        if value.get() == 0 {
            // Threads that share counters may want the same entry.
            let _ = value.compare_exchange(0, offset, Relaxed, Relaxed);
        }
        if value.get() == offset {
            return Some((count, false));
        }
        if count.get() < least[1].get() {
            least = entry;
        }
    }
    let [value, count] = least;
    if unnamed.get().saturating_add(count.get()) <= SPILL_LIMIT {
        unnamed.fetch_add(count.swap(0, Relaxed), Relaxed);
    }
    value.set(offset);
    Some((count, true))
}

/// Counts a call, and keeps the site's cache on its commonest target.
pub fn count_cached(site: &Words, target: u64, cache: &[AtomicU64; 2]) {
    let Some((count, evicted)) = count_of(site, offset_of(target)) else { return };
    count.set(count.get() + 1);
    let place = core::ptr::from_ref(count) as u64;
    let cached = site.get((cache[1].get() as usize).wrapping_sub(site.as_ptr() as usize) / 8);
    if cached.is_none_or(|cached| cached.get() < count.get()) || evicted && cache[1].get() == place
    {
        x86_64::store_pair(cache, [target, place]);
    }
}

pub fn count_atomically(site: &Words, target: u64) {
    if let Some((count, _)) = count_of(site, offset_of(target)) {
        count.fetch_add(1, Relaxed);
    }
}

pub fn count_plainly(kind: usize, site: &Words, value: u64) {
    let count = match kind {
        abi::SIZES => site.get(2 * abi::size_range(value) + 1),
        _ => count_of(site, offset_of(value)).map(|(count, _)| count),
    };
    count.into_iter().for_each(|count| count.set(count.get() + 1));
}
