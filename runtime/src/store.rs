//! A raw file as a list of segments, each counted in by one thread at a time.
//!
//! A segment starts with a *cover*, the header of a profile without functions, whose padding holds
//! our tag. The padding of a retired segment's cover takes in the whole segment, so readers skip it.
//! A file only ever grows, in steps that each leave it valid. Offsets here are in bytes.

use crate::image::{self, HEADER_WORDS, MAGIC, PROFILE_OFFSET};
use crate::module::{Module, mix};
use crate::raw::memory::{Mapping, round_up};
use crate::raw::os::{self, Errno, File, Result};
use crate::raw::x86_64::PAGE;
use crate::text::{Text, say};

/// Words of the cover and the tag. `docs/runtime.md` has the format.
const PADDING: usize = 4;
const TAG: usize = 16;
const LENGTH: usize = 17;
const ID: usize = 18;
const SIGNATURE: usize = 19;
const MODULE_PATH: usize = 20;
const PROGRAM_PATH: usize = 21;
const PROCESS: usize = 22;
const TOKEN: usize = 23;
const UNLOADED: usize = 24;

const TAG_MAGIC: u64 = u64::from_le_bytes(*b"pgokit\0\x01");
const LIVE_PADDING: u64 = 8 * (PROFILE_OFFSET - HEADER_WORDS) as u64;
/// The file changed under us; open it again.
const AGAIN: Errno = Errno::ESTALE;
/// The path names a device such as `/dev/null`.
pub const DEVICE: Errno = Errno::ENODEV;

/// A segment that is ours for as long as a mapping of it lasts.
pub struct Segment {
    pub file: File,
    pub offset: usize,
    pub words: Mapping,
    pub is_new: bool,
}

pub fn claim(module: &Module, path: &mut Text) -> Result<Segment> {
    for _ in 0..16 {
        let file = open(module, path)?;
        // A file system without locks leaves only the owners' process ids to go by.
        let _ = file.lock(libc::F_OFD_SETLKW, libc::F_WRLCK, 0);
        let claimed = Store { module, file: &file, path }.claim();
        let _ = file.lock(libc::F_OFD_SETLK, libc::F_UNLCK, 0);
        match claimed {
            Ok((offset, words, is_new)) => return Ok(Segment { file, offset, words, is_new }),
            Err(AGAIN) => {}
            Err(error) => return Err(error),
        }
    }
    Err(AGAIN)
}

/// Lets a later load of this library in this process take the segment, although we still map it.
pub fn release(path: &Text, offset: usize, inode: u64) -> Result<()> {
    let file = File::open(path.as_path()?, 0)?;
    if file.status()?.inode == inode { file.write(offset + 8 * UNLOADED, &[1]) } else { Ok(()) }
}

/// A retired cover.
#[inline(never)]
fn cover(module: &Module, length: usize) -> [u64; PROFILE_OFFSET] {
    let mut words = [0; PROFILE_OFFSET];
    (words[0], words[1], words[HEADER_WORDS - 1]) =
        (MAGIC, module.version, crate::abi::VTABLES as u64);
    words[PADDING] = (length - 8 * HEADER_WORDS) as u64;
    (words[TAG], words[LENGTH]) = (TAG_MAGIC, length as u64);
    words
}

/// Readers take zeros for padding only after a first profile, so a file starts with a retired page.
fn write_head(module: &Module, file: &File) -> Result<()> {
    if os::file_size_limit() < PAGE + 8 * module.length {
        return Err(Errno::EFBIG);
    }
    let mut page = [0; PAGE / 8];
    page[..PROFILE_OFFSET].copy_from_slice(&cover(module, PAGE));
    file.write(0, &page)
}

fn open(module: &Module, path: &mut Text) -> Result<File> {
    match File::open(path.as_path()?, 0) {
        Err(Errno::ENOENT) => {}
        opened => return opened,
    }
    // A file that gets its name only once it has a head is never seen empty.
    let mut unnamed = Err(Errno::ENOENT);
    path.for_each_folder(&mut |folder| os::create_folder(folder));
    let mut folder = Text::new();
    let name_start =
        path.as_bytes().iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
    if let Some(parent) = path.as_bytes().get(..name_start) {
        unnamed = File::open(folder.push(parent).push(b".").as_path()?, libc::O_TMPFILE);
    }
    if let Ok(file) = unnamed {
        write_head(module, &file)?;
        let by_descriptor = folder.clear().push(b"/proc/self/fd/").push_number(file.0 as u64);
        let _ = os::link(by_descriptor.as_path()?, path.as_path()?);
    }
    File::open(path.as_path()?, libc::O_CREAT)
}

struct Store<'a> {
    module: &'a Module,
    file: &'a File,
    path: &'a Text,
}

type Start = [u64; PROFILE_OFFSET + HEADER_WORDS];

impl Store<'_> {
    #[inline(never)]
    fn claim(&self) -> Result<(usize, Mapping, bool)> {
        let status = self.file.status()?;
        match status.mode & libc::S_IFMT {
            libc::S_IFREG if status.links == 0 => return Err(AGAIN),
            libc::S_IFREG => {}
            libc::S_IFCHR => return Err(DEVICE),
            _ => return Err(Errno::ESPIPE),
        }
        let size = status.size;
        if size == 0 && status.links == 1 {
            return write_head(self.module, self.file).and(Err(AGAIN));
        }
        let (mut offset, mut found, mut kept, mut is_damaged) = (0, None, false, false);
        let mut has_own_head = false;
        while offset < size {
            let mut start: Start = [0; _];
            self.file.read(offset, &mut start)?;
            let length = start[LENGTH] as usize;
            let is_live = start[PADDING] == LIVE_PADDING;
            let is_whole = length.is_multiple_of(PAGE) && (PAGE..=size - offset).contains(&length);
            if !(is_whole && self.has_cover(&start)) {
                // Zeros are what a process leaves that is killed while it adds a segment.
                is_damaged |= start != [0; _] && (offset > 0 || start[0] != MAGIC);
                break;
            }
            has_own_head |= offset == 0 && start[1] == self.module.version;
            if is_live && start[SIGNATURE] != self.module.signature {
                let is_dropped = self.is_outdated(&start) && self.try_to_take(offset, &start);
                kept |= !is_dropped;
                if is_dropped {
                    self.retire(offset, length)?;
                }
            } else if is_live {
                let mut is_intact = length == 8 * self.module.length
                    && start[PROFILE_OFFSET..] == image::header(self.module);
                if is_intact && found.is_none() && self.try_to_take(offset, &start) {
                    let words = self.map(offset)?;
                    is_intact = image::is_intact(self.module, &words);
                    found = is_intact.then_some((offset, words, false));
                }
                kept |= is_intact;
                if !is_intact {
                    is_damaged = true;
                    self.write_cover(offset, length)?;
                }
            }
            offset += length;
        }
        if is_damaged {
            say(&[
                self.path.as_bytes(),
                b": dropped the damaged part of this profile; new counts are kept",
            ]);
        }
        if !kept && (size != PAGE || offset != PAGE || !has_own_head) {
            return os::remove(self.path.as_path()?).and(Err(AGAIN));
        }
        let mut end = offset;
        if offset < size {
            end = round_up(size, PAGE);
            self.grow(end)?;
            self.write_cover(offset, end - offset)?;
        }
        let claimed = match found {
            Some(found) => found,
            None => (end, self.append(end)?, true),
        };
        let owner = [self.module.program_hash, os::process_id() as u64, os::image_token(), 0];
        self.file.write(claimed.0 + 8 * PROGRAM_PATH, &owner)?;
        Ok(claimed)
    }

    /// Whether a segment of at least a page starts with a cover, live or retired, of any flags.
    #[inline(never)]
    fn has_cover(&self, start: &Start) -> bool {
        let mut expected = cover(self.module, start[LENGTH] as usize);
        expected[1] = start[1] & !u64::from(u32::MAX) | crate::abi::RAW_VERSION;
        if start[PADDING] == LIVE_PADDING {
            expected[PADDING] = LIVE_PADDING;
        }
        start[..=LENGTH] == expected[..=LENGTH]
    }

    /// Whether another build's segment is one of this module, or of a program that ran before.
    /// Those of this program's other modules, and of what this process was before `exec`, stay.
    fn is_outdated(&self, start: &Start) -> bool {
        let is_of_this_run = start[PROGRAM_PATH] == self.module.program_hash
            || start[PROCESS] == os::process_id() as u64;
        start[MODULE_PATH] == self.module.path_hash || !is_of_this_run
    }

    /// The lock tells across containers and hosts. The process id tells where closing the
    /// descriptor drops the lock despite the mapping, as on overlayfs.
    fn try_to_take(&self, offset: usize, start: &Start) -> bool {
        let owner = start[PROCESS] as i32;
        if owner == os::process_id() && start[TOKEN] == os::image_token() {
            // A mapping that the unloaded library left behind may still hold the lock.
            if start[UNLOADED] != 0 {
                self.lock(offset);
            }
            return start[UNLOADED] != 0;
        }
        (owner == os::process_id() || owner <= 0 || !os::process_lives(owner)) && self.lock(offset)
    }

    fn lock(&self, offset: usize) -> bool {
        self.file.lock(libc::F_OFD_SETLK, libc::F_WRLCK, offset) != Err(Errno::EAGAIN)
    }

    /// Makes readers skip a range.
    fn write_cover(&self, offset: usize, length: usize) -> Result<()> {
        self.file.write(offset, &cover(self.module, length))
    }

    fn retire(&self, offset: usize, length: usize) -> Result<()> {
        self.write_cover(offset, length)?;
        self.file.discard(offset + PAGE, length - PAGE);
        Ok(())
    }

    fn map(&self, offset: usize) -> Result<Mapping> {
        // A copy of the file may have holes, and touching one on a full disk raises SIGBUS.
        match self.file.reserve(offset, 8 * self.module.length) {
            Err(error @ (Errno::ENOSPC | Errno::EDQUOT)) => Err(error),
            _ => Mapping::new(self.module.length, Some((self.file, offset))),
        }
    }

    fn grow(&self, size: usize) -> Result<()> {
        if os::file_size_limit() < size { Err(Errno::EFBIG) } else { self.file.set_length(size) }
    }

    fn append(&self, offset: usize) -> Result<Mapping> {
        let length = 8 * self.module.length;
        let reserved = self.file.reserve(offset, length);
        if let Err(error @ (Errno::ENOSPC | Errno::EDQUOT)) = reserved {
            self.file.discard(offset, length);
            return Err(error);
        }
        self.grow(offset + length)?;
        let mut cover = cover(self.module, length);
        cover[ID] = mix(mix(os::nanoseconds(), os::image_token()), offset as u64);
        (cover[SIGNATURE], cover[MODULE_PATH]) = (self.module.signature, self.module.path_hash);
        self.file.write(offset, &cover)?;
        if reserved.is_err() {
            let zeros = [0; PAGE / 8];
            for page in (offset + PAGE..offset + length).step_by(PAGE) {
                self.file.write(page, &zeros)?;
            }
        }
        let words = self.map(offset)?;
        image::write(self.module, &words);
        self.lock(offset);
        self.file.write(offset + 8 * PADDING, &[LIVE_PADDING])?;
        Ok(words)
    }
}
