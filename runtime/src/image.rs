//! The constant parts of a segment: a raw profile of version 10 in which nothing has run.

use crate::abi::{self, SIZE_RANGES};
use crate::module::{BITMAPS, COUNTERS, Module, TABLES};
use crate::raw::memory::{self, Word, Words, words_for};
use crate::raw::sections::{self, Record};
use crate::values;

pub const MAGIC: u64 = u64::from_be_bytes(*b"\xfflprofr\x81");
pub const HEADER_WORDS: usize = 16;
/// The profile follows the segment's cover and tag.
pub const PROFILE_OFFSET: usize = 2 * HEADER_WORDS;

#[inline(never)]
pub fn records_offset(module: &Module) -> usize {
    let id_words = words_for(module.build_id.len());
    PROFILE_OFFSET + HEADER_WORDS + id_words + usize::from(id_words > 0)
}

pub fn vtable_words() -> usize {
    let (vtables, names) = sections::vtables();
    3 * vtables.len() + words_for(names.len())
}

/// Where the value data starts.
fn values_offset(module: &Module) -> usize {
    let first = module.tabled_records().next();
    first.map_or(module.areas[TABLES].offset, |record| module.table_of(record).2)
}

pub fn header(module: &Module) -> [u64; HEADER_WORDS] {
    let (counters, bitmaps) = (&module.areas[COUNTERS], &module.areas[BITMAPS]);
    let (vtables, vtable_names) = sections::vtables();
    let records = records_offset(module);
    let counter_count = counters.used_bytes / module.counter_bytes();
    [
        MAGIC as usize,
        module.version as usize,
        8 * (records - PROFILE_OFFSET - HEADER_WORDS),
        module.record_count,
        8 * (counters.offset - records - 8 * module.record_count),
        counter_count,
        8 * (bitmaps.offset - counters.offset) - counter_count * module.counter_bytes(),
        bitmaps.used_bytes,
        8 * (module.names_offset - bitmaps.offset) - bitmaps.used_bytes,
        // Zeros after the names bring the value data to where the tables are mapped.
        8 * (values_offset(module) - vtable_words() - module.names_offset),
        0,
        0,
        0,
        vtables.len(),
        vtable_names.len(),
        abi::VTABLES,
    ]
    .map(|field| field as u64)
}

/// Fills a segment of zeros.
pub fn write(module: &Module, segment: &Words) {
    Pen { segment, position: 0, writes: true, differences: 0 }.draw(module);
    if module.blank_counter() != 0 {
        let counters = &module.areas[COUNTERS];
        let words = memory::part(segment, counters.offset, counters.memory.len());
        words.iter().for_each(|word| word.set(module.blank_counter()));
    }
}

pub fn is_intact(module: &Module, segment: &Words) -> bool {
    let mut pen = Pen { segment, position: 0, writes: false, differences: 0 };
    pen.draw(module);
    pen.differences == 0
}

/// Writes words, or compares them with those that are there.
struct Pen<'a> {
    segment: &'a Words,
    position: usize,
    writes: bool,
    differences: u64,
}

impl Pen<'_> {
    fn put(&mut self, words: &[u64]) {
        let places = memory::part(self.segment, self.position, words.len()).iter().zip(words);
        if self.writes {
            places.for_each(|(place, &word)| place.set(word));
        } else {
            self.differences |= places.fold(0, |bits, (place, &word)| bits | (place.get() ^ word));
        }
        self.position += words.len();
    }

    fn put_bytes(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|&word| self.put(&[u64::from_le_bytes(word)]));
        if !rest.is_empty() {
            self.put(&[rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))]);
        }
    }

    fn draw(&mut self, module: &Module) {
        self.position = PROFILE_OFFSET;
        self.put(&header(module));
        if !module.build_id.is_empty() {
            self.put(&[module.build_id.len() as u64]);
            self.put_bytes(module.build_id);
        }
        let first = self.position;
        // Readers expect value data in the order of the records.
        module.tabled_records().for_each(|record| self.put_record(module, record, first));
        for record in module.records.iter().filter(|record| !record.has_sites()) {
            self.put_record(module, record, first);
        }
        self.position = module.names_offset;
        self.put_bytes(sections::names());
        let vtables_offset = values_offset(module) - vtable_words();
        while self.position < vtables_offset {
            self.put(&[0]);
        }
        let (vtables, vtable_names) = sections::vtables();
        for vtable in vtables {
            self.put(&[
                vtable.name_hash,
                values::offset_of(vtable.address as u64),
                vtable.size.into(),
            ]);
        }
        self.put_bytes(vtable_names);
        let mut ends = module.tabled_records().skip(1).map(|next| module.table_of(next).2);
        for record in module.tabled_records() {
            self.put_table(record, module.table_of(record).2, ends.next().unwrap_or(module.length));
        }
    }

    fn put_record(&mut self, module: &Module, record: &Record, first: usize) {
        if record.is_padding() {
            return;
        }
        let distance = 8 * (self.position - first);
        let relative = |area: usize, field| {
            record.offset_in(&module.areas[area], field).wrapping_sub(distance)
        };
        let [calls, sizes, vtables] = record.sites.0;
        self.put(&[
            record.name_hash,
            record.hash,
            relative(COUNTERS, record.counters) as u64,
            if record.bitmap_bytes == 0 { 0 } else { relative(BITMAPS, record.bitmap) as u64 },
            values::offset_of(record.function_address() as u64),
            0,
            u64::from(record.counter_count) | u64::from(calls) << 32 | u64::from(sizes) << 48,
            u64::from(vtables) | u64::from(record.bitmap_bytes) << 32,
        ]);
    }

    /// The table's stated size takes in any padding up to `end`.
    fn put_table(&mut self, record: &Record, start: usize, end: usize) {
        let kinds = record.sites.0.iter().filter(|&&count| count > 0).count();
        self.position = start;
        self.put(&[(8 * (end - start)) as u64 | (kinds as u64) << 32]);
        for (kind, count) in record.sites.0.into_iter().map(usize::from).enumerate() {
            if count == 0 {
                continue;
            }
            self.put(&[kind as u64 | (count as u64) << 32]);
            let lengths = u64::from_ne_bytes([abi::entries(kind) as u8; 8]);
            for done in (0..count).step_by(8) {
                self.put(&[lengths >> (8 * 8_usize.saturating_sub(count - done))]);
            }
            if kind == abi::SIZES {
                self.put_size_ranges(count);
            }
            self.position = start + record.sites.kind_offset(kind + 1);
        }
    }

    #[inline(never)]
    fn put_size_ranges(&mut self, sites: usize) {
        let entries = memory::part(self.segment, self.position, 2 * SIZE_RANGES.len() * sites);
        for site in entries.as_chunks::<2>().0.as_chunks::<{ SIZE_RANGES.len() }>().0 {
            for ([value, _], &range) in site.iter().zip(&SIZE_RANGES) {
                if self.writes {
                    value.set(range.into());
                }
                self.differences |= value.get() ^ u64::from(range);
            }
        }
    }
}
