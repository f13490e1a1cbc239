//! What happens after the module's destructors: at exit, and for a library at `dlclose`. Other
//! threads may go on counting all the while.

use super::state::{Process, ThreadSlot};
use crate::layout::tables;
use crate::storage::{Place, Storage};

/// Each segment repeats the module's records and names. Up to this many bytes of them stay in the
/// file, where they save the next run's threads the writing.
const MAX_SPARE_BYTES: usize = 2 << 20;

impl Process {
    pub fn finish(&mut self) {
        let Some(surroundings) = self.surroundings else { return };
        if self.is_automatic && !self.is_dumped && self.stream.is_none() {
            let _said_if_it_fails = self.save();
        }
        self.report_unseen_threads();
        self.fold_ended_threads();
        if surroundings.is_program {
            self.lock_until_exit();
        } else {
            self.is_dumped = true;
            self.used_storages().for_each(Storage::abandon);
        }
    }

    /// Gathers the counts of this thread and of those that have ended in one segment.
    fn fold_ended_threads(&mut self) {
        let spare = self.used_storages().filter(|storage| storage.is_in_file()).skip(1).count();
        let spare_bytes = spare * 8 * tables::initial_end(self.module);
        if spare_bytes <= MAX_SPARE_BYTES || self.file.may_have_snapshot() {
            return;
        }
        let (own, mut target) = (self.own_slot(), None);
        let is_still = |process: &Self, slot: &ThreadSlot| !process.lives(slot.owner);
        for index in own.into_iter().chain((0..self.slots.len()).filter(|&it| Some(it) != own)) {
            let Some(Some(slot)) = self.slots.get(index) else { break };
            if !slot.storage.is_in_file() || !(Some(index) == own || is_still(self, slot)) {
                continue;
            }
            let Some(slot) = self.slot(index) else { break };
            match target {
                None => target = Some(slot.storage.counts),
                // Code without counters for each thread may still use the first storage.
                Some(_) if index == 0 => {}
                Some(target) => slot.is_used = slot.storage.fold_into(target).is_err(),
            }
        }
    }

    /// Where locks do not last with a mapping, another container could never tell that we are gone.
    /// Now that no descriptor can be in the program's way, one is left open to hold them.
    fn lock_until_exit(&mut self) {
        let Some((file, locked)) = self.file.open_for_locks() else { return };
        for storage in self.used_storages() {
            if let Place::File { identity, offset } = storage.place
                && identity == locked
                && file.try_lock(offset).is_ok()
            {
                storage.announce_lock();
            }
        }
        core::mem::forget(file);
    }
}
