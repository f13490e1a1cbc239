//! The state that the lock protects, and the runtime's warnings.

use crate::layout::Module;
use crate::storage::{DEVICE, RawFile, Storage};
use crate::sys::list::List;
use crate::sys::startup::StartupInfo;
use crate::sys::text::{self, PathBuffer, warn};
use crate::sys::{Errno, Result, arena};

const _: () = assert!(size_of::<Module>() + 4 * text::CAPACITY < arena::BYTES);

pub struct Process {
    pub module: &'static Module,
    pub id: u32,
    /// `None` until the runtime has started. Until then all counts stay in memory.
    pub startup: Option<StartupInfo>,
    pub file: RawFile,
    /// The storage of the first slot is the module's own sections.
    pub slots: List<ThreadSlot>,
    /// Whether the first storage is still in memory because its thread was counting as another one
    /// started the runtime. Only that thread can move it without loss.
    pub first_slot_lags: bool,
    /// The slot that last claimed a segment.
    pub latest_slot: Option<usize>,
    /// The slot that was last asked whether its thread has ended.
    pub probed_slot: usize,
    /// How many slots there may be before the number of mappings is checked again. `None` once that
    /// check has failed.
    pub slot_allowance: Option<usize>,
    /// The C library's id for the thread that forked this process. After a raw `fork` system call
    /// that is still its id in the parent.
    pub forking_thread: Option<u32>,
    /// Whether counts are saved without a request from the program.
    pub is_automatic: bool,
    /// After `__llvm_profile_dump`, counts are not kept.
    pub is_dumped: bool,
    /// Whether the program has named the file, which overrules the environment.
    pub is_named_by_program: bool,
    pub stream: Option<Stream>,
    /// The string that `__llvm_profile_get_path_prefix` last returned.
    pub prefix: PathBuffer,
    /// Set in a forked child until the thread that forked has entered the runtime.
    pub awaits_forking_thread: bool,
    /// Set while the lock is held. A forked child that finds it set knows that the fork interrupted
    /// an update.
    pub is_changing: bool,
    /// A bit for each [`Warning`] that has been printed.
    warned: u8,
}

/// A storage, and the thread that counts in it.
pub struct ThreadSlot {
    pub storage: Storage,
    pub owner: SlotOwner,
    /// The owner's thread pointer, by which a forked child recognizes the thread that forked. Zero
    /// if it is not known.
    pub thread_pointer: usize,
    /// Whether the storage may hold counts of this process.
    pub is_used: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SlotOwner {
    Nobody,
    /// A thread with this id, which may have ended.
    Thread(u32),
    /// A thread by the ids that the kernel has for it. It may be in another process that shares our memory.
    Cloned {
        process: u32,
        thread: u32,
    },
    /// A thread of the parent process, which may be the one that forked.
    Inherited,
    /// The thread that a call of `clone` is about to start.
    Unborn,
}

impl SlotOwner {
    pub fn thread(self) -> Option<u32> {
        match self {
            Self::Thread(thread) | Self::Cloned { thread, .. } => Some(thread),
            Self::Nobody | Self::Inherited | Self::Unborn => None,
        }
    }
}

/// A C stream that the program wants its profile in.
#[derive(Clone, Copy)]
pub struct Stream {
    pub address: usize,
    /// Whether the counts that the stream already holds are merged in.
    pub merges: bool,
}

/// Each is printed at most once.
#[derive(Clone, Copy)]
pub enum Warning {
    Unwritable,
    OnlyAtExit,
    Sharing,
    ValuesLost,
}

impl ThreadSlot {
    pub fn new(storage: Storage) -> Self {
        Self { storage, owner: SlotOwner::Nobody, thread_pointer: 0, is_used: true }
    }
}

impl Process {
    pub fn new(module: Module, id: u32) -> Result<Self> {
        let module = arena::alloc(module)?;
        Ok(Self {
            module,
            id,
            startup: None,
            file: RawFile::new(module)?,
            slots: List::new(ThreadSlot::new(Storage::first(module)?))?,
            first_slot_lags: false,
            latest_slot: None,
            probed_slot: 0,
            slot_allowance: Some(64),
            forking_thread: None,
            is_automatic: false,
            is_dumped: false,
            is_named_by_program: false,
            stream: None,
            prefix: PathBuffer::new()?,
            awaits_forking_thread: false,
            is_changing: false,
            warned: 0,
        })
    }

    pub fn used_storages(&mut self) -> impl Iterator<Item = &mut Storage> {
        self.slots.iter_mut().filter(|slot| slot.is_used).map(|slot| &mut slot.storage)
    }

    fn has_warned(&self, warning: Warning) -> bool {
        self.warned & 1 << warning as u8 != 0
    }

    /// The message is `before`, the file's path if there is an `after`, and `after`.
    pub fn warn_once(&mut self, warning: Warning, before: &str, after: &[&str]) {
        if self.has_warned(warning) {
            return;
        }
        self.warned |= 1 << warning as u8;
        let path = if after.is_empty() { &[] } else { self.file.path() };
        let part = |index: usize| after.get(index).map_or(&[][..], |part| part.as_bytes());
        warn(&[before.as_bytes(), path, part(0), part(1), part(2), part(3)]);
    }

    pub fn warn_unwritable(&mut self, error: Errno) {
        if error != DEVICE {
            let fix = "; set LLVM_PROFILE_FILE to a file in a writable folder with room";
            let after = [": ", error.text(), fix];
            self.warn_once(Warning::Unwritable, "cannot write the profile ", &after);
        }
    }

    /// Allows the warning again after the file name has changed.
    pub fn rearm_unwritable(&mut self) {
        self.warned &= !(1 << Warning::Unwritable as u8);
    }
}
