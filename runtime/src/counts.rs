//! Works on the counts in one thread's memory.
//!
//! That memory is a segment which earlier runs have counted in too. A *mark* holds the counts of some
//! moment, so that this run's own can be told apart: each one that is not blank after its place in a
//! segment, by rising place, and then zeros. An empty mark stands for no counts.

use crate::abi;
use crate::module::{BITMAPS, COUNTERS, Module};
use crate::raw::memory::{Mapping, Word, Words, part};
use crate::values;
use core::sync::atomic::AtomicU64;

/// The memory behind each of a module's areas; empty where a thread has no copy of its own.
pub type View<'a> = [&'a Words; 4];

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Counters,
    /// Bits that are set once and stay.
    Flags,
    Sizes,
    Addresses,
}

/// Neighbouring words of one sort.
struct Run<'a> {
    words: &'a Words,
    /// Their place in a segment.
    offset: usize,
    sort: Sort,
    /// A word in which nothing was counted.
    blank: u64,
}

/// Calls `visit` for each count that is not blank, with its index in its run. Without `blank_too`,
/// pages that nothing touched are only read.
fn sweep(
    module: &Module,
    view: &View,
    blank_too: bool,
    visit: &mut dyn FnMut(&Run, usize, &AtomicU64),
) {
    let blank = module.blank_counter();
    let sort = if blank == 0 { Sort::Counters } else { Sort::Flags };
    for (area, sort, blank) in [(COUNTERS, sort, blank), (BITMAPS, Sort::Flags, 0)] {
        let run = Run { words: view[area], offset: module.areas[area].offset, sort, blank };
        sweep_run(&run, 1, blank_too, visit);
    }
    for record in module.tabled_records() {
        let (area, start, offset) = module.table_of(record);
        for kind in (0..=abi::VTABLES).filter(|&kind| record.sites.of_kind(kind) > 0) {
            let (first, length) = (record.sites.site_offset(kind, 0), 2 * abi::entries(kind));
            let sort = if kind == abi::SIZES { Sort::Sizes } else { Sort::Addresses };
            for site in (0..record.sites.of_kind(kind)).map(|site| first + site * length) {
                let words = part(view[area % 4], start + site, length);
                sweep_run(
                    &Run { words, offset: offset + site, sort, blank: 0 },
                    2,
                    blank_too,
                    visit,
                );
            }
        }
    }
}

fn sweep_run(
    run: &Run,
    stride: usize,
    blank_too: bool,
    visit: &mut dyn FnMut(&Run, usize, &AtomicU64),
) {
    let mut index = stride - 1;
    while let Some(count) = run.words.get(index) {
        if blank_too || count.get() != run.blank {
            visit(run, index, count);
        }
        index += stride;
    }
}

/// A count as `mark` has it, with blank as zero. Drops the entries before it from `mark`.
#[inline(never)]
fn marked(mark: &mut &Words, run: &Run, index: usize) -> u64 {
    let place = (run.offset + index) as u64;
    while let [at, count, rest @ ..] = *mark
        && at.get().wrapping_sub(1) < place
    {
        *mark = rest;
        if at.get() == place {
            return count.get();
        }
    }
    0
}

pub fn remember(module: &Module, view: &View) -> Option<Mapping> {
    let mark = Mapping::new(2 * module.length, None).ok()?;
    let mut entries = mark.as_chunks().0.iter();
    sweep(module, view, false, &mut |run, index, count| {
        if let Some([at, value]) = entries.next() {
            at.set((run.offset + index) as u64);
            value.set(count.get() ^ run.blank);
        }
    });
    Some(mark)
}

/// The same for those parts of `segment` that `view` is about to be mapped onto.
#[inline(never)]
pub fn remember_segment(module: &Module, view: &View, segment: &Words) -> Option<Mapping> {
    let parts =
        core::array::from_fn(|area| part(segment, module.areas[area].offset, view[area].len()));
    remember(module, &parts)
}

/// Takes back what was counted since `mark`.
pub fn restore(module: &Module, view: &View, mut mark: &Words) {
    sweep(module, view, !mark.is_empty(), &mut |run, index, count| {
        let old = marked(&mut mark, run, index) ^ run.blank;
        if count.get() != old {
            count.set(old);
        }
    });
}

/// Adds what was counted since `mark` to another segment.
pub fn add_to(module: &Module, view: &View, mut mark: &Words, segment: &Words) {
    sweep(module, view, false, &mut |run, index, count| {
        let own = count.get().saturating_sub(marked(&mut mark, run, index));
        let target = part(segment, run.offset, run.words.len());
        let place = match (run.sort, run.words.get(index.wrapping_sub(1))) {
            (Sort::Addresses, Some(value)) if own > 0 => {
                values::count_of(target, value.get()).map(|(count, _)| count)
            }
            _ => target.get(index),
        };
        let Some(place) = place else { return };
        place.set(match run.sort {
            Sort::Flags => ((place.get() ^ run.blank) | (count.get() ^ run.blank)) ^ run.blank,
            _ => place.get().saturating_add(own),
        });
    });
}
