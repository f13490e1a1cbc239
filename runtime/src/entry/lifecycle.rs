//! The module's constructor and destructor, and the handler for forks.

use super::{hooks, start, stream};
use crate::abi::RUNTIME_MARK;
use crate::process::{self, Process};
use crate::sys::imports::preserving_errno;
use crate::sys::symbols::address_of;
use crate::sys::{lock, memory};
use core::ffi::c_int;
use core::mem::transmute;

// Defining this symbol keeps the linker from pulling in LLVM's runtime as well. It is weak because
// a program may define it too.
core::arch::global_asm!(
    r#"
    .section .rodata.__llvm_profile_runtime, "a", %progbits
    .balign 4
    .weak __llvm_profile_runtime
    .hidden __llvm_profile_runtime
    .type __llvm_profile_runtime, %object
__llvm_profile_runtime:
    .4byte {mark}
    .size __llvm_profile_runtime, 4
    .text
    "#,
    mark = const RUNTIME_MARK,
);

/// This is [`crate::abi::symbol::ONLY_IN_EXECUTABLES`].
#[cfg(feature = "executable")]
#[unsafe(no_mangle)]
static __pgokit_compile_shared_libraries_with_fPIC: u8 = 0;
#[cfg(feature = "executable")]
hide!(__pgokit_compile_shared_libraries_with_fPIC);

#[used]
#[unsafe(link_section = ".init_array.00000")]
static BEFORE_CONSTRUCTORS: extern "C" fn() = load;

#[used]
#[unsafe(link_section = ".fini_array.00000")]
static AFTER_DESTRUCTORS: extern "C" fn() = unload;

extern "C" fn load() {
    let has_started_early = start::has_started();
    start::start();
    let is_program = process::with(|process| {
        if has_started_early {
            process.complete_early_start();
        }
        process.startup.is_some_and(|it| it.is_program)
    });
    if let Some(is_program) = is_program {
        // SAFETY: constructors are running, so the C library is ready.
        unsafe { preserving_errno(|| register_fork_handler(is_program)) };
    }
}

extern "C" fn unload() {
    if process::with(|process| process.is_automatic) == Some(true) {
        // SAFETY: destructors are running, so the C library is ready.
        unsafe { preserving_errno(stream::write) };
    }
    process::with(Process::finish);
    if process::with(|process| process.startup.is_some_and(|it| !it.is_program)) == Some(true) {
        process::take(|process| {
            hooks::forget_module();
            // SAFETY: `release` passes on only what nothing can reach any more.
            process.release(|pages| unsafe { memory::unmap(pages) });
        });
    }
}

/// Taking the lock detects the fork, and gives the child its own segments.
extern "C" fn in_forked_child() {
    lock::reset_if_inherited();
    process::with(|_| {});
}

/// Registers the fork handler. glibc defines `pthread_atfork` in `libc_nonshared.a`, which a link
/// with `-nostdlib` has already searched by the time it reaches the runtime. So we call the
/// underlying `__register_atfork`, and use `pthread_atfork` only with other C libraries. A static
/// glibc has neither unless the program can fork.
fn register_fork_handler(is_program: bool) {
    type Handler = Option<extern "C" fn()>;
    type Register = unsafe extern "C" fn(Handler, Handler, Handler, usize) -> c_int;
    // glibc uses this handle to unregister the handler when the library is unloaded.
    let handle = address_of!("__dso_handle");
    let register = match address_of!(anywhere "__register_atfork") {
        0 => address_of!(anywhere "pthread_atfork"),
        _ if handle == 0 && !is_program => 0,
        glibcs => glibcs,
    };
    // SAFETY: the address is null or that of such a function, which may ignore the handle.
    unsafe {
        if let Some(register) = transmute::<usize, Option<Register>>(register) {
            register(None, None, Some(in_forked_child), if is_program { 0 } else { handle });
        }
    }
}
