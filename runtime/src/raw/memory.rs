//! Memory that instrumented code and other processes change at any time, seen as atomic words.

use super::os::{File, Result, call};
use core::ops::Deref;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub type Words = [AtomicU64];

/// Plain loads and stores.
pub trait Word {
    fn get(&self) -> u64;
    fn set(&self, value: u64);
}

impl Word for AtomicU64 {
    #[inline(always)]
    fn get(&self) -> u64 {
        self.load(Relaxed)
    }

    #[inline(always)]
    fn set(&self, value: u64) {
        self.store(value, Relaxed);
    }
}

/// Up to `length` words from `start` on.
pub fn part(words: &Words, start: usize, length: usize) -> &Words {
    let rest = words.get(start..).unwrap_or_default();
    rest.get(..length).unwrap_or(rest)
}

/// `unit` is a power of two. Much less code than the library's rounding, which avoids overflow.
#[inline(always)]
pub const fn round_up(number: usize, unit: usize) -> usize {
    (number + (unit - 1)) & !(unit - 1)
}

#[inline(always)]
pub const fn words_for(bytes: usize) -> usize {
    round_up(bytes, 8) / 8
}

pub fn address(words: &Words) -> usize {
    words.as_ptr() as usize
}

/// # Safety
/// With `MAP_FIXED`, nothing but words that may take any value lies in the range.
unsafe fn map(
    at: usize,
    bytes: usize,
    fixed: i32,
    source: Option<(&File, usize)>,
) -> Result<usize> {
    let (flags, file, offset) = match source {
        Some((file, offset)) => (libc::MAP_SHARED, file.0, offset),
        None => (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, usize::MAX, 0),
    };
    let access = (libc::PROT_READ | libc::PROT_WRITE) as usize;
    // SAFETY: the caller's contract.
    unsafe { call(libc::SYS_mmap, [at, bytes, access, (flags | fixed) as usize, file, offset]) }
}

/// Puts a file from an offset on, or zeros, in place of `pages`. Anything but whole pages is refused.
pub fn replace(pages: &Words, source: Option<(&File, usize)>) -> Result<()> {
    match size_of_val(pages) {
        0 => Ok(()),
        bytes if bytes % super::x86_64::PAGE != 0 => Err(super::os::Errno::EINVAL),
        // SAFETY: the range is exactly these words, which stay readable and writable.
        bytes => unsafe { map(address(pages), bytes, libc::MAP_FIXED, source) }.map(drop),
    }
}

pub struct Mapping(&'static Words);

impl Mapping {
    pub fn new(words: usize, source: Option<(&File, usize)>) -> Result<Self> {
        let words = words.max(1);
        // SAFETY: the kernel chooses the place, which is ours until `drop`.
        unsafe {
            let start = map(0, 8 * words, 0, source)?;
            Ok(Self(core::slice::from_raw_parts(start as *const _, words)))
        }
    }

    pub fn leak(self) -> &'static Words {
        core::mem::ManuallyDrop::new(self).0
    }
}

impl Deref for Mapping {
    type Target = Words;

    fn deref(&self) -> &Words {
        self.0
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and every borrow of it has ended.
        let _ = unsafe { call(libc::SYS_munmap, [address(self.0), size_of_val(self.0)]) };
    }
}
