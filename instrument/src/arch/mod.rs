//! Architecture-specific access to per-thread data. To add an architecture, write a file with the
//! functions that [`ThreadAccess`] lists, and add an arm to [`of`].

mod aarch64;
pub mod x86_64;

use pgokit_llvm::build::Builder;
use pgokit_llvm::{Module, Value};
use pgokit_objfile::Arch;
use std::ffi::CStr;

pub type Addressing = for<'ir> fn(&Builder<'ir>, Value<'ir>) -> Value<'ir>;

#[derive(Clone, Copy)]
pub struct ThreadAccess {
    /// Returns a pointer to the given byte offset from the thread pointer.
    pub thread_local: Addressing,
    /// Adds to a pointer the bias that the runtime keeps in a register for the executable.
    pub biased_by_register: Option<Addressing>,
    /// Calls a hook that has no parameters and returns a word.
    pub call_slow_path: for<'ir> fn(&Builder<'ir>, &'static CStr) -> Value<'ir>,
    /// Whether the memory model lets loads be reordered with each other.
    pub reorders_loads: bool,
    /// The number of the system call `clone`.
    pub clone_number: i64,
}

/// `None` if there is no runtime for the module's target.
pub fn of(module: Module) -> Option<ThreadAccess> {
    let target = module.target();
    Some(match if target.triple.is_empty() { Arch::HOST } else { target.runtime_arch()? } {
        Arch::X86_64 => ThreadAccess {
            thread_local: x86_64::thread_local,
            biased_by_register: Some(x86_64::biased_by_register),
            call_slow_path: x86_64::call_slow_path,
            reorders_loads: false,
            clone_number: 56,
        },
        Arch::Aarch64 => ThreadAccess {
            thread_local: aarch64::thread_local,
            biased_by_register: None,
            call_slow_path: aarch64::call_slow_path,
            reorders_loads: true,
            clone_number: 220,
        },
    })
}
