//! Separates a forked child's counts from its parent's.
//!
//! The child starts with its parent's segments mapped. The thread that forked may have its bias
//! cached in registers, so its storage keeps its address and is mapped onto a new segment. The
//! other threads' storages are cleared only when they are reused.
//!
//! That thread is not necessarily the first to enter the runtime, because a fork handler that runs
//! before ours may start another thread. The work is therefore done in two steps, and no inherited
//! slot is reused between them.

use super::directory;
use super::state::{Process, SlotOwner, Warning};
use crate::storage::Backing;
use crate::sys::startup::ThreadIds;
use crate::sys::task;

impl Process {
    /// The first step, run by whichever thread enters the runtime first.
    pub fn notice_fork(&mut self, id: u32) {
        self.id = id;
        if self.startup.is_some() {
            self.file.set_process(id);
        }
        for slot in self.slots.iter_mut() {
            if let Some(thread) = slot.owner.thread() {
                directory::remove(thread);
            }
            slot.owner = SlotOwner::Inherited;
            slot.storage.inherit(self.is_changing);
        }
        self.awaits_forking_thread = true;
        self.open_directory();
    }

    /// The second step. It does nothing in other threads than the one that forked.
    pub fn leave_parent(&mut self) {
        if task::other_than_first_thread(self.id) {
            return;
        }
        self.awaits_forking_thread = false;
        let bias = self.register().map(|register| register.get());
        let pointer = self.thread_ids().map(ThreadIds::pointer);
        let this = self.this_thread();
        self.forking_thread = Some(this);
        for index in 0..self.slots.len() {
            let slot = &mut self.slots[index];
            if slot.owner != SlotOwner::Inherited {
                continue;
            }
            let is_own = bias == Some(slot.storage.bias) || pointer == Some(slot.thread_pointer);
            (slot.owner, slot.thread_pointer) = match is_own {
                true => (SlotOwner::Thread(this), pointer.unwrap_or(0)),
                false => (SlotOwner::Nobody, 0),
            };
            // Code without per-thread counters uses the first storage, whichever thread runs it.
            slot.is_used = is_own || index == 0;
            let separated = match slot.storage.backing {
                _ if !slot.is_used => continue,
                Backing::Borrowed => self.bind(index),
                _ => slot.storage.restart_in_memory(),
            };
            if let Err(error) = separated {
                let rest = "), so some counts may be lost; check the file's permissions";
                let before = "a forked process got no counters of its own in ";
                self.warn_once(Warning::Sharing, before, &[" (", error.text(), rest]);
            }
        }
    }
}
