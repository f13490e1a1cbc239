//! Adds, moves and rolls back the counts of one thread.
//!
//! A thread's segment also holds the counts of earlier runs, but functions such as
//! `__llvm_profile_reset_counters` must affect only this run's. A [`Checkpoint`] records what the
//! segment held before, so that the two can be told apart.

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

/// A sparse copy of the counts at one moment: (word offset in the segment, count) pairs in
/// ascending order of offset, followed by zeros. Counts that still had their initial value are left
/// out.
#[derive(Default)]
pub struct Checkpoint(Option<Mapping>);

/// Reads a [`Checkpoint`] from its start to its end.
struct CheckpointReader<'a>(&'a [[AtomicU64; 2]]);

impl Checkpoint {
    fn reader(&self) -> CheckpointReader<'_> {
        CheckpointReader(self.0.as_deref().unwrap_or_default().as_chunks().0)
    }
}

impl CheckpointReader<'_> {
    /// The value that `count` had at the checkpoint. Calls must come in ascending order of offset.
    fn earlier(&mut self, count: &Count) -> u64 {
        while let [[offset, word], rest @ ..] = self.0
            && (1..=count.offset as u64).contains(&offset.get())
        {
            self.0 = rest;
            if offset.get() == count.offset as u64 {
                return word.get();
            }
        }
        count.initial
    }
}

/// One word that holds a counter, bitmap bits or the count of a value.
struct Count<'a> {
    word: &'a AtomicU64,
    /// Its word offset in a segment.
    offset: usize,
    /// Its initial value.
    initial: u64,
    role: Role,
}

#[derive(Clone, Copy)]
enum Role {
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
        let initial = module.initial_counter();
        let role = if initial == 0 { Role::Counter } else { Role::Flags };
        for (words, start, initial, role) in [
            (self.counters, module.counters.offset, initial, role),
            (self.bitmaps, module.bitmaps.offset, 0, Role::Flags),
        ] {
            for (offset, word) in (start..).zip(words).filter(|(_, word)| word.get() != initial) {
                visit(&Count { word, offset, initial, role })?;
            }
        }
        let mut allocated = self.tables.allocated();
        allocated.try_for_each(|(function, position)| self.each_entry(function, position, visit))
    }

    fn each_entry(
        self,
        function: usize,
        position: usize,
        visit: &mut dyn FnMut(&Count) -> Result<()>,
    ) -> Result<()> {
        let sites = self.tables.module.value_function(function).record.sites;
        for (kind, count) in sites.kinds() {
            let (first, length) = (tables::site_offset(sites, kind, 0), site::table_words(kind));
            for table in (0..count).map(|index| first + index * length) {
                let entries = memory::part(self.tables.segment, position + table, length);
                for (index, [value, word]) in entries.as_chunks().0.iter().enumerate() {
                    if word.get() != 0 {
                        // In a table that is not backed by a file, the ranges' lower bounds may be
                        // unset.
                        let value = match (kind, SIZE_RANGES.get(index)) {
                            (ValueKind::MemorySize, Some(&min)) => min.into(),
                            _ => value.get(),
                        };
                        let role = Role::Entry { function, table, kind, value };
                        let offset = position + table + 2 * index + 1;
                        visit(&Count { word, offset, initial: 0, role })?;
                    }
                }
            }
        }
        Ok(())
    }

    pub fn checkpoint(self) -> Result<Checkpoint> {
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
        Ok(Checkpoint(Some(pairs)))
    }

    /// Rolls the counts back to `checkpoint`.
    pub fn restore(self, checkpoint: &Checkpoint) {
        let mut checkpoint = checkpoint.reader();
        let _infallible = self.each(&mut |count| {
            let earlier = checkpoint.earlier(count);
            if count.word.get() != earlier {
                count.word.set(earlier);
            }
            Ok(())
        });
    }

    /// Adds what was counted since `checkpoint` to `target`.
    pub fn add_to(self, target: Counts, checkpoint: &Checkpoint) -> Result<()> {
        self.transfer(target, checkpoint, false)
    }

    /// Like [`Self::add_to`], but rolls each count back here as soon as it has been added there. If
    /// the process is killed or the disk fills up midway, the sum of both is unchanged.
    pub fn move_to(self, target: Counts, checkpoint: &Checkpoint) -> Result<()> {
        self.transfer(target, checkpoint, true)
    }

    fn transfer(self, target: Counts, checkpoint: &Checkpoint, rolls_back: bool) -> Result<()> {
        let (mut checkpoint, mut opened) = (checkpoint.reader(), None);
        self.each(&mut |count| {
            let (now, earlier) = (count.word.get(), checkpoint.earlier(count));
            if now == earlier {
                return Ok(());
            }
            let Some(place) = target.word_for(count, &mut opened)? else { return Ok(()) };
            let sum = match count.role {
                Role::Flags if count.initial == 0 => place.get() | now,
                Role::Flags => place.get() & now,
                _ => place.get().saturating_add(now.saturating_sub(earlier)),
            };
            place.set(sum);
            if rolls_back {
                count.word.set(earlier);
            }
            Ok(())
        })
    }

    /// Finds the word here that corresponds to another thread's `count`. `opened` caches the
    /// function whose tables were opened last, with their position.
    fn word_for(
        self,
        count: &Count,
        opened: &mut Option<(usize, usize)>,
    ) -> Result<Option<&'a AtomicU64>> {
        let module = self.tables.module;
        let Role::Entry { function, table, kind, value } = count.role else {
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
