//! Decides whether counts are kept in the file or in memory, and saves those that are in memory.
//!
//! As a rule every storage is mapped onto the file, and there is nothing to save. Counts are in
//! memory instead where the file cannot be mapped, after a dump, and if the program has taken over
//! the writing. They are then added to the file at exit or when the program asks, as LLVM's are.

use super::state::{Process, Stream, ThreadSlot, Warning};
use crate::layout::counts::Counts;
use crate::layout::image;
use crate::storage::{Backing, DEVICE, Storage};
use crate::sys::file::File;
use crate::sys::memory::{Mapping, Source};
use crate::sys::{Errno, Result, sections};

/// The file system refuses shared mappings.
const UNMAPPABLE: Errno = Errno::ENODEV;

impl Process {
    /// Moves a slot's storage to a free segment of the file.
    pub fn bind(&mut self, index: usize) -> Result<()> {
        // Searching the whole file for each of thousands of threads would take quadratic time.
        let latest = self.latest_slot.map(|latest| self.slots[latest].storage.backing);
        let segment = self.file.claim(match latest {
            Some(Backing::File { identity, offset }) => Some((identity, offset)),
            _ => None,
        })?;
        self.latest_slot = Some(index);
        let slot = &mut self.slots[index];
        let (identity, offset) = (segment.identity, segment.loaded.offset);
        let moved = if segment.loaded.is_mapped {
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
            slot.storage.mark_locked();
        }
        Ok(())
    }

    /// Moves this run's counts to the file with the current name, unless they have to stay in
    /// memory.
    fn move_to_file(&mut self) {
        if !self.is_automatic || self.is_dumped || self.stream.is_some() {
            return;
        }
        if !self.module.can_be_mapped {
            let message = "this program's counts are saved only when it exits normally; put the \
                           runtime last on the link line";
            if self.file.path() != b"/dev/null" {
                self.warn_once(Warning::OnlyAtExit, message, &[]);
            }
            return;
        }
        for index in 0..self.slots.len() {
            if !self.slots[index].is_used || index == 0 && self.first_slot_lags {
                continue;
            }
            match self.bind(index) {
                Ok(()) => continue,
                Err(UNMAPPABLE) => {
                    let rest = " cannot be mapped into memory, so counts are saved only when the \
                                program exits normally; to keep them after a kill, set \
                                LLVM_PROFILE_FILE to a file on a local disk";
                    self.warn_once(Warning::OnlyAtExit, "", &[rest]);
                }
                Err(error) => self.warn_unwritable(error),
            }
            return;
        }
    }

    /// Sets the file name pattern. `None` selects the one from the environment or from compile
    /// time.
    pub fn set_file_name(&mut self, pattern: Option<&[u8]>) {
        let Some(startup) = &self.startup else { return };
        self.is_named_by_program = pattern.is_some();
        let default = startup.variable(b"LLVM_PROFILE_FILE").or_else(sections::built_in_pattern);
        let pattern = pattern.or(default).unwrap_or(b"default.profraw");
        if self.file.set_pattern(pattern, startup) {
            self.move_to_new_name();
        }
    }

    /// Reads the environment again, unless the program has set the name itself.
    pub fn update_file_name(&mut self) {
        if !self.is_named_by_program {
            self.set_file_name(None);
        }
    }

    /// Goes on counting in a file that the program has opened, as LLVM's continuous mode does. Returns
    /// whether that is possible.
    pub fn continue_in(&mut self, file: &File) -> bool {
        let is_possible =
            self.file.is_continuous() && self.stream.is_none() && self.file.set_name_from(file);
        if is_possible {
            self.is_named_by_program = true;
            self.move_to_new_name();
        }
        is_possible
    }

    fn move_to_new_name(&mut self) {
        self.rearm_unwritable();
        self.used_storages().for_each(Storage::save_again);
        self.move_to_file();
    }

    pub fn save_automatically(&mut self) {
        if !core::mem::replace(&mut self.is_automatic, true) {
            self.move_to_file();
        }
    }

    /// Moves this run's counts from the file to memory, to be written to `stream` later. `None`
    /// moves them back.
    pub fn set_stream(&mut self, stream: Option<Stream>) -> Result<()> {
        let had_stream = core::mem::replace(&mut self.stream, stream).is_some();
        if stream.is_some() {
            self.used_storages().try_for_each(Storage::move_to_memory)?;
        } else if had_stream {
            self.move_to_file();
        }
        Ok(())
    }

    pub fn reset(&mut self) {
        self.used_storages().for_each(Storage::reset);
        if core::mem::take(&mut self.is_dumped) {
            self.move_to_file();
        }
    }

    /// Writes the counts that are not in the file, because they are in memory or the file was
    /// deleted.
    pub fn save(&mut self) -> Result<()> {
        let saved = self.replace_lost_file().and(self.save_memory());
        match saved.inspect_err(|&error| self.warn_unwritable(error)) {
            Err(DEVICE) => Ok(()),
            saved => saved,
        }
    }

    fn replace_lost_file(&mut self) -> Result<()> {
        let mut present = None;
        for index in 0..self.slots.len() {
            match self.slots[index].storage.backing {
                Backing::File { identity, .. } if present != Some(identity) => {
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
        let has_unsaved =
            |slot: &ThreadSlot| slot.is_used && slot.storage.backing == Backing::Memory;
        if !self.slots.iter().any(has_unsaved) {
            return Ok(());
        }
        let segment = self.file.claim(None)?;
        let target = Counts::in_segment(self.module, &segment.loaded.words);
        let mut unsaved = self.slots.iter_mut().filter(|slot| has_unsaved(slot));
        let added = unsaved.try_for_each(|ThreadSlot { storage, .. }| {
            storage.add_uncommitted_to(target)?;
            // If no checkpoint can be taken, discard the counts so that they are not saved twice.
            storage.commit().unwrap_or_else(|_| storage.reset());
            Ok(())
        });
        let written = segment.write_back();
        segment.leave();
        added.and(written)
    }

    /// Saves the counts so far, and protects them from a later reset.
    pub fn commit(&mut self) -> Result<()> {
        if self.is_dumped {
            return Ok(());
        }
        self.save()?;
        self.used_storages().filter(|storage| storage.is_in_file()).try_for_each(Storage::commit)
    }

    /// Stops saving counts until the next reset.
    pub fn stop(&mut self) -> Result<()> {
        self.is_dumped = true;
        self.used_storages().try_for_each(|storage| {
            storage.mark_released();
            storage.restart_in_memory()
        })
    }

    /// Builds an in-memory segment with what this process has counted since its last reset.
    pub fn serialize(&mut self) -> Result<Mapping> {
        self.serialize_with(|storage, target| storage.add_since_reset_to(target))
    }

    /// Like [`Self::serialize`] for the uncommitted counts, which it then commits.
    pub fn serialize_uncommitted(&mut self) -> Result<Mapping> {
        self.serialize_with(|storage, target| {
            storage.add_uncommitted_to(target).and(storage.commit())
        })
    }

    fn serialize_with(&mut self, add: fn(&mut Storage, Counts) -> Result<()>) -> Result<Mapping> {
        let segment = Mapping::new(self.module.length, Source::Zeros)?;
        image::write(self.module, &segment);
        let target = Counts::in_segment(self.module, &segment);
        self.used_storages().try_for_each(|storage| add(storage, target))?;
        Ok(segment)
    }
}
