//! The entry points that the program, its instrumented code and the C library call.
//!
//! The runtime may be entered at any moment: in a signal handler, inside `malloc` or the loader, on
//! a tiny stack, or before the C library is ready. So each entry keeps to these rules:
//!
//! | entry | may |
//! |---|---|
//! | the first one once the C library is ready (`start`), and load (`lifecycle`) | call the C library and the loader, but not under our lock |
//! | a count (`hooks`), fork and unload or exit (`lifecycle`) | take our lock and make system calls; nothing else |
//! | `clone` (`clones`) | the same, and call the loader and the real one |
//! | `__llvm_profile_…` (`interface`, `stream`) | the same, and call `malloc` or stdio where LLVM's does, but not under our lock |
//!
//! Under the lock, signals are blocked and only the kernel is called. So the holder waits for
//! nothing that the program can hold, and runs none of its code. No entry changes `errno` or the
//! signal mask, or leaves a descriptor open while the program runs.

/// Gives exported symbols hidden visibility, so that each module uses its own copy of the runtime.
macro_rules! hide {
    ($($name:ident),* $(,)?) => {
        core::arch::global_asm!($(concat!(".hidden ", stringify!($name))),*);
    };
}

mod arch;
mod clones;
mod hooks;
mod interface;
mod lifecycle;
mod queries;
mod runtimes;
mod start;
mod stream;
