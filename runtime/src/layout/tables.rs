//! Gives value sites their tables as they are first used, so that the others take no disk space.
//!
//! A profile has value data for every function with sites, in the order of the records. Each
//! function's data states the distance to the next one's, which makes a chain that can skip
//! forwards over holes. The data has two forms. The *compact* one says that no site has an entry,
//! and takes about 24 bytes. The *full* one has every table, and takes 352 or 528 bytes a site.
//!
//! The functions form a tree. Each node has room for a *run* of the compact data of all its
//! functions, followed by the room of its children. The leaves are the full data:
//!
//! ```text
//! | run 1..64 | run 1..8 | full 1 | … | full 8 | run 9..16 | full 9 | … | full 64 |
//! ```
//!
//! At first only the root's run is written, and the rest is a hole. To reach a leaf, each node on
//! the way is *split*: its children are written, and then one store bends the chain towards them.
//! So the profile is valid at every moment. What the chain has left stays as it is, for readers
//! that are still on it. Function 0 stands before the tree and is always full, since no store
//! could move the chain's start.
//!
//! A function's *level* is the depth of the node by which the chain passes it now. The segment has
//! a word with the level of each group of neighbouring leaves.

use super::module::{Module, compact_words, full_words};
use super::site;
use crate::sys::memory::{self, Word, Words};
use crate::sys::{Errno, Result, task};
use core::mem::offset_of;
use core::ops::Range;
use core::sync::atomic::{Ordering, fence};
use pgokit_raw_format::segment::SegmentHeader;
use pgokit_raw_format::values::{DataHeader, KindHeader, SIZE_RANGES, SiteCounts, ValueKind};

/// The value data in one segment. Functions are known by their place in [`Module::valued`].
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

/// Where the part that is written from the start ends: function 0 and the root's run.
pub fn initial_end(module: &Module) -> usize {
    let tables = Tables { module, segment: &[] };
    match module.valued_count {
        0 => module.tables_offset,
        _ => tables.position(0, 1) + module.valued(module.valued_count).compact_before,
    }
    .min(module.length)
}

impl Tables<'_> {
    /// The functions of the node at `level` that holds `function`.
    fn node(self, level: u32, function: usize) -> Range<usize> {
        let span = Module::FAN_OUT.pow(self.module.depth - level);
        let start = 1 + (function - 1) / span * span;
        start..(start + span).min(self.module.valued_count)
    }

    /// Where a function's data lies while it is at `level`.
    fn position(self, level: u32, function: usize) -> usize {
        let module = self.module;
        if function == 0 {
            return module.tables_offset;
        }
        let compact_before = |function| module.valued(function).compact_before;
        let first = self.node(level, function).start;
        // The runs of the node's ancestors lie before it whole. At its own level and below, only
        // what belongs to earlier functions does.
        let above: usize = (0..level).map(|up| compact_before(self.node(up, function).end)).sum();
        let beside = (module.depth - level) as usize * compact_before(first);
        let within = compact_before(function) - compact_before(first);
        module.tables_offset + module.valued(first).full_before + above + beside + within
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

    /// Where the chain meets a function now. After the last one, it ends with the segment.
    fn live_position(self, function: usize) -> usize {
        if function == self.module.valued_count {
            return self.module.length;
        }
        self.position(self.level(function), function)
    }

    /// Where a function's full data lies, if the chain passes through that.
    pub fn find(self, function: usize) -> Option<usize> {
        (self.level(function) == self.module.depth).then(|| self.live_position(function))
    }

    /// Makes sure of a function's full data and of its room on the disk, and returns where it lies.
    pub fn open(self, function: usize) -> Result<usize> {
        if self.find(function).is_none() {
            self.rearrange(|| {
                let mut levels = self.level(function)..self.module.depth;
                levels.try_for_each(|level| self.split(level, self.node(level, function)))
            })?;
        }
        let position = self.live_position(function);
        let words = full_words(self.module.valued(function).record.sites);
        memory::reserve(memory::part(self.segment, position, words))?;
        Ok(position)
    }

    /// Runs `change` with the segment header's mark set. A kill in between leaves a profile that is valid, but
    /// whose levels may be wrong, and the mark tells later runs that this is no damage. It is also a
    /// lock, for a forked child that has to share its parent's segment.
    fn rearrange(self, change: impl FnOnce() -> Result<()>) -> Result<()> {
        let mark = self.segment.get(offset_of!(SegmentHeader, owner.is_rearranging) / 8);
        let mark = mark.ok_or(Errno::EINVAL)?;
        task::keep_trying(|| mark.swap(1, Ordering::Acquire) == 0)?;
        let result = change();
        mark.store(0, Ordering::Release);
        result
    }

    fn split(self, level: u32, functions: Range<usize>) -> Result<()> {
        let (below, module) = (level + 1, self.module);
        let is_full = below == module.depth;
        let span = self.node(below, functions.start).len();
        for child in functions.clone().step_by(span).map(|first| self.node(below, first)) {
            let (first, end) = (module.valued(child.start), module.valued(child.end));
            let words = match is_full {
                true => end.full_before - first.full_before,
                false => end.compact_before - first.compact_before,
            };
            let mut position = self.position(below, child.start);
            memory::reserve(memory::part(self.segment, position, words))?;
            for function in child.clone() {
                let next = match function + 1 {
                    next if next < child.end => {
                        position + compact_words(module.valued(function).record.sites)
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
        let kind_count = self.module.valued(function).record.sites.kinds().count() as u32;
        zerocopy::transmute!(DataHeader { total_bytes: 8 * extent.len() as u32, kind_count })
    }

    /// Shows `visit` each constant word of a function's data, with the value that belongs there.
    fn describe(self, function: usize, extent: Range<usize>, is_full: bool, visit: Visitor) {
        let mut put = |position: usize, value: u64| {
            if let Some(word) = self.segment.get(position) {
                visit(word, value);
            }
        };
        let mut position = extent.start + 1;
        put(extent.start, self.data_header(function, extent));
        for (kind, count) in self.module.valued(function).record.sites.kinds() {
            put(
                position,
                zerocopy::transmute!(KindHeader { kind: kind as u32, site_count: count as u32 }),
            );
            position += 1;
            let entries = if is_full { site::entries(kind) } else { 0 };
            for done in (0..count).step_by(8) {
                let length = |byte| if done + byte < count { entries as u8 } else { 0 };
                put(position, u64::from_ne_bytes(core::array::from_fn(length)));
                position += 1;
            }
            if kind == ValueKind::MemorySize {
                for (entry, &least) in (0..count * entries).zip(SIZE_RANGES.iter().cycle()) {
                    put(position + 2 * entry, least.into());
                }
            }
            position += 2 * count * entries;
        }
    }

    /// The same for the whole chain as the levels have it, which in a new segment are all zero.
    pub fn describe_chain(self, visit: Visitor) {
        let mut position = self.module.tables_offset;
        for function in 0..self.module.valued_count {
            let next = self.live_position(function + 1);
            let is_full = self.level(function) == self.module.depth;
            self.describe(function, position..next, is_full, visit);
            position = next;
        }
    }
}

pub type Visitor<'v> = &'v mut dyn FnMut(&core::sync::atomic::AtomicU64, u64);
