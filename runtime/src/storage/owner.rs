//! Who we are to the other users of a raw file, and whether they are still there.
//!
//! Two things show that a segment is in use. Its owner locks its first byte, which tells across
//! containers and hosts, but on overlayfs lasts only while the file is open. And its segment header names
//! the owner's process, which means something only in the same PID namespace. Where neither can
//! tell, the segment is left alone: that costs disk space, and no counts.

use crate::layout::Module;
use crate::layout::signature::{self, hash_of, mix};
use crate::sys::file::File;
use crate::sys::startup::Surroundings;
use crate::sys::{paths, task};
use pgokit_raw_format::segment::{Owner, SegmentHeader};

/// The fields that we write into a [`SegmentHeader`].
#[derive(Default)]
pub struct SegmentOwner {
    pub signature: u64,
    pub module: u64,
    pub owner: Owner,
}

impl SegmentOwner {
    pub fn new(module: &Module, surroundings: &Surroundings, process: u32) -> Self {
        // One program may be started by many paths.
        let program = paths::status(c"/proc/self/exe").map_or_else(
            |_| hash_of(surroundings.program_path),
            |status| status.identity.into_iter().fold(1, mix),
        );
        let mut us = Self {
            signature: signature::of(module),
            module: match surroundings.is_program {
                true => program,
                false => hash_of(surroundings.library_path),
            },
            owner: Owner { program, exec_token: surroundings.exec_token, ..Owner::default() },
        };
        us.set_process(process);
        us
    }

    pub fn set_process(&mut self, process: u32) {
        self.owner.process_id = process.into();
        self.owner.namespace = match paths::status(c"/proc/self/ns/pid") {
            Ok(namespace) => mix(task::with_host_name(hash_of), namespace.identity[1]),
            // A namespace that no other process is in.
            Err(_) => mix(self.owner.exec_token, process.into()),
        };
    }

    fn shares_namespace_with(&self, other: &Owner) -> bool {
        other.namespace == 0 || other.namespace == self.owner.namespace
    }

    /// This process, or what it was before `exec`.
    fn has_id_of(&self, other: &Owner) -> bool {
        self.shares_namespace_with(other) && other.process_id == self.owner.process_id
    }

    /// Whether nobody counts in the segment at `offset` any more.
    pub fn may_take(&self, file: &File, offset: usize, other: &Owner) -> bool {
        let is_gone = if self.has_id_of(other) {
            other.exec_token != self.owner.exec_token || other.has_left != 0
        } else if self.shares_namespace_with(other) {
            other.process_id == 0 || !file.sees_process(other.process_id as u32)
        } else {
            other.holds_lock != 0 || other.has_left != 0
        };
        is_gone && file.is_locked(offset) != Ok(true)
    }

    /// Whether another build's segment is one of this module, or of a program that ran before.
    /// Those of this program's other modules, and of what this process was before `exec`, stay.
    pub fn replaces(&self, other: &SegmentHeader) -> bool {
        let is_of_this_run =
            other.owner.program == self.owner.program || self.has_id_of(&other.owner);
        other.module == self.module || !is_of_this_run
    }
}
