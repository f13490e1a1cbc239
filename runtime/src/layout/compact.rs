//! The profile in a segment without the padding that only mapping needs, for a program's own buffer.

use super::image;
use super::module::Module;
use crate::sys::memory::{self, Word, Words};
use core::ops::Range;
use pgokit_raw_format::Header;
use zerocopy::IntoBytes;

/// The parts of a segment that follow the profile's header.
fn parts(module: &Module) -> [Range<usize>; 4] {
    let [counters, bitmaps] = [&module.counters, &module.bitmaps]
        .map(|area| area.offset..area.offset + area.used_bytes.div_ceil(8));
    // The last function's value data reaches to the end of the segment.
    let end = if module.value_function_count == 0 { module.tables_offset } else { module.length };
    let after_header = Module::PROFILE_OFFSET + size_of::<Header>() / 8;
    [after_header..module.levels_offset, counters, bitmaps, module.names_offset..end]
}

pub fn bytes(module: &Module) -> usize {
    size_of::<Header>() + 8 * parts(module).iter().map(Range::len).sum::<usize>()
}

/// `buffer` must have room for [`bytes`].
pub fn write(module: &Module, segment: &Words, buffer: &mut [u8]) {
    let to_word = |bytes: usize| (bytes.next_multiple_of(8) - bytes) as u64;
    let header = Header {
        padding_before_counters: 0,
        padding_after_counters: to_word(module.counters.used_bytes),
        padding_after_bitmaps: to_word(module.bitmaps.used_bytes),
        ..image::header(module)
    };
    let Some((start, rest)) = buffer.split_at_mut_checked(size_of::<Header>()) else { return };
    start.copy_from_slice(header.as_bytes());
    let mut places = rest.as_chunks_mut().0.iter_mut();
    for part in parts(module) {
        for (word, place) in memory::part(segment, part.start, part.len()).iter().zip(&mut places) {
            *place = word.get().to_ne_bytes();
        }
    }
}
