//! The module's constructor and destructor, and the handler for forks.

use super::stream;
use crate::abi::RUNTIME_MARK;
use crate::process::{self, Process};
use crate::sys::lock;
use crate::sys::startup::Surroundings;
use crate::sys::symbols::address_of;
use core::ffi::c_int;
use core::mem::transmute;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

// Keeps a link that asks for a profile runtime from adding LLVM's too. A program may define it.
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

#[used]
#[unsafe(link_section = ".init_array.00000")]
static BEFORE_CONSTRUCTORS: extern "C" fn() = load;

#[used]
#[unsafe(link_section = ".fini_array.00000")]
static AFTER_DESTRUCTORS: extern "C" fn() = unload;

/// Also called by whatever a library's constructor may reach before ours has run.
pub(super) extern "C" fn load() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    if HAS_RUN.swap(true, Relaxed) {
        return;
    }
    // SAFETY: constructors are running, so the C library is ready.
    let surroundings = keeping_errno(|| unsafe { Surroundings::gather() });
    if process::with(|process| process.start(surroundings)).is_some() {
        keeping_errno(|| watch_forks(surroundings.is_program));
    }
}

extern "C" fn unload() {
    if process::with(|process| process.is_automatic) == Some(true) {
        keeping_errno(stream::write);
    }
    process::with(Process::finish);
}

pub(super) fn keeping_errno<R>(action: impl FnOnce() -> R) -> R {
    // SAFETY: the C library gives each thread a valid `errno`.
    unsafe {
        let before = *libc::__errno_location();
        let result = action();
        *libc::__errno_location() = before;
        result
    }
}

/// Taking the lock is what notices the fork.
extern "C" fn in_forked_child() {
    lock::reset_if_inherited();
    process::with(|_| {});
}

/// glibc has `pthread_atfork` in an archive, which a link with `-nostdlib` has left behind when it
/// comes to us. So we call what is behind it, and `pthread_atfork` only in other C libraries. A static
/// glibc has neither unless the program can fork.
fn watch_forks(is_program: bool) {
    type Handler = Option<extern "C" fn()>;
    type Register = unsafe extern "C" fn(Handler, Handler, Handler, usize) -> c_int;
    // By this handle, glibc forgets the handler when the library is unloaded.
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
