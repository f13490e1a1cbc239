//! One segment of a raw file. Each step here leaves the file valid, since a kill may follow it.

use crate::layout::{Module, image, tables};
use crate::sys::file::File;
use crate::sys::memory::{self, Mapping, PAGE_WORDS, Source, Word, Words};
use crate::sys::paths::Identity;
use crate::sys::{Result, arch::SMALLEST_PAGE};
use core::mem::offset_of;
use pgokit_raw_format::segment::Cover;

pub const PADDING_FIELD: usize = offset_of!(Cover, header.padding_before_counters);
pub const HAS_LEFT_FIELD: usize = offset_of!(Cover, owner.has_left);
pub const HOLDS_LOCK_FIELD: usize = offset_of!(Cover, owner.holds_lock);

/// A segment that we have claimed.
pub struct Segment {
    pub file: File,
    pub identity: Identity,
    pub found: Found,
}

/// A segment's place in its file, and its words.
pub struct Found {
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
        let Found { offset, words, is_mapped, .. } = &self.found;
        if !is_mapped {
            // Backwards, so that value data is there before anything leads to it. Holes stay holes.
            for (index, page) in words.chunks(SMALLEST_PAGE / 8).enumerate().rev() {
                if page.iter().any(|word| word.get() != 0) {
                    self.file.write(offset + index * SMALLEST_PAGE, page)?;
                }
            }
        }
        Ok(())
    }

    /// Lets others take the segment although this process lives on.
    pub fn leave(self) {
        let _only_saves_room = self.file.write(self.found.offset + HAS_LEFT_FIELD, &1_u64);
    }
}

impl Found {
    /// The segment of this module at `offset`.
    pub fn load(module: &Module, file: &File, offset: usize, is_new: bool) -> Result<Self> {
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

    /// Makes a segment in which nothing has run, where the file has zeros after the first page.
    /// `cover` is its retired cover.
    pub fn create(module: &Module, file: &File, offset: usize, cover: &Cover) -> Result<Self> {
        file.write(offset, cover)?;
        // Writing the counters' zeros too is what takes their room on the disk.
        let draft = Mapping::new(tables::initial_end(module), Source::Zeros)?;
        image::write(module, &draft);
        let profile = memory::part(&draft, Module::PROFILE_OFFSET, module.length);
        file.write(offset + size_of::<Cover>(), profile)?;
        drop(draft);
        file.write(offset + PADDING_FIELD, &Cover::PADDING_IN_USE)?;
        Self::load(module, file, offset, true)
    }
}

/// Makes readers skip a segment.
pub fn retire(file: &File, offset: usize, cover: &Cover) -> Result<()> {
    file.write(
        offset,
        &Cover { owner: cover.owner, ..Cover::retired(cover.header.version, cover.bytes) },
    )
}

/// Gives back the disk space of a retired segment, which then has zeros after its first page.
pub fn empty(file: &File, offset: usize, bytes: usize) -> Result<()> {
    empty_mapped(&Mapping::new(bytes / 8, file.source(offset))?)
}

fn empty_mapped(segment: &Words) -> Result<()> {
    memory::punch_hole(memory::part(segment, PAGE_WORDS, segment.len()))
}

/// Retires and empties a mapped segment that holds no counts. Where the file system has no holes it
/// stays in use, since a later run could not take it otherwise.
pub fn give_back(module: &Module, segment: &Words) {
    let Some(padding) = segment.get(PADDING_FIELD / 8) else { return };
    let retired = Cover::retired(module.version, size_of_val(segment) as u64);
    padding.set(retired.header.padding_before_counters);
    if empty_mapped(segment).is_err() && image::is_intact(module, segment) {
        padding.set(Cover::PADDING_IN_USE);
    }
}
