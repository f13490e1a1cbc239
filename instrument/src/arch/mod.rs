//! How code reaches what belongs to its thread. An architecture is one file with the functions that
//! [`Arch`] lists, and a line in [`of`].

mod x86_64;

use pgokit_llvm::build::Builder;
use pgokit_llvm::{Module, Value};

type Addressing = for<'ir> fn(&Builder<'ir>, Value<'ir>) -> Value<'ir>;

#[derive(Clone, Copy)]
pub struct Arch {
    /// Gives a pointer to what lies this many bytes from the thread pointer.
    pub thread_local: Addressing,
    /// Moves a pointer on by the bias that the runtime keeps in a register for the executable.
    pub biased_by_register: Addressing,
}

/// `None` if there is no runtime for the module's target.
pub fn of(module: Module) -> Option<Arch> {
    let target = module.target();
    let is_x86_64 = target.is_empty() || target.starts_with("x86_64-") && target.contains("linux");
    is_x86_64.then_some(Arch {
        thread_local: x86_64::thread_local,
        biased_by_register: x86_64::biased_by_register,
    })
}
