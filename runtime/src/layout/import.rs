//! Merges raw profiles that the program supplies, for `__llvm_profile_merge_from_buffer`.
//!
//! The bytes may be one profile or a whole raw file, from this runtime or from LLVM's. They may
//! also be anything else, so every size in them is checked.

use super::counts::Counts;
use super::module::Module;
use super::{image, site, tables};
use crate::sys::memory::{self, Word, Words};
use crate::sys::sections;
use pgokit_raw_format::values::{DataHeader, Entry, KindHeader, ValueKind};
use pgokit_raw_format::{Header, MAGIC, ProfileData, VTableRecord};
use zerocopy::FromBytes;

/// Whether `bytes` hold counts of this very module, and nothing else.
pub fn is_compatible(module: &Module, bytes: &[u8]) -> bool {
    read_file(module, bytes, None).is_some()
}

/// Returns whether the counts were added. Nothing is added unless [`is_compatible`] holds.
pub fn add(bytes: &[u8], target: Counts) -> bool {
    let module = target.tables.module;
    is_compatible(module, bytes) && read_file(module, bytes, Some(target)).is_some()
}

#[derive(Clone, Copy)]
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, bytes: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(bytes).ok()?)
    }

    fn take_padded(&mut self, bytes: u64) -> Option<&'a [u8]> {
        self.take(bytes.checked_next_multiple_of(8)?)?.get(..bytes as usize)
    }

    fn take_items(&mut self, count: u64, size: usize) -> Option<&'a [u8]> {
        self.take(count.checked_mul(size as u64)?)
    }

    fn read<T: FromBytes>(&mut self) -> Option<T> {
        T::read_from_bytes(self.take(size_of::<T>() as u64)?).ok()
    }
}

fn read_file(module: &Module, bytes: &[u8], target: Option<Counts>) -> Option<()> {
    let (mut file, mut has_profile) = (Reader(bytes), false);
    while let Some(start) = file.0.iter().position(|&byte| byte != 0) {
        file.take(start as u64 / 8 * 8)?;
        let header: Header = file.read()?;
        if header.magic != MAGIC {
            return None;
        }
        file.take(header.binary_ids_bytes)?;
        if header.record_count == 0 {
            // A segment header, whose padding covers the whole segment if that is retired.
            file.take(header.padding_before_counters)?;
        } else {
            read_profile(module, &header, &mut file, target)?;
            has_profile = true;
        }
    }
    has_profile.then_some(())
}

fn read_profile(
    module: &Module,
    header: &Header,
    file: &mut Reader,
    target: Option<Counts>,
) -> Option<()> {
    let sizes = |it: &Header| [it.version, it.record_count, it.counter_count, it.bitmap_bytes];
    if sizes(header) != sizes(&image::header(module)) {
        return None;
    }
    let records = Reader(file.take_items(header.record_count, size_of::<ProfileData>())?);
    file.take(header.padding_before_counters)?;
    let counters = file.take_items(header.counter_count, sections::counter_bytes())?;
    file.take(header.padding_after_counters)?;
    let bitmaps = file.take(header.bitmap_bytes)?;
    file.take(header.padding_after_bitmaps)?;
    file.take_padded(header.names_bytes)?;
    file.take_items(header.vtable_count, size_of::<VTableRecord>())?;
    file.take_padded(header.vtable_names_bytes)?;

    let base = compare_records(module, header, records)?;
    if let Some(target) = target {
        match module.initial_counter() {
            0 => combine(target.counters, counters, 0, u64::saturating_add),
            initial => combine(target.counters, counters, initial, |ours, theirs| ours & theirs),
        }
        combine(target.bitmaps, bitmaps, 0, |ours, theirs| ours | theirs);
    }
    // LLVM's `write_buffer` leaves the value data out.
    if !file.0.is_empty() {
        for function in 0..module.value_function_count {
            read_values(module, function, file, base, target)?;
        }
    }
    Some(())
}

/// If the records match this module's, returns the load address of the module that wrote them.
fn compare_records(module: &Module, header: &Header, mut records: Reader) -> Option<u64> {
    let mut base = 0;
    for (index, record) in module.records().enumerate() {
        let (ours, theirs) =
            (image::stored_record(module, record, index), records.read::<ProfileData>()?);
        let shape = |it: &ProfileData| {
            (it.name_hash, it.cfg_hash, it.counter_count, it.sites, it.bitmap_bytes)
        };
        if shape(&ours) != shape(&theirs)
            || ours.counters != theirs.counters.wrapping_sub(header.counters_delta)
        {
            return None;
        }
        if ours.function != 0 {
            base = theirs.function.wrapping_sub(ours.function);
        }
    }
    Some(base)
}

fn combine(words: &Words, bytes: &[u8], initial: u64, both: fn(u64, u64) -> u64) {
    for (word, bytes) in words.iter().zip(bytes.chunks(8)) {
        let padded =
            core::array::from_fn(|index| bytes.get(index).copied().unwrap_or(initial as u8));
        let theirs = u64::from_ne_bytes(padded);
        if theirs != initial {
            word.set(both(word.get(), theirs));
        }
    }
}

fn read_values(
    module: &Module,
    function: usize,
    file: &mut Reader,
    base: u64,
    target: Option<Counts>,
) -> Option<()> {
    let sites = module.value_function(function).record.sites;
    let header: DataHeader = file.read()?;
    let mut data = Reader(file.take(u64::from(header.total_bytes).checked_sub(8)?)?);
    let mut position = None;
    for _ in 0..header.kind_count {
        let KindHeader { kind, site_count } = data.read()?;
        let kind = *ValueKind::ALL.get(kind as usize)?;
        if site_count as usize != usize::from(sites[kind]) {
            return None;
        }
        for (index, &length) in data.take_padded(site_count.into())?.iter().enumerate() {
            for _ in 0..length {
                let Entry { mut value, count } = data.read()?;
                let (Some(target), 1..) = (target, count) else { continue };
                if position.is_none() {
                    position = target.tables.open(function).ok();
                }
                if kind != ValueKind::MemorySize {
                    let offset = value.wrapping_sub(base);
                    value = if offset < site::MODULE_SIZE.get() { offset } else { 0 };
                }
                let start = position? + tables::site_offset(sites, kind, index);
                let table = memory::part(target.tables.segment, start, site::table_words(kind));
                let sum = site::count_of(table, kind, value)?;
                sum.set(sum.get().saturating_add(count));
            }
        }
    }
    Some(())
}
