//! What one thread at a time counts in: counters, value sites, and a whole segment for the tables
//! that those sites lead to.
//!
//! Their addresses never change, since threads may be counting at any moment. What changes is the
//! [`Place`] that is mapped there.

use super::segment::{self, HAS_LEFT_FIELD, HOLDS_LOCK_FIELD, Segment};
use crate::abi::{self, AddressSite, SizeSite};
use crate::layout::counts::{Counts, Mark};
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
pub enum Place {
    /// Counts last only if they are saved.
    Memory,
    File {
        identity: Identity,
        offset: usize,
    },
    /// A segment that we may add to and no more, such as its parent's for a forked child.
    Borrowed,
}

pub struct Storage {
    /// The distance from the module's counters and sites to these.
    pub bias: usize,
    pub counts: Counts<'static>,
    sites: &'static Words,
    pub place: Place,
    /// The counts that are to stay where they are, whatever the program asks for.
    kept: Mark,
    /// The counts from before the last reset, if that is not `kept`.
    origin: Option<Mark>,
}

impl Storage {
    /// The module's own sections.
    pub fn first(module: &'static Module) -> Result<Self> {
        Self::of(module, 0, [module.counters.memory, module.bitmaps.memory, sections::sites()])
    }

    /// Copies of the counters and the sites, as far from each other as the originals are.
    pub fn for_thread(module: &'static Module) -> Result<Self> {
        let originals = [module.counters.memory, sections::sites()];
        let [low, high] = originals.map(memory::address);
        let start = sections::page_start(low.min(high));
        let offset_of = |address: usize| (address - start) / 8;
        let [first_end, second_end] =
            originals.map(|words| offset_of(memory::address(words)) + words.len());
        let region = Mapping::new(first_end.max(second_end), Source::Zeros)?.leak();
        let bias = memory::address(region).wrapping_sub(start);
        region.get(offset_of(sections::own_bias_address())).ok_or(Errno::EINVAL)?.set(bias as u64);
        let [counters, sites] = originals
            .map(|words| memory::part(region, offset_of(memory::address(words)), words.len()));
        // Instrumented code reaches both by adding the same bias.
        debug_assert_eq!(
            [counters, sites].map(memory::address),
            [low, high].map(|it| it.wrapping_add(bias))
        );
        Self::of(module, bias, [counters, &[], sites])
    }

    fn of(module: &'static Module, bias: usize, parts: [&'static Words; 3]) -> Result<Self> {
        let [counters, bitmaps, sites] = parts;
        let segment = Mapping::new(module.length, Source::Zeros)?.leak();
        let counts = Counts { counters, bitmaps, tables: Tables { module, segment } };
        Ok(Self { bias, counts, sites, place: Place::Memory, kept: Mark::default(), origin: None })
    }

    pub fn is_in_file(&self) -> bool {
        matches!(self.place, Place::File { .. })
    }

    pub fn holds(&self, site: usize) -> bool {
        site.wrapping_sub(memory::address(self.sites)) < size_of_val(self.sites)
    }

    /// Gives all the sites of a function their tables.
    pub fn open_tables(&self, record: &ProfileData) -> Result<()> {
        let Tables { module, segment } = self.counts.tables;
        let function = module.place_among_valued(record).ok_or(Errno::EINVAL)?;
        let data = memory::address(segment) + 8 * self.counts.tables.open(function)?;
        self.point_sites(record, Some(data));
        Ok(())
    }

    /// Leads a function's sites to its value data at `data`, or has them ask for it again.
    fn point_sites(&self, record: &ProfileData, data: Option<usize>) {
        // Pages that are only read take no memory.
        let set = |word: Option<&AtomicU64>, value: usize| match word {
            Some(word) if word.get() != value as u64 => word.set(value as u64),
            _ => {}
        };
        let Some(start) = own_sites(record) else {
            let module = self.counts.tables.module;
            let index = module.all_records.element_offset(record).filter(|_| self.bias == 0);
            return set(index.and_then(|index| module.stock_data.get(index)), data.unwrap_or(0));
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
                    // The cached count stays, for a thread that has just found its value there.
                    set(field(offset_of!(AddressSite, cached_value)), 0);
                    set(field(offset_of!(AddressSite, table)), table);
                }
            }
        }
    }

    fn map(&mut self, source: Source) -> Result<()> {
        let Counts { counters, bitmaps, tables: Tables { module, segment } } = self.counts;
        (self.kept, self.origin) = (Mark::default(), None);
        memory::replace(segment, source)?;
        for function in 0..module.valued_count {
            self.point_sites(module.valued(function).record, None);
        }
        memory::replace(counters, source.skip_words(module.counters.offset))?;
        memory::replace(bitmaps, source.skip_words(module.bitmaps.offset))
    }

    /// Goes on counting in `segment`, and takes along the counts that are not kept.
    pub fn move_into(&mut self, segment: &Segment) -> Result<()> {
        let (module, found) = (self.counts.tables.module, &segment.found);
        debug_assert!(found.is_mapped && found.words.len() == module.length);
        let target = Counts::in_segment(module, &found.words);
        // Taken before our own counts are added, so that a reset can still drop those.
        let earlier = if found.is_new { Mark::default() } else { target.remember()? };
        if self.place != Place::Borrowed {
            self.counts.move_to(target, &self.kept)?;
        }
        if let Err(error) = self.map(segment.file.source(found.offset)) {
            return self.start_over().and(Err(error));
        }
        let (start, whole) = (tables::initial_end(module), self.counts.tables.segment);
        memory::expect_scattered_use(memory::part(whole, start, whole.len()));
        self.place = Place::File { identity: segment.identity, offset: found.offset };
        self.kept = earlier;
        Ok(())
    }

    /// Goes on in memory, and takes along the counts that are not kept.
    pub fn move_to_memory(&mut self) -> Result<()> {
        if !self.is_in_file() {
            return Ok(());
        }
        let module = self.counts.tables.module;
        let interim = Mapping::new(module.length, Source::Zeros)?;
        image::write(module, &interim);
        let carried = Counts::in_segment(module, &interim);
        self.counts.move_to(carried, &self.kept)?;
        self.announce_leaving();
        self.start_over()?;
        carried.add_to(self.counts, &Mark::default())
    }

    /// Goes on in memory, from no counts. Those in a file stay there.
    pub fn start_over(&mut self) -> Result<()> {
        let module = self.counts.tables.module;
        if !module.can_be_mapped {
            (self.kept, self.origin) = (Mark::default(), None);
            self.reset();
            return Ok(());
        }
        // Until all is replaced, some of it may be another's.
        self.place = Place::Borrowed;
        self.map(Source::Zeros)?;
        if module.blank_counter() != 0 {
            self.counts.counters.iter().for_each(|word| word.set(module.blank_counter()));
        }
        self.place = Place::Memory;
        Ok(())
    }

    /// Lets go of the file for a library that may be about to be unloaded. Its own sections go
    /// with it, so they can stay mapped for whatever runs after its destructors at exit.
    pub fn abandon(&mut self) {
        self.announce_leaving();
        let Counts { counters, tables, .. } = self.counts;
        (self.kept, self.origin, self.place) = (Mark::default(), None, Place::Borrowed);
        let _ = memory::replace(tables.segment, Source::Zeros);
        if self.bias != 0 {
            let _ = memory::replace(counters, Source::Zeros);
        }
    }

    /// For a forked child. If the fork cut a change short, the marks are not fit even to be dropped.
    pub fn inherit(&mut self, may_be_torn: bool) {
        if may_be_torn {
            mem::forget((mem::take(&mut self.kept), self.origin.take()));
        }
        if self.place != Place::Memory {
            self.place = Place::Borrowed;
        }
    }

    fn set_in_header(&self, field: usize) {
        if let (true, Some(word)) = (self.is_in_file(), self.counts.tables.segment.get(field / 8)) {
            word.set(1);
        }
    }

    pub fn announce_lock(&self) {
        self.set_in_header(HOLDS_LOCK_FIELD);
    }

    pub fn announce_leaving(&self) {
        self.set_in_header(HAS_LEFT_FIELD);
    }

    /// Moves all counts, also those of earlier runs, to `target`, and gives the disk space back.
    pub fn fold_into(&mut self, target: Counts) -> Result<()> {
        debug_assert!(self.is_in_file(), "a borrowed segment must not be given back");
        self.counts.move_to(target, &Mark::default())?;
        self.announce_leaving();
        segment::give_back(self.counts.tables.module, self.counts.tables.segment);
        self.start_over()
    }

    /// Drops the counts that are not kept.
    pub fn reset(&mut self) {
        if self.place != Place::Borrowed {
            self.counts.restore(&self.kept);
            self.origin = None;
        }
    }

    /// Makes the counts so far stay: in the file, or out of the next [`Self::add_unkept_to`].
    pub fn keep(&mut self) -> Result<()> {
        let before = mem::replace(&mut self.kept, self.counts.remember()?);
        self.origin.get_or_insert(before);
        Ok(())
    }

    pub fn add_unkept_to(&self, target: Counts) -> Result<()> {
        self.counts.add_to(target, &self.kept)
    }

    pub fn add_since_reset_to(&self, target: Counts) -> Result<()> {
        self.counts.add_to(target, self.origin.as_ref().unwrap_or(&self.kept))
    }
}
