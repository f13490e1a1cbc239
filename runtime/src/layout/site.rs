//! Counts values in one site's table of (value, count) entries.
//!
//! A table for sizes has one entry for each range. A table for addresses is an open-addressing hash
//! table of [`TARGETS`] entries, plus one *unnamed* entry for addresses outside the module. It
//! stores addresses as offsets in the module, so that counts add up across runs despite ASLR. When
//! it is full it follows the Space-Saving algorithm: a new value replaces the least frequent one
//! and inherits its count. See Metwally, Agrawal and El Abbadi, "Efficient Computation of Frequent
//! and Top-k Elements in Data Streams" (ICDT 2005).

use crate::abi::{AddressSite, size_word};
use crate::sys::memory::{Word, Words};
use crate::sys::{arch, symbols};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use pgokit_raw_format::values::{SIZE_RANGES, ValueKind};

pub const TARGETS: usize = 32;

/// For Fibonacci hashing: the top bits of an offset's product with this select its home entry.
pub const HASH_MULTIPLIER: u32 = 0x9e37_79b1;

/// Until the unnamed entry reaches this count, it absorbs the counts of evicted values. This keeps
/// one-off calls at start-up from inflating the counts of the targets that replace them.
const SPILL_LIMIT: u64 = 64;

/// The size of the module. It is set before any site has a table.
pub static MODULE_SIZE: AtomicU64 = AtomicU64::new(0);

pub const fn entries(kind: ValueKind) -> usize {
    match kind {
        ValueKind::MemorySize => SIZE_RANGES.len(),
        _ => TARGETS + 1,
    }
}

pub const fn table_words(kind: ValueKind) -> usize {
    2 * entries(kind)
}

/// Converts an address to an offset in the module. An address in another module has no name in this
/// profile, and gives zero.
pub fn offset_of(address: u64) -> u64 {
    let offset = address.wrapping_sub(symbols::base() as u64);
    if offset < MODULE_SIZE.get() { offset } else { 0 }
}

/// The count of a size, or of an address given as an offset.
pub fn count_of(table: &Words, kind: ValueKind, value: u64) -> Option<&AtomicU64> {
    match kind {
        ValueKind::MemorySize => table.get(size_word(value)),
        _ => find_or_evict(table, value).map(|(count, _)| count),
    }
}

/// Returns the count of `offset`, and whether another value was evicted for it.
fn find_or_evict(table: &Words, offset: u64) -> Option<(&AtomicU64, bool)> {
    let (targets, rest) = table.as_chunks::<2>().0.split_first_chunk::<TARGETS>()?;
    let [_, unnamed] = rest.first()?;
    if offset == 0 {
        return Some((unnamed, false));
    }
    let home = ((offset as u32).wrapping_mul(HASH_MULTIPLIER) >> (32 - TARGETS.ilog2())) as usize;
    let mut rarest = &targets[home];
    for step in 0..TARGETS {
        let entry @ [value, count] = &targets[(home + step) % TARGETS];
        if value.get() == 0 {
            // Threads that share counters may want the same entry.
            let _ = value.compare_exchange(0, offset, Relaxed, Relaxed);
        }
        if value.get() == offset {
            return Some((count, false));
        }
        if count.get() < rarest[1].get() {
            rarest = entry;
        }
    }
    let [value, count] = rarest;
    if unnamed.get().saturating_add(count.get()) <= SPILL_LIMIT {
        unnamed.fetch_add(count.swap(0, Relaxed), Relaxed);
    }
    value.set(offset);
    Some((count, true))
}

/// Counts an address, and updates the site's cache to hold the most frequent one.
pub fn count_and_cache(site: &AddressSite, table: &Words, address: u64) {
    debug_assert_eq!(table.len(), table_words(ValueKind::CallTarget));
    let Some((count, has_evicted)) = find_or_evict(table, offset_of(address)) else { return };
    count.set(count.get().wrapping_add(1));
    let (place, cached_place) = (count.as_ptr() as u64, site.cached_count.get());
    let cached = table.get((cached_place as usize).wrapping_sub(table.as_ptr() as usize) / 8);
    let is_outdated = site.cached_value.get() == 0 || has_evicted && cached_place == place;
    if is_outdated || cached.is_none_or(|cached| cached.get() < count.get()) {
        arch::store_pair(site, [address, place]);
    }
}
