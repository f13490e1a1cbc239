//! One segment of a raw file. Every step here leaves the file valid, because the process may be
//! killed at any point.

use crate::layout::{Module, image, tables};
use crate::sys::Result;
use crate::sys::arch::{LARGEST_PAGE, SMALLEST_PAGE};
use crate::sys::file::File;
use crate::sys::memory::{self, Mapping, PAGE_WORDS, Source, Word, Words};
use crate::sys::paths::Identity;
use core::mem::offset_of;
use pgokit_raw_format::segment::SegmentHeader;

pub const PADDING_FIELD: usize = offset_of!(SegmentHeader, raw.padding_before_counters);
pub const HAS_LEFT_FIELD: usize = offset_of!(SegmentHeader, owner.has_left);
pub const HOLDS_LOCK_FIELD: usize = offset_of!(SegmentHeader, owner.holds_lock);

/// A segment that we have claimed.
pub struct Segment {
    pub file: File,
    pub identity: Identity,
    pub loaded: LoadedSegment,
}

/// A segment's offset in its file, and its contents.
pub struct LoadedSegment {
    pub offset: usize,
    pub words: Mapping,
    /// If not, the file system refused to map the file, and the words are a copy.
    pub is_mapped: bool,
    /// Whether no earlier run has counted in it.
    pub is_new: bool,
}

impl Segment {
    /// Saves the words if they are a copy.
    pub fn write_back(&self) -> Result<()> {
        let LoadedSegment { offset, words, is_mapped, .. } = &self.loaded;
        if !is_mapped {
            // Write backwards, so that value data exists before any link to it. Pages of zeros are
            // skipped to keep the file sparse.
            for (index, page) in words.chunks(SMALLEST_PAGE / 8).enumerate().rev() {
                if page.iter().any(|word| word.get() != 0) {
                    self.file.write(offset + index * SMALLEST_PAGE, page)?;
                }
            }
        }
        Ok(())
    }

    /// Lets other processes claim the segment while this one is still running.
    pub fn leave(self) {
        let _best_effort = self.file.write(self.loaded.offset + HAS_LEFT_FIELD, &1_u64);
    }
}

impl LoadedSegment {
    /// The segment of this module at `offset`.
    pub fn load(module: &Module, file: &File, offset: usize, is_new: bool) -> Result<Self> {
        debug_assert!(offset > 0 && offset.is_multiple_of(LARGEST_PAGE), "the head comes first");
        let Ok(words) = Mapping::new(module.length, file.source(offset)) else {
            let words = Mapping::new(module.length, Source::Zeros)?;
            let written = if is_new { tables::initial_end(module) } else { module.length };
            file.read_words(offset, memory::part(&words, 0, written))?;
            return Ok(Self { offset, words, is_mapped: false, is_new });
        };
        // A copy of the file may have holes, and a store to one on a full disk raises SIGBUS.
        let initial = memory::part(&words, 0, tables::initial_end(module));
        if !is_new && !file.is_dense(offset, size_of_val(initial)) {
            memory::reserve(initial)?;
        }
        Ok(Self { offset, words, is_mapped: true, is_new })
    }

    /// Creates a segment without counts. The file must hold zeros after the segment's first page.
    /// `header` must be marked as retired, and is marked as in use once the segment is complete.
    pub fn create(
        module: &Module,
        file: &File,
        offset: usize,
        header: &SegmentHeader,
    ) -> Result<Self> {
        debug_assert!(!header.is_in_use(), "readers must skip the segment until it is complete");
        debug_assert_eq!(header.bytes as usize, 8 * module.length);
        file.write(offset, header)?;
        // Writing the counters' zeros explicitly allocates their disk blocks.
        let draft = Mapping::new(tables::initial_end(module), Source::Zeros)?;
        image::write(module, &draft);
        let profile = memory::part(&draft, Module::PROFILE_OFFSET, module.length);
        file.write(offset + size_of::<SegmentHeader>(), profile)?;
        drop(draft);
        file.write(offset + PADDING_FIELD, &SegmentHeader::PADDING_IN_USE)?;
        Self::load(module, file, offset, true)
    }
}

/// Makes readers skip a segment.
pub fn retire(file: &File, offset: usize, header: &SegmentHeader) -> Result<()> {
    let retired = SegmentHeader::retired(header.raw.version, header.bytes);
    file.write(offset, &SegmentHeader { owner: header.owner, ..retired })
}

/// Gives back the disk space of a retired segment, which then has zeros after its first page.
pub fn empty(file: &File, offset: usize, bytes: usize) -> Result<()> {
    empty_mapped(&Mapping::new(bytes / 8, file.source(offset))?)
}

fn empty_mapped(segment: &Words) -> Result<()> {
    memory::punch_hole(memory::part(segment, PAGE_WORDS, segment.len()))
}

/// Retires a mapped segment that holds no counts, and frees its disk space. If the file system
/// cannot punch holes, the segment stays in use, because a later run could not reuse it otherwise.
pub fn release(module: &Module, segment: &Words) {
    let Some(padding) = segment.get(PADDING_FIELD / 8) else { return };
    let retired = SegmentHeader::retired(module.version, size_of_val(segment) as u64);
    padding.set(retired.raw.padding_before_counters);
    if empty_mapped(segment).is_err() && image::is_intact(module, segment) {
        padding.set(SegmentHeader::PADDING_IN_USE);
    }
}
