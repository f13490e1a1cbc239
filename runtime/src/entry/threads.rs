//! Interposes `pthread_create` and `thrd_create`, so that a new thread's bias register is set even if
//! it enters instrumented code past the checks, as it does when it resumes a fiber.

use super::lifecycle;
use crate::process::{self, Start};
use crate::sys::symbols::{address_of, base, module_at};
use core::ffi::{CStr, c_char, c_int, c_void};
use core::mem::transmute;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

type Create = unsafe extern "C" fn(usize, usize, usize, usize) -> c_int;
type CreateC11 = unsafe extern "C" fn(usize, usize, usize) -> c_int;

// The results of `thrd_create`, which are the same in glibc and musl.
const THRD_SUCCESS: c_int = 0;
const THRD_ERROR: c_int = 2;
const THRD_NOMEM: c_int = 3;

/// `dlsym` waits for the loader's lock, which a thread in `dlopen` may hold while it waits for us.
/// So the real functions are looked up as the program starts.
#[used]
#[unsafe(link_section = ".init_array.00000")]
static AT_START: extern "C" fn() = {
    extern "C" fn look_up() {
        real_create();
        foreign_create_c11();
    }
    look_up
};

/// An address that is looked up once. Threads that race to do so find the same.
struct Cached(AtomicUsize);

impl Cached {
    const UNKNOWN: usize = usize::MAX;

    const fn new() -> Self {
        Self(AtomicUsize::new(Self::UNKNOWN))
    }

    fn get(&self, look_up: impl FnOnce() -> usize) -> usize {
        if self.0.load(Relaxed) == Self::UNKNOWN {
            self.0.store(lifecycle::preserving_errno(look_up), Relaxed);
        }
        self.0.load(Relaxed)
    }
}

/// The C library's `pthread_create` in a static program, and otherwise zero.
fn static_create() -> usize {
    address_of!("__pthread_create")
}

/// The address of the definition in a shared library that ours hides, or zero.
fn next_definition(name: &CStr) -> usize {
    type LookUp = unsafe extern "C" fn(*mut c_void, *const c_char) -> usize;
    let address = address_of!(anywhere "dlsym");
    // SAFETY: the address is null or that of `dlsym`.
    let dlsym = unsafe { transmute::<usize, Option<LookUp>>(address) };
    let (Some(dlsym), 0) = (dlsym, static_create()) else { return 0 };
    // SAFETY: the name is a C string.
    let look_up = |scope| unsafe { dlsym(scope, name.as_ptr()) };
    [libc::RTLD_NEXT, libc::RTLD_DEFAULT].into_iter().map(look_up).find(|&it| it != 0).unwrap_or(0)
}

fn real_create() -> Option<Create> {
    static FOUND: Cached = Cached::new();
    let address = FOUND.get(|| match static_create() {
        0 => next_definition(c"pthread_create"),
        own => own,
    });
    // SAFETY: the address is null or that of the next `pthread_create`.
    unsafe { transmute::<usize, Option<Create>>(address) }
}

/// The `thrd_create` that ours hides, if it is that of a portability library such as TinyCThread. Those
/// have results of their own, and call our `pthread_create`.
fn foreign_create_c11() -> Option<CreateC11> {
    static FOUND: Cached = Cached::new();
    let address = FOUND.get(|| {
        let next = next_definition(c"thrd_create");
        let c_library = module_at(next_definition(c"pthread_create")).dli_fbase as usize;
        let is_foreign = ![c_library, base()].contains(&(module_at(next).dli_fbase as usize));
        if is_foreign { next } else { 0 }
    });
    // SAFETY: the address is null or that of a `thrd_create`.
    unsafe { transmute::<usize, Option<CreateC11>>(address) }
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
    let Some(create) = real_create() else { return libc::ENOSYS };
    lifecycle::load();
    let start = Start { function, argument };
    let Some(ticket) = process::with(|process| process.deposit_start(start)).flatten() else {
        // SAFETY: the caller's contract.
        return unsafe { create(thread, attributes, function, argument) };
    };
    let first_function = __pgokit_start_thread as *const () as usize;
    // SAFETY: the caller's contract, and our first function takes the ticket.
    let error = unsafe { create(thread, attributes, first_function, ticket) };
    if error != 0 {
        process::with(|process| process.withdraw_start(ticket));
    }
    error
}

/// The C library's own `thrd_create` does not go through our `pthread_create`.
///
/// # Safety
/// As for `thrd_create`.
pub(super) unsafe extern "C" fn create_c11(
    thread: usize,
    function: usize,
    argument: usize,
) -> c_int {
    if let Some(foreign) = foreign_create_c11() {
        // SAFETY: the caller's contract.
        return unsafe { foreign(thread, function, argument) };
    }
    // SAFETY: the caller's contract. In glibc and musl a `thrd_t` is a `pthread_t`, and `thrd_join` takes
    // the low half of the thread's result.
    match unsafe { create(thread, 0, function, argument) } {
        0 => THRD_SUCCESS,
        libc::ENOMEM => THRD_NOMEM,
        _ => THRD_ERROR,
    }
}

pub(super) extern "C" fn enter(ticket: usize) -> Start {
    let start = process::with(|process| process.enter_thread(ticket)).flatten();
    start.expect("a new thread holds no lock, and its start routine waits for it")
}
