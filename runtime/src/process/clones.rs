//! Keeps code that counts through the bias register fast beside a thread from a bare `clone`.
//!
//! That thread has its creator's thread-local storage, and so passes the same checks. But it also
//! inherits the register. So the creator puts the new thread's bias there for the time of the call.

use super::state::{Process, SlotOwner};
use crate::sys::task;
use core::ffi::c_int;

/// What [`Process::end_loan`] has to undo.
pub struct Loan {
    slot: usize,
    own_bias: usize,
}

impl Process {
    pub fn lend_slot(&mut self) -> Option<Loan> {
        let (register, creator) = (self.register()?, self.thread_ids()?.current());
        let slot = self.take_slot()?;
        (self.slots[slot].owner, self.slots[slot].thread_pointer) = (SlotOwner::Unborn, 0);
        self.slots[slot].storage.set_owner(creator);
        let own_bias = register.get();
        self.use_bias(self.slots[slot].storage.bias);
        Some(Loan { slot, own_bias })
    }

    /// `flags` and `result` are those of the call.
    pub fn end_loan(&mut self, loan: Loan, flags: c_int, result: c_int) {
        self.use_bias(loan.own_bias);
        self.slots[loan.slot].owner = u32::try_from(result).map_or(SlotOwner::Nobody, |thread| {
            let process = if flags & libc::CLONE_THREAD != 0 { task::process_id() } else { thread };
            SlotOwner::Cloned { process, thread }
        });
    }
}
