//! Allocates value tables on first use, so that the sites that never run take no disk space.
//!
//! A raw profile has value data for every function with sites, in the order of the records. Each
//! function's data starts with its total size, which readers use to find the next function's. The
//! data therefore forms a linked list, the *chain*, whose links can skip over holes in a sparse
//! file. A function's data has two forms. The *compact* form says that no site has an entry, and
//! takes about 24 bytes. The *full* form has every table, and takes 352 or 528 bytes per site.
//!
//! The functions form a tree. Each node has room for a *run* of the compact data of all its
//! functions, followed by the room of its children. The leaves are the full data:
//!
//! ```text
//! | run 1..64 | run 1..8 | full 1 | … | full 8 | run 9..16 | full 9 | … | full 64 |
//! ```
//!
//! At first only the root's run is written, and the rest is a hole. To reach a leaf, each node on
//! the path to it is *split*: its children are written, and then a single store redirects the chain
//! to them. The profile is therefore valid at every moment. Data that is no longer on the chain
//! stays unchanged, for readers that are still traversing it. Function 0 precedes the tree and is
//! always full, because the start of the chain cannot be redirected.
//!
//! A function's *level* is the depth of the node that holds its current data. The segment stores
//! one level for each group of sibling leaves.

use super::module::{Module, compact_words, full_words};
use super::site;
use crate::sys::memory::{self, Word, Words};
use crate::sys::{Errno, Result, task};
use core::mem::offset_of;
use core::ops::Range;
use core::sync::atomic::{Ordering, fence};
use pgokit_raw_format::segment::SegmentHeader;
use pgokit_raw_format::values::{DataHeader, KindHeader, SIZE_RANGES, SiteCounts, ValueKind};

/// The value data in one segment. Functions are identified by their index for
/// [`Module::value_function`].
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub module: &'a Module,
    pub segment: &'a Words,
}

/// Where a site's table lies in its function's full data.
pub fn site_offset(sites: SiteCounts, kind: ValueKind, index: usize) -> usize {
    let mut offset = 1;
    for (present, count) in sites.kinds() {
        offset += 1 + count.div_ceil(8);
        if present == kind {
            break;
        }
        offset += count * site::table_words(present);
    }
    offset + index * site::table_words(kind)
}

/// The end of the part of a segment that is written when it is created, which includes function 0
/// and the root's run.
pub fn initial_end(module: &Module) -> usize {
    let tables = Tables { module, segment: &[] };
    let end = match module.value_function_count {
        0 => module.tables_offset,
        count => tables.position(0, 1) + module.value_function(count).compact_before,
    };
    end.min(module.length)
}

impl Tables<'_> {
    /// The functions of the node at `level` that holds `function`.
    fn node(self, level: u32, function: usize) -> Range<usize> {
        let span = Module::FAN_OUT.pow(self.module.depth - level);
        let start = 1 + (function - 1) / span * span;
        start..(start + span).min(self.module.value_function_count)
    }

    /// Where a function's data lies while it is at `level`.
    fn position(self, level: u32, function: usize) -> usize {
        let module = self.module;
        if function == 0 {
            return module.tables_offset;
        }
        let compact_before = |function| module.value_function(function).compact_before;
        let first = self.node(level, function).start;
        // The runs of the node's ancestors lie before it whole. At its own level and below, only
        // what belongs to earlier functions does.
        let above: usize = (0..level).map(|up| compact_before(self.node(up, function).end)).sum();
        let beside = (module.depth - level) as usize * compact_before(first);
        let within = compact_before(function) - compact_before(first);
        module.tables_offset + module.value_function(first).full_before + above + beside + within
    }

    fn levels(&self, functions: Range<usize>) -> &Words {
        let first = (functions.start - 1) / Module::FAN_OUT;
        let groups = functions.len().div_ceil(Module::FAN_OUT);
        memory::part(self.segment, self.module.levels_offset + first, groups)
    }

    fn level(self, function: usize) -> u32 {
        if function == 0 {
            return self.module.depth;
        }
        let stored = self.levels(function..function + 1).first().map_or(0, Word::get);
        stored.min(self.module.depth.into()) as u32
    }

    /// The position of a function's current data. One past the last function gives the segment's
    /// end.
    fn live_position(self, function: usize) -> usize {
        if function == self.module.value_function_count {
            return self.module.length;
        }
        self.position(self.level(function), function)
    }

    fn is_allocated(self, function: usize) -> bool {
        self.level(function) == self.module.depth
    }

    /// Each function whose full data has been allocated, with its position.
    pub fn allocated(self) -> impl Iterator<Item = (usize, usize)> {
        let count = self.module.value_function_count;
        let groups = (1..count).step_by(Module::FAN_OUT).filter(move |&it| self.is_allocated(it));
        let grouped = groups.flat_map(move |first| first..count.min(first + Module::FAN_OUT));
        (0..count.min(1)).chain(grouped).map(move |it| (it, self.live_position(it)))
    }

    /// Allocates a function's full data if need be, reserves its disk space, and returns its
    /// position.
    pub fn open(self, function: usize) -> Result<usize> {
        if !self.is_allocated(function) {
            self.rearrange(|| {
                let mut levels = self.level(function)..self.module.depth;
                levels.try_for_each(|level| self.split(level, self.node(level, function)))
            })?;
        }
        let position = self.live_position(function);
        let words = full_words(self.module.value_function(function).record.sites);
        // A copy of the file may have holes where this one had zeros.
        let data = memory::part(self.segment, position, words);
        if memory::may_have_holes(data) {
            memory::reserve(data)?;
        }
        Ok(position)
    }

    /// Runs `change` with `is_rearranging` set in the segment header. If the process is killed
    /// meanwhile, the profile is still valid but the stored levels may be wrong, and the flag tells
    /// later runs not to treat that as corruption. The flag is also a lock, for a forked child that
    /// has to share its parent's segment.
    fn rearrange(self, change: impl FnOnce() -> Result<()>) -> Result<()> {
        let flag = self.segment.get(offset_of!(SegmentHeader, owner.is_rearranging) / 8);
        let flag = flag.ok_or(Errno::EINVAL)?;
        task::retry(|| flag.swap(1, Ordering::Acquire) == 0)?;
        let result = change();
        flag.store(0, Ordering::Release);
        result
    }

    /// Writes the children of the node at `level` that holds `functions`, and links them into the
    /// chain.
    fn split(self, level: u32, functions: Range<usize>) -> Result<()> {
        let (below, module) = (level + 1, self.module);
        let is_full = below == module.depth;
        let span = self.node(below, functions.start).len();
        for child in functions.clone().step_by(span).map(|first| self.node(below, first)) {
            let (first, end) =
                (module.value_function(child.start), module.value_function(child.end));
            let words = match is_full {
                true => end.full_before - first.full_before,
                false => end.compact_before - first.compact_before,
            };
            let mut position = self.position(below, child.start);
            memory::reserve(memory::part(self.segment, position, words))?;
            for function in child.clone() {
                let next = match function + 1 {
                    next if next < child.end => {
                        position + compact_words(module.value_function(function).record.sites)
                    }
                    next if next < functions.end => self.position(below, next),
                    next => self.live_position(next),
                };
                self.describe(function, position..next, is_full, &mut |word, value| {
                    word.set(value)
                });
                position = next;
            }
        }
        let store = |words: &Words, value: u64| {
            fence(Ordering::Release);
            words.iter().for_each(|word| word.set(value));
        };
        let previous = functions.start - 1;
        let link = self.live_position(previous)..self.position(below, functions.start);
        store(memory::part(self.segment, link.start, 1), self.data_header(previous, link));
        store(self.levels(functions), below.into());
        Ok(())
    }

    fn data_header(self, function: usize, extent: Range<usize>) -> u64 {
        let kind_count = self.module.value_function(function).record.sites.kinds().count() as u32;
        zerocopy::transmute!(DataHeader { total_bytes: 8 * extent.len() as u32, kind_count })
    }

    /// Calls `visit` with each constant word of a function's data and the value that it should
    /// have.
    fn describe(self, function: usize, extent: Range<usize>, is_full: bool, visit: Visitor) {
        let mut put = |position: usize, value: u64| {
            if let Some(word) = self.segment.get(position) {
                visit(word, value);
            }
        };
        let mut position = extent.start + 1;
        put(extent.start, self.data_header(function, extent));
        for (kind, count) in self.module.value_function(function).record.sites.kinds() {
            let header = KindHeader { kind: kind as u32, site_count: count as u32 };
            put(position, zerocopy::transmute!(header));
            position += 1;
            let entries = if is_full { site::entries(kind) } else { 0 };
            for done in (0..count).step_by(8) {
                let length = |byte| if done + byte < count { entries as u8 } else { 0 };
                put(position, u64::from_ne_bytes(core::array::from_fn(length)));
                position += 1;
            }
            if kind == ValueKind::MemorySize {
                for (entry, &min) in (0..count * entries).zip(SIZE_RANGES.iter().cycle()) {
                    put(position + 2 * entry, min.into());
                }
            }
            position += 2 * count * entries;
        }
    }

    /// Like [`Self::describe`] for the whole chain, according to the stored levels. In a new
    /// segment those are all zero.
    pub fn describe_chain(self, visit: Visitor) {
        let mut position = self.module.tables_offset;
        for function in 0..self.module.value_function_count {
            let next = self.live_position(function + 1);
            let is_full = self.level(function) == self.module.depth;
            self.describe(function, position..next, is_full, visit);
            position = next;
        }
    }
}

pub type Visitor<'v> = &'v mut dyn FnMut(&core::sync::atomic::AtomicU64, u64);
