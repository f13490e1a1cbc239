//! Inspects the module that this copy of the runtime serves, and plans its segments.
//!
//! A segment holds, in this order:
//!
//! | part | |
//! |---|---|
//! | segment header, header, build ID, records | |
//! | the levels of the value tables | to readers, padding |
//! | counters, bitmaps | each on pages of their own, to be mapped over the module's |
//! | names, vtables, their names | |
//! | value tables | mostly holes in the file |

use super::site;
use crate::abi::PGOKIT_RECORD_TAG;
use crate::sys::memory::{self, Mapping, PAGE_WORDS, Source, Word, Words};
use crate::sys::{elf, sections};
use pgokit_raw_format::segment::SegmentHeader;
use pgokit_raw_format::values::SiteCounts;
use pgokit_raw_format::{Header, ProfileData, VERSION, flag};

/// The module's counters or bitmaps, and their offset in a segment.
#[derive(Clone, Copy)]
pub struct Area {
    pub memory: &'static Words,
    pub used_bytes: usize,
    pub offset: usize,
}

impl Area {
    /// The byte offset within the area that a pointer relative to `record` refers to.
    pub fn offset_of(&self, record: &ProfileData, distance: u64) -> usize {
        follow(record, distance).wrapping_sub(memory::address(self.memory))
    }
}

/// A function that has value sites.
pub struct ValueFunction {
    pub record: &'static ProfileData,
    /// The total size of all earlier functions' value data, in the compact and in the full form.
    /// See [`super::tables`].
    pub compact_before: usize,
    pub full_before: usize,
}

pub struct Module {
    pub version: u64,
    pub build_id: &'static [u8],
    /// Includes the all-zero records that are really alignment padding.
    pub all_records: &'static [ProfileData],
    pub record_count: usize,
    pub counters: Area,
    pub bitmaps: Area,
    /// Whether the file can be mapped over the counters and bitmaps. If not, counts are copied to
    /// the file at exit.
    pub can_be_mapped: bool,
    /// A row of three words for each [`ValueFunction`]: the index of its record, `compact_before`
    /// and `full_before`. An extra row at the end has the totals.
    pub value_rows: &'static Words,
    pub value_function_count: usize,
    /// LLVM's own pass allocates no sites, so each record gets a word here instead. It holds the
    /// address of the function's value data in the first thread's segment. Empty if no record from
    /// LLVM's pass has value sites.
    pub llvm_value_data: &'static Words,
    /// How many levels of compact value data lie above the full tables.
    pub depth: u32,
    pub records_offset: usize,
    pub levels_offset: usize,
    pub names_offset: usize,
    pub tables_offset: usize,
    /// The length of a segment.
    pub length: usize,
}

pub enum InspectError {
    NothingToCount,
    OtherVersion,
    NoMemory,
}

fn follow(record: &ProfileData, distance: u64) -> usize {
    core::ptr::from_ref(record).addr().wrapping_add(distance as usize)
}

fn is_own(record: &ProfileData) -> bool {
    (record.bitmap >> 32) as u32 == PGOKIT_RECORD_TAG
}

fn is_padding(record: &ProfileData) -> bool {
    record.name_hash == 0 && record.counter_count == 0
}

/// The function's address, or zero if it is never called through a pointer.
pub fn function_address(record: &ProfileData) -> u64 {
    match record.bitmap as i32 {
        distance if is_own(record) && distance != 0 => follow(record, distance as u64) as u64,
        _ => record.function,
    }
}

/// The address of a function's sites, unless it comes from LLVM's pass and has none.
pub fn own_sites(record: &ProfileData) -> Option<usize> {
    is_own(record).then(|| follow(record, record.values))
}

/// The size of a function's value data in which no site has an entry.
pub fn compact_words(sites: SiteCounts) -> usize {
    1 + sites.kinds().map(|(_, count)| 1 + count.div_ceil(8)).sum::<usize>()
}

/// The size of a function's value data in which every site has its table.
pub fn full_words(sites: SiteCounts) -> usize {
    let tables = sites.kinds().map(|(kind, count)| count * site::table_words(kind));
    compact_words(sites) + tables.sum::<usize>()
}

impl Module {
    pub const PROFILE_OFFSET: usize = size_of::<SegmentHeader>() / 8;
    /// The number of children of each node in the tree of value data. See [`super::tables`].
    pub const FAN_OUT: usize = 8;

    /// Reads the module's sections. This needs neither the C library nor relocated function
    /// addresses, so it works before either is available.
    pub fn inspect() -> Result<Self, InspectError> {
        let version = sections::version();
        let all_records = sections::records().ok_or(InspectError::OtherVersion)?;
        if version as u32 != VERSION || version & flag::DEBUG_INFO_CORRELATION != 0 {
            return Err(InspectError::OtherVersion);
        }
        let counter_sections = sections::counter_sections();
        let [counters, bitmaps] = counter_sections.each_ref().map(|section| Area {
            memory: section.words,
            used_bytes: section.used_bytes,
            offset: 0,
        });
        let mut module = Self {
            version,
            build_id: elf::build_id(),
            all_records,
            record_count: 0,
            counters,
            bitmaps,
            can_be_mapped: counter_sections.iter().all(|section| section.owns_its_pages),
            value_rows: &[],
            value_function_count: 0,
            llvm_value_data: &[],
            depth: 0,
            records_offset: 0,
            levels_offset: 0,
            names_offset: 0,
            tables_offset: 0,
            length: 0,
        };
        module.count_records()?;
        module.list_value_functions()?;
        module.lay_out()?;
        site::MODULE_SIZE.set(elf::extent());
        Ok(module)
    }

    pub fn records(&self) -> impl Iterator<Item = &'static ProfileData> + use<> {
        self.all_records.iter().filter(|record| !is_padding(record))
    }

    fn count_records(&mut self) -> Result<(), InspectError> {
        for record in self.records() {
            // Front-end instrumentation does not record the raw version, so another version shows
            // only as records that make no sense.
            if self.counters.offset_of(record, record.counters) >= self.counters.used_bytes {
                return Err(InspectError::OtherVersion);
            }
            self.record_count += 1;
            self.value_function_count += usize::from(!record.sites.is_empty());
        }
        match self.record_count {
            // With binary correlation, the records are in a section that is not loaded.
            0 if self.counters.used_bytes > 0 => Err(InspectError::OtherVersion),
            0 => Err(InspectError::NothingToCount),
            _ => Ok(()),
        }
    }

    fn list_value_functions(&mut self) -> Result<(), InspectError> {
        if self.value_function_count == 0 {
            return Ok(());
        }
        let zeros = |words| Mapping::new(words, Source::Zeros).or(Err(InspectError::NoMemory));
        self.value_rows = zeros(3 * (self.value_function_count + 1))?.leak();
        let with_sites = (0..).zip(self.all_records).filter(|(_, record)| !record.sites.is_empty());
        let rows = self.value_rows.as_chunks::<3>().0;
        for ((index, record), [row, next]) in with_sites.zip(rows.array_windows()) {
            if !is_own(record) && self.llvm_value_data.is_empty() {
                self.llvm_value_data = zeros(self.all_records.len())?.leak();
            }
            row[0].set(index);
            next[1].set(row[1].get() + compact_words(record.sites) as u64);
            next[2].set(row[2].get() + full_words(record.sites) as u64);
        }
        Ok(())
    }

    fn lay_out(&mut self) -> Result<(), InspectError> {
        let pages = |words: usize| words.next_multiple_of(PAGE_WORDS);
        let id_words =
            if self.build_id.is_empty() { 0 } else { 1 + self.build_id.len().div_ceil(8) };
        self.records_offset = Self::PROFILE_OFFSET + size_of::<Header>() / 8 + id_words;
        self.levels_offset = self.records_offset + size_of::<ProfileData>() / 8 * self.record_count;
        self.counters.offset =
            pages(self.levels_offset + self.value_function_count.div_ceil(Self::FAN_OUT));
        self.bitmaps.offset = pages(self.counters.offset + self.counters.memory.len());
        self.names_offset = pages(self.bitmaps.offset + self.bitmaps.memory.len());
        self.tables_offset = self.names_offset
            + sections::names().len().div_ceil(8)
            + size_of_val(sections::vtables()) / 8
            + sections::vtable_names().len().div_ceil(8);
        self.depth = 1;
        while Self::FAN_OUT.pow(self.depth) + 1 < self.value_function_count {
            self.depth += 1;
        }
        let end = self.value_function(self.value_function_count);
        let table_words = end.full_before + self.depth as usize * end.compact_before;
        self.length = pages(self.tables_offset + table_words);
        // The format has 32 bits for the distance between two functions' value data.
        let fits = u32::try_from(8 * (self.length - self.tables_offset)).is_ok();
        if fits { Ok(()) } else { Err(InspectError::NoMemory) }
    }

    /// The function with this index among those that have value sites. For the index
    /// `value_function_count`, only the two totals are meaningful.
    pub fn value_function(&self, function: usize) -> ValueFunction {
        let row = self.value_rows.as_chunks::<3>().0.get(function);
        let [index, compact_before, full_before] =
            row.map_or([0; 3], |row| row.each_ref().map(|word| word.get() as usize));
        ValueFunction { record: &self.all_records[index], compact_before, full_before }
    }

    /// The reverse of [`Self::value_function`].
    pub fn value_function_index(&self, record: &ProfileData) -> Option<usize> {
        let index = self.all_records.element_offset(record)? as u64;
        let rows = self.value_rows.as_chunks::<3>().0.get(..self.value_function_count)?;
        rows.binary_search_by_key(&index, |row| row[0].get()).ok()
    }

    /// The initial value of a word of counters. Single-byte coverage counters start as 0xff.
    pub fn initial_counter(&self) -> u64 {
        if self.version & flag::SINGLE_BYTE_COVERAGE == 0 { 0 } else { u64::MAX }
    }
}
