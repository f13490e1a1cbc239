//! Hands a start routine from the caller of `pthread_create` to the new thread, without `malloc`.

use super::state::{Process, Start};

impl Process {
    /// Returns a ticket for [`Self::enter_thread`]. `None` if the thread is to start directly.
    pub fn deposit_start(&mut self, start: Start) -> Option<usize> {
        self.register()?;
        let free = self.starts.iter().position(Option::is_none);
        let ticket =
            free.or_else(|| self.starts.push(None).ok().map(|()| self.starts.len() - 1))?;
        self.starts[ticket] = Some(start);
        Some(ticket)
    }

    pub fn withdraw_start(&mut self, ticket: usize) -> Option<Start> {
        self.starts.get_mut(ticket)?.take()
    }

    /// Runs first in a new thread, and gives it counters that cost nothing until it counts.
    pub fn enter_thread(&mut self, ticket: usize) -> Option<Start> {
        let _already_warned = self.give_slot();
        self.withdraw_start(ticket)
    }
}
