//! Decides where counts are.
//!
//! As a rule every storage is mapped onto the file, and there is nothing to save. Counts are in
//! memory instead where the file cannot be mapped, after a dump, and if the program has taken over
//! the writing. They are then added to the file at exit or when the program asks, as LLVM's are.

use super::state::{Process, SEATS, Stream, Trouble};
use crate::layout::counts::Counts;
use crate::layout::image;
use crate::storage::{DEVICE, Place, Storage};
use crate::sys::memory::{Mapping, Source};
use crate::sys::{Errno, Result, sections};

/// The file system refuses shared mappings.
const UNMAPPABLE: Errno = Errno::ENODEV;

impl Process {
    /// Moves a slot's storage to a free segment of the file.
    pub fn bind(&mut self, index: usize) -> Result<()> {
        let segment = self.file.claim()?;
        let Some(Some(slot)) = self.slots.get_mut(index) else { return Err(Errno::EINVAL) };
        let (identity, offset) = (segment.identity, segment.found.offset);
        let moved = if segment.found.is_mapped {
            slot.storage.move_into(&segment)
        } else {
            Err(UNMAPPABLE)
        };
        if moved.is_err() {
            segment.leave();
            return moved;
        }
        drop(segment);
        if self.file.keeps_lock(identity, offset) {
            slot.storage.announce_lock();
        }
        Ok(())
    }

    /// Takes this run's counts to the file that is named now, unless they are to be in memory.
    fn settle(&mut self) {
        if !self.is_automatic || self.is_dumped || self.stream.is_some() {
            return;
        }
        if !self.module.can_be_mapped {
            let message = "this program's counts are saved only when it exits normally; put the \
                           runtime last on the link line";
            if self.file.path() != b"/dev/null" {
                self.say_once(Trouble::OnlyAtExit, message, &[]);
            }
            return;
        }
        for index in 0..SEATS {
            if !self.slot(index).is_some_and(|slot| slot.is_used) {
                continue;
            }
            match self.bind(index) {
                Ok(()) => continue,
                Err(UNMAPPABLE) => {
                    let rest = " cannot be mapped into memory, so counts are saved only when the \
                                program exits normally; to keep them after a kill, set \
                                LLVM_PROFILE_FILE to a file on a local disk";
                    self.say_once(Trouble::OnlyAtExit, "", &[rest]);
                }
                Err(error) => self.say_unwritable(error),
            }
            return;
        }
    }

    /// `None` stands for the name from the environment or from the compiler.
    pub fn set_file_name(&mut self, pattern: Option<&[u8]>) {
        let Some(surroundings) = &self.surroundings else { return };
        self.is_named_by_program = pattern.is_some();
        let default =
            surroundings.variable(b"LLVM_PROFILE_FILE").or_else(sections::built_in_pattern);
        let pattern = pattern.or(default).unwrap_or(b"default_%m.profraw");
        if self.file.set_pattern(pattern, surroundings) {
            self.forget_unwritable();
            self.settle();
        }
    }

    pub fn save_automatically(&mut self) {
        if !core::mem::replace(&mut self.is_automatic, true) {
            self.settle();
        }
    }

    /// Takes this run's counts out of the file for `stream`, or with `None` back into it.
    pub fn set_stream(&mut self, stream: Option<Stream>) -> Result<()> {
        let had_stream = core::mem::replace(&mut self.stream, stream).is_some();
        if stream.is_some() {
            self.used_storages().try_for_each(Storage::move_to_memory)?;
        } else if had_stream {
            self.settle();
        }
        Ok(())
    }

    pub fn reset(&mut self) {
        self.used_storages().for_each(Storage::reset);
        if core::mem::take(&mut self.is_dumped) {
            self.settle();
        }
    }

    /// Brings to the file what is not in it: because it is in memory, or the file was deleted.
    pub fn save(&mut self) -> Result<()> {
        let saved = self.replace_lost_file().and(self.save_memory());
        match saved.inspect_err(|&error| self.say_unwritable(error)) {
            Err(DEVICE) => Ok(()),
            saved => saved,
        }
    }

    fn replace_lost_file(&mut self) -> Result<()> {
        let mut present = None;
        for index in 0..SEATS {
            let Some(slot) = self.slot(index) else { break };
            match slot.storage.place {
                Place::File { identity, .. } if present != Some(identity) => {
                    match self.file.has_lost(identity) {
                        true => self.bind(index)?,
                        false => present = Some(identity),
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn save_memory(&mut self) -> Result<()> {
        let is_in_memory = |storage: &&mut Storage| storage.place == Place::Memory;
        if !self.used_storages().any(|storage| is_in_memory(&storage)) {
            return Ok(());
        }
        let segment = self.file.claim()?;
        let target = Counts::in_segment(self.module, &segment.found.words);
        let added = self.used_storages().filter(is_in_memory).try_for_each(|storage| {
            storage.add_unkept_to(target)?;
            // Without a mark, only dropping the counts keeps them from being saved twice.
            storage.keep().unwrap_or_else(|_| storage.reset());
            Ok(())
        });
        let written = segment.write_back();
        segment.leave();
        added.and(written)
    }

    /// Makes what has been counted so far stay in the file.
    pub fn commit(&mut self) -> Result<()> {
        if self.is_dumped {
            return Ok(());
        }
        self.save()?;
        self.used_storages().filter(|storage| storage.is_in_file()).try_for_each(Storage::keep)
    }

    /// Keeps no more counts until the next reset.
    pub fn stop(&mut self) -> Result<()> {
        self.is_dumped = true;
        self.used_storages().try_for_each(|storage| {
            storage.announce_leaving();
            storage.start_over()
        })
    }

    /// A segment with what this process has counted since its last reset.
    pub fn render(&mut self) -> Result<Mapping> {
        self.render_with(|storage, target| storage.add_since_reset_to(target))
    }

    /// The same for the counts that no earlier call has given.
    pub fn render_unkept(&mut self) -> Result<Mapping> {
        self.render_with(|storage, target| storage.add_unkept_to(target).and(storage.keep()))
    }

    fn render_with(&mut self, add: fn(&mut Storage, Counts) -> Result<()>) -> Result<Mapping> {
        let segment = Mapping::new(self.module.length, Source::Zeros)?;
        image::write(self.module, &segment);
        let target = Counts::in_segment(self.module, &segment);
        self.used_storages().try_for_each(|storage| add(storage, target))?;
        Ok(segment)
    }
}
