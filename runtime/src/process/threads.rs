//! Gives each live thread a storage of its own.
//!
//! An executable's threads get theirs in `pthread_create`. A thread that runs library code gets it
//! at its first count. A slot can be reused once its thread no longer exists, so no hook is needed
//! at thread exit.

use super::directory::{self, DIRECTORY};
#[cfg(feature = "executable")]
use super::state::Start;
use super::state::{Process, SlotOwner, ThreadSlot, Warning};
use crate::storage::{Backing, Storage};
use crate::sys::arch::BiasRegister;
use crate::sys::startup::{self, ThreadIds};
use crate::sys::{paths, task};
use core::sync::atomic::Ordering::Relaxed;
use pgokit_raw_format::ProfileData;

impl Process {
    pub fn register(&self) -> Option<BiasRegister> {
        self.startup?.register
    }

    pub fn thread_ids(&self) -> Option<ThreadIds> {
        self.startup?.thread_ids
    }

    /// The thread id that the C library has stored. In the child of a `vfork`, that is the id of
    /// the parent's thread.
    pub fn this_thread(&self) -> u32 {
        self.thread_ids().map_or_else(task::thread_id, ThreadIds::current)
    }

    pub fn is_alive(&self, owner: SlotOwner) -> bool {
        match owner {
            SlotOwner::Nobody => false,
            SlotOwner::Thread(thread) => task::is_thread_alive(self.id, thread),
            _ => true,
        }
    }

    pub fn own_slot(&self) -> Option<usize> {
        let this = SlotOwner::Thread(self.this_thread());
        self.all_slots().position(|slot| slot.owner == this)
    }

    /// Gives the thread that runs the module's constructor the module's own counters.
    pub fn assign_first_thread(&mut self) {
        self.assign_slot(0);
        DIRECTORY.id_offset.store(self.thread_ids().map_or(0, |ids| ids.offset as i64), Relaxed);
    }

    /// Returns this thread's bias, after finding it a slot and entering it in the directory.
    pub fn adopt_this_thread(&mut self) -> usize {
        let index = self.own_slot().or_else(|| self.take_slot());
        let bias = index.map_or(0, |index| self.assign_slot(index));
        directory::enter(self.this_thread(), bias, |other| self.is_alive(SlotOwner::Thread(other)));
        bias
    }

    /// Makes a slot this thread's, and returns its bias.
    pub fn assign_slot(&mut self, index: usize) -> usize {
        let pointer = self.thread_ids().map_or(0, ThreadIds::pointer);
        // The C library reuses the control blocks of threads that have exited.
        for slot in self.slots.iter_mut().flatten().filter(|slot| slot.thread_pointer == pointer) {
            slot.thread_pointer = 0;
        }
        let (thread, register) = (self.this_thread(), self.register());
        let Some(slot) = self.slot(index) else { return 0 };
        (slot.owner, slot.thread_pointer) = (SlotOwner::Thread(thread), pointer);
        let bias = slot.storage.bias;
        if register.is_some_and(|register| register.get() != bias && !self.set_bias(register, bias))
        {
            self.warn_shared_counters();
        }
        bias
    }

    fn set_bias(&self, register: BiasRegister, bias: usize) -> bool {
        let may_be_forbidden = register.needs_system_call()
            && self.startup.is_some_and(|start| !start.was_sandboxed)
            && task::is_sandboxed();
        !may_be_forbidden && register.can_hold(bias) && register.set(bias)
    }

    /// Finds a slot for a thread that is about to be created.
    #[cfg(feature = "executable")]
    pub fn prepare_thread(&mut self, start: Start) -> Option<usize> {
        self.saw_a_thread = true;
        self.register()?;
        let index = self.take_slot()?;
        self.slot(index)?.owner = SlotOwner::Starting(start);
        Some(index)
    }

    #[cfg(feature = "executable")]
    pub fn cancel_thread(&mut self, index: usize) {
        if let Some(slot) = self.slot(index) {
            slot.owner = SlotOwner::Nobody;
        }
    }

    /// Runs at the start of a thread that [`Self::prepare_thread`] reserved a slot for.
    #[cfg(feature = "executable")]
    pub fn enter_thread(&mut self, index: usize) -> Option<Start> {
        let SlotOwner::Starting(start) = self.slot(index)?.owner else { return None };
        self.assign_slot(index);
        Some(start)
    }

    fn warn_shared_counters(&mut self) {
        let message = "threads share counters, so some counts may be lost: more than 64 are alive, \
                       or there is no room for theirs; instrument with --counters atomic";
        self.warn_once(Warning::Sharing, message, &[]);
    }

    fn take_slot(&mut self) -> Option<usize> {
        let index = self.free_slot().filter(|&index| self.prepare_storage(index));
        if index.is_none() {
            self.warn_shared_counters();
        }
        index
    }

    fn free_slot(&self) -> Option<usize> {
        let is_free = |slot: &ThreadSlot| !self.is_alive(slot.owner);
        // A thread still exists in the kernel for a moment after it has been joined.
        let attempts = if self.has_warned(Warning::Sharing) { 1 } else { 100 };
        (0..attempts).find_map(|round| {
            if round > 0 {
                task::sleep(50);
            }
            self.slots.iter().position(|slot| slot.as_deref().is_none_or(is_free))
        })
    }

    /// Gets a free slot's storage ready, and returns whether it is.
    fn prepare_storage(&mut self, index: usize) -> bool {
        if let Some(empty @ None) = self.slots.get_mut(index) {
            *empty = Storage::for_thread(self.module).and_then(ThreadSlot::new).ok();
        }
        // If the first storage is in the file, this one must be too. A kill would lose counts in
        // memory, so sharing the first storage would be better than that.
        let wants_file = self.slot(0).is_some_and(|first| first.storage.backing != Backing::Memory)
            && !self.is_dumped;
        let Some(slot) = self.slot(index) else { return false };
        if let SlotOwner::Thread(ended) = core::mem::replace(&mut slot.owner, SlotOwner::Nobody) {
            directory::remove(ended);
        }
        slot.is_used = true;
        slot.storage.is_in_file() || !wants_file || self.bind(index).is_ok()
    }

    /// Allocates the tables of a function's sites in the storage that contains the address `site`.
    /// `None` selects the first storage.
    pub fn open_tables(&mut self, record: &ProfileData, site: Option<usize>) {
        let slot = self.all_slots().find(|slot| site.is_none_or(|site| slot.storage.holds(site)));
        if let Some(Err(error)) = slot.map(|slot| slot.storage.open_tables(record)) {
            let (before, fix) = ("some call targets and sizes are not counted in ", "; make room");
            self.warn_once(Warning::ValuesLost, before, &[": ", error.text(), fix]);
        }
    }

    /// Warns if threads were started without our `pthread_create`, since they share their creator's
    /// counters.
    pub fn report_unseen_threads(&mut self) {
        if !startup::has_had_threads() {
            return;
        }
        let has_unseen = match self.register() {
            Some(_) => !self.saw_a_thread || self.has_threads_without_slots(),
            None => self.thread_ids().is_none(),
        };
        if has_unseen {
            let message = "threads that did not come from pthread_create or thrd_create shared \
                           counters, so some counts may be lost; instrument with --counters atomic";
            self.warn_once(Warning::Sharing, message, &[]);
        }
    }

    fn has_threads_without_slots(&self) -> bool {
        let with_slots = self.all_slots().filter(|slot| self.is_alive(slot.owner)).count();
        // The directory's link count is the number of threads plus two.
        paths::status(c"/proc/self/task").is_ok_and(|folder| folder.links > with_slots as u64 + 2)
    }
}
