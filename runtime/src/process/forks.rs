//! Parts a forked child's counts from its parent's.
//!
//! The child starts out with its parent's segments mapped. The thread that forked has its bias in
//! registers, so its storage stays where it is and gets a new segment. The others are emptied.
//!
//! That thread need not be the first to call us: a fork handler that runs before ours may start
//! another. So there are two steps, and between them no inherited slot is free.

use super::directory;
use super::state::{Process, SEATS, SlotOwner, Trouble};
use crate::storage::Place;
use crate::sys::startup::{self, ThreadIds};
use crate::sys::task;

impl Process {
    /// The first step, for whichever thread comes first.
    pub fn notice_fork(&mut self, id: u32) {
        self.id = id;
        if self.surroundings.is_some() {
            self.file.set_process(id);
        }
        for slot in self.slots.iter_mut().flatten() {
            if let SlotOwner::Thread(thread) = slot.owner {
                directory::remove(thread);
            }
            slot.owner = SlotOwner::Inherited;
            slot.storage.inherit(self.is_changing);
        }
        self.awaits_forking_thread = true;
        // The C library remembers the parent's threads.
        self.saw_a_thread |= startup::has_had_threads();
    }

    /// The second step. It does nothing in other threads than the one that forked.
    pub fn leave_parent(&mut self) {
        if task::other_than_first_thread(self.id) {
            return;
        }
        self.awaits_forking_thread = false;
        let bias = self.register().map(|register| register.get());
        let pointer = self.thread_ids().map(ThreadIds::pointer);
        let this = SlotOwner::Thread(self.this_thread());
        for index in 0..SEATS {
            let Some(slot) = self.slot(index) else { break };
            if slot.owner != SlotOwner::Inherited {
                continue;
            }
            let is_own = bias == Some(slot.storage.bias) || pointer == Some(slot.thread_pointer);
            slot.owner = if is_own { this } else { SlotOwner::Nobody };
            // Code without counters for each thread uses the first storage in any of them.
            slot.is_used = is_own || index == 0;
            let parted = match slot.storage.place {
                Place::Borrowed if slot.is_used => self.bind(index),
                _ => slot.storage.start_over(),
            };
            if let Err(error) = parted {
                let rest = "), so some counts may be lost; check the file's permissions";
                let before = "a forked process got no counters of its own in ";
                self.say_once(Trouble::Sharing, before, &[" (", error.text(), rest]);
            }
        }
    }
}
