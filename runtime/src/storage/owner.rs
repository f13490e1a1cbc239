//! Identifies this process to the other users of a raw file, and decides whether a segment's owner
//! has exited.
//!
//! Two things show that a segment is in use. Its owner locks its first byte, which works across
//! containers and hosts, but on overlayfs lasts only while the file is open. The segment header
//! also has the owner's process id, which is meaningful only within the same PID namespace. If
//! neither is conclusive, the segment is left alone. That wastes disk space but loses no counts.

use crate::layout::Module;
use crate::layout::signature::{self, hash_of, mix};
use crate::sys::file::File;
use crate::sys::startup::StartupInfo;
use crate::sys::{paths, task};
use pgokit_raw_format::segment::{Owner, SegmentHeader};

/// This module and process as the owner of segments: the fields that it writes into a
/// [`SegmentHeader`].
#[derive(Default)]
pub struct SegmentOwner {
    pub signature: u64,
    pub module: u64,
    pub process: Owner,
}

impl SegmentOwner {
    pub fn new(module: &Module, startup: &StartupInfo, process: u32) -> Self {
        // Prefer the inode, because one executable may be started by many paths.
        let program = paths::status(c"/proc/self/exe").map_or_else(
            |_| hash_of(startup.program_path),
            |status| status.identity.into_iter().fold(1, mix),
        );
        let mut owner = Self {
            signature: signature::of(module),
            module: match startup.is_program {
                true => program,
                false => hash_of(startup.library_path),
            },
            process: Owner { program, exec_token: startup.exec_token, ..Owner::default() },
        };
        owner.set_process(process);
        owner
    }

    pub fn set_process(&mut self, process: u32) {
        self.process.process_id = process.into();
        self.process.namespace = match paths::status(c"/proc/self/ns/pid") {
            Ok(namespace) => mix(task::with_host_name(hash_of), namespace.identity[1]),
            // The namespace is unknown, so use a value that matches no other process.
            Err(_) => mix(self.process.exec_token, process.into()),
        };
    }

    fn shares_namespace_with(&self, other: &Owner) -> bool {
        other.namespace == 0 || other.namespace == self.process.namespace
    }

    /// Whether `other` is this process, possibly before an `exec`.
    fn has_id_of(&self, other: &Owner) -> bool {
        self.shares_namespace_with(other) && other.process_id == self.process.process_id
    }

    /// Whether `other` is this process, or one that is related to it by forks without an `exec`.
    pub fn is_relative(&self, other: &Owner) -> bool {
        (other.program, other.exec_token) == (self.process.program, self.process.exec_token)
    }

    /// Whether nobody counts in the segment at `offset` any more.
    pub fn may_take(&self, file: &File, offset: usize, other: &Owner) -> bool {
        let is_gone = if self.has_id_of(other) {
            other.exec_token != self.process.exec_token || other.has_left != 0
        } else if self.shares_namespace_with(other) {
            other.process_id == 0 || !file.process_exists(other.process_id as u32)
        } else {
            other.holds_lock != 0 || other.has_left != 0
        };
        is_gone && file.is_locked(offset) != Ok(true)
    }

    /// Whether a segment from another build is obsolete. It is if it belongs to this module, or to
    /// a different program that ran earlier. Segments of this program's other modules stay, as do
    /// those that this process wrote before an `exec`.
    pub fn replaces(&self, other: &SegmentHeader) -> bool {
        let is_of_this_run =
            other.owner.program == self.process.program || self.has_id_of(&other.owner);
        other.module == self.module || !is_of_this_run
    }
}
