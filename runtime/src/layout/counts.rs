//! Adds, moves and takes back the counts of one thread.
//!
//! A thread counts in a segment in which earlier runs have counted too, yet `reset_counters` and
//! its like must act on this run's counts alone. So a [`Mark`] remembers what was there before.

use super::module::Module;
use super::site;
use super::tables::{self, Tables};
use crate::sys::Result;
use crate::sys::memory::{self, Mapping, Source, Word, Words};
use core::sync::atomic::AtomicU64;
use pgokit_raw_format::values::{SIZE_RANGES, ValueKind};

/// The memory that holds one thread's counts.
#[derive(Clone, Copy)]
pub struct Counts<'a> {
    pub counters: &'a Words,
    /// Empty where a thread has no copy of its own.
    pub bitmaps: &'a Words,
    pub tables: Tables<'a>,
}

/// The counts of some moment: pairs of an offset in a segment and a count, by rising offset, and
/// then zeros. Counts that were blank are left out.
#[derive(Default)]
pub struct Mark(Option<Mapping>);

/// Reads a [`Mark`] from its start to its end.
struct MarkReader<'a>(&'a [[AtomicU64; 2]]);

impl Mark {
    fn reader(&self) -> MarkReader<'_> {
        MarkReader(self.0.as_deref().unwrap_or_default().as_chunks().0)
    }
}

impl MarkReader<'_> {
    /// The word as it was then.
    fn earlier(&mut self, count: &Count) -> u64 {
        while let [[offset, word], rest @ ..] = self.0
            && (1..=count.offset as u64).contains(&offset.get())
        {
            self.0 = rest;
            if offset.get() == count.offset as u64 {
                return word.get();
            }
        }
        count.blank
    }
}

/// One word that counts.
struct Count<'a> {
    word: &'a AtomicU64,
    /// Its place in a segment.
    offset: usize,
    /// What it holds while nothing has run.
    blank: u64,
    sort: Sort,
}

#[derive(Clone, Copy)]
enum Sort {
    Counter,
    /// Bits that change once and then stay.
    Flags,
    /// The count of `value`, in the table that lies `table` words into a function's value data.
    Entry {
        function: usize,
        table: usize,
        kind: ValueKind,
        value: u64,
    },
}

impl<'a> Counts<'a> {
    pub fn in_segment(module: &'a Module, segment: &'a Words) -> Self {
        let [counters, bitmaps] = [&module.counters, &module.bitmaps]
            .map(|area| memory::part(segment, area.offset, area.memory.len()));
        Self { counters, bitmaps, tables: Tables { module, segment } }
    }

    /// Calls `visit` for each count that is not blank, by rising offset, until it fails.
    fn each(self, visit: &mut dyn FnMut(&Count) -> Result<()>) -> Result<()> {
        let module = self.tables.module;
        let blank = module.blank_counter();
        let sort = if blank == 0 { Sort::Counter } else { Sort::Flags };
        for (words, start, blank, sort) in [
            (self.counters, module.counters.offset, blank, sort),
            (self.bitmaps, module.bitmaps.offset, 0, Sort::Flags),
        ] {
            for (offset, word) in (start..).zip(words).filter(|(_, word)| word.get() != blank) {
                visit(&Count { word, offset, blank, sort })?;
            }
        }
        for function in 0..module.valued_count {
            if let Some(position) = self.tables.find(function) {
                self.each_entry(function, position, visit)?;
            }
        }
        Ok(())
    }

    fn each_entry(
        self,
        function: usize,
        position: usize,
        visit: &mut dyn FnMut(&Count) -> Result<()>,
    ) -> Result<()> {
        let sites = self.tables.module.valued(function).record.sites;
        for (kind, count) in sites.kinds() {
            let (first, length) = (tables::site_offset(sites, kind, 0), site::table_words(kind));
            for table in (0..count).map(|index| first + index * length) {
                let entries = memory::part(self.tables.segment, position + table, length);
                for (index, [value, word]) in entries.as_chunks().0.iter().enumerate() {
                    if word.get() != 0 {
                        // A table in memory need not name its ranges.
                        let value = match (kind, SIZE_RANGES.get(index)) {
                            (ValueKind::MemorySize, Some(&least)) => least.into(),
                            _ => value.get(),
                        };
                        let sort = Sort::Entry { function, table, kind, value };
                        let offset = position + table + 2 * index + 1;
                        visit(&Count { word, offset, blank: 0, sort })?;
                    }
                }
            }
        }
        Ok(())
    }

    pub fn remember(self) -> Result<Mark> {
        // Only the pages that are written take memory.
        let pairs = Mapping::new(2 * self.tables.module.length, Source::Zeros)?;
        let mut unused = pairs.as_chunks().0.iter();
        self.each(&mut |count| {
            if let Some([offset, word]) = unused.next() {
                offset.set(count.offset as u64);
                word.set(count.word.get());
            }
            Ok(())
        })?;
        Ok(Mark(Some(pairs)))
    }

    /// Takes back what was counted since `mark`.
    pub fn restore(self, mark: &Mark) {
        let mut mark = mark.reader();
        let _infallible = self.each(&mut |count| {
            let earlier = mark.earlier(count);
            if count.word.get() != earlier {
                count.word.set(earlier);
            }
            Ok(())
        });
    }

    /// Adds what was counted since `mark` to `target`.
    pub fn add_to(self, target: Counts, mark: &Mark) -> Result<()> {
        self.transfer(target, mark, false)
    }

    /// The same, but takes each count back here as it is added there. So a kill or a full disk on
    /// the way leaves the sum of both as it was.
    pub fn move_to(self, target: Counts, mark: &Mark) -> Result<()> {
        self.transfer(target, mark, true)
    }

    fn transfer(self, target: Counts, mark: &Mark, takes_back: bool) -> Result<()> {
        let (mut mark, mut opened) = (mark.reader(), None);
        self.each(&mut |count| {
            let (now, earlier) = (count.word.get(), mark.earlier(count));
            if now == earlier {
                return Ok(());
            }
            let Some(place) = target.place_for(count, &mut opened)? else { return Ok(()) };
            let sum = match count.sort {
                Sort::Flags if count.blank == 0 => place.get() | now,
                Sort::Flags => place.get() & now,
                _ => place.get().saturating_add(now.saturating_sub(earlier)),
            };
            place.set(sum);
            if takes_back {
                count.word.set(earlier);
            }
            Ok(())
        })
    }

    /// Our word for another thread's count. `opened` is the function whose tables were opened last,
    /// with their position.
    fn place_for(
        self,
        count: &Count,
        opened: &mut Option<(usize, usize)>,
    ) -> Result<Option<&'a AtomicU64>> {
        let module = self.tables.module;
        let Sort::Entry { function, table, kind, value } = count.sort else {
            return Ok(match count.offset.checked_sub(module.bitmaps.offset) {
                Some(index) => self.bitmaps.get(index),
                None => self.counters.get(count.offset - module.counters.offset),
            });
        };
        let position = match *opened {
            Some((last, position)) if last == function => position,
            _ => opened.insert((function, self.tables.open(function)?)).1,
        };
        let entries = memory::part(self.tables.segment, position + table, site::table_words(kind));
        Ok(site::count_of(entries, kind, value))
    }
}
