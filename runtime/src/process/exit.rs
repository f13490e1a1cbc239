//! What happens after the module's destructors: at exit, and for a library at `dlclose`. Other
//! threads may go on counting all the while.

use super::directory::{self, BareThreads};
use super::state::Process;
use crate::layout::tables;
use crate::storage::Backing;
use crate::sys::memory::{self, Source, Words};
use crate::sys::task;

/// Each segment repeats the module's records and names. Extra segments stay in the file up to this
/// total size, so that the next run's threads need not write them again.
const MAX_SPARE_BYTES: usize = 2 << 20;

impl Process {
    pub fn finish(&mut self) {
        let Some(startup) = self.startup else { return };
        if self.is_automatic && !self.is_dumped && self.stream.is_none() {
            let _already_warned = self.save();
        }
        self.fold_ended_threads();
        if startup.is_program {
            self.lock_until_exit();
        }
    }

    /// Gives up the memory and the segments of a library that may be about to be unloaded. Passes
    /// each mapping that no thread can reach any more to `unmap`.
    ///
    /// A destructor cannot tell `dlclose` from exit, where other threads may still be counting. So
    /// what they can reach is only emptied, and keeps its addresses.
    pub fn release(mut self, unmap: impl Fn(&'static Words)) {
        directory::close();
        let this = Some(self.this_thread());
        // A bare thread may be a process of its own.
        let is_alone = directory::bare_threads() == BareThreads::None && task::is_only_thread();
        let release = |pages, is_reachable: bool| match is_reachable && !is_alone {
            true => _ = memory::replace(pages, Source::Zeros),
            false => unmap(pages),
        };
        for index in 0..self.slots.len() {
            let owner = self.slots[index].owner;
            // Code without per-thread counters uses the first storage, whichever thread runs it.
            let is_reachable = index == 0 || owner.thread() != this && self.is_alive(owner);
            let mappings = self.slots[index].storage.detach();
            mappings.into_iter().for_each(|pages| release(pages, is_reachable));
        }
        release(self.module.value_rows, false);
        release(self.module.llvm_value_data, true);
    }

    /// Merges the segments of this thread and of the threads that have exited into one.
    fn fold_ended_threads(&mut self) {
        let spare = self.used_storages().filter(|storage| storage.is_in_file()).skip(1).count();
        let spare_bytes = spare * 8 * tables::initial_end(self.module);
        if spare_bytes <= MAX_SPARE_BYTES || self.file.may_have_snapshot() {
            return;
        }
        let (own, mut target) = (self.own_slot(), None);
        for index in own.into_iter().chain((0..self.slots.len()).filter(|&it| Some(it) != own)) {
            let slot = &self.slots[index];
            if !slot.storage.is_in_file() || Some(index) != own && self.is_alive(slot.owner) {
                continue;
            }
            let slot = &mut self.slots[index];
            match target {
                None => target = Some(slot.storage.counts),
                // Code without per-thread counters may still use the first storage.
                Some(_) if index == 0 => {}
                Some(target) => slot.is_used = slot.storage.fold_into(target).is_err(),
            }
        }
    }

    /// On file systems where a mapping does not keep a lock alive, a process in another container
    /// could never tell that this one has exited. A descriptor can no longer disturb the program,
    /// so we leave one open to hold the locks until the process ends.
    fn lock_until_exit(&mut self) {
        let Some((file, locked)) = self.file.open_for_locks() else { return };
        for storage in self.used_storages() {
            if let Backing::File { identity, offset } = storage.backing
                && identity == locked
                && file.try_lock(offset).is_ok()
            {
                storage.mark_locked();
            }
        }
        core::mem::forget(file);
    }
}
