//! The counts of one function.

use crate::weight::Weight;
use md5::{Digest, Md5};
use pgokit_raw_format::values::PerKind;
pub(crate) use pgokit_raw_format::values::VALUE_KINDS;
pub use pgokit_raw_format::values::ValueKind;
use zerocopy::IntoBytes;

/// Counts saturate here. The two values above it mark a function as hot or warm without counts.
pub const MAX_COUNT: u64 = u64::MAX - 2;

/// The hash by which profiles refer to a function: the first eight bytes of the name's MD5.
///
/// ```
/// assert_eq!(pgokit_profdata::name_hash(b"main"), 0xdb95_6436_e78d_d5fa);
/// ```
pub fn name_hash(name: &[u8]) -> u64 {
    u128::from_le_bytes(Md5::digest(name).into()) as u64
}

/// How often a site saw one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ValueCount {
    /// A size, or the [`name_hash`] of a call target or a vtable, which is 0 if that is unknown.
    pub value: u64,
    /// The number of times it was seen.
    pub count: u64,
}

/// The values that one instruction saw. A merge puts the most frequent first.
pub type Site = Vec<ValueCount>;

/// Returns whether the sum saturated.
#[inline]
pub(crate) fn add_count(sum: &mut u64, count: u64) -> bool {
    let exact = sum.saturating_add(count);
    *sum = exact.min(MAX_COUNT);
    exact > MAX_COUNT
}

/// Returns whether the value's count saturated. A site stops growing at a length far above real
/// ones, since each addition searches it.
#[inline]
pub(crate) fn add_value(site: &mut Site, value: u64, count: u64) -> bool {
    const MAX_VALUES: usize = 1 << 16;
    match site.iter().position(|entry| entry.value == value) {
        Some(index) => add_count(&mut site[index].count, count),
        None if site.len() == MAX_VALUES => true,
        None => {
            site.push(ValueCount { value, count: count.min(MAX_COUNT) });
            count > MAX_COUNT
        }
    }
}

/// See [`Record::is_context_sensitive`].
#[inline]
pub(crate) fn is_context_sensitive(hash: u64) -> bool {
    hash >> 60 & 1 == 1
}

/// See [`Record::is_pseudo`].
#[inline]
pub(crate) fn is_pseudo(counters: &[u64]) -> bool {
    counters.first().is_some_and(|&first| first > MAX_COUNT)
}

/// The counts of one function. Several records may share a name, with different hashes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    name: Box<[u8]>,
    name_hash: u64,
    /// The hash of the function's control flow, as the compiler computed it.
    pub hash: u64,
    /// The counters, in the compiler's order.
    pub counters: Vec<u64>,
    /// The MC/DC test vectors that were executed.
    pub bitmap: Vec<u8>,
    /// Boxed, since most functions have no sites.
    sites: Option<Box<PerKind<Vec<Site>>>>,
}

impl Record {
    /// A record without a bitmap or value sites.
    pub fn new(name: impl AsRef<[u8]>, hash: u64, counters: Vec<u64>) -> Self {
        Self::hashed(name.as_ref(), name_hash(name.as_ref()), hash, counters)
    }

    pub(crate) fn hashed(name: &[u8], name_hash: u64, hash: u64, counters: Vec<u64>) -> Self {
        Self { name: name.into(), name_hash, hash, counters, bitmap: Vec::new(), sites: None }
    }

    /// The symbol name, after the source path and `;` for a function with internal linkage.
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// The [`name_hash`] of the name.
    pub fn name_hash(&self) -> u64 {
        self.name_hash
    }

    /// Gives the record another name.
    pub fn rename(&mut self, name: impl AsRef<[u8]>) {
        self.name = name.as_ref().into();
        self.name_hash = name_hash(&self.name);
    }

    /// The value sites of one kind, in the compiler's order.
    pub fn sites(&self, kind: ValueKind) -> &[Site] {
        self.sites.as_ref().map_or(&[], |sites| &sites[kind])
    }

    /// Replaces the value sites of one kind.
    pub fn set_sites(&mut self, kind: ValueKind, sites: Vec<Site>) {
        if sites.is_empty() && self.sites.is_none() {
            return;
        }
        let all = self.sites.get_or_insert_default();
        all[kind] = sites;
        if all.0.iter().all(Vec::is_empty) {
            self.sites = None;
        }
    }

    /// The value sites of one kind, to change their values.
    pub fn sites_mut(&mut self, kind: ValueKind) -> &mut [Site] {
        self.sites.as_mut().map_or(&mut [], |sites| &mut sites[kind])
    }

    /// Whether the hash marks this as a record of context-sensitive PGO.
    /// The mark has that meaning in IR profiles only.
    pub fn is_context_sensitive(&self) -> bool {
        is_context_sensitive(self.hash)
    }

    /// Whether the record holds no counts, only a mark from a sample profile: a first counter of
    /// `u64::MAX` for a hot function, or one less for a warm one.
    pub fn is_pseudo(&self) -> bool {
        is_pseudo(&self.counters)
    }

    /// A hash of its name, counters and values, whatever the order of a site's values.
    pub(crate) fn digest(&self) -> u64 {
        let of_words = |words: &[u64]| name_hash(words.as_bytes());
        let of_site = |site: &Site| {
            site.iter().map(|it| of_words(&[it.value, it.count])).fold(0, u64::wrapping_add)
        };
        let sites = self.sites.iter().flat_map(|kinds| kinds.0.iter().flatten()).map(of_site);
        let fields = [self.name_hash, self.hash].into_iter().chain(self.counters.iter().copied());
        of_words(&Vec::from_iter(fields.chain(sites)))
    }

    /// Multiplies all counts by `weight`, drops values with a zero count and merges duplicate
    /// values. Returns whether a count saturated.
    pub(crate) fn scale_and_normalize(&mut self, weight: Weight) -> bool {
        let mut overflowed = false;
        let times = |count| weight.saturating_times(count);
        if weight != Weight::ONE && !self.is_pseudo() {
            for counter in &mut self.counters {
                let scaled = times(std::mem::take(counter));
                overflowed |= add_count(counter, scaled);
            }
        }
        for site in self.sites.iter_mut().flat_map(|kinds| kinds.0.iter_mut()).flatten() {
            for entry in std::mem::take(site).into_iter().filter(|it| times(it.count) > 0) {
                overflowed |= add_value(site, entry.value, times(entry.count));
            }
        }
        overflowed
    }

    #[doc(hidden)]
    pub fn largest_count(&self) -> u64 {
        self.counters.iter().copied().max().unwrap_or(0)
    }

    /// The sum of the counters. A record that only has a mark from a sample profile has none.
    pub fn total_count(&self) -> u64 {
        if self.is_pseudo() {
            0
        } else {
            self.counters.iter().copied().fold(0, u64::saturating_add)
        }
    }

    /// Whether any counter or bitmap bit is set.
    pub fn ran(&self) -> bool {
        self.counters.iter().any(|&count| count != 0) || self.bitmap.iter().any(|&byte| byte != 0)
    }
}
