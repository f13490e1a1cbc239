//! Open files. Offsets and lengths are in bytes.

use super::arch::{Sysno, syscall};
use super::call::{Errno, Result, call};
use super::memory::{Source, Words};
use super::paths::{AT_FDCWD, Status, status_at};
use super::signals;
use core::ffi::CStr;
use core::mem::ManuallyDrop;
use pgokit_raw_format::segment::{Owner, SegmentHeader};
use zerocopy::{FromBytes, IntoBytes};

/// Our descriptors are duplicated to this number or above, away from the low numbers that the
/// program may expect to get. From 64 on, the kernel would have to grow the descriptor table.
const MIN_DESCRIPTOR: usize = 60;

/// An open file. The runtime closes every file before it returns to the program.
pub struct File(usize);

/// Occupies the descriptor of a standard stream that the program has closed, so that our file
/// cannot get its number. Reads and writes fail on it as they do on a closed descriptor.
struct Placeholder(ManuallyDrop<File>);

impl Placeholder {
    /// `None` if all three streams are open.
    fn for_next_closed_stream() -> Result<Option<Self>> {
        let file = File::open_plainly(c"/", libc::O_PATH)?;
        Ok((file.0 <= 2).then(|| Self(ManuallyDrop::new(file))))
    }
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        // Another thread may have put a file of its own there with `dup2`.
        let flags = self.0.control(libc::F_GETFL, 0);
        if !flags.is_ok_and(|flags| flags as i32 & libc::O_PATH == 0) {
            drop(File(self.0.0));
        }
    }
}

impl File {
    /// Opens for reading and writing. The last part of the path may not be a link.
    /// `flags` may ask for the file to be created.
    pub fn open(path: &CStr, flags: i32) -> Result<Self> {
        Self::open_aside(path, flags | libc::O_RDWR)
    }

    pub fn open_to_read(path: &CStr) -> Result<Self> {
        Self::open_aside(path, libc::O_RDONLY)
    }

    pub fn open_to_append(path: &CStr) -> Result<Self> {
        Self::open_aside(path, libc::O_WRONLY | libc::O_APPEND)
    }

    /// Opens with a descriptor that the program is unlikely to use.
    fn open_aside(path: &CStr, flags: i32) -> Result<Self> {
        let mut placeholders = [None, None, None];
        for placeholder in &mut placeholders {
            *placeholder = Placeholder::for_next_closed_stream()?;
            if placeholder.is_none() {
                break;
            }
        }
        let always = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
        let file = Self::open_plainly(path, flags | always)?;
        Ok(file.control(libc::F_DUPFD_CLOEXEC, MIN_DESCRIPTOR).map_or(file, Self))
    }

    /// A file that the program keeps open.
    pub fn borrowed(descriptor: usize) -> ManuallyDrop<Self> {
        ManuallyDrop::new(Self(descriptor))
    }

    pub fn descriptor(&self) -> usize {
        self.0
    }

    fn open_plainly(path: &CStr, flags: i32) -> Result<Self> {
        let arguments =
            [AT_FDCWD, path.as_ptr() as usize, (flags | libc::O_CLOEXEC) as usize, 0o666];
        // SAFETY: the path is a C string.
        unsafe { call(Sysno::openat, arguments) }.map(Self)
    }

    /// For the commands of `fcntl` that take a number.
    fn control(&self, command: i32, number: usize) -> Result<usize> {
        // SAFETY: no argument is a pointer.
        unsafe { call(Sysno::fcntl, [self.0, command as usize, number]) }
    }

    pub fn status(&self) -> Result<Status> {
        status_at(self.0, c"")
    }

    pub fn source(&self, offset: usize) -> Source {
        Source::File { descriptor: self.0, offset }
    }

    fn seek(&self, offset: usize, whence: i32) -> Result<usize> {
        // SAFETY: no argument is a pointer.
        unsafe { call(Sysno::lseek, [self.0, offset, whence as usize]) }
    }

    /// Whether the range has no holes, so that all its disk blocks are allocated.
    pub fn is_dense(&self, offset: usize, bytes: usize) -> bool {
        self.seek(offset, libc::SEEK_HOLE).is_ok_and(|hole| hole >= offset + bytes)
    }

    /// Reads or writes until all is done or the file ends. Returns how much is left.
    ///
    /// # Safety
    /// The memory must be valid for the call `number`.
    unsafe fn transfer(
        &self,
        number: Sysno,
        offset: usize,
        start: usize,
        bytes: usize,
    ) -> Result<usize> {
        self.seek(offset, libc::SEEK_SET)?;
        let mut done = 0;
        while done < bytes {
            // SAFETY: the caller's contract.
            let result = unsafe { call(number, [self.0, start + done, bytes - done]) };
            match result.inspect_err(signals::discard_pending_for)? {
                0 => break,
                more => done += more,
            }
        }
        Ok(bytes - done)
    }

    /// What lies past the end of the file reads as zeros.
    pub fn read<T: FromBytes + IntoBytes>(&self, offset: usize) -> Result<T> {
        let mut value = T::new_zeroed();
        // SAFETY: any bytes are a valid `T`.
        unsafe { self.transfer(Sysno::read, offset, &raw mut value as usize, size_of::<T>()) }?;
        Ok(value)
    }

    pub fn read_words(&self, offset: usize, words: &Words) -> Result<()> {
        let (start, bytes) = (words.as_ptr() as usize, size_of_val(words));
        // SAFETY: atomic words may change at any time.
        unsafe { self.transfer(Sysno::read, offset, start, bytes) }.map(drop)
    }

    /// Reads on from the last read, and returns how many bytes there were.
    pub fn read_next(&self, words: &Words) -> Result<usize> {
        // SAFETY: atomic words may change at any time.
        unsafe { call(Sysno::read, [self.0, words.as_ptr() as usize, size_of_val(words)]) }
    }

    pub fn write<T: ?Sized + Pod>(&self, offset: usize, value: &T) -> Result<()> {
        let (start, bytes) = (core::ptr::from_ref(value).addr(), size_of_val(value));
        // SAFETY: the value has that many bytes.
        match unsafe { self.transfer(Sysno::write, offset, start, bytes) }? {
            0 => Ok(()),
            _ => Err(Errno::ENOSPC),
        }
    }

    /// Makes one `write`. There is nobody to tell if it fails.
    pub fn print(&self, text: &[u8]) {
        // SAFETY: the text has that length.
        let written = unsafe { call(Sysno::write, [self.0, text.as_ptr() as usize, text.len()]) };
        let _ = written.inspect_err(signals::discard_pending_for);
    }

    pub fn set_length(&self, length: usize) -> Result<()> {
        // SAFETY: no argument is a pointer.
        let result = unsafe { call(Sysno::ftruncate, [self.0, length]) };
        result.map(drop).inspect_err(signals::discard_pending_for)
    }

    /// Runs an `fcntl` lock command and returns the resulting `l_type`. A length of zero extends to
    /// the end of the file.
    fn lock_command(&self, command: i32, kind: i32, offset: usize, length: usize) -> Result<i32> {
        let mut range = libc::flock {
            l_type: kind as i16,
            l_whence: libc::SEEK_SET as i16,
            l_start: offset as i64,
            l_len: length as i64,
            l_pid: 0,
        };
        // SAFETY: the pointer is to a `flock`.
        unsafe { call(Sysno::fcntl, [self.0, command as usize, &raw mut range as usize]) }?;
        Ok(range.l_type.into())
    }

    /// Locks one byte, or fails with `EAGAIN`. The lock lasts while this descriptor does, and on
    /// most file systems while a mapping of it does.
    pub fn try_lock(&self, offset: usize) -> Result<()> {
        match self.lock_command(libc::F_OFD_SETLK, libc::F_WRLCK, offset, 1) {
            Err(Errno::EACCES) => Err(Errno::EAGAIN),
            result => result.map(drop),
        }
    }

    pub fn unlock(&self, offset: usize) {
        // Other processes wait for this, so it is worth a second try.
        let unlock = || self.lock_command(libc::F_OFD_SETLK, libc::F_UNLCK, offset, 1);
        let _ = unlock().or_else(|_| unlock());
    }

    /// Whether another open file description, in any process, holds a lock on this byte.
    pub fn is_locked(&self, offset: usize) -> Result<bool> {
        Ok(self.lock_command(libc::F_OFD_GETLK, libc::F_WRLCK, offset, 1)? != libc::F_UNLCK)
    }

    /// Like [`Self::is_locked`], for any byte from `offset` on.
    pub fn is_locked_from(&self, offset: usize) -> Result<bool> {
        Ok(self.lock_command(libc::F_OFD_GETLK, libc::F_WRLCK, offset, 0)? != libc::F_UNLCK)
    }

    /// Whether a process with this id exists; `true` if that cannot be determined. `F_SETOWN` fails
    /// with `ESRCH` for an unknown id and has no effect on a regular file, which avoids a call of
    /// `kill`.
    pub fn process_exists(&self, id: u32) -> bool {
        self.control(libc::F_SETOWN, id as usize) != Err(Errno::ESRCH)
    }
}

/// What can be written to a file as it lies in memory.
pub trait Pod {}
impl Pod for Words {}
impl Pod for u64 {}
impl Pod for SegmentHeader {}
impl Pod for Owner {}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours. It is closed even if the call is interrupted.
        unsafe { syscall(Sysno::close, [self.0, 0, 0, 0, 0, 0]) };
    }
}
