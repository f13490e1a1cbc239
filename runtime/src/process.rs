//! The runtime's state, and what happens to it from a module's loading to its end.

use crate::counts::{self, View};
use crate::image::{self, PROFILE_OFFSET};
use crate::module::{Module, Refusal};
use crate::raw::memory::{self, Mapping, Word, Words};
use crate::raw::os::{self, Errno};
use crate::raw::{Lock, sections, x86_64};
use crate::store::{self, Segment};
use crate::text::{Pattern, Text, say};
use crate::threads::{NOBODY, STORAGES, Start};

pub static PROCESS: Lock<Process> = Lock::new(Process::IDLE);

/// Here and in the other types, small fields come first, since near offsets make short instructions.
#[repr(C)]
pub struct Process {
    has_started: bool,
    /// After `__llvm_profile_dump`, counts are not kept.
    is_dumped: bool,
    said_unwritable: bool,
    pub said_threads_share: bool,
    pub saw_a_thread: bool,
    pub module: Module,
    pattern: Pattern,
    /// The file that was opened last.
    path: Text,
    pub storages: [Option<Storage>; STORAGES],
}

/// What one thread at a time counts in.
#[repr(C)]
pub struct Storage {
    caches: &'static Words,
    pub bias: usize,
    pub owner: i32,
    pub start: Start,
    /// The offset of its segment and the file's inode, if it is mapped onto one.
    pub place: Option<(usize, u64)>,
    /// Marks the counts that are to stay in the file, whatever the program asks for.
    kept: Option<Mapping>,
    /// Marks the counts from before the last reset, if that is not `kept`.
    origin: Option<Option<Mapping>>,
    view: View<'static>,
}

impl Storage {
    #[inline(never)]
    pub fn new(view: View<'static>, caches: &'static Words, bias: usize) -> Self {
        let start = Start::default();
        Self { view, caches, bias, owner: NOBODY, start, place: None, kept: None, origin: None }
    }

    fn kept(&self) -> &Words {
        self.kept.as_deref().unwrap_or_default()
    }

    /// Makes what has been counted so far stay.
    fn keep(&mut self, module: &Module) -> Option<Mapping> {
        core::mem::replace(&mut self.kept, counts::remember(module, &self.view))
    }

    /// Maps a segment over the counts, or else memory in which nothing has run.
    fn map(&mut self, module: &Module, segment: Option<&Segment>) -> os::Result<()> {
        for (pages, area) in self.view.iter().zip(&module.areas) {
            memory::replace(
                pages,
                segment.map(|segment| (&segment.file, segment.offset + 8 * area.offset)),
            )?;
        }
        // The entries that the caches lead to now belong to other targets.
        let own_bias = sections::segment_bias_address().wrapping_add(self.bias);
        for [target, _] in self.caches.as_chunks().0 {
            if target.get() != 0 && core::ptr::from_ref(target) as usize != own_bias {
                target.set(0);
            }
        }
        (self.place, self.kept, self.origin) = (None, None, None);
        Ok(())
    }

    /// Leaves the file, and starts again from no counts.
    fn detach(&mut self, module: &Module) {
        if self.place.is_some() && self.map(module, None).is_err() {
            return;
        }
        let counters = self.view[0];
        if module.blank_counter() != 0 && module.can_be_mapped {
            counters.iter().for_each(|word| word.set(module.blank_counter()));
        }
        counts::restore(module, &self.view, &[]);
        (self.kept, self.origin) = (None, None);
    }
}

impl Process {
    const IDLE: Self = Self {
        has_started: false,
        is_dumped: false,
        said_unwritable: false,
        said_threads_share: false,
        saw_a_thread: false,
        module: Module::UNKNOWN,
        pattern: Pattern::new(),
        path: Text::new(),
        storages: [const { None }; STORAGES],
    };

    /// Returns whether counting has begun with this call.
    pub fn start(&mut self) -> bool {
        if core::mem::replace(&mut self.has_started, true) {
            return false;
        }
        let cause: &[u8] = match self.module.survey() {
            Ok(()) => {
                let [a, b, c, d] = &self.module.areas;
                let view = [a.memory, b.memory, c.memory, d.memory];
                let first = self.storages[0].insert(Storage::new(view, sections::caches(), 0));
                first.owner = os::thread_id();
                x86_64::set_thread_bias(0);
                self.move_to(None);
                return true;
            }
            Err(Refusal::NothingToCount) => return false,
            Err(Refusal::NoMemory) => b"there is no memory for its tables",
            Err(Refusal::OtherVersion) => {
                b"this program has objects for a raw profile version other than 10, or for \
                  debug-info correlation; compile them with LLVM 19 to 22, or link that \
                  compiler's own runtime"
            }
        };
        say(&[b"no profile is written: ", cause]);
        false
    }

    pub fn if_counting(&mut self) -> Option<&mut Self> {
        self.storages[0].is_some().then_some(self)
    }

    pub fn storage(&mut self, index: usize) -> Option<&mut Storage> {
        self.storages.get_mut(index)?.as_mut()
    }

    #[inline(never)]
    fn claim(&mut self) -> Option<Segment> {
        let mut attempt = 0;
        let error = loop {
            self.pattern.expand(attempt, &mut self.path);
            match store::claim(&self.module, &mut self.path) {
                Ok(segment) => return Some(segment),
                // Somebody else's file or link has the name.
                Err(Errno::ELOOP | Errno::EACCES | Errno::EPERM)
                    if self.pattern.pool > 0 && attempt < 3 =>
                {
                    attempt += 1;
                }
                Err(error) => break error,
            }
        };
        let is_first = self.storage(0).is_some_and(|first| first.place.is_none());
        if error != store::DEVICE
            && is_first
            && !core::mem::replace(&mut self.said_unwritable, true)
        {
            let cause = if error == Errno::ELOOP { b"it is a symbolic link" } else { error.text() };
            let mend = b"; set LLVM_PROFILE_FILE to a file in a writable folder with room";
            self.pattern.expand(0, &mut self.path);
            say(&[b"cannot write the profile ", self.path.as_bytes(), b": ", cause, mend]);
        }
        None
    }

    /// Moves a storage, with the counts that are not to stay where they are, to a free segment.
    pub fn bind(&mut self, index: usize) -> bool {
        self.module.can_be_mapped && self.transfer(index, true)
    }

    fn transfer(&mut self, index: usize, with_counts: bool) -> bool {
        let Some(segment) = self.claim() else { return false };
        let Some(Some(storage)) = self.storages.get_mut(index) else { return false };
        let module = &self.module;
        // Taken before our own counts are added, so that a reset can still drop those.
        let remember = || counts::remember_segment(module, &storage.view, &segment.words);
        let earlier = (!segment.is_new).then(remember).flatten();
        if with_counts {
            counts::add_to(module, &storage.view, storage.kept(), &segment.words);
            if storage.place.is_some() || !module.can_be_mapped {
                counts::restore(module, &storage.view, storage.kept());
            }
        }
        if !module.can_be_mapped {
            return store::release(&self.path, segment.offset, inode_of(&segment)).is_ok();
        }
        if storage.map(module, Some(&segment)).is_err() {
            return false;
        }
        (storage.place, storage.kept) = (Some((segment.offset, inode_of(&segment))), earlier);
        true
    }

    /// Takes this run's counts to the file that `pattern` names, or to the default one.
    pub fn move_to(&mut self, pattern: Option<&[u8]>) {
        let default = os::variable(b"LLVM_PROFILE_FILE=").or_else(sections::built_in_pattern);
        let pattern = pattern.or(default).unwrap_or(b"default_%m.profraw");
        self.pattern.set(pattern, &self.module);
        let mut path = Text::new();
        self.pattern.expand(0, &mut path);
        if path.as_bytes() == self.path.as_bytes() {
            return;
        }
        self.said_unwritable = false;
        if !self.module.can_be_mapped && pattern != b"/dev/null" {
            say(&[b"this program's counts are saved only when it exits normally; put the runtime last \
                    on the link line"]);
        }
        if !self.is_dumped {
            self.each_storage(|process, index| _ = process.bind(index));
        }
    }

    fn each_storage(&mut self, action: fn(&mut Self, usize)) {
        for index in 0..STORAGES {
            if self.storage(index).is_some() {
                action(self, index);
            }
        }
    }

    fn each_part(&mut self, action: fn(&Module, &mut Storage)) {
        self.storages.iter_mut().flatten().for_each(|storage| action(&self.module, storage));
    }

    /// Runs in a new child, whose counts from before the fork are its parent's.
    pub fn leave_parent(&mut self) {
        let through_segment = self.uses_segment().then(x86_64::segment_bias);
        let own = [x86_64::thread_bias(), through_segment];
        for index in 0..STORAGES {
            let Some(Some(storage)) = self.storages.get_mut(index) else { break };
            let is_own = own.contains(&Some(storage.bias));
            storage.owner = if is_own { os::thread_id() } else { NOBODY };
            if storage.place.is_none() || !is_own && index > 0 {
                storage.detach(&self.module);
            } else if !self.transfer(index, false)
                && !core::mem::replace(&mut self.said_threads_share, true)
            {
                say(&[b"a forked process found no room in ", self.path.as_bytes(), b" and shares its \
                        parent's counters, so some counts may be lost; check the file's permissions"]);
            }
        }
        // The C library remembers the parent's threads.
        self.saw_a_thread |= os::has_had_threads();
    }

    pub fn reset(&mut self) {
        self.each_part(|module, storage| {
            counts::restore(module, &storage.view, storage.kept());
            storage.origin = None;
        });
        if core::mem::take(&mut self.is_dumped) {
            self.each_storage(|process, index| _ = process.bind(index));
        }
    }

    /// Saves what is not in the file, because that was deleted or could not be mapped.
    fn save(&mut self) -> bool {
        let on_disk = self.path.as_path().and_then(os::status);
        let is_deleted = matches!(on_disk, Err(Errno::ENOENT));
        let mut is_saved = true;
        for index in 0..STORAGES {
            let Some(storage) = self.storage(index) else { break };
            let is_replaced = |(_, inode)| on_disk.is_ok_and(|file| file.inode != inode);
            // Storage that a fork left behind has counted nothing since.
            let is_used = index == 0 || storage.owner != NOBODY || storage.place.is_some();
            if is_used && storage.place.is_none_or(|place| is_deleted || is_replaced(place)) {
                is_saved &= self.transfer(index, true);
            }
        }
        is_saved
    }

    /// Makes what has been counted so far stay in the file, and returns whether it is there.
    pub fn commit(&mut self) -> bool {
        let is_saved = self.is_dumped || self.save();
        self.each_part(|module, storage| {
            if storage.place.is_some() {
                let before = storage.keep(module);
                storage.origin.get_or_insert(before);
            }
        });
        is_saved
    }

    pub fn dump(&mut self) -> bool {
        let is_saved = self.commit();
        if is_saved {
            self.release();
            self.each_part(|module, storage| storage.detach(module));
            self.is_dumped = true;
        }
        is_saved
    }

    fn release(&self) {
        for (offset, inode) in self.storages.iter().flatten().filter_map(|storage| storage.place) {
            let _ = store::release(&self.path, offset, inode);
        }
    }

    /// Runs at exit and at `dlclose`. Other threads may go on counting.
    pub fn finish(&mut self) {
        if !self.is_dumped {
            self.save();
        }
        self.report_unseen_threads();
        if !self.module.is_program {
            self.release();
            self.each_part(|_, storage| (storage.kept, storage.origin) = (None, None));
        }
    }

    pub fn profile_bytes(&self) -> usize {
        8 * (self.module.length - PROFILE_OFFSET)
    }

    /// Shows `receive` a raw profile of what this process has counted since its last reset.
    pub fn show_profile(&self, receive: impl Fn(&Words)) -> os::Result<()> {
        let segment = Mapping::new(self.module.length, None)?;
        image::write(&self.module, &segment);
        for storage in self.storages.iter().flatten() {
            let origin = storage.origin.as_ref().unwrap_or(&storage.kept);
            counts::add_to(
                &self.module,
                &storage.view,
                origin.as_deref().unwrap_or_default(),
                &segment,
            );
        }
        receive(memory::part(&segment, PROFILE_OFFSET, self.module.length));
        Ok(())
    }
}

fn inode_of(segment: &Segment) -> u64 {
    segment.file.status().map_or(0, |status| status.inode)
}
