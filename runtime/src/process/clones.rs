//! Gives a thread from a bare `clone` a storage of its own.
//!
//! It has its creator's thread-local storage, and so passes the same checks. But it also inherits the
//! bias register. So the creator puts the new thread's bias there for the time of the call.

use super::state::{Process, SlotOwner};
use crate::sys::task;
use core::ffi::c_int;

/// What [`Process::after_clone`] has to undo.
pub struct Loan {
    slot: usize,
    own_bias: usize,
}

impl Process {
    /// `has_lookups` tells whether any loaded code finds its counters without the register.
    pub fn before_clone(&mut self, flags: c_int, has_lookups: bool) -> Option<Loan> {
        // What a thread-local storage of the program's own making has for an id is unknown.
        let is_unknown = flags & libc::CLONE_SETTLS != 0 && self.register().is_some();
        if has_lookups || is_unknown {
            self.warn_sharing("a thread was started with clone", None);
        }
        let (register, creator) = (self.register()?, self.this_thread());
        let slot = self.take_slot()?;
        // The creator stands in until the new thread has an id.
        let owner = SlotOwner::Cloned { process: task::process_id(), thread: task::thread_id() };
        (self.slots[slot].owner, self.slots[slot].thread_pointer) = (owner, 0);
        self.slots[slot].storage.set_owner(creator);
        let own_bias = register.get();
        self.use_bias(self.slots[slot].storage.bias);
        Some(Loan { slot, own_bias })
    }

    /// `result` is that of the call.
    pub fn after_clone(&mut self, loan: Loan, flags: c_int, result: c_int) {
        self.use_bias(loan.own_bias);
        self.slots[loan.slot].owner = u32::try_from(result).map_or(SlotOwner::Nobody, |thread| {
            let process = if flags & libc::CLONE_THREAD != 0 { task::process_id() } else { thread };
            SlotOwner::Cloned { process, thread }
        });
    }
}
