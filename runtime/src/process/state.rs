//! The data behind the lock, and what the runtime has to say.

use crate::layout::Module;
use crate::storage::{DEVICE, RawFile, Storage};
use crate::sys::startup::Surroundings;
use crate::sys::text::{self, Text, say};
use crate::sys::{Errno, Result, arena};

/// The first thread's slot, whose storage is the module's own sections, and 64 more.
pub const SEATS: usize = 65;

const _: () = assert!(
    SEATS * (size_of::<ThreadSlot>() + 16) + size_of::<(Module, Process)>() + 4 * text::CAPACITY
        < arena::BYTES
);

pub struct Process {
    pub module: &'static Module,
    pub id: u32,
    /// `None` until the module's constructor has run. Until then all counts stay in memory.
    pub surroundings: Option<Surroundings>,
    pub file: RawFile,
    /// Filled from the start on. Being pointers, they are whole or missing after a fork.
    pub slots: [Option<&'static mut ThreadSlot>; SEATS],
    /// Whether counts are saved without the program's asking.
    pub is_automatic: bool,
    /// After `__llvm_profile_dump`, counts are not kept.
    pub is_dumped: bool,
    /// Whether the program has named the file, which overrules the environment.
    pub is_named_by_program: bool,
    pub stream: Option<Stream>,
    /// What `__llvm_profile_get_path_prefix` has handed out.
    pub prefix: Text,
    pub saw_a_thread: bool,
    /// In a forked child, until the thread that forked has called us.
    pub awaits_forking_thread: bool,
    /// While the lock is held. A forked child that finds this set knows that a change was cut short.
    pub is_changing: bool,
    /// A bit for each [`Trouble`].
    said: u8,
}

/// A storage, and the thread that counts in it.
pub struct ThreadSlot {
    pub storage: Storage,
    pub owner: SlotOwner,
    /// By which a forked child knows the holder again. Zero if it is not known.
    pub thread_pointer: usize,
    /// Whether the storage may hold counts of this process.
    pub is_used: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SlotOwner {
    Nobody,
    /// A thread with this id, which may have ended.
    Thread(u32),
    /// A thread that is being created.
    #[cfg(feature = "executable")]
    Starting(Start),
    /// A thread of the parent process, which may be the one that forked.
    Inherited,
}

/// What a new thread is to run.
#[cfg(feature = "executable")]
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Start {
    pub function: usize,
    pub argument: usize,
}

/// A C stream that the program wants its profile in.
#[derive(Clone, Copy)]
pub struct Stream {
    pub address: usize,
    /// Whether counts that are in it are to be added.
    pub merges: bool,
}

/// Each is said once.
#[derive(Clone, Copy)]
pub enum Trouble {
    Unwritable,
    OnlyAtExit,
    Sharing,
    ValuesLost,
}

impl ThreadSlot {
    pub fn new(storage: Storage) -> Result<&'static mut Self> {
        arena::keep(Self { storage, owner: SlotOwner::Nobody, thread_pointer: 0, is_used: true })
    }
}

impl Process {
    pub fn new(module: Module, id: u32) -> Result<Self> {
        let module = arena::keep(module)?;
        let mut slots = [const { None }; SEATS];
        slots[0] = Some(ThreadSlot::new(Storage::first(module)?)?);
        Ok(Self {
            module,
            id,
            surroundings: None,
            file: RawFile::new(module)?,
            slots,
            is_automatic: false,
            is_dumped: false,
            is_named_by_program: false,
            stream: None,
            prefix: Text::new()?,
            saw_a_thread: false,
            awaits_forking_thread: false,
            is_changing: false,
            said: 0,
        })
    }

    pub fn slot(&mut self, index: usize) -> Option<&mut ThreadSlot> {
        self.slots.get_mut(index)?.as_deref_mut()
    }

    pub fn all_slots(&self) -> impl Iterator<Item = &ThreadSlot> {
        self.slots.iter().map_while(|slot| slot.as_deref())
    }

    pub fn used_storages(&mut self) -> impl Iterator<Item = &mut Storage> {
        let slots = self.slots.iter_mut().map_while(|slot| slot.as_deref_mut());
        slots.filter(|slot| slot.is_used).map(|slot| &mut slot.storage)
    }

    pub fn has_said(&self, trouble: Trouble) -> bool {
        self.said & 1 << trouble as u8 != 0
    }

    /// The message is `before`, the file's path if there is an `after`, and `after`.
    pub fn say_once(&mut self, trouble: Trouble, before: &str, after: &[&str]) {
        if self.has_said(trouble) {
            return;
        }
        self.said |= 1 << trouble as u8;
        let path = if after.is_empty() { &[] } else { self.file.path() };
        let part = |index: usize| after.get(index).map_or(&[][..], |part| part.as_bytes());
        say(&[before.as_bytes(), path, part(0), part(1), part(2)]);
    }

    pub fn say_unwritable(&mut self, error: Errno) {
        if error != DEVICE {
            let fix = "; set LLVM_PROFILE_FILE to a file in a writable folder with room";
            let after = [": ", error.text(), fix];
            self.say_once(Trouble::Unwritable, "cannot write the profile ", &after);
        }
    }

    /// Another file may have troubles of its own.
    pub fn forget_unwritable(&mut self) {
        self.said &= !(1 << Trouble::Unwritable as u8);
    }
}
