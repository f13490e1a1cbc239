//! Gives each live thread counters of its own.
//!
//! A thread's storage is a copy of the module's sections at some distance from them, its *bias*.
//! Code in an executable adds the bias through the GS segment, which we set as a thread starts.
//! Code that may be in a shared library loads it from a thread-local word, and asks if that is unset.
//! Storage is free again once its thread is gone, so it needs no hook at a thread's end.

use crate::counts::View;
use crate::module::{COUNTERS, PAGE_WORDS, TABLES};
use crate::process::{Process, Storage};
use crate::raw::memory::{self, Mapping, Word};
use crate::raw::{os, sections, x86_64};
use crate::text::say;

/// The first thread's storage, which is the sections themselves, and 64 more.
pub const STORAGES: usize = 65;

pub const NOBODY: i32 = 0;
/// The owner of storage whose thread is being created.
const STARTING: i32 = -1;

/// What a new thread is to run.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Start {
    pub function: usize,
    pub argument: usize,
}

impl Process {
    pub fn uses_segment(&self) -> bool {
        sections::uses_segment() && self.module.is_program
    }

    /// Returns this thread's bias, after finding it storage.
    pub fn adopt_this_thread(&mut self) -> usize {
        let index = self.take_storage(os::thread_id());
        self.settle_in(index.unwrap_or(0))
    }

    /// Finds storage for a thread that is about to be created.
    #[cfg(feature = "executable")]
    pub fn prepare_thread(&mut self, start: Start) -> Option<usize> {
        self.saw_a_thread = true;
        let index = self.uses_segment().then(|| self.take_storage(STARTING))??;
        self.storage(index)?.start = start;
        Some(index)
    }

    #[cfg(feature = "executable")]
    pub fn cancel_thread(&mut self, index: usize) {
        self.storage(index).into_iter().for_each(|storage| storage.owner = NOBODY);
    }

    /// Runs first in a thread that was prepared.
    pub fn enter_thread(&mut self, index: usize) -> Option<Start> {
        self.settle_in(index);
        let storage = self.storage(index)?;
        storage.owner = os::thread_id();
        Some(storage.start)
    }

    pub fn settle_in(&mut self, index: usize) -> usize {
        let bias = self.storage(index).map_or(0, |storage| storage.bias);
        x86_64::set_thread_bias(bias);
        if self.uses_segment() {
            x86_64::set_segment_bias(bias);
        }
        bias
    }

    fn take_storage(&mut self, owner: i32) -> Option<usize> {
        let index = self.find_storage();
        if index.is_none() && !core::mem::replace(&mut self.said_threads_share, true) {
            say(&[
                b"threads share counters, so some counts may be lost: more than 64 are alive, or \
                    there is no room for theirs; instrument with --counters atomic",
            ]);
        }
        self.storage(index?)?.owner = owner;
        index
    }

    fn find_storage(&mut self) -> Option<usize> {
        let process = os::process_id();
        let is_free = |storage: &Option<Storage>| match storage {
            Some(Storage { owner: NOBODY, .. }) | None => true,
            Some(Storage { owner, .. }) => *owner != STARTING && !os::thread_lives(process, *owner),
        };
        // A thread that has been joined takes a moment more to be gone.
        let mut patience = if self.said_threads_share { 0 } else { 100 };
        let index = loop {
            match self.storages.iter().position(is_free) {
                Some(index) => break index,
                None if patience == 0 => return None,
                None => os::pause(),
            }
            patience -= 1;
        };
        if self.storage(index).is_none() {
            let storage = self.new_storage();
            *self.storages.get_mut(index)? = Some(storage?);
        }
        // Storage outside the file would lose in a kill what shared counters keep.
        let wants_file = self.storage(0)?.place.is_some();
        (self.storage(index)?.place.is_some() || !wants_file || self.bind(index)).then_some(index)
    }

    fn new_storage(&self) -> Option<Storage> {
        let areas = &self.module.areas;
        let originals = [areas[COUNTERS].memory, areas[TABLES].memory, sections::caches()];
        let low = originals.iter().map(|words| memory::address(words)).min()? / x86_64::PAGE
            * x86_64::PAGE;
        let offset_of = |address: usize| address.wrapping_sub(low) / 8;
        let end =
            originals.iter().map(|words| offset_of(memory::address(words)) + words.len()).max()?;
        let region = Mapping::new(end + PAGE_WORDS, None).ok()?;
        let bias = memory::address(&region).wrapping_sub(low);
        if self.uses_segment() && !x86_64::segment_can_reach(bias) {
            return None;
        }
        let region = region.leak();
        region.get(offset_of(sections::segment_bias_address()))?.set(bias as u64);
        let [counters, tables, caches] = originals
            .map(|words| memory::part(region, offset_of(memory::address(words)), words.len()));
        let view: View = [counters, &[], tables, &[]];
        Some(Storage::new(view, caches, bias))
    }

    /// Says so if threads were started behind our back, which count with their creator.
    pub fn report_unseen_threads(&self) {
        if !self.uses_segment() || self.said_threads_share || !os::has_had_threads() {
            return;
        }
        let process = os::process_id();
        let lives = |storage: &&Storage| {
            storage.owner == STARTING || os::thread_lives(process, storage.owner)
        };
        let seen = self
            .storages
            .iter()
            .flatten()
            .filter(|storage| storage.owner != NOBODY)
            .filter(lives)
            .count();
        // The folder has a link for each thread, and two more.
        let alive =
            os::status(c"/proc/self/task").map_or(0, |folder| folder.links.saturating_sub(2));
        if !self.saw_a_thread || alive > seen as u64 {
            say(&[
                b"threads that did not come from pthread_create shared counters, so some counts \
                    may be lost; instrument with --counters atomic",
            ]);
        }
    }
}
