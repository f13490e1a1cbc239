//! A growable array, like `Vec` but without an allocator.
//!
//! A fork may interrupt any change, and the child goes on with the list. So its address and its
//! length are single words, each valid with the old and with the new value of the other.

use super::call::Result;
use super::memory::{self, Mapping, Source, Words};
use core::ops::{Deref, DerefMut};
use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

/// Its items are never dropped.
pub struct List<T> {
    start: AtomicPtr<T>,
    length: AtomicUsize,
}

impl<T> List<T> {
    pub fn new(first: T) -> Result<Self> {
        let start = AtomicPtr::new(Self::allocate(1)?);
        let mut list = Self { start, length: AtomicUsize::new(0) };
        list.push(first).and(Ok(list))
    }

    /// The size of the mapping for this many items.
    fn words_for(length: usize) -> usize {
        let words = (length.next_power_of_two() * size_of::<T>()).div_ceil(8);
        words.next_multiple_of(memory::PAGE_WORDS)
    }

    fn allocate(length: usize) -> Result<*mut T> {
        Ok(Mapping::new(Self::words_for(length), Source::Zeros)?.leak().as_ptr().cast_mut().cast())
    }

    pub fn push(&mut self, item: T) -> Result<()> {
        let length = self.len();
        if Self::words_for(length + 1) > Self::words_for(length) {
            let (larger, smaller) = (Self::allocate(length + 1)?, self.pages());
            // SAFETY: the items move to the new mapping, which has room for them.
            unsafe {
                larger.copy_from_nonoverlapping(self.as_ptr(), length);
                self.start.store(larger, Release);
                memory::unmap(&*smaller);
            }
        }
        // SAFETY: the mapping has room for one more.
        unsafe { self.start.load(Relaxed).add(length).write(item) };
        self.length.store(length + 1, Release);
        Ok(())
    }

    fn pages(&self) -> *const Words {
        core::ptr::slice_from_raw_parts(self.as_ptr().cast(), Self::words_for(self.len()))
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the mapping starts with that many items.
        unsafe { core::slice::from_raw_parts(self.start.load(Relaxed), self.length.load(Relaxed)) }
    }
}

impl<T> DerefMut for List<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and the borrow is exclusive.
        unsafe { core::slice::from_raw_parts_mut(*self.start.get_mut(), *self.length.get_mut()) }
    }
}

impl<T> Drop for List<T> {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and every borrow of it has ended.
        unsafe { memory::unmap(&*self.pages()) }
    }
}
