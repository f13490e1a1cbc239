//! Gives each live thread a storage of its own.
//!
//! A thread of an executable gets it in `pthread_create`, and one that runs library code at its
//! first count. A seat is free again once its thread is gone, so no hook runs at a thread's end.

use super::directory::{self, DIRECTORY};
#[cfg(feature = "executable")]
use super::state::Start;
use super::state::{Holder, Process, Seat, Trouble};
use crate::storage::{Place, Storage};
use crate::sys::arch::BiasRegister;
use crate::sys::startup::{self, ThreadIds};
use crate::sys::{paths, task};
use core::sync::atomic::Ordering::Relaxed;
use pgokit_raw_format::Record;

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

    pub fn lives(&self, holder: Holder) -> bool {
        match holder {
            Holder::Nobody => false,
            Holder::Thread(thread) => task::thread_lives(self.id, thread),
            _ => true,
        }
    }

    pub fn own_seat(&self) -> Option<usize> {
        let this = Holder::Thread(self.this_thread());
        self.all_seats().position(|seat| seat.holder == this)
    }

    /// Gives the thread that runs the module's constructor the module's own counters.
    pub fn seat_first_thread(&mut self) {
        self.sit_down(0);
        DIRECTORY.id_offset.store(self.thread_ids().map_or(0, |ids| ids.offset as i64), Relaxed);
    }

    /// Returns this thread's bias, after finding it a seat and entering it in the directory.
    pub fn adopt_this_thread(&mut self) -> usize {
        let index = self.own_seat().or_else(|| self.take_seat());
        let bias = index.map_or(0, |index| self.sit_down(index));
        directory::enter(self.this_thread(), bias, |other| self.lives(Holder::Thread(other)));
        bias
    }

    /// Makes a seat this thread's, and returns its bias.
    pub fn sit_down(&mut self, index: usize) -> usize {
        let pointer = self.thread_ids().map_or(0, ThreadIds::pointer);
        // The C library uses the records of ended threads again.
        for seat in self.seats.iter_mut().flatten().filter(|seat| seat.thread_pointer == pointer) {
            seat.thread_pointer = 0;
        }
        let (thread, register) = (self.this_thread(), self.register());
        let Some(seat) = self.seat(index) else { return 0 };
        (seat.holder, seat.thread_pointer) = (Holder::Thread(thread), pointer);
        let bias = seat.storage.bias;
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

    /// Finds a seat for a thread that is about to be created.
    #[cfg(feature = "executable")]
    pub fn prepare_thread(&mut self, start: Start) -> Option<usize> {
        self.saw_a_thread = true;
        self.register()?;
        let index = self.take_seat()?;
        self.seat(index)?.holder = Holder::Starting(start);
        Some(index)
    }

    #[cfg(feature = "executable")]
    pub fn cancel_thread(&mut self, index: usize) {
        if let Some(seat) = self.seat(index) {
            seat.holder = Holder::Nobody;
        }
    }

    /// Runs first in a thread that was prepared.
    #[cfg(feature = "executable")]
    pub fn enter_thread(&mut self, index: usize) -> Option<Start> {
        let Holder::Starting(start) = self.seat(index)?.holder else { return None };
        self.sit_down(index);
        Some(start)
    }

    fn say_threads_share(&mut self) {
        let message = "threads share counters, so some counts may be lost: more than 64 are alive, \
                       or there is no room for theirs; instrument with --counters atomic";
        self.say_once(Trouble::Sharing, message, &[]);
    }

    fn take_seat(&mut self) -> Option<usize> {
        let index = self.free_seat().filter(|&index| self.furnish(index));
        if index.is_none() {
            self.say_threads_share();
        }
        index
    }

    fn free_seat(&self) -> Option<usize> {
        let is_free =
            |seat: &Option<&mut Seat>| seat.as_ref().is_none_or(|it| !self.lives(it.holder));
        // A thread that has been joined takes a moment more to be gone.
        let patience = if self.has_said(Trouble::Sharing) { 1 } else { 100 };
        (0..patience).find_map(|round| {
            if round > 0 {
                task::sleep(50);
            }
            self.seats.iter().position(is_free)
        })
    }

    /// Gets a free seat's storage ready, and returns whether it is.
    fn furnish(&mut self, index: usize) -> bool {
        if let Some(empty @ None) = self.seats.get_mut(index) {
            *empty = Storage::for_thread(self.module).and_then(Seat::new).ok();
        }
        // Memory would lose in a kill what shared counters in the file keep.
        let wants_file = self.seat(0).is_some_and(|first| first.storage.place != Place::Memory)
            && !self.is_dumped;
        let Some(seat) = self.seat(index) else { return false };
        if let Holder::Thread(ended) = core::mem::replace(&mut seat.holder, Holder::Nobody) {
            directory::remove(ended);
        }
        seat.is_used = true;
        seat.storage.is_in_file() || !wants_file || self.bind(index).is_ok()
    }

    /// Gives a function's sites their tables, in the storage that holds `site`. Without a site, that
    /// is the first.
    pub fn open_tables(&mut self, record: &Record, site: Option<usize>) {
        let seat = self.all_seats().find(|seat| site.is_none_or(|site| seat.storage.holds(site)));
        if let Some(Err(error)) = seat.map(|seat| seat.storage.open_tables(record)) {
            let (before, mend) = ("some call targets and sizes are not counted in ", "; make room");
            self.say_once(Trouble::ValuesLost, before, &[": ", error.text(), mend]);
        }
    }

    /// Says so if threads were started behind our back, which count with their creator.
    pub fn report_unseen_threads(&mut self) {
        if !startup::has_had_threads() {
            return;
        }
        let has_unseen = match self.register() {
            Some(_) => !self.saw_a_thread || self.has_threads_without_seats(),
            None => self.thread_ids().is_none(),
        };
        if has_unseen {
            let message = "threads that did not come from pthread_create shared counters, so some \
                           counts may be lost; instrument with --counters atomic";
            self.say_once(Trouble::Sharing, message, &[]);
        }
    }

    fn has_threads_without_seats(&self) -> bool {
        let seated = self.all_seats().filter(|seat| self.lives(seat.holder)).count();
        // The folder has a link for each thread, and two more.
        paths::status(c"/proc/self/task").is_ok_and(|folder| folder.links > seated as u64 + 2)
    }
}
