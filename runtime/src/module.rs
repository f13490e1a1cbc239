//! The executable or shared library that this copy of the runtime serves, and where its parts lie
//! in a segment of a raw file. Offsets and lengths are in words unless they say bytes.

use crate::abi::{OWN_RECORD, RAW_VERSION};
use crate::raw::memory::{self, Mapping, Word, Words};
use crate::raw::sections::{self, Record};
use crate::raw::{os, x86_64};
use crate::{image, values};

pub const PAGE_WORDS: usize = x86_64::PAGE / 8;

pub const COUNTERS: usize = 0;
pub const BITMAPS: usize = 1;
pub const TABLES: usize = 2;
/// The value tables that we make for objects from stock LLVM.
pub const STOCK_TABLES: usize = 3;

const SINGLE_BYTE_COVERAGE: u64 = 1 << 60;
const DEBUG_INFO_CORRELATION: u64 = 1 << 59;

/// Memory that counts, and its place in a segment.
#[derive(Clone, Copy)]
pub struct Area {
    pub memory: &'static Words,
    pub used_bytes: usize,
    pub offset: usize,
}

#[repr(C)]
pub struct Module {
    pub version: u64,
    /// With any padding among them.
    pub records: &'static [Record],
    /// The indices of the records that have value tables, in the order of those tables in a segment.
    pub tabled: &'static Words,
    pub record_count: usize,
    pub names_offset: usize,
    /// The length of a segment.
    pub length: usize,
    /// If not, counts are copied to the file at exit.
    pub can_be_mapped: bool,
    pub is_program: bool,
    pub build_id: &'static [u8],
    /// Equal for two builds only if their counts can be added up.
    pub signature: u64,
    /// Hashes of the paths of this module and of the running program.
    pub path_hash: u64,
    pub program_hash: u64,
    pub areas: [Area; 4],
}

pub enum Refusal {
    NothingToCount,
    OtherVersion,
    NoMemory,
}

pub fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn hash_of(bytes: &[u8]) -> u64 {
    bytes.iter().fold(1, |hash, &byte| mix(hash, byte.into()))
}

impl Record {
    pub fn has_sites(&self) -> bool {
        self.sites.0 != [0; 3]
    }

    pub fn is_padding(&self) -> bool {
        self.name_hash == 0 && self.counter_count == 0
    }

    #[inline(always)]
    fn is_own(&self) -> bool {
        (self.bitmap >> 32) as u32 == OWN_RECORD
    }

    #[inline(always)]
    fn follow(&self, distance: usize) -> usize {
        (core::ptr::from_ref(self) as usize).wrapping_add(distance)
    }

    /// Zero if it is never called through a pointer.
    #[inline(always)]
    pub fn function_address(&self) -> usize {
        match self.bitmap as i32 {
            distance if self.is_own() && distance != 0 => self.follow(distance as usize),
            _ => self.function,
        }
    }

    /// How many bytes into `area` the relative pointer `field` of this record leads.
    pub fn offset_in(&self, area: &Area, field: usize) -> usize {
        self.follow(field).wrapping_sub(memory::address(area.memory))
    }
}

impl Module {
    pub const UNKNOWN: Self = Self {
        version: 0,
        records: &[],
        tabled: &[],
        record_count: 0,
        names_offset: 0,
        length: 0,
        can_be_mapped: true,
        is_program: false,
        build_id: &[],
        signature: 0,
        path_hash: 0,
        program_hash: 0,
        areas: [Area { memory: &[], used_bytes: 0, offset: 0 }; 4],
    };

    /// Fills in [`Self::UNKNOWN`].
    pub fn survey(&mut self) -> Result<(), Refusal> {
        self.version = sections::version();
        let fits = self.version & (u64::from(u32::MAX) | DEBUG_INFO_CORRELATION) == RAW_VERSION;
        self.records = sections::records().filter(|_| fits).ok_or(Refusal::OtherVersion)?;
        let image = sections::image();
        (self.is_program, self.build_id) = (image.is_program, image.build_id);
        self.program_hash = hash_of(os::program_path(&mut [0; 1024]));
        self.path_hash =
            if image.is_program { self.program_hash } else { hash_of(os::library_path()) };
        self.signature =
            mix(hash_of(image.build_id), self.version ^ sections::names().len() as u64);
        for (area, section) in self.areas.iter_mut().zip(sections::counting()) {
            (area.memory, area.used_bytes) = (section.words, section.used);
            self.can_be_mapped &= section.owns_its_pages;
        }
        self.survey_records(image.extent)?;
        self.lay_out();
        Ok(())
    }

    fn survey_records(&mut self, extent: usize) -> Result<(), Refusal> {
        let (mut tabled, mut stock_words) = (0, 0);
        for record in self.records.iter().filter(|record| !record.is_padding()) {
            let counters = record.offset_in(&self.areas[COUNTERS], record.counters);
            if counters >= self.areas[COUNTERS].used_bytes {
                return Err(Refusal::OtherVersion);
            }
            let function = record.function_address().wrapping_sub(sections::base());
            let places =
                (counters as u64) << 32 | if function < extent { function as u64 } else { 0 };
            self.signature = mix(mix(self.signature, record.name_hash ^ record.hash), places);
            self.record_count += 1;
            if record.has_sites() {
                tabled += 1;
                stock_words += if record.is_own() { 0 } else { record.sites.table_words() };
            }
        }
        if self.record_count == 0 {
            return Err(Refusal::NothingToCount);
        }
        let stock_words = memory::round_up(stock_words, PAGE_WORDS);
        let memory = Mapping::new(stock_words + tabled, None).or(Err(Refusal::NoMemory))?.leak();
        self.areas[STOCK_TABLES].memory = memory::part(memory, 0, stock_words);
        self.tabled = memory::part(memory, stock_words, tabled);
        self.place_tables();
        values::get_ready(extent.max(1));
        Ok(())
    }

    fn place_tables(&self) {
        let mut next = memory::address(self.areas[STOCK_TABLES].memory);
        let with_sites = (0..).zip(self.records).filter(|(_, record)| record.has_sites());
        for (slot, (index, record)) in self.tabled.iter().zip(with_sites) {
            slot.set(index);
            if !record.is_own() {
                record.table.set(next as u64);
                next += 8 * record.sites.table_words();
            }
        }
    }

    #[inline(never)]
    fn lay_out(&mut self) {
        let pages = |words: usize| memory::round_up(words, PAGE_WORDS);
        let mut end = pages(image::records_offset(self) + 8 * self.record_count);
        for (index, area) in self.areas.iter_mut().enumerate() {
            if index == TABLES {
                self.names_offset = end;
                end =
                    pages(end + memory::words_for(sections::names().len()) + image::vtable_words());
            }
            area.offset = end;
            end = pages(end + area.memory.len());
        }
        self.length = end;
        self.sort_tabled();
    }

    /// A Shell sort: linkers nearly always leave the tables in order, and the code is small.
    fn sort_tabled(&self) {
        let key =
            |index: u64| self.records.get(index as usize).map(|record| self.table_of(record).2);
        let mut gap = self.tabled.len();
        if self.tabled.is_sorted_by_key(|index| key(index.get())) {
            return;
        }
        while gap > 1 {
            gap = gap / 3 + 1;
            for mut position in gap..self.tabled.len() {
                while let (Some(low), Some(high)) =
                    (self.tabled.get(position.wrapping_sub(gap)), self.tabled.get(position))
                    && key(low.get()) > key(high.get())
                {
                    let lower = high.get();
                    high.set(low.get());
                    low.set(lower);
                    position -= gap;
                }
            }
        }
    }

    /// The area that holds a record's value table, and the table's offset there and in a segment.
    pub fn table_of(&self, record: &Record) -> (usize, usize, usize) {
        let table = record.table.get() as usize;
        let (index, address) =
            if record.is_own() { (TABLES, record.follow(table)) } else { (STOCK_TABLES, table) };
        let area = &self.areas[index];
        let offset = address.wrapping_sub(memory::address(area.memory)) / 8;
        (index, offset, area.offset + offset)
    }

    #[inline(never)]
    pub fn tabled_records(&self) -> impl Iterator<Item = &'static Record> {
        let records = self.records;
        self.tabled.iter().filter_map(move |index| records.get(index.get() as usize))
    }

    /// A word of counters in which nothing ran.
    pub fn blank_counter(&self) -> u64 {
        if self.version & SINGLE_BYTE_COVERAGE == 0 { 0 } else { u64::MAX }
    }

    pub fn counter_bytes(&self) -> usize {
        if self.blank_counter() == 0 { 8 } else { 1 }
    }
}
