//! Gives each live thread a storage of its own.
//!
//! A thread of an executable gets it in `pthread_create`, and one that runs library code at its
//! first count. A slot is free again once its thread is gone, so no hook runs at a thread's end.

use super::directory::{self, DIRECTORY};
#[cfg(feature = "executable")]
use super::state::Start;
use super::state::{Process, SlotOwner, ThreadSlot, Trouble};
use crate::storage::{Place, Storage};
use crate::sys::arch::BiasRegister;
use crate::sys::startup::{self, ThreadIds};
use crate::sys::{paths, task};
use core::sync::atomic::Ordering::Relaxed;
use pgokit_raw_format::ProfileData;

impl Process {
    pub fn register(&self) -> Option<BiasRegister> {
        self.surroundings?.register
    }

    pub fn thread_ids(&self) -> Option<ThreadIds> {
        self.surroundings?.thread_ids
    }

    /// As the C library has it, which in the child of a `vfork` is the thread that it stands for.
    pub fn this_thread(&self) -> u32 {
        self.thread_ids().map_or_else(task::thread_id, ThreadIds::current)
    }

    pub fn lives(&self, owner: SlotOwner) -> bool {
        match owner {
            SlotOwner::Nobody => false,
            SlotOwner::Thread(thread) => task::thread_lives(self.id, thread),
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
        directory::enter(self.this_thread(), bias, |other| self.lives(SlotOwner::Thread(other)));
        bias
    }

    /// Makes a slot this thread's, and returns its bias.
    pub fn assign_slot(&mut self, index: usize) -> usize {
        let pointer = self.thread_ids().map_or(0, ThreadIds::pointer);
        // The C library uses the records of ended threads again.
        for slot in self.slots.iter_mut().flatten().filter(|slot| slot.thread_pointer == pointer) {
            slot.thread_pointer = 0;
        }
        let (thread, register) = (self.this_thread(), self.register());
        let Some(slot) = self.slot(index) else { return 0 };
        (slot.owner, slot.thread_pointer) = (SlotOwner::Thread(thread), pointer);
        let bias = slot.storage.bias;
        if register.is_some_and(|register| register.get() != bias && !self.set(register, bias)) {
            self.say_threads_share();
        }
        bias
    }

    fn set(&self, register: BiasRegister, bias: usize) -> bool {
        let may_be_forbidden = register.needs_system_call()
            && self.surroundings.is_some_and(|start| !start.was_sandboxed)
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

    /// Runs first in a thread that was prepared.
    #[cfg(feature = "executable")]
    pub fn enter_thread(&mut self, index: usize) -> Option<Start> {
        let SlotOwner::Starting(start) = self.slot(index)?.owner else { return None };
        self.assign_slot(index);
        Some(start)
    }

    fn say_threads_share(&mut self) {
        let message = "threads share counters, so some counts may be lost: more than 64 are alive, \
                       or there is no room for theirs; instrument with --counters atomic";
        self.say_once(Trouble::Sharing, message, &[]);
    }

    fn take_slot(&mut self) -> Option<usize> {
        let index = self.free_slot().filter(|&index| self.prepare_storage(index));
        if index.is_none() {
            self.say_threads_share();
        }
        index
    }

    fn free_slot(&self) -> Option<usize> {
        let is_free =
            |slot: &Option<&mut ThreadSlot>| slot.as_ref().is_none_or(|it| !self.lives(it.owner));
        // A thread that has been joined takes a moment more to be gone.
        let patience = if self.has_said(Trouble::Sharing) { 1 } else { 100 };
        (0..patience).find_map(|round| {
            if round > 0 {
                task::sleep(50);
            }
            self.slots.iter().position(is_free)
        })
    }

    /// Gets a free slot's storage ready, and returns whether it is.
    fn prepare_storage(&mut self, index: usize) -> bool {
        if let Some(empty @ None) = self.slots.get_mut(index) {
            *empty = Storage::for_thread(self.module).and_then(ThreadSlot::new).ok();
        }
        // Memory would lose in a kill what shared counters in the file keep.
        let wants_file = self.slot(0).is_some_and(|first| first.storage.place != Place::Memory)
            && !self.is_dumped;
        let Some(slot) = self.slot(index) else { return false };
        if let SlotOwner::Thread(ended) = core::mem::replace(&mut slot.owner, SlotOwner::Nobody) {
            directory::remove(ended);
        }
        slot.is_used = true;
        slot.storage.is_in_file() || !wants_file || self.bind(index).is_ok()
    }

    /// Gives a function's sites their tables, in the storage that holds `site`. Without a site, that
    /// is the first.
    pub fn open_tables(&mut self, record: &ProfileData, site: Option<usize>) {
        let slot = self.all_slots().find(|slot| site.is_none_or(|site| slot.storage.holds(site)));
        if let Some(Err(error)) = slot.map(|slot| slot.storage.open_tables(record)) {
            let (before, fix) = ("some call targets and sizes are not counted in ", "; make room");
            self.say_once(Trouble::ValuesLost, before, &[": ", error.text(), fix]);
        }
    }

    /// Says so if threads were started behind our back, which count with their creator.
    pub fn report_unseen_threads(&mut self) {
        if !startup::has_had_threads() {
            return;
        }
        let has_unseen = match self.register() {
            Some(_) => !self.saw_a_thread || self.has_threads_without_slots(),
            None => self.thread_ids().is_none(),
        };
        if has_unseen {
            let message = "threads that did not come from pthread_create shared counters, so some \
                           counts may be lost; instrument with --counters atomic";
            self.say_once(Trouble::Sharing, message, &[]);
        }
    }

    fn has_threads_without_slots(&self) -> bool {
        let with_slots = self.all_slots().filter(|slot| self.lives(slot.owner)).count();
        // The folder has a link for each thread, and two more.
        paths::status(c"/proc/self/task").is_ok_and(|folder| folder.links > with_slots as u64 + 2)
    }
}
