//! Safe wrappers around system calls, linker-defined symbols and architecture-specific code.
//!
//! System calls are made directly. The C library's wrappers change `errno` and act on thread
//! cancellation, and the program may have replaced or instrumented them. Only `startup`, `imports`
//! and `elf` call the C library.
//!
//! A program may run under a seccomp filter that kills it for any system call that LLVM's runtime
//! and the C library do not make. So we use only their calls, which `docs/runtime.md` lists, even
//! where another would be more convenient: there is no `pread`, `fallocate`, `kill` or `nanosleep`
//! here.

pub mod arch;
pub mod arena;
mod call;
pub mod elf;
pub mod file;
pub mod imports;
pub mod limits;
pub mod list;
pub mod lock;
pub mod memory;
pub mod paths;
pub mod sections;
mod signals;
pub mod startup;
pub mod symbols;
pub mod task;
pub mod text;

pub use call::{Errno, Result};

/// The runtime is written not to panic. If it does, its state cannot be trusted with the file.
#[cfg(not(test))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    arch::trap()
}
