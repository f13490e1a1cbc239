//! Notices *bare threads*: those that `clone` starts, and the C library does not know. They have no id
//! of their own for the checks to see, so the runtime of each module is told before the first one starts.
//!
//! Instrumented code announces those that it starts. For other code, the driver links an archive that
//! defines `clone` in a program. A weak definition here would make mold ignore a program's own function
//! of that name in an archive.

use super::{runtimes, start};
use crate::process;
use crate::process::directory::BareThreads;
use crate::sys::symbols::address_of;
use crate::sys::{elf, imports};
use core::ffi::{c_char, c_int, c_void};
use core::mem::transmute;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicUsize};

type Clone = unsafe extern "C" fn(usize, usize, c_int, usize, usize, usize, usize) -> c_int;

hide!(__pgokit_clone);

fn announce(threads: BareThreads) {
    // A bare thread may be in no state to call the C library, so all of that is done before the first.
    static ANNOUNCED: AtomicU32 = AtomicU32::new(BareThreads::None as u32);
    if ANNOUNCED.load(Acquire) >= threads as u32 {
        return;
    }
    start::start();
    runtimes::tell_all(threads);
    ANNOUNCED.fetch_max(threads as u32, Release);
}

fn runs_beside_caller(flags: c_int) -> bool {
    flags & (libc::CLONE_VM | libc::CLONE_VFORK) == libc::CLONE_VM
}

fn is_interposed() -> bool {
    address_of!("__pgokit_interposes") != 0
}

/// This is [`crate::abi::symbol::BEFORE_CLONE`].
pub(super) extern "C" fn before_clone(flags: usize, is_by_name: usize) {
    if runs_beside_caller(flags as c_int) && !(is_by_name != 0 && is_interposed()) {
        announce(BareThreads::Any);
    }
}

/// `dlsym` waits for the loader's lock, which a thread in `dlopen` may hold while it waits for us.
/// So the real function is looked up as the program starts.
#[used]
#[unsafe(link_section = ".init_array.00000")]
static AT_START: extern "C" fn() = {
    extern "C" fn look_up() {
        if is_interposed() {
            real_clone();
        }
    }
    look_up
};

/// The address of the definition in a shared library that ours hides, or zero.
fn next_clone() -> usize {
    type LookUp = unsafe extern "C" fn(*mut c_void, *const c_char) -> usize;
    let address = address_of!(anywhere "dlsym");
    // SAFETY: the address is null or that of `dlsym`, and the program's code is running.
    unsafe {
        let Some(dlsym) = transmute::<usize, Option<LookUp>>(address) else { return 0 };
        imports::preserving_errno(|| dlsym(libc::RTLD_NEXT, c"clone".as_ptr()))
    }
}

fn real_clone() -> Option<Clone> {
    // Threads that race to look it up find the same.
    static FOUND: AtomicUsize = AtomicUsize::new(0);
    if FOUND.load(Relaxed) == 0 {
        let next = if elf::is_static_program() { 0 } else { next_clone() };
        FOUND.store(if next == 0 { address_of!(anywhere "__clone") } else { next }, Relaxed);
    }
    // SAFETY: the address is null or that of the C library's function.
    unsafe { transmute::<usize, Option<Clone>>(FOUND.load(Relaxed)) }
}

/// # Safety
/// As for `clone`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __pgokit_clone(
    function: usize,
    stack: usize,
    flags: c_int,
    argument: usize,
    parent_id: usize,
    tls: usize,
    child_id: usize,
) -> c_int {
    let Some(real) = real_clone() else { return -1 };
    let loan = match (runs_beside_caller(flags), flags & libc::CLONE_SETTLS != 0) {
        (false, _) => None,
        // What a thread-local storage of the program's own making holds is unknown.
        (true, true) => {
            announce(BareThreads::Any);
            None
        }
        (true, false) => {
            announce(BareThreads::WithOwnBias);
            process::with(|process| process.lend_slot()).flatten()
        }
    };
    // SAFETY: the caller's contract.
    let result = unsafe { real(function, stack, flags, argument, parent_id, tls, child_id) };
    if let Some(loan) = loan {
        process::with(|process| process.end_loan(loan, flags, result));
    }
    // In a static musl, `__clone` returns the negated error, which this function moves to `errno`.
    type SetErrno = unsafe extern "C" fn(isize) -> isize;
    let address = address_of!("__syscall_ret");
    // SAFETY: the address is null or that of this function.
    unsafe {
        let set_errno = transmute::<usize, Option<SetErrno>>(address);
        set_errno.map_or(result, |set_errno| set_errno(result as isize) as c_int)
    }
}
