//! The samples of one function, with those of the functions inlined into it.

use super::names::Name;
use pgokit_profdata::weight::Weight;
use pgokit_profdata::{Error, ErrorKind};
use std::cmp::{Ordering, Reverse};
use std::fmt;

/// Functions may be inlined into each other this deeply. Code that walks samples recurses.
pub(super) const MAX_DEPTH: usize = 1000;
/// Compilers keep only 16 bits of a line's distance from the start of its function.
pub(super) const MAX_LINE: u32 = 0xffff;

/// Bits of [`Samples::attributes`].
pub(super) const SHOULD_BE_INLINED: u32 = 2;
pub(super) const COPIED_INTO_BASE: u32 = 4;

pub(super) fn too_deep() -> Error {
    Error::new(ErrorKind::TooLarge, format!("functions are nested more than {MAX_DEPTH} deep"))
        .fix("make the profile with a smaller depth of contexts")
}

/// A line, counted from the function's first, or the number of a probe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub line: u32,
    /// Tells the blocks of one line apart.
    pub discriminator: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.discriminator {
            0 => write!(f, "{}", self.line),
            discriminator => write!(f, "{}.{discriminator}", self.line),
        }
    }
}

/// A call, with the function or the vtable that it went to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub location: Location,
    pub target: Name,
}

/// Each list is sorted and has unique keys. Call [`Samples::normalize`] after pushing to one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Samples {
    pub total: u64,
    /// How often the function was entered. Files hold this only for outermost functions.
    pub head: u64,
    /// The CFG checksum, in a probe-based profile.
    pub checksum: u64,
    pub attributes: u32,
    pub lines: Vec<(Location, u64)>,
    pub calls: Vec<(Call, u64)>,
    pub vtables: Vec<(Call, u64)>,
    pub inlined: Vec<(Call, Samples)>,
}

/// What was lost in adding samples up.
#[derive(Clone, Copy, Default)]
pub(super) struct Losses {
    pub overflow: bool,
    /// Samples were left out, since their checksum was not that of the earlier ones.
    pub checksum: bool,
}

impl Losses {
    /// `subject` says whose samples were added up.
    pub fn warnings(self, subject: &str) -> Vec<Error> {
        let overflow = self.overflow.then(|| {
            let cause = format!("{subject}: counter overflow, so some counts saturated");
            Error::new(ErrorKind::TooLarge, cause).fix("use smaller weights")
        });
        let checksum = self.checksum.then(|| {
            let cause = format!(
                "{subject}: function hash mismatch, so samples gave way to earlier ones with another checksum"
            );
            Error::new(ErrorKind::Incompatible, cause).fix("merge only profiles from one build")
        });
        overflow.into_iter().chain(checksum).collect()
    }

    #[inline]
    pub fn add(&mut self, sum: &mut u64, count: u64) {
        self.overflow |= sum.checked_add(count).is_none();
        *sum = sum.saturating_add(count);
    }
}

impl Samples {
    /// Adds `other`, unless its checksum differs. The attributes stay as they are.
    pub(super) fn add(&mut self, other: Self, losses: &mut Losses) {
        if self.checksum != 0 && self.checksum != other.checksum {
            losses.checksum = true;
            return;
        }
        self.checksum = other.checksum;
        losses.add(&mut self.total, other.total);
        losses.add(&mut self.head, other.head);
        join(&mut self.lines, other.lines, |sum, count| losses.add(sum, count));
        join(&mut self.calls, other.calls, |sum, count| losses.add(sum, count));
        join(&mut self.vtables, other.vtables, |sum, count| losses.add(sum, count));
        join(&mut self.inlined, other.inlined, |sum, callee| sum.add(callee, losses));
    }

    /// Sorts this function's own lists, and adds up what they hold twice.
    #[inline]
    pub(super) fn normalize(&mut self, losses: &mut Losses) {
        normalize(&mut self.lines, |sum, count| losses.add(sum, count));
        normalize(&mut self.calls, |sum, count| losses.add(sum, count));
        normalize(&mut self.vtables, |sum, count| losses.add(sum, count));
        normalize(&mut self.inlined, |sum, callee| sum.add(callee, losses));
    }

    pub(super) fn scale(&mut self, weight: Weight, losses: &mut Losses) {
        let targets = self.calls.iter_mut().chain(&mut self.vtables).map(|(_, count)| count);
        let lines = self.lines.iter_mut().map(|(_, count)| count);
        for count in targets.chain(lines).chain([&mut self.total, &mut self.head]) {
            losses.overflow |= weight.times(*count).is_none();
            *count = weight.saturating_times(*count);
        }
        self.inlined.iter_mut().for_each(|(_, callee)| callee.scale(weight, losses));
    }

    /// Gives each name the number that `numbers` has for it, and masks each discriminator.
    pub(super) fn renumber(&mut self, numbers: &[Name], mask: u32, losses: &mut Losses) {
        let renumber = |call: &mut Call| {
            call.target = numbers[call.target.index()];
            call.location.discriminator &= mask;
        };
        self.lines.iter_mut().for_each(|(location, _)| location.discriminator &= mask);
        self.calls.iter_mut().chain(&mut self.vtables).for_each(|(call, _)| renumber(call));
        for (call, callee) in &mut self.inlined {
            renumber(call);
            callee.renumber(numbers, mask, losses);
        }
        self.normalize(losses);
    }

    /// Calls `visit` with these samples, and with those of every function inlined at any depth.
    pub(crate) fn for_each<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.inlined.iter().for_each(|(_, callee)| callee.for_each(visit));
    }

    /// Calls `visit` with the count of each line, including those of inlined functions.
    pub(crate) fn for_each_line(&self, mut visit: impl FnMut(u64)) {
        self.for_each(&mut |samples| samples.lines.iter().for_each(|&(_, count)| visit(count)));
    }

    /// The sum of all line counts, including those of inlined functions.
    pub fn sum_of_lines(&self) -> u64 {
        let mut sum: u64 = 0;
        self.for_each_line(|count| sum = sum.saturating_add(count));
        sum
    }

    /// The largest count of a line, also in inlined functions.
    pub fn largest_line(&self) -> u64 {
        let mut largest = 0;
        self.for_each_line(|count| largest = largest.max(count));
        largest
    }

    /// Estimates the entry count from the first line. Unlike the head count, this also works for
    /// inlined functions.
    pub(crate) fn entry_estimate(&self) -> u64 {
        let first_inlined = self.inlined.first().map(|(call, _)| call.location);
        let count = match (self.lines.first(), first_inlined) {
            (Some(&(line, count)), inlined) if inlined.is_none_or(|call| line < call) => count,
            (_, Some(location)) => at(&self.inlined, location)
                .iter()
                .fold(0, |sum: u64, (_, callee)| sum.saturating_add(callee.entry_estimate())),
            (_, None) => 0,
        };
        count.max(self.total.min(1))
    }

    /// Each line with its count, and its calls with the most frequent first.
    pub fn lines_with_calls(&self) -> impl Iterator<Item = (Location, u64, Vec<(Call, u64)>)> {
        let mut rest = &self.calls[..];
        self.lines.iter().map(move |&(location, count)| {
            let own = rest.iter().take_while(|(call, _)| call.location <= location).count();
            let mut calls = rest.split_off(..own).unwrap_or_default().to_vec();
            calls.sort_by_key(|&(_, count)| Reverse(count));
            (location, count, calls)
        })
    }

    /// The inlined functions, in one group for each location.
    pub fn inlined_by_location(&self) -> impl Iterator<Item = &[(Call, Self)]> {
        by_location(&self.inlined)
    }
}

pub(super) fn by_location<T>(list: &[(Call, T)]) -> impl Iterator<Item = &[(Call, T)]> {
    list.chunk_by(|a, b| a.0.location == b.0.location)
}

/// The part of a sorted list that belongs to one location.
pub fn at<T>(list: &[(Call, T)], location: Location) -> &[(Call, T)] {
    let rest = &list[list.partition_point(|(call, _)| call.location < location)..];
    &rest[..rest.partition_point(|(call, _)| call.location == location)]
}

/// Merges two sorted lists. For each key of either, yields the values that the two have for it.
pub fn side_by_side<K: Ord, V>(
    [mut left, mut right]: [&[(K, V)]; 2],
) -> impl Iterator<Item = [Option<&V>; 2]> {
    std::iter::from_fn(move || {
        let order = match (left.first(), right.first()) {
            (None, None) => return None,
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (Some(ours), Some(theirs)) => ours.0.cmp(&theirs.0),
        };
        let ours = if order.is_le() { left.split_off_first() } else { None };
        let theirs = if order.is_ge() { right.split_off_first() } else { None };
        Some([ours, theirs].map(|entry| entry.map(|(_, value)| value)))
    })
}

/// Where a sorted list has `key`.
pub(super) fn find<K: Ord, V>(list: &[(K, V)], key: &K) -> Option<usize> {
    list.binary_search_by(|(other, _)| other.cmp(key)).ok()
}

#[inline]
fn join<K: Ord + Copy, V>(
    sum: &mut Vec<(K, V)>,
    other: Vec<(K, V)>,
    mut add: impl FnMut(&mut V, V),
) {
    let (known, mut place) = (sum.len(), 0);
    for (key, value) in other {
        // Profiles of one program mostly have the same keys, and then nothing is searched.
        if place < known && sum[place].0 < key {
            place += sum[place..known].partition_point(|&(other, _)| other < key);
        }
        if place < known && sum[place].0 == key {
            add(&mut sum[place].1, value);
            place += 1;
        } else {
            sum.push((key, value));
        }
    }
    if 0 < known && known < sum.len() && sum[known].0 < sum[known - 1].0 {
        sum.sort_by_key(|&(key, _)| key);
    }
}

#[inline]
fn normalize<K: Ord + Copy, V: Default>(list: &mut Vec<(K, V)>, mut add: impl FnMut(&mut V, V)) {
    if list.is_sorted_by(|a, b| a.0 < b.0) {
        return;
    }
    list.sort_by_key(|&(key, _)| key);
    list.dedup_by(|later, first| {
        let is_same = later.0 == first.0;
        if is_same {
            add(&mut first.1, std::mem::take(&mut later.1));
        }
        is_same
    });
}
