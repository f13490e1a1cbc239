//! Gives each live thread a storage of its own.
//!
//! A thread is *adopted* when instrumented code first calls the runtime in it, which it does before its
//! first count.
//!
//! A slot can be reused once its thread no longer exists, so no hook is needed at thread exit.

use super::directory::{self, BareThreads};
use super::state::{Process, SlotOwner, ThreadSlot, Warning};
use crate::abi::ATOMIC_ADVICE;
use crate::storage::{Backing, Storage};
use crate::sys::arch::BiasRegister;
use crate::sys::startup::ThreadIds;
use crate::sys::{Errno, Result, limits, task};
use pgokit_raw_format::ProfileData;

/// A new thread asks the kernel about at most this many others, in search of one that has ended.
const MAX_PROBES: usize = 64;
const TOO_MANY_MAPPINGS: Errno = Errno(libc::ETOOMANYREFS);

impl Process {
    pub fn register(&self) -> Option<BiasRegister> {
        self.startup?.register
    }

    /// `None` if some thread may have a thread pointer that the C library has not made.
    pub fn thread_ids(&self) -> Option<ThreadIds> {
        (directory::bare_threads() < BareThreads::Any).then_some(self.startup?.thread_ids?)
    }

    /// As a rule this is the id that the C library has stored. In the child of a `vfork`, that is the
    /// id of the parent's thread.
    pub fn this_thread(&self) -> u32 {
        self.stored_id().unwrap_or_else(task::thread_id)
    }

    fn stored_id(&self) -> Option<u32> {
        let ids = self.thread_ids()?;
        (directory::bare_threads() == BareThreads::None).then(|| ids.current())
    }

    /// Returns `true` if it cannot be determined.
    pub fn is_alive(&self, owner: SlotOwner) -> bool {
        self.liveness(owner).unwrap_or(true)
    }

    fn liveness(&self, owner: SlotOwner) -> Option<bool> {
        match owner {
            SlotOwner::Nobody => Some(false),
            SlotOwner::Thread(thread) if self.forking_thread != Some(thread) => {
                self.is_id_in_use(self.id, thread)
            }
            SlotOwner::Cloned { process, thread } => self.is_id_in_use(process, thread),
            SlotOwner::Thread(_) | SlotOwner::Inherited | SlotOwner::Unborn => Some(true),
        }
    }

    /// A later thread with the same id has the same entry in the directory. If it is a bare one, it may
    /// be a process of its own.
    fn is_id_in_use(&self, process: u32, thread: u32) -> Option<bool> {
        let count = if directory::bare_threads() == BareThreads::None { 1 } else { 3 };
        let processes = [process, self.id, thread].into_iter().take(count);
        let mut answers = processes.map(|process| task::is_thread_alive(process, thread));
        answers.find(|&answer| answer != Some(false)).unwrap_or(Some(false))
    }

    pub fn own_slot(&self) -> Option<usize> {
        let this = Some(self.this_thread());
        self.slots.iter().position(|slot| slot.owner.thread() == this)
    }

    /// Gives the module's own counters to the thread that has used them, or else to this one.
    pub fn assign_first_slots(&mut self, early_thread: Option<u32>) {
        self.open_directory();
        if let Some(thread) = early_thread {
            (self.slots[0].owner, self.first_slot_lags) = (SlotOwner::Thread(thread), true);
            self.adopt_this_thread();
        } else {
            self.assign_slot(0);
        }
    }

    pub fn open_directory(&self) {
        if let Some(startup) = &self.startup {
            directory::open(startup.thread_ids.map(|ids| ids.offset));
        }
    }

    /// Returns this thread's bias, after finding it a slot and entering it in the directory.
    pub fn adopt_this_thread(&mut self) -> usize {
        let slot = self.own_slot().or_else(|| self.take_slot());
        if slot == Some(0) && core::mem::take(&mut self.first_slot_lags) {
            self.follow_to_file(0);
        }
        let bias = slot.map_or(0, |index| self.assign_slot(index));
        self.use_bias(bias);
        directory::enter(self.this_thread(), bias, |other| self.is_alive(SlotOwner::Thread(other)));
        bias
    }

    /// Makes a slot this thread's, and returns its bias.
    fn assign_slot(&mut self, index: usize) -> usize {
        let pointer = self.thread_ids().map_or(0, ThreadIds::pointer);
        // The C library reuses the control blocks of threads that have exited.
        for slot in self.slots.iter_mut().filter(|slot| slot.thread_pointer == pointer) {
            slot.thread_pointer = 0;
        }
        let owner = self.stored_id().map_or_else(
            || SlotOwner::Cloned { process: task::process_id(), thread: task::thread_id() },
            SlotOwner::Thread,
        );
        let id_in_checks = self.thread_ids().map_or(0, ThreadIds::current);
        let slot = &mut self.slots[index];
        (slot.owner, slot.thread_pointer) = (owner, pointer);
        slot.storage.set_owner(id_in_checks);
        slot.storage.bias
    }

    /// Puts the bias in this thread's register, if the module counts through that.
    pub fn use_bias(&mut self, bias: usize) {
        let Some(register) = self.register().filter(|it| it.get() != bias) else { return };
        let may_be_forbidden = register.needs_system_call()
            && self.startup.is_some_and(|start| !start.was_sandboxed)
            && task::is_sandboxed();
        if may_be_forbidden || !register.can_hold(bias) || !register.set(bias) {
            self.warn_sharing("the GS base cannot be set", None);
        }
    }

    /// The index of a slot that nobody owns. Warns if there is none.
    pub fn take_slot(&mut self) -> Option<usize> {
        let found = self.free_slot().map_or_else(|| self.add_slot(), Ok);
        match found.and_then(|index| self.prepare_slot(index).map(|()| index)) {
            Ok(index) => return Some(index),
            Err(TOO_MANY_MAPPINGS) => self.warn_sharing(
                "the process has too many mappings",
                Some("; raise vm.max_map_count, or "),
            ),
            Err(error) => self.warn_sharing(error.text(), None),
        }
        None
    }

    /// Takes the slot from the thread that had it, or else maps it onto the file.
    fn prepare_slot(&mut self, index: usize) -> Result<()> {
        let slot = &mut self.slots[index];
        if let Some(ended) = core::mem::replace(&mut slot.owner, SlotOwner::Nobody).thread() {
            directory::remove(ended);
        }
        if !slot.is_used {
            slot.storage.restart_in_memory()?;
            slot.is_used = true;
            self.follow_to_file(index);
        }
        Ok(())
    }

    /// Maps a slot onto the file if the others are.
    fn follow_to_file(&mut self, index: usize) {
        let has_file = self.used_storages().any(|storage| storage.backing != Backing::Memory);
        if has_file
            && !self.is_dumped
            && let Err(error) = self.bind(index)
        {
            let before =
                "a thread's counts are saved only at a normal exit, since it got no room in ";
            self.warn_once(Warning::OnlyAtExit, before, &[": ", error.text()]);
        }
    }

    fn free_slot(&mut self) -> Option<usize> {
        // An earlier thread with this control block has ended. But if its id is in use, a later thread
        // may have got that id, and with it the slot's entry in the directory.
        let pointer = self.thread_ids().map(ThreadIds::pointer);
        let is_succeeded = |slot: &ThreadSlot| {
            Some(slot.thread_pointer) == pointer && self.liveness(slot.owner) != Some(true)
        };
        self.slots.iter().position(is_succeeded).or_else(|| {
            (0..self.slots.len().min(MAX_PROBES)).find_map(|_| {
                self.probed_slot = (self.probed_slot + 1) % self.slots.len();
                (!self.is_alive(self.slots[self.probed_slot].owner)).then_some(self.probed_slot)
            })
        })
    }

    fn add_slot(&mut self) -> Result<usize> {
        let count = self.slots.len();
        if self.slot_allowance == Some(count) {
            self.slot_allowance = limits::has_spare_mappings().then_some(count + count / 8);
        }
        self.slot_allowance.ok_or(TOO_MANY_MAPPINGS)?;
        let slot = ThreadSlot::new(Storage::for_thread(self.module)?);
        self.slots.push(ThreadSlot { is_used: false, ..slot })?;
        Ok(count)
    }

    /// Allocates the tables of a function's sites in the storage that contains the address `site`.
    /// `None` selects the first storage.
    pub fn open_tables(&mut self, record: &ProfileData, site: Option<usize>) {
        let holds_site = |slot: &ThreadSlot| site.is_none_or(|site| slot.storage.holds(site));
        let Some(index) = self.slots.iter().position(holds_site) else { return };
        if let Err(error) = self.slots[index].storage.open_tables(record) {
            let (before, fix) = ("some call targets and sizes are not counted in ", "; make room");
            self.warn_once(Warning::ValuesLost, before, &[": ", error.text(), fix]);
        }
    }

    /// `other_fix` is the text between the cause and the advice to use atomic counters.
    fn warn_sharing(&mut self, cause: &str, other_fix: Option<&str>) {
        let before = "some counts may be lost, since threads shared counters in ";
        self.warn_once(
            Warning::Sharing,
            before,
            &[": ", cause, other_fix.unwrap_or("; "), ATOMIC_ADVICE],
        );
    }
}
