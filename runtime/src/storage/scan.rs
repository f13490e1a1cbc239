//! Finds or makes a free segment in a raw file whose first byte we have locked.
//!
//! The file starts with its *head*, a retired segment of one page, because readers accept zero
//! padding only after a first profile. The scan also retires segments that are damaged or come from
//! an older build. A file that holds counts never shrinks, since other processes may have mapped
//! it.

use super::owner::SegmentOwner;
use super::segment::{self, LoadedSegment};
use crate::layout::signature::mix;
use crate::layout::{Module, image};
use crate::sys::arch::LARGEST_PAGE;
use crate::sys::file::File;
use crate::sys::paths::{self, Status};
use crate::sys::text::{PathBuffer, warn};
use crate::sys::{Errno, Result, task};
use core::mem::offset_of;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use pgokit_raw_format::segment::{SEGMENT_TAG, SegmentHeader};
use pgokit_raw_format::{Header, MAGIC, VERSION};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The file changed under us; open it again.
pub const AGAIN: Errno = Errno::ESTALE;
/// The path names a device such as `/dev/null`.
pub const DEVICE: Errno = Errno::ENXIO;
const HEAD_BYTES: usize = LARGEST_PAGE;

pub struct Scan<'a> {
    pub module: &'a Module,
    pub owner: &'a SegmentOwner,
    pub file: &'a File,
    pub path: &'a PathBuffer,
    pub status: Status,
}

/// The two headers at the start of a segment that is in use.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Headers {
    segment: SegmentHeader,
    profile: Header,
}

#[derive(Default)]
struct ScanState {
    /// Where the last whole segment ends.
    end: usize,
    free: Option<LoadedSegment>,
    /// An empty retired segment of the right length.
    reusable: Option<usize>,
    has_own_head: bool,
    has_counts: bool,
    has_damage: bool,
}

impl ScanState {
    fn has_found(&self) -> bool {
        self.free.is_some() || self.reusable.is_some()
    }
}

/// Writes the head of a new file. Fails early if the file could never grow to hold a segment.
#[inline(never)] // Keeps the header out of the caller's stack frame.
pub fn write_head(module: &Module, file: &File) -> Result<()> {
    file.write(0, &SegmentHeader::retired(module.version, HEAD_BYTES as u64))?;
    file.set_length(HEAD_BYTES + 8 * module.length)?;
    file.set_length(HEAD_BYTES)
}

impl Scan<'_> {
    /// Returns a locked segment whose header names this process as its owner. The search
    /// covers the whole file if `start` is zero. Otherwise it starts at our segment at that offset,
    /// and ends at the first one that will do.
    pub fn claim(&self, start: usize) -> Result<LoadedSegment> {
        let Status { kind, links, size, .. } = self.status;
        match kind {
            libc::S_IFREG if links == 0 => return Err(AGAIN),
            libc::S_IFREG if links == 1 && size == 0 => {
                return write_head(self.module, self.file).and(Err(AGAIN));
            }
            libc::S_IFREG => {}
            libc::S_IFCHR => return Err(DEVICE),
            _ => return Err(Errno::ESPIPE),
        }
        let mut state = ScanState { end: start.min(size), ..ScanState::default() };
        let ends_early = |state: &ScanState| start > 0 && state.has_found();
        while state.end < size && !ends_early(&state) && self.examine_next(&mut state)? {}
        debug_assert!(state.end <= size && state.end.is_multiple_of(LARGEST_PAGE));
        if state.has_damage {
            let what = b": dropped the damaged part of this profile; new counts are kept";
            warn(&[self.path.as_bytes(), what]);
        }
        let is_new = state.has_own_head && size == HEAD_BYTES;
        if !state.has_counts && !is_new {
            return self.discard_file().and(Err(AGAIN));
        }
        let end = if ends_early(&state) { size } else { self.retire_the_rest(state.end)? };
        let loaded = match state.free {
            Some(free) => free,
            None => self.create(state.reusable, end)?,
        };
        debug_assert!(image::is_intact(self.module, &loaded.words));
        self.file.write(loaded.offset + offset_of!(SegmentHeader, owner), &self.owner.process)?;
        if !loaded.is_mapped {
            self.file.read_words(loaded.offset, &loaded.words[..Module::PROFILE_OFFSET])?;
        }
        // If the file system has no locks, other processes rely on the owner's process id alone.
        let _ = self.file.try_lock(loaded.offset);
        Ok(loaded)
    }

    /// Examines the segment at `state.end`. Returns `false` if there is no complete one.
    #[inline(never)] // Keeps the headers out of the caller's stack frame.
    fn examine_next(&self, state: &mut ScanState) -> Result<bool> {
        let offset = state.end;
        let headers: Headers = self.file.read(offset)?;
        let (header, bytes) = (&headers.segment, headers.segment.bytes as usize);
        let fits = (HEAD_BYTES..=self.status.size - offset).contains(&bytes);
        if !(fits && bytes.is_multiple_of(LARGEST_PAGE) && is_valid(header)) {
            // A process that is killed while it appends a segment leaves zeros.
            let is_zeros = headers.as_bytes().iter().all(|&byte| byte == 0);
            let is_other_runtimes = offset == 0 && header.raw.magic == MAGIC;
            state.has_damage |= !is_zeros && !is_other_runtimes;
            return Ok(false);
        }
        state.end += bytes;
        state.has_own_head |= offset == 0 && header.raw.version == self.module.version;
        let may_take = || self.owner.may_take(self.file, offset, &header.owner);
        if !header.is_in_use() {
            let is_wanted = !state.has_found() && offset > 0 && bytes == 8 * self.module.length;
            if is_wanted && may_take() && segment::empty(self.file, offset, bytes).is_ok() {
                state.reusable = Some(offset);
            }
        } else if header.signature == self.owner.signature {
            self.examine_own(state, offset, &headers)?;
        } else if self.owner.replaces(header) && may_take() {
            segment::retire(self.file, offset, header)?;
            let _best_effort = segment::empty(self.file, offset, bytes);
        } else {
            state.has_counts = true;
        }
        Ok(true)
    }

    /// Examines a segment that is in use and comes from this same build.
    fn examine_own(&self, state: &mut ScanState, offset: usize, headers: &Headers) -> Result<()> {
        let (module, owner) = (self.module, &headers.segment.owner);
        let mut is_intact = headers.segment.bytes == 8 * module.length as u64
            && headers.profile == image::header(module);
        if is_intact && state.free.is_none() && self.owner.may_take(self.file, offset, owner) {
            let loaded = LoadedSegment::load(module, self.file, offset, false)?;
            // Reading all of a large program's records would take longer than a fork does.
            let is_checked = self.owner.is_relative(owner) && owner.is_rearranging == 0;
            if is_checked || image::is_intact(module, &loaded.words) {
                state.free = Some(loaded);
            } else {
                is_intact = owner.is_rearranging != 0;
            }
        }
        state.has_counts |= is_intact;
        state.has_damage |= !is_intact;
        if is_intact { Ok(()) } else { segment::retire(self.file, offset, &headers.segment) }
    }

    /// Removes a file that holds nothing worth keeping. Other hard links to it keep their contents.
    fn discard_file(&self) -> Result<()> {
        let path = self.path.as_path()?;
        if paths::status(path).map(|named| named.identity) != Ok(self.status.identity) {
            Ok(())
        } else if !task::is_sandboxed() {
            paths::remove(path)
        } else if self.status.links == 1 && self.file.is_locked_from(1) != Ok(true) {
            self.file.set_length(0)
        } else {
            Err(Errno::EPERM)
        }
    }

    /// Makes readers skip what follows the last whole segment, and returns the file's new end.
    #[inline(never)] // Keeps the header out of the caller's stack frame.
    fn retire_the_rest(&self, start: usize) -> Result<usize> {
        let end = self.status.size.next_multiple_of(LARGEST_PAGE);
        if start < end {
            self.file.set_length(end)?;
            let retired = SegmentHeader::retired(self.module.version, (end - start) as u64);
            self.file.write(start, &retired)?;
        }
        Ok(end)
    }

    #[inline(never)] // Keeps the header out of the caller's stack frame.
    fn create(&self, reusable: Option<usize>, end: usize) -> Result<LoadedSegment> {
        static CREATED: AtomicU64 = AtomicU64::new(0);
        let (owner, bytes) = (self.owner, 8 * self.module.length);
        let offset = match reusable {
            Some(offset) => offset,
            None => self.file.set_length(end + bytes).and(Ok(end))?,
        };
        let serial = CREATED.fetch_add(1, Relaxed);
        let unique = [owner.process.process_id, self.status.modified, offset as u64, serial];
        let mut header = SegmentHeader::retired(self.module.version, bytes as u64);
        header.id = unique.into_iter().fold(owner.process.exec_token, mix);
        (header.signature, header.module) = (owner.signature, owner.module);
        LoadedSegment::create(self.module, self.file, offset, &header)
    }
}

/// Whether this is a well-formed segment header, in use or retired. The flags in its version are
/// not checked.
fn is_valid(header: &SegmentHeader) -> bool {
    let mut expected = SegmentHeader::retired(header.raw.version, header.bytes).raw;
    if header.is_in_use() {
        expected.padding_before_counters = SegmentHeader::PADDING_IN_USE;
    }
    header.raw == expected && header.raw.version as u32 == VERSION && header.tag == SEGMENT_TAG
}
