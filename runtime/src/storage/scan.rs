//! Finds or makes a free segment in a raw file whose first byte we have locked.
//!
//! The file starts with its *head*, a retired segment of one page, because readers take zeros for
//! padding only after a first profile. On the way we retire what is damaged or from an older build.
//! A file that holds counts never shrinks, since others may have mapped it.

use super::owner::SegmentOwner;
use super::segment::{self, Found};
use crate::layout::signature::mix;
use crate::layout::{Module, image};
use crate::sys::arch::LARGEST_PAGE;
use crate::sys::file::File;
use crate::sys::paths::{self, Status};
use crate::sys::text::{Text, say};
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
    pub us: &'a SegmentOwner,
    pub file: &'a File,
    pub path: &'a Text,
    pub status: Status,
}

/// How a segment in use starts.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Start {
    segment_header: SegmentHeader,
    header: Header,
}

#[derive(Default)]
struct Findings {
    /// Where the last whole segment ends.
    end: usize,
    free: Option<Found>,
    /// A retired segment of the right length.
    vacancy: Option<usize>,
    has_own_head: bool,
    has_counts: bool,
    has_damage: bool,
}

/// Fails, before the file is of any use, if it could never hold a segment.
#[inline(never)] // The segment_header need not stay on the stack.
pub fn write_head(module: &Module, file: &File) -> Result<()> {
    file.write(0, &SegmentHeader::retired(module.version, HEAD_BYTES as u64))?;
    file.set_length(HEAD_BYTES + 8 * module.length)?;
    file.set_length(HEAD_BYTES)
}

impl Scan<'_> {
    /// Returns the segment locked, with us as its owner.
    pub fn claim(&self) -> Result<Found> {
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
        let mut findings = Findings::default();
        while findings.end < size && self.look_at_next(&mut findings)? {}
        debug_assert!(findings.end <= size && findings.end.is_multiple_of(LARGEST_PAGE));
        if findings.has_damage {
            let what = b": dropped the damaged part of this profile; new counts are kept";
            say(&[self.path.as_bytes(), what]);
        }
        let is_new = findings.has_own_head && size == HEAD_BYTES;
        if !findings.has_counts && !is_new {
            return self.start_afresh().and(Err(AGAIN));
        }
        let end = self.retire_the_rest(findings.end)?;
        let found = match findings.free {
            Some(free) => free,
            None => self.create(findings.vacancy, end)?,
        };
        debug_assert!(image::is_intact(self.module, &found.words));
        self.file.write(found.offset + offset_of!(SegmentHeader, owner), &self.us.owner)?;
        if !found.is_mapped {
            self.file.read_words(found.offset, &found.words[..Module::PROFILE_OFFSET])?;
        }
        // A file system without locks leaves only the owners' process ids to go by.
        let _ = self.file.try_lock(found.offset);
        Ok(found)
    }

    /// Returns whether there was a whole segment.
    #[inline(never)] // The covers need not stay on the stack.
    fn look_at_next(&self, findings: &mut Findings) -> Result<bool> {
        let offset = findings.end;
        let start: Start = self.file.read(offset)?;
        let (segment_header, bytes) = (&start.segment_header, start.segment_header.bytes as usize);
        let fits = (HEAD_BYTES..=self.status.size - offset).contains(&bytes);
        if !(fits && bytes.is_multiple_of(LARGEST_PAGE) && is_valid(segment_header)) {
            // Zeros are what a process leaves that is killed while it adds a segment.
            let is_zeros = start.as_bytes().iter().all(|&byte| byte == 0);
            let is_other_runtimes = offset == 0 && segment_header.header.magic == MAGIC;
            findings.has_damage |= !is_zeros && !is_other_runtimes;
            return Ok(false);
        }
        findings.end += bytes;
        findings.has_own_head |=
            offset == 0 && segment_header.header.version == self.module.version;
        let may_take = || self.us.may_take(self.file, offset, &segment_header.owner);
        if !segment_header.is_in_use() {
            let is_wanted = findings.free.is_none() && findings.vacancy.is_none();
            if is_wanted && offset > 0 && bytes == 8 * self.module.length && may_take() {
                findings.vacancy = Some(offset);
            }
        } else if segment_header.signature == self.us.signature {
            self.look_at_own(findings, offset, &start)?;
        } else if self.us.replaces(segment_header) && may_take() {
            segment::retire(self.file, offset, segment_header)?;
            let _only_saves_room = segment::empty(self.file, offset, bytes);
        } else {
            findings.has_counts = true;
        }
        Ok(true)
    }

    /// A segment in use from this very build.
    fn look_at_own(&self, findings: &mut Findings, offset: usize, start: &Start) -> Result<()> {
        let (module, owner) = (self.module, &start.segment_header.owner);
        let mut is_intact = start.segment_header.bytes == 8 * module.length as u64
            && start.header == image::header(module);
        if is_intact && findings.free.is_none() && self.us.may_take(self.file, offset, owner) {
            let found = Found::load(module, self.file, offset, false)?;
            if image::is_intact(module, &found.words) {
                findings.free = Some(found);
            } else {
                is_intact = owner.is_rearranging != 0;
            }
        }
        findings.has_counts |= is_intact;
        findings.has_damage |= !is_intact;
        if is_intact { Ok(()) } else { segment::retire(self.file, offset, &start.segment_header) }
    }

    /// Gets rid of a file that holds nothing to keep. It may have other names, whose contents stay.
    fn start_afresh(&self) -> Result<()> {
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
    #[inline(never)] // The segment_header need not stay on the stack.
    fn retire_the_rest(&self, start: usize) -> Result<usize> {
        let end = self.status.size.next_multiple_of(LARGEST_PAGE);
        if start < end {
            self.file.set_length(end)?;
            self.file
                .write(start, &SegmentHeader::retired(self.module.version, (end - start) as u64))?;
        }
        Ok(end)
    }

    #[inline(never)] // The segment_header need not stay on the stack.
    fn create(&self, vacancy: Option<usize>, end: usize) -> Result<Found> {
        static CREATED: AtomicU64 = AtomicU64::new(0);
        let (us, bytes) = (self.us, 8 * self.module.length);
        let offset = match vacancy {
            Some(offset) if segment::empty(self.file, offset, bytes).is_ok() => offset,
            _ => self.file.set_length(end + bytes).and(Ok(end))?,
        };
        let (owner, serial) = (&us.owner, CREATED.fetch_add(1, Relaxed));
        let unique = [owner.process_id, self.status.modified, offset as u64, serial];
        let mut segment_header = SegmentHeader::retired(self.module.version, bytes as u64);
        segment_header.id = unique.into_iter().fold(owner.exec_token, mix);
        (segment_header.signature, segment_header.module) = (us.signature, us.module);
        Found::create(self.module, self.file, offset, &segment_header)
    }
}

/// Whether this is a segment's segment header, in use or retired, with any flags in its version.
fn is_valid(segment_header: &SegmentHeader) -> bool {
    let mut expected =
        SegmentHeader::retired(segment_header.header.version, segment_header.bytes).header;
    if segment_header.is_in_use() {
        expected.padding_before_counters = SegmentHeader::PADDING_IN_USE;
    }
    segment_header.header == expected
        && segment_header.header.version as u32 == VERSION
        && segment_header.tag == SEGMENT_TAG
}
