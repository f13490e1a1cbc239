//! A compiler, as it describes itself, and what its version of LLVM can do.

use pgokit_cmdline::Role;
use pgokit_system::files::{self, AnyPath};
use serde::{Deserialize, Serialize};
use std::os::unix::ffi::OsStrExt;

/// The oldest LLVM whose own passes pgokit drives.
pub const OLDEST_LLVM: u32 = 13;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiler {
    pub path: AnyPath,
    /// [`Role::Clang`] or [`Role::Rustc`].
    pub role: Role,
    /// The first line of its version.
    pub version: String,
    /// The major version.
    pub llvm: u32,
    /// Its default target.
    pub triple: String,
    /// The configuration files that clang reads by default.
    pub configuration: Vec<AnyPath>,
}

impl Compiler {
    pub fn name(&self) -> &str {
        files::file_name(&*self.path)
    }

    pub fn is_rustc(&self) -> bool {
        self.role == Role::Rustc
    }

    /// A digest of the compiler's path and version.
    pub fn identity(&self) -> String {
        files::digest([self.path.as_os_str().as_bytes(), self.version.as_bytes()])
    }

    /// Whether it can record the basic block address maps that `pgokit explain` reads.
    pub(crate) fn has_block_maps(&self) -> bool {
        (19..=23).contains(&self.llvm)
    }

    /// Whether one profile runtime can serve its own passes and those of the `other` version of
    /// LLVM. Versions 19 to 22 all have raw format 10.
    pub(crate) fn shares_runtime_with(&self, other: u32) -> bool {
        self.llvm == other || [self.llvm, other].iter().all(|llvm| (19..=22).contains(llvm))
    }
}
