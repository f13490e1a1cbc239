//! A compact form of records, with all names in one array and all counters in another.
//!
//! Most merges read profiles of a single program, so that no record has to be combined with
//! another, and most functions have nothing but counters. Such functions go from the reader to the
//! indexed writer in this form, without a [`Record`](crate::Record), an allocation or a hash table
//! lookup for each.

use std::ops::Range;
use std::sync::Arc;

/// Each row's name is unique, both among the rows and among the ordinary records of the same
/// profile.
#[derive(Debug, Default)]
pub struct FlatRecords {
    pub rows: Vec<Row>,
    pub names: Arc<Vec<u8>>,
    pub counters: Vec<u64>,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub name_hash: u64,
    pub hash: u64,
    name: Range<u32>,
    counters: Range<u32>,
}

impl Row {
    /// Returns `None` if a range does not fit in 32 bits.
    #[inline]
    pub fn new(
        name_hash: u64,
        hash: u64,
        name: Range<usize>,
        counters: Range<usize>,
    ) -> Option<Self> {
        let narrow = |range: Range<usize>| Some(range.start as u32..range.end.try_into().ok()?);
        Some(Self { name_hash, hash, name: narrow(name)?, counters: narrow(counters)? })
    }

    #[inline]
    pub fn name<'a>(&self, names: &'a [u8]) -> &'a [u8] {
        &names[self.name.start as usize..self.name.end as usize]
    }

    #[inline]
    pub fn counters<'a>(&self, counters: &'a [u64]) -> &'a [u64] {
        &counters[self.counters.start as usize..self.counters.end as usize]
    }

    pub fn ran(&self, counters: &[u64]) -> bool {
        self.counters(counters).iter().any(|&count| count != 0)
    }
}

/// A bit set that finds the name hashes that occur more than once in a list. Like a Bloom filter,
/// it has false positives but no false negatives.
pub(crate) struct DuplicateFilter {
    bits: Vec<u64>,
}

impl DuplicateFilter {
    pub fn among(hashes: impl Iterator<Item = u64>) -> Self {
        // With 32 bits or more for each hash, at most one in 32 is mistaken for a repeat.
        let words = (hashes.size_hint().0 / 2 + 1).next_power_of_two();
        let (mut seen, mut duplicates) = (vec![0_u64; words], Self { bits: vec![0; words] });
        for hash in hashes {
            let (word, bit) = duplicates.place(hash);
            duplicates.bits[word] |= seen[word] & bit;
            seen[word] |= bit;
        }
        duplicates
    }

    #[inline]
    pub fn may_contain(&self, hash: u64) -> bool {
        let (word, bit) = self.place(hash);
        self.bits[word] & bit != 0
    }

    #[inline]
    fn place(&self, hash: u64) -> (usize, u64) {
        (hash as usize & (self.bits.len() - 1), 1 << (hash >> 58))
    }
}
