//! Interposes `pthread_create`, so that a new thread's bias register is set before it runs any
//! instrumented code.

use super::lifecycle;
use crate::process::{self, Start};
use crate::sys::symbols::address_of;
use core::ffi::{c_char, c_int, c_void};
use core::mem::transmute;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

type Create = unsafe extern "C" fn(usize, usize, usize, usize) -> c_int;

/// `dlsym` waits for the loader's lock, which a thread in `dlopen` may hold while it waits for us.
/// So the real function is looked up as the program starts.
#[used]
#[unsafe(link_section = ".init_array.00000")]
static AT_START: extern "C" fn() = {
    extern "C" fn look_up() {
        real_function();
    }
    look_up
};

fn real_function() -> Option<Create> {
    type LookUp = unsafe extern "C" fn(*mut c_void, *const c_char) -> usize;
    static FOUND: AtomicUsize = AtomicUsize::new(0);
    if FOUND.load(Relaxed) == 0 {
        // Only a static C library has it under this name.
        let mut address = address_of!("__pthread_create");
        let dlsym = address_of!(anywhere "dlsym");
        // SAFETY: the address is null or that of `dlsym`.
        let look_up = unsafe { transmute::<usize, Option<LookUp>>(dlsym) };
        for scope in [libc::RTLD_NEXT, libc::RTLD_DEFAULT] {
            if let (0, Some(look_up)) = (address, look_up) {
                let name = c"pthread_create".as_ptr();
                // SAFETY: the name is a C string.
                address = lifecycle::preserving_errno(|| unsafe { look_up(scope, name) });
            }
        }
        FOUND.store(address, Relaxed);
    }
    // SAFETY: the address is null or that of the next `pthread_create`.
    unsafe { transmute::<usize, Option<Create>>(FOUND.load(Relaxed)) }
}

/// # Safety
/// As for `pthread_create`.
pub(super) unsafe extern "C" fn create(
    thread: usize,
    attributes: usize,
    function: usize,
    argument: usize,
) -> c_int {
    unsafe extern "C" {
        /// Calls [`enter`] with its argument, and jumps to what that returns.
        fn __pgokit_start_thread();
    }
    let Some(create) = real_function() else { return libc::ENOSYS };
    lifecycle::load();
    let start = Start { function, argument };
    let Some(slot) = process::with(|process| process.prepare_thread(start)).flatten() else {
        // SAFETY: the caller's contract.
        return unsafe { create(thread, attributes, function, argument) };
    };
    let first_function = __pgokit_start_thread as *const () as usize;
    // SAFETY: the caller's contract, and our first function takes the slot's index.
    let error = unsafe { create(thread, attributes, first_function, slot) };
    if error != 0 {
        process::with(|process| process.cancel_thread(slot));
    }
    error
}

pub(super) extern "C" fn enter(slot: usize) -> Start {
    let start = process::with(|process| process.enter_thread(slot)).flatten();
    start.expect("a new thread holds no lock, and its slot waits for it")
}
