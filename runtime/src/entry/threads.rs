//! Stands in for the functions that start threads. The driver links an archive that defines their own
//! names. A weak definition here would make mold ignore a program's own function in an archive.
//!
//! A library's constructor may start a thread that counts in the program, so each of them first runs
//! the runtime's own constructor. A thread from `clone` also needs to be given its counters, because
//! it has no id of its own for the checks to see.

use super::lifecycle;
use crate::abi::DIRECTORY_NOTE;
use crate::process;
use crate::sys::elf;
use crate::sys::symbols::address_of;
use core::ffi::{CStr, c_char, c_int, c_void};
use core::mem::transmute;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

type Create = unsafe extern "C" fn(usize, usize, usize, usize) -> c_int;
type Clone = unsafe extern "C" fn(usize, usize, c_int, usize, usize, usize, usize) -> c_int;

hide!(__pgokit_pthread_create, __pgokit_thrd_create, __pgokit_clone);

// The results of `thrd_create`, which are the same in glibc and musl.
const THRD_SUCCESS: c_int = 0;
const THRD_ERROR: c_int = 2;
const THRD_NOMEM: c_int = 3;

/// `dlsym` waits for the loader's lock, which a thread in `dlopen` may hold while it waits for us.
/// So the real functions are looked up as the program starts, if it has [`crate::abi::symbol::INTERPOSES`].
#[used]
#[unsafe(link_section = ".init_array.00000")]
static AT_START: extern "C" fn() = {
    extern "C" fn look_up() {
        if address_of!("__pgokit_interposes") != 0 {
            real_create();
            real_clone();
        }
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

fn real_clone() -> Option<Clone> {
    static FOUND: Cached = Cached::new();
    let address = FOUND.get(|| match static_create() {
        0 => next_definition(c"clone"),
        _ => address_of!(anywhere "__clone"),
    });
    // SAFETY: the address is null or that of the C library's function.
    unsafe { transmute::<usize, Option<Clone>>(address) }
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

/// # Safety
/// As for `pthread_create`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __pgokit_pthread_create(
    thread: usize,
    attributes: usize,
    function: usize,
    argument: usize,
) -> c_int {
    let Some(create) = real_create() else { return libc::ENOSYS };
    lifecycle::load();
    // SAFETY: the caller's contract.
    unsafe { create(thread, attributes, function, argument) }
}

/// The C library's own `thrd_create` does not go through our `pthread_create`.
///
/// # Safety
/// As for `thrd_create`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __pgokit_thrd_create(
    thread: usize,
    function: usize,
    argument: usize,
) -> c_int {
    // SAFETY: the caller's contract. In glibc and musl a `thrd_t` is a `pthread_t`, and `thrd_join` takes
    // the low half of the thread's result.
    match unsafe { __pgokit_pthread_create(thread, 0, function, argument) } {
        0 => THRD_SUCCESS,
        libc::ENOMEM => THRD_NOMEM,
        _ => THRD_ERROR,
    }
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
    let runs_beside_caller = flags & (libc::CLONE_VM | libc::CLONE_VFORK) == libc::CLONE_VM;
    let loan = runs_beside_caller.then(|| {
        lifecycle::load();
        let has_lookups = elf::any_module_has_note(DIRECTORY_NOTE);
        process::with(|process| process.before_clone(flags, has_lookups)).flatten()
    });
    // SAFETY: the caller's contract.
    let result = unsafe { real(function, stack, flags, argument, parent_id, tls, child_id) };
    if let Some(loan) = loan.flatten() {
        process::with(|process| process.after_clone(loan, flags, result));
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
