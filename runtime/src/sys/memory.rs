//! Memory that instrumented code and other processes change at any time, seen as atomic words.

use super::arch::{LARGEST_PAGE, PAGE_SIZES, PageAligned, SMALLEST_PAGE, Sysno};
use super::call::{Errno, Result, call};
use core::ops::Deref;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub type Words = [AtomicU64];

pub const PAGE_WORDS: usize = LARGEST_PAGE / 8;

/// Loads and stores that order nothing else.
pub trait Word {
    fn get(&self) -> u64;
    fn set(&self, value: u64);
}

impl Word for AtomicU64 {
    fn get(&self) -> u64 {
        self.load(Relaxed)
    }

    fn set(&self, value: u64) {
        self.store(value, Relaxed);
    }
}

/// Up to `length` words from `start` on.
pub fn part(words: &Words, start: usize, length: usize) -> &Words {
    let rest = words.get(start..).unwrap_or_default();
    rest.get(..length).unwrap_or(rest)
}

pub fn address(words: &Words) -> usize {
    words.as_ptr() as usize
}

/// What backs a mapping.
#[derive(Clone, Copy)]
pub enum Source {
    Zeros,
    /// An open file from an offset on, shared with all who map or read it.
    File {
        descriptor: usize,
        offset: usize,
    },
}

impl Source {
    pub fn skip_words(self, words: usize) -> Self {
        match self {
            Self::Zeros => self,
            Self::File { descriptor, offset } => {
                Self::File { descriptor, offset: offset + 8 * words }
            }
        }
    }
}

/// # Safety
/// With an address, nothing but words that may take any value lies in the range.
unsafe fn map(at: Option<usize>, bytes: usize, source: Source) -> Result<usize> {
    let (flags, descriptor, offset) = match source {
        Source::File { descriptor, offset } => (libc::MAP_SHARED, descriptor, offset),
        Source::Zeros => {
            (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, usize::MAX, 0)
        }
    };
    let flags = (flags | if at.is_some() { libc::MAP_FIXED } else { 0 }) as usize;
    let access = (libc::PROT_READ | libc::PROT_WRITE) as usize;
    // SAFETY: the caller's contract.
    unsafe { call(Sysno::mmap, [at.unwrap_or(0), bytes, access, flags, descriptor, offset]) }
}

/// Maps `source` over `pages`, which must be whole pages.
pub fn replace(pages: &Words, source: Source) -> Result<()> {
    match size_of_val(pages) {
        0 => Ok(()),
        bytes if !bytes.is_multiple_of(LARGEST_PAGE) => Err(Errno::EINVAL),
        // SAFETY: the range is exactly these words, which stay readable and writable.
        bytes => unsafe { map(Some(address(pages)), bytes, source) }.map(drop),
    }
}

/// Gives `advice` for the pages that `words` lie in. It must leave all other words as they are.
fn advise(words: &Words, advice: i32) -> Result<()> {
    let with_pages_of = |size: usize| {
        let start = address(words) / size * size;
        let bytes = address(words) + size_of_val(words) - start;
        // SAFETY: the pages are mapped, and the callers' advice changes at most these words.
        unsafe { call(Sysno::madvise, [start, bytes, advice as usize]) }.map(drop)
    };
    // The start must be aligned to the kernel's page size, so try each possible size.
    let mut results = PAGE_SIZES.into_iter().map(with_pages_of);
    results.find(|&result| result != Err(Errno::EINVAL)).unwrap_or(Err(Errno::EINVAL))
}

/// Allocates disk blocks for words of a mapped file. On a full disk a plain store would raise
/// SIGBUS, whereas a write fault inside a system call returns an error.
pub fn reserve(words: &Words) -> Result<()> {
    if words.is_empty() || advise(words, libc::MADV_POPULATE_WRITE).is_ok() {
        return Ok(());
    }
    // Linux before 5.14 lacks that advice, but can be told to add zero to a word, atomically.
    let operation = (libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG) as usize;
    let add_zero = libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, libc::FUTEX_OP_CMP_EQ, 0) as usize;
    for word in words.iter().step_by(SMALLEST_PAGE / 8).chain(words.last()) {
        let word = word.as_ptr() as usize;
        // SAFETY: the word is atomic and keeps its value, and nobody waits on it.
        unsafe { call(Sysno::futex, [word, operation, 0, 0, word, add_zero]) }?;
    }
    Ok(())
}

/// Whether any page that these words lie in holds only zeros among them, as a hole in a file does.
pub fn may_have_holes(words: &Words) -> bool {
    let to_boundary = address(words).wrapping_neg() % SMALLEST_PAGE / 8;
    let (first, rest) = words.split_at(to_boundary.min(words.len()));
    let mut pages = first.chunks(SMALLEST_PAGE / 8).chain(rest.chunks(SMALLEST_PAGE / 8));
    pages.any(|page| page.iter().all(|word| word.get() == 0))
}

/// Keeps the kernel from reading ahead. It would gather pages in large folios, and a store to one
/// of those takes disk space for all of it.
pub fn advise_random_access(words: &Words) {
    let _ = advise(words, libc::MADV_RANDOM);
}

/// Turns whole pages of a mapped file into zeros that take no disk space.
pub fn punch_hole(pages: &Words) -> Result<()> {
    let (start, bytes) = (address(pages), size_of_val(pages));
    if !bytes.is_multiple_of(LARGEST_PAGE) {
        return Err(Errno::EINVAL);
    }
    // SAFETY: the range is exactly these words, for which zeros are valid.
    unsafe { call(Sysno::madvise, [start, bytes, libc::MADV_REMOVE as usize]) }.map(drop)
}

/// # Safety
/// The words are all of a [`Mapping`], and are never used again.
pub unsafe fn unmap(pages: &Words) {
    if pages.is_empty() {
        return;
    }
    // SAFETY: the caller's contract.
    let _ = unsafe { call(Sysno::munmap, [address(pages), size_of_val(pages)]) };
}

/// A static that a forked child sees as zeros, on Linux since 4.14.
#[repr(transparent)]
pub struct WipedOnFork<T>(PageAligned<T>);

/// # Safety
/// The type has only atomic integers.
pub unsafe trait AtomicIntegers {}

// SAFETY: see its fields.
unsafe impl AtomicIntegers for crate::abi::ThreadDirectory {}

impl<T: AtomicIntegers> WipedOnFork<T> {
    /// The value must be all zeros, since the kernel wipes only anonymous memory such as `.bss`.
    pub const fn new(zeros: T) -> Self {
        Self(PageAligned(zeros))
    }

    pub fn enable(&'static self) {
        let (start, bytes) = (core::ptr::from_ref(self).addr(), size_of::<Self>());
        // SAFETY: the pages hold only the value, for which zeros are valid at any time.
        let _ = unsafe { call(Sysno::madvise, [start, bytes, libc::MADV_WIPEONFORK as usize]) };
    }
}

impl<T> Deref for WipedOnFork<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.0
    }
}

/// Pages that are unmapped when this is dropped.
pub struct Mapping(&'static Words);

impl Mapping {
    pub fn new(words: usize, source: Source) -> Result<Self> {
        let words = words.max(1).next_multiple_of(PAGE_WORDS);
        // SAFETY: the kernel chooses the place, which is ours until `drop`.
        let mapping = unsafe {
            let start = map(None, 8 * words, source)?;
            Self(core::slice::from_raw_parts(start as *const _, words))
        };
        if let Source::Zeros = source {
            // Few of its words may ever be touched. The advice also keeps it from merging with the
            // untouched remains of unloaded libraries, so that those can merge with each other.
            let _ = advise(&mapping, libc::MADV_NOHUGEPAGE);
        }
        Ok(mapping)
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
        unsafe { unmap(self.0) }
    }
}
