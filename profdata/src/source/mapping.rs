//! A read-only mapping of a file that other programs may write or truncate at any time.
#![allow(unsafe_code)]

use memmap2::Mmap;
use std::fs::File;

pub(super) struct Mapping {
    /// Declared first, so that it is dropped before the addresses it watches are unmapped.
    #[cfg(unix)]
    guard: super::guard::Guard,
    map: Mmap,
    file: File,
}

impl Mapping {
    /// `None` if the file cannot be mapped safely, in which case it can still be read.
    pub fn new(file: &File) -> Option<Self> {
        let file = file.try_clone().ok()?;
        // SAFETY: Running programs do change profiles under the mapping. The bytes are only ever
        // copied out as integers, with every access bounds-checked after the copy, so a change
        // gives a newer count or an error. If the file is truncated, the guard puts zeros in place
        // of the lost pages; Windows refuses to truncate a mapped file.
        let map = unsafe { Mmap::map(&file) }.ok()?;
        Some(Self {
            #[cfg(unix)]
            guard: super::guard::Guard::watch(&map)?,
            map,
            file,
        })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    pub fn release_pages(&self) {
        // SAFETY: Nothing was written through the mapping, so the next access finds the same bytes in
        // the file. A failure only leaves the pages in memory.
        #[cfg(unix)]
        let _ = unsafe { self.map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
    }

    /// The offset from which the mapped bytes are not the file's, if the file was truncated.
    pub fn shrunk_to(&self) -> Option<usize> {
        let len = self.file.metadata().map_or(0, |metadata| metadata.len());
        let shrunk = (len < self.map.len() as u64).then_some(len as usize);
        // The file may have grown back since.
        #[cfg(unix)]
        let shrunk = shrunk.or_else(|| self.guard.lost_from());
        shrunk
    }
}
