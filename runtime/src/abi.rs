//! What instrumented code and the runtime agree on.

use core::ffi::CStr;

pub const RAW_VERSION: u64 = 10;

/// Holds each function's value table, laid out as in a raw file so that the file can be mapped over it.
pub const TABLES_SECTION: &CStr = c"__pgokit_tables";
/// Holds, for each call site, the address of its commonest target and that of the target's count.
pub const CACHES_SECTION: &CStr = c"__pgokit_caches";
pub const CACHE_WORDS: usize = 2;

/// Marks our own records, in the high half of the bitmap pointer, which they do not need. Addresses
/// in them are distances where they can be, since relocating those copies each page at start-up:
/// the table's always, and the function's in the low half of this word, unless that is zero.
pub const OWN_RECORD: u32 = u32::from_le_bytes(*b"pgok");

/// A call site's table has this many targets, then one entry for all that cannot be named.
pub const TARGETS: usize = 32;

/// LLVM counts sizes in ranges, each named by its least size.
pub const SIZE_RANGES: [u16; 22] =
    [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 32, 33, 64, 65, 128, 129, 256, 257, 512, 513];

/// The index in [`SIZE_RANGES`] of the range that holds `size`.
pub const fn size_range(size: u64) -> usize {
    match size {
        0..=8 => size as usize,
        9..=512 => 2 * size.ilog2() as usize + 3 - size.is_power_of_two() as usize,
        _ => SIZE_RANGES.len() - 1,
    }
}

/// LLVM's value kinds.
pub const CALLS: usize = 0;
pub const SIZES: usize = 1;
pub const VTABLES: usize = 2;

/// The number of (value, count) entries at one site.
pub const fn entries(kind: usize) -> usize {
    if kind == SIZES { SIZE_RANGES.len() } else { TARGETS + 1 }
}

/// How many value sites of each kind a function has. Offsets are in words from its table's start.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Sites(pub [u16; 3]);

impl Sites {
    pub fn of_kind(self, kind: usize) -> usize {
        self.0.get(kind).map_or(0, |&count| count.into())
    }

    /// Where a kind's header is. The kind after the last gives the table's size.
    pub fn kind_offset(self, kind: usize) -> usize {
        let words = |kind| match self.of_kind(kind) {
            0 => 0,
            count => 1 + count.div_ceil(8) + 2 * entries(kind) * count,
        };
        1 + (0..kind).map(words).sum::<usize>()
    }

    pub fn site_offset(self, kind: usize, site: usize) -> usize {
        self.kind_offset(kind) + 1 + self.of_kind(kind).div_ceil(8) + 2 * entries(kind) * site
    }

    /// Zero if there are no sites.
    pub fn table_words(self) -> usize {
        if self.0 == [0; 3] { 0 } else { self.kind_offset(VTABLES + 1) }
    }
}

/// The symbols that instrumented code refers to. Hooks use the `preserve_most` convention.
pub mod symbol {
    use core::ffi::CStr;

    /// `(target, site, cache)`, for a call whose target is not the cached one.
    pub const COUNT_TARGET: &CStr = c"__pgokit_count_target";
    /// The same, with `site` and `cache` relative to the GS segment.
    pub const COUNT_TARGET_IN_SEGMENT: &CStr = c"__pgokit_count_target_in_segment";
    /// `(target, site)`, with an atomic addition.
    pub const COUNT_TARGET_ATOMIC: &CStr = c"__pgokit_count_target_atomic";
    /// A byte for each size up to 513: twice its `size_range`.
    pub const SIZE_SLOTS: &CStr = c"__pgokit_size_slots";
    /// The offset from the thread pointer of a word that, if odd, is one more than the distance
    /// from the module's counters to this thread's.
    pub const BIAS_OFFSET: &CStr = c"__pgokit_bias_offset";
    /// Returns that odd word, where the thread does not have it yet.
    pub const FIND_BIAS: &CStr = c"__pgokit_find_bias";
    /// Defined by code that counts through GS, with the address of [`ONLY_IN_EXECUTABLES`].
    pub const USES_SEGMENT: &CStr = c"__pgokit_uses_segment";
    /// Missing from the runtime of shared libraries, so that the linker's error gives the mend.
    pub const ONLY_IN_EXECUTABLES: &CStr = c"__pgokit_compile_shared_libraries_with_fPIC";
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_falls_in_its_range() {
        for size in (0..2000).chain([u64::MAX]) {
            let expected = SIZE_RANGES.iter().rposition(|&least| u64::from(least) <= size);
            assert_eq!(Some(size_range(size)), expected, "{size}");
        }
    }
}
