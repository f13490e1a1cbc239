//! The memory that one thread at a time counts in: counters, value sites, and a mapping of a whole
//! segment for the tables that those sites point to.
//!
//! These addresses never change, because threads may be counting at any moment. Only the
//! [`Backing`] that is mapped at them changes.

use super::segment::{self, HAS_LEFT_FIELD, HOLDS_LOCK_FIELD, Segment};
use crate::abi::{self, AddressSite, SizeSite};
use crate::layout::counts::{Checkpoint, Counts};
use crate::layout::tables::{self, Tables};
use crate::layout::{Module, image, own_sites};
use crate::sys::memory::{self, Mapping, Source, Word, Words};
use crate::sys::paths::Identity;
use crate::sys::{Errno, Result, sections};
use core::mem::{self, offset_of};
use core::sync::atomic::AtomicU64;
use pgokit_raw_format::ProfileData;
use pgokit_raw_format::values::ValueKind;

#[derive(Clone, Copy, PartialEq)]
pub enum Backing {
    /// Anonymous memory, whose counts are lost unless they are saved explicitly.
    Memory,
    File {
        identity: Identity,
        offset: usize,
    },
    /// A segment that we may increment but must not reset or move, such as the parent's segment in
    /// a forked child.
    Borrowed,
}

pub struct Storage {
    /// The distance from the module's counters and sites to these.
    pub bias: usize,
    pub counts: Counts<'static>,
    sites: &'static Words,
    /// A bit for each function whose sites may point to tables.
    opened: &'static Words,
    /// The mapping that holds `opened`, and a thread's copies of the counters and the sites.
    region: &'static Words,
    pub backing: Backing,
    /// The committed counts, which stay where they are even if the program resets its counters or
    /// renames its file.
    committed: Checkpoint,
    /// The counts at the last reset, if a commit has happened since.
    origin: Option<Checkpoint>,
    /// Whether the next segment also gets the committed counts since `origin`.
    repeats_committed: bool,
}

impl Storage {
    /// The module's own sections.
    pub fn first(module: &'static Module) -> Result<Self> {
        let region = Mapping::new(Self::opened_words(module), Source::Zeros)?.leak();
        let parts = [module.counters.memory, module.bitmaps.memory, sections::sites()];
        Self::of(module, 0, region, parts)
    }

    /// Allocates copies of the counters and the sites, at the same distance from each other as the
    /// originals.
    pub fn for_thread(module: &'static Module) -> Result<Self> {
        let originals = [module.counters.memory, sections::sites()];
        let [low, high] = originals.map(memory::address);
        let start = sections::page_start(low.min(high));
        let offset_of = |address: usize| (address - start) / 8;
        let [first_end, second_end] =
            originals.map(|words| offset_of(memory::address(words)) + words.len());
        // The counters have their last page to themselves, so the bits lie outside it.
        let length = first_end.max(second_end) + Self::opened_words(module);
        let region = Mapping::new(length, Source::Zeros)?.leak();
        let bias = memory::address(region).wrapping_sub(start);
        region.get(offset_of(sections::own_bias_address())).ok_or(Errno::EINVAL)?.set(bias as u64);
        let [counters, sites] = originals
            .map(|words| memory::part(region, offset_of(memory::address(words)), words.len()));
        // Instrumented code reaches both by adding the same bias.
        debug_assert_eq!(
            [counters, sites].map(memory::address),
            [low, high].map(|it| it.wrapping_add(bias))
        );
        Self::of(module, bias, region, [counters, &[], sites])
    }

    fn opened_words(module: &Module) -> usize {
        module.value_function_count.div_ceil(64)
    }

    fn of(
        module: &'static Module,
        bias: usize,
        region: &'static Words,
        [counters, bitmaps, sites]: [&'static Words; 3],
    ) -> Result<Self> {
        let opened = &region[region.len() - Self::opened_words(module)..];
        let segment = Mapping::new(module.length, Source::Zeros)?.leak();
        let counts = Counts { counters, bitmaps, tables: Tables { module, segment } };
        let (backing, committed) = (Backing::Memory, Checkpoint::default());
        Ok(Self {
            bias,
            counts,
            sites,
            opened,
            region,
            backing,
            committed,
            origin: None,
            repeats_committed: false,
        })
    }

    pub fn is_in_file(&self) -> bool {
        matches!(self.backing, Backing::File { .. })
    }

    /// Lets the thread with this id pass the checks in instrumented code.
    pub fn set_owner(&self, thread: u32) {
        let index = (sections::owner_address() - memory::address(sections::sites())) / 8;
        self.sites[index].set(thread.into());
    }

    pub fn holds(&self, site: usize) -> bool {
        site.wrapping_sub(memory::address(self.sites)) < size_of_val(self.sites)
    }

    /// Gives all the sites of a function their tables.
    pub fn open_tables(&self, record: &ProfileData) -> Result<()> {
        let Tables { module, segment } = self.counts.tables;
        let function = module.value_function_index(record).ok_or(Errno::EINVAL)?;
        let bits = &self.opened[function / 64];
        bits.set(bits.get() | 1 << (function % 64));
        let data = memory::address(segment) + 8 * self.counts.tables.open(function)?;
        self.point_sites(record, Some(data));
        Ok(())
    }

    fn close_tables(&self) {
        let module = self.counts.tables.module;
        for (index, bits) in self.opened.iter().enumerate().filter(|(_, bits)| bits.get() != 0) {
            for bit in (0..64).filter(|bit| bits.get() >> bit & 1 != 0) {
                self.point_sites(module.value_function(64 * index + bit).record, None);
            }
            bits.set(0);
        }
    }

    /// Points a function's sites at its value data at `data`. With `None`, they will request their
    /// tables again on their next use.
    fn point_sites(&self, record: &ProfileData, data: Option<usize>) {
        // Skip redundant stores, because pages that are only read take no memory.
        let set = |word: Option<&AtomicU64>, value: usize| match word {
            Some(word) if word.get() != value as u64 => word.set(value as u64),
            _ => {}
        };
        let Some(start) = own_sites(record) else {
            let module = self.counts.tables.module;
            if self.bias == 0
                && let Some(index) = module.all_records.element_offset(record)
            {
                set(module.llvm_value_data.get(index), data.unwrap_or(0));
            }
            return;
        };
        let start = start.wrapping_sub(memory::address(sections::sites()));
        for (kind, count) in record.sites.kinds() {
            for index in 0..count {
                let site = start + abi::site_offset(record.sites, kind, index);
                let field = |offset: usize| self.sites.get((site + offset) / 8);
                let table = data
                    .map_or(0, |data| data + 8 * tables::site_offset(record.sites, kind, index));
                if kind == ValueKind::MemorySize {
                    set(field(offset_of!(SizeSite, table)), table);
                } else {
                    // `cached_count` stays valid, because a thread may have just matched the cached
                    // value and be about to increment its count.
                    set(field(offset_of!(AddressSite, cached_value)), 0);
                    set(field(offset_of!(AddressSite, table)), table);
                }
            }
        }
    }

    fn map(&mut self, source: Source) -> Result<()> {
        let Counts { counters, bitmaps, tables: Tables { module, segment } } = self.counts;
        (self.committed, self.origin) = (Checkpoint::default(), None);
        memory::replace(segment, source)?;
        self.close_tables();
        memory::replace(counters, source.skip_words(module.counters.offset))?;
        memory::replace(bitmaps, source.skip_words(module.bitmaps.offset))
    }

    /// Switches to `segment`, and moves the uncommitted counts there.
    pub fn move_into(&mut self, segment: &Segment) -> Result<()> {
        let (module, loaded) = (self.counts.tables.module, &segment.loaded);
        debug_assert!(loaded.is_mapped && loaded.words.len() == module.length);
        let target = Counts::in_segment(module, &loaded.words);
        // Taken before our own counts are added, so that a reset can still drop those.
        let earlier = if loaded.is_new { Checkpoint::default() } else { target.checkpoint()? };
        match (self.backing, &self.origin, mem::take(&mut self.repeats_committed)) {
            (Backing::Borrowed, ..) => {}
            (_, Some(origin), true) => {
                self.counts.add_to(target, origin)?;
                self.counts.restore(&self.committed);
            }
            _ => self.counts.move_to(target, &self.committed)?,
        }
        if let Err(error) = self.map(segment.file.source(loaded.offset)) {
            return self.restart_in_memory().and(Err(error));
        }
        memory::advise_random_access(self.counts.tables.segment);
        self.backing = Backing::File { identity: segment.identity, offset: loaded.offset };
        self.committed = earlier;
        Ok(())
    }

    /// Switches to anonymous memory, and moves the uncommitted counts there.
    pub fn move_to_memory(&mut self) -> Result<()> {
        if !self.is_in_file() {
            return Ok(());
        }
        let module = self.counts.tables.module;
        let interim = Mapping::new(module.length, Source::Zeros)?;
        image::write(module, &interim);
        let carried = Counts::in_segment(module, &interim);
        self.counts.move_to(carried, &self.committed)?;
        self.mark_released();
        self.restart_in_memory()?;
        carried.add_to(self.counts, &Checkpoint::default())
    }

    /// Switches to anonymous memory without any counts. Those in a file stay there.
    pub fn restart_in_memory(&mut self) -> Result<()> {
        let module = self.counts.tables.module;
        if !module.can_be_mapped {
            (self.committed, self.origin) = (Checkpoint::default(), None);
            self.reset();
            return Ok(());
        }
        // If remapping fails midway, some of the pages may still belong to another process's
        // segment.
        self.backing = Backing::Borrowed;
        self.map(Source::Zeros)?;
        if module.initial_counter() != 0 {
            self.counts.counters.iter().for_each(|word| word.set(module.initial_counter()));
        }
        self.backing = Backing::Memory;
        Ok(())
    }

    /// Lets go of the file for a library that may be about to be unloaded, and returns the
    /// storage's mappings. The library's own sections are unmapped with it, so they can stay mapped
    /// onto the file, for code that runs after its destructors at exit.
    pub fn detach(&mut self) -> [&'static Words; 2] {
        self.mark_released();
        self.close_tables();
        (self.committed, self.origin) = (Checkpoint::default(), None);
        [self.region, self.counts.tables.segment]
    }

    /// Called in a forked child. If the fork interrupted an update, the checkpoints may be
    /// inconsistent, and are leaked because even dropping them would be unsafe.
    pub fn inherit(&mut self, may_be_torn: bool) {
        if may_be_torn {
            mem::forget((mem::take(&mut self.committed), self.origin.take()));
        }
        if self.backing != Backing::Memory {
            self.backing = Backing::Borrowed;
        }
    }

    fn set_in_header(&self, field: usize) {
        if let (true, Some(word)) = (self.is_in_file(), self.counts.tables.segment.get(field / 8)) {
            word.set(1);
        }
    }

    pub fn mark_locked(&self) {
        self.set_in_header(HOLDS_LOCK_FIELD);
    }

    pub fn mark_released(&self) {
        self.set_in_header(HAS_LEFT_FIELD);
    }

    /// Moves all counts, also those of earlier runs, to `target`, and gives the disk space back.
    pub fn fold_into(&mut self, target: Counts) -> Result<()> {
        debug_assert!(self.is_in_file(), "a borrowed segment must not be given back");
        self.counts.move_to(target, &Checkpoint::default())?;
        self.mark_released();
        segment::release(self.counts.tables.module, self.counts.tables.segment);
        self.restart_in_memory()
    }

    /// Discards the uncommitted counts.
    pub fn reset(&mut self) {
        if self.backing != Backing::Borrowed {
            self.counts.restore(&self.committed);
            self.origin = None;
        }
    }

    /// Commits the counts so far: they stay in the file, and [`Self::add_uncommitted_to`] no longer
    /// includes them.
    pub fn commit(&mut self) -> Result<()> {
        let before = mem::replace(&mut self.committed, self.counts.checkpoint()?);
        self.origin.get_or_insert(before);
        Ok(())
    }

    /// Makes a newly named file get all counts since the last reset, as it does in LLVM, although
    /// the old file keeps those that were committed.
    pub fn save_again(&mut self) {
        if self.is_in_file() {
            self.repeats_committed = self.origin.is_some();
        } else if let Some(origin) = self.origin.take() {
            self.committed = origin;
        }
    }

    pub fn add_uncommitted_to(&self, target: Counts) -> Result<()> {
        self.counts.add_to(target, &self.committed)
    }

    pub fn add_since_reset_to(&self, target: Counts) -> Result<()> {
        self.counts.add_to(target, self.origin.as_ref().unwrap_or(&self.committed))
    }
}
