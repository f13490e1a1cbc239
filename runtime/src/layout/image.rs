//! The constant parts of a segment's profile: the header, the records, the names and the structure
//! of the value data. One traversal serves both to write them into a new segment and to verify them
//! in a segment that an earlier run left.

use super::module::{Module, function_address};
use super::site;
use super::tables::Tables;
use crate::sys::memory::{self, Word, Words};
use crate::sys::sections;
use core::sync::atomic::AtomicU64;
use pgokit_raw_format::{Header, ProfileData, VTableRecord};
use zerocopy::IntoBytes;

pub fn header(module: &Module) -> Header {
    let (counters, bitmaps) = (&module.counters, &module.bitmaps);
    let counter_count = counters.used_bytes / sections::counter_bytes();
    let bytes_between = |start: usize, end: usize| 8 * (end - start) as u64;
    let ids_offset = Module::PROFILE_OFFSET + size_of::<Header>() / 8;
    Header {
        binary_ids_bytes: bytes_between(ids_offset, module.records_offset),
        record_count: module.record_count as u64,
        padding_before_counters: bytes_between(module.levels_offset, counters.offset),
        counter_count: counter_count as u64,
        padding_after_counters: bytes_between(counters.offset, bitmaps.offset)
            - (counter_count * sections::counter_bytes()) as u64,
        bitmap_bytes: bitmaps.used_bytes as u64,
        padding_after_bitmaps: bytes_between(bitmaps.offset, module.names_offset)
            - bitmaps.used_bytes as u64,
        names_bytes: sections::names().len() as u64,
        vtable_count: sections::vtables().len() as u64,
        vtable_names_bytes: sections::vtable_names().len() as u64,
        ..Header::empty(module.version)
    }
}

/// A record as it is stored at `index` in the profile, with everything removed that depends on the
/// module's load address.
pub fn stored_record(module: &Module, record: &ProfileData, index: usize) -> ProfileData {
    // Readers expect pointers relative to the record. The header's `counters_delta` and
    // `bitmaps_delta` are zero, as if each area started at the first record.
    let from_record = |offset: usize| offset.wrapping_sub(index * size_of::<ProfileData>()) as u64;
    ProfileData {
        counters: from_record(module.counters.offset_of(record, record.counters)),
        bitmap: match record.bitmap_bytes {
            0 => 0,
            _ => from_record(module.bitmaps.offset_of(record, record.bitmap)),
        },
        function: site::offset_of(function_address(record)),
        values: 0,
        padding: 0,
        ..*record
    }
}

/// Turns a segment of zeros into a profile in which nothing has run.
pub fn write(module: &Module, segment: &Words) {
    describe(module, segment, |word, value| word.set(value));
    if module.initial_counter() != 0 {
        let counters = memory::part(segment, module.counters.offset, module.counters.memory.len());
        counters.iter().for_each(|word| word.set(module.initial_counter()));
    }
}

pub fn is_intact(module: &Module, segment: &Words) -> bool {
    let mut differences = 0;
    describe(module, segment, |word, value| differences |= word.get() ^ value);
    differences == 0
}

/// Calls `visit` with each constant word and the value that it should have.
fn describe(module: &Module, segment: &Words, mut visit: impl FnMut(&AtomicU64, u64)) {
    let mut writer = Writer { segment, position: Module::PROFILE_OFFSET, visit: &mut visit };
    writer.put(header(module).as_bytes());
    if !module.build_id.is_empty() {
        writer.put(&(module.build_id.len() as u64).to_ne_bytes());
        writer.put(module.build_id);
    }
    for (index, record) in module.records().enumerate() {
        writer.put(stored_record(module, record, index).as_bytes());
    }
    writer.position = module.names_offset;
    writer.put(sections::names());
    for vtable in sections::vtables() {
        let address = site::offset_of(vtable.address);
        writer.put(VTableRecord { address, padding: 0, ..*vtable }.as_bytes());
    }
    writer.put(sections::vtable_names());
    Tables { module, segment }.describe_chain(&mut visit);
}

struct Writer<'a, Visit> {
    segment: &'a Words,
    position: usize,
    visit: &'a mut Visit,
}

impl<Visit: FnMut(&AtomicU64, u64)> Writer<'_, Visit> {
    /// Visits the next words with `bytes` as their values, zero-padded to a whole word.
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        let words = memory::part(self.segment, self.position, bytes.len().div_ceil(8));
        let (whole, rest) = bytes.as_chunks();
        for (word, &value) in words.iter().zip(whole) {
            (self.visit)(word, u64::from_ne_bytes(value));
        }
        if let Some(last) = words.get(whole.len()) {
            let padded = core::array::from_fn(|index| rest.get(index).copied().unwrap_or(0));
            (self.visit)(last, u64::from_ne_bytes(padded));
        }
        self.position += words.len();
    }
}
