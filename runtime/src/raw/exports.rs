//! The functions that programs, instrumented code and the C library call.

use super::memory::{Word, Words};
use super::sections::Record;
use super::x86_64;
use crate::process::{PROCESS, Process};
use crate::threads::Start;
use crate::{abi, values};
use core::ffi::{CStr, c_char, c_int};
use core::slice::from_raw_parts;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

// Every module keeps its own runtime.
core::arch::global_asm!(
    r#"
    .irp name, runtime, set_filename, reset_counters, dump, write_file, get_size_for_buffer
    .hidden __llvm_profile_\name
    .endr
    .irp name, write_buffer, instrument_target, instrument_memop, set_timestamp
    .hidden __llvm_profile_\name
    .endr
    .hidden __pgokit_size_slots, __pgokit_bias_offset
    "#
);

/// Keeps a link that asks for a profile runtime from adding LLVM's too.
#[unsafe(no_mangle)]
static __llvm_profile_runtime: c_int = 0;

#[unsafe(no_mangle)]
static __pgokit_size_slots: [u8; 514] = {
    let mut slots = [0; 514];
    let mut size = 0;
    while size < slots.len() {
        slots[size] = 2 * abi::size_range(size as u64) as u8;
        size += 1;
    }
    slots
};

#[used]
#[unsafe(link_section = ".init_array.00000")]
static BEFORE_CONSTRUCTORS: extern "C" fn() = start;

#[used]
#[unsafe(link_section = ".fini_array.00000")]
static AFTER_DESTRUCTORS: extern "C" fn() = finish;

extern "C" fn start() {
    unsafe extern "C" fn before_fork() {
        PROCESS.hold_across_fork();
    }
    unsafe extern "C" fn in_parent() {
        PROCESS.release_after_fork(|_| {});
    }
    unsafe extern "C" fn in_child() {
        PROCESS.release_after_fork(Process::leave_parent);
    }
    let started = PROCESS.with(Process::start);
    if started == Some(true) {
        // SAFETY: the handlers take no arguments, and glibc forgets them when we are unloaded.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
    }
}

extern "C" fn finish() {
    with_process(&mut |process| {
        process.finish();
        0
    });
}

/// Gives -1 if nothing is being counted.
#[inline(never)]
fn with_process(action: &mut dyn FnMut(&mut Process) -> isize) -> isize {
    PROCESS.with(|process| process.if_counting().map(action)).flatten().unwrap_or(-1)
}

/// # Safety
/// `pattern` is null or a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn __llvm_profile_set_filename(pattern: *const c_char) {
    // SAFETY: the caller's contract.
    let pattern = (!pattern.is_null()).then(|| unsafe { CStr::from_ptr(pattern) }.to_bytes());
    with_process(&mut |process| {
        process.move_to(pattern.filter(|pattern| !pattern.is_empty()));
        0
    });
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_reset_counters() {
    with_process(&mut |process| {
        process.reset();
        0
    });
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_write_file() -> c_int {
    with_process(&mut |process| isize::from(process.commit()) - 1) as c_int
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_dump() -> c_int {
    with_process(&mut |process| isize::from(process.dump()) - 1) as c_int
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_get_size_for_buffer() -> u64 {
    with_process(&mut |process| process.profile_bytes() as isize).max(0) as u64
}

/// # Safety
/// `buffer` has the size that `__llvm_profile_get_size_for_buffer` gives.
#[unsafe(no_mangle)]
unsafe extern "C" fn __llvm_profile_write_buffer(buffer: *mut u8) -> c_int {
    let copy = |profile: &Words| {
        // SAFETY: the caller's contract.
        unsafe { buffer.copy_from_nonoverlapping(profile.as_ptr().cast(), size_of_val(profile)) }
    };
    with_process(&mut |process| isize::from(process.show_profile(copy).is_ok()) - 1) as c_int
}

/// What stock objects call at a site that sees addresses. `site` counts through all kinds.
#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_instrument_target(value: u64, record: &Record, site: u32) {
    let (mut kind, mut site) = (abi::CALLS, site as usize);
    while kind < abi::VTABLES && site >= record.sites.of_kind(kind) {
        site -= record.sites.of_kind(kind);
        kind += 1;
    }
    if values::is_ready() && site < record.sites.of_kind(kind) {
        let start = record.table.get() as usize + 8 * record.sites.site_offset(kind, site);
        // SAFETY: only stock code calls this, and once values are ready, each of its records has
        // the address of a table that holds all its sites.
        values::count_plainly(kind, unsafe { site_at(start, kind) }, value);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_instrument_memop(size: u64, record: &Record, site: u32) {
    __llvm_profile_instrument_target(size, record, site);
}

/// # Safety
/// `probe` points to eight bytes among the counters.
#[unsafe(no_mangle)]
unsafe extern "C" fn __llvm_profile_set_timestamp(probe: *mut u64) {
    static CLOCK: AtomicU64 = AtomicU64::new(0);
    // SAFETY: the caller's contract.
    unsafe {
        if matches!(probe.read_unaligned(), 0 | u64::MAX) {
            probe.write_unaligned(CLOCK.fetch_add(1, Relaxed) + 1);
        }
    }
}

/// # Safety
/// A site of this kind starts at the address.
unsafe fn site_at(start: usize, kind: usize) -> &'static Words {
    // SAFETY: the caller's contract.
    unsafe { from_raw_parts(start as *const _, 2 * abi::entries(kind)) }
}

/// # Safety
/// `site` is a call site's table, and `cache` is its cache in the same thread's storage.
pub(super) unsafe extern "C" fn count_target(target: u64, site: usize, cache: &[AtomicU64; 2]) {
    // SAFETY: the caller's contract.
    let site = unsafe { site_at(site, abi::CALLS) };
    values::count_cached(site, target, cache);
}

/// # Safety
/// `site` is a call site's table.
pub(super) unsafe extern "C" fn count_target_atomic(target: u64, site: usize) {
    // SAFETY: the caller's contract.
    values::count_atomically(unsafe { site_at(site, abi::CALLS) }, target);
}

pub(super) extern "C" fn find_bias() -> usize {
    // Thread-local storage may not work before we start, as in an ifunc resolver.
    if !values::is_ready() {
        return 1;
    }
    let known = x86_64::thread_bias().or_else(|| {
        PROCESS.with(|process| process.if_counting().map(Process::adopt_this_thread)).flatten()
    });
    known.unwrap_or(0) + 1
}

pub(super) extern "C" fn enter_thread(storage: usize) -> Start {
    let start = PROCESS.with(|process| process.if_counting()?.enter_thread(storage));
    start.flatten().unwrap_or_default()
}

/// # Safety
/// As for `pthread_create`.
#[cfg(feature = "executable")]
pub(super) unsafe extern "C" fn create_thread(
    thread: usize,
    attributes: usize,
    function: usize,
    argument: usize,
) -> c_int {
    type Create = unsafe extern "C" fn(usize, usize, usize, usize) -> c_int;
    unsafe extern "C" {
        fn __pgokit_start_thread();
    }
    let mut real = x86_64::static_thread_creator();
    for scope in [libc::RTLD_NEXT, libc::RTLD_DEFAULT] {
        if real == 0 {
            // SAFETY: the name is a C string.
            real = unsafe { libc::dlsym(scope, c"pthread_create".as_ptr()) } as usize;
        }
    }
    // SAFETY: the address is null or that of the next `pthread_create`.
    let Some(create) = (unsafe { core::mem::transmute::<usize, Option<Create>>(real) }) else {
        return libc::ENOSYS;
    };
    // A shared library's constructor may start threads before ours has run.
    start();
    let prepared =
        PROCESS.with(|process| process.if_counting()?.prepare_thread(Start { function, argument }));
    let Some(storage) = prepared.flatten() else {
        // SAFETY: the caller's contract.
        return unsafe { create(thread, attributes, function, argument) };
    };
    // SAFETY: the caller's contract, and our first function takes the storage's index.
    let error =
        unsafe { create(thread, attributes, __pgokit_start_thread as *const () as usize, storage) };
    if error != 0 {
        PROCESS.with(|process| process.if_counting().map(|process| process.cancel_thread(storage)));
    }
    error
}
