//! The hooks that instrumented code calls. The lock is taken only for a thread's first count, and
//! for the first value that it records in each function.

use super::start;
use crate::abi::{self, AddressSite, SizeSite};
use crate::layout::{Module, site, tables};
use crate::process::directory::{self, DIRECTORY};
use crate::process::{self, Process};
use crate::sys::memory::{Word, Words};
use crate::sys::{startup, task};
use core::ptr::{from_ref, null_mut};
use core::slice::from_raw_parts;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use pgokit_raw_format::ProfileData;
use pgokit_raw_format::values::ValueKind;

hide!(
    __pgokit_size_words,
    __llvm_profile_instrument_target,
    __llvm_profile_instrument_target_value,
    __llvm_profile_instrument_memop,
    __llvm_profile_set_timestamp,
);

core::arch::global_asm!(
    ".globl __pgokit_thread_directory",
    ".hidden __pgokit_thread_directory",
    ".set __pgokit_thread_directory, {}",
    sym DIRECTORY,
);

#[unsafe(no_mangle)]
static __pgokit_size_words: [u8; abi::LARGEST_SIZE as usize + 1] = {
    let (mut words, mut size) = ([0; _], 0);
    while size <= abi::LARGEST_SIZE {
        words[size as usize] = abi::size_word(size) as u8;
        size += 1;
    }
    words
};

/// A dummy table for the sites whose tables could not be allocated, so that they do not retry.
static DUMMY_TABLE: [AtomicU64; site::table_words(ValueKind::CallTarget)] =
    [const { AtomicU64::new(0) }; _];

/// Returns the bias of a thread that is not found in its home slot of the directory.
pub(super) extern "C" fn find_bias() -> usize {
    let Some(thread) = this_thread() else { return 0 };
    directory::bias_of(thread).or_else(|| process::with(Process::adopt_this_thread)).unwrap_or(0)
}

/// `None` if it is too early to start the runtime, or too late to count.
fn this_thread() -> Option<u32> {
    start::start_if_possible();
    // SAFETY: the offset is known only once the C library has set up its first thread.
    let stored = |offset| unsafe { startup::id_at(offset) };
    directory::is_open().then(|| directory::id_offset().map_or_else(task::thread_id, stored))
}

/// Some threads come here from every check, and must not take the lock each time.
#[cfg(target_arch = "x86_64")]
pub(super) extern "C" fn adopt_thread() {
    use crate::sys::arch::bias_in_register;
    static IS_REGISTER_STUCK: AtomicBool = AtomicBool::new(false);
    let Some(thread) = this_thread() else { return };
    let is_settled = |bias| bias == bias_in_register() || IS_REGISTER_STUCK.load(Relaxed);
    if !directory::bias_of(thread).is_some_and(is_settled)
        && let Some(bias) = process::with(Process::adopt_this_thread)
    {
        IS_REGISTER_STUCK.fetch_or(bias != bias_in_register(), Relaxed);
    }
}

/// Allocates the tables of `record`'s function, and returns the address of the one for the site
/// whose field is `table`.
#[cold]
#[inline(never)]
fn open(table: &AtomicU64, record: &ProfileData) -> u64 {
    process::with(|process| process.open_tables(record, Some(from_ref(table).addr())));
    let dummy = DUMMY_TABLE.as_ptr() as u64;
    table.compare_exchange(0, dummy, Relaxed, Relaxed).map_or_else(|opened| opened, |_| dummy)
}

pub(super) extern "C" fn open_table(site: &SizeSite, record: &ProfileData) -> u64 {
    open(&site.table, record)
}

fn table_of(site: &AddressSite, record: &ProfileData) -> &'static Words {
    let start = match site.table.get() {
        0 => open(&site.table, record),
        start => start,
    };
    // SAFETY: only we set the field, and always to a table, which stays mapped.
    unsafe { from_raw_parts(start as *const _, site::table_words(ValueKind::CallTarget)) }
}

pub(super) extern "C" fn count_address(address: u64, site: &AddressSite, record: &ProfileData) {
    site::count_and_cache(site, table_of(site, record), address);
}

pub(super) extern "C" fn count_address_atomically(
    address: u64,
    site: &AddressSite,
    record: &ProfileData,
) {
    let table = table_of(site, record);
    if let Some(count) = site::count_of(table, ValueKind::CallTarget, site::offset_of(address)) {
        count.fetch_add(1, Relaxed);
    }
}

/// Lets [`llvm_value_data`] work without the lock.
static MODULE: AtomicPtr<Module> = AtomicPtr::new(null_mut());

/// Must be called before the module's tables are unmapped.
pub(super) fn forget_module() {
    MODULE.store(null_mut(), Release);
}

/// Returns the address of the value data of a function that LLVM's own pass instrumented,
/// allocating it on first use.
fn llvm_value_data(record: &ProfileData) -> Option<usize> {
    /// Stored in place of an address if the allocation failed.
    const REFUSED: u64 = 1;
    static IS_IDLE: AtomicBool = AtomicBool::new(false);
    let word = || {
        // SAFETY: the pointer is null or that of the module, which never changes or goes.
        let module = unsafe { MODULE.load(Acquire).as_ref() }?;
        module.llvm_value_data.get(module.all_records.element_offset(record)?)
    };
    if word().is_none_or(|word| word.get() == 0) && !IS_IDLE.load(Relaxed) {
        let opened = process::with(|process| {
            MODULE.store(from_ref(process.module).cast_mut(), Release);
            process.open_tables(record, None);
            word().map(|word| word.compare_exchange(0, REFUSED, Relaxed, Relaxed));
        });
        IS_IDLE.store(opened.is_none() && MODULE.load(Relaxed).is_null(), Relaxed);
    }
    let address = word()?.get();
    (address > REFUSED).then_some(address as usize)
}

/// LLVM's pass calls this at each value site. `index` numbers the function's sites across all
/// kinds.
#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_instrument_target_value(
    value: u64,
    record: &ProfileData,
    index: u32,
    step: u64,
) {
    let Some(data) = llvm_value_data(record) else { return };
    let mut index = index as usize;
    for (kind, count) in record.sites.kinds() {
        if index >= count {
            index -= count;
            continue;
        }
        let start = data + 8 * tables::site_offset(record.sites, kind, index);
        // SAFETY: the function's value data has a table for each of its sites, and stays mapped.
        let table = unsafe { from_raw_parts(start as *const _, site::table_words(kind)) };
        let value = if kind == ValueKind::MemorySize { value } else { site::offset_of(value) };
        if let Some(count) = site::count_of(table, kind, value) {
            count.set(count.get().wrapping_add(step));
        }
        return;
    }
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_instrument_target(target: u64, record: &ProfileData, index: u32) {
    __llvm_profile_instrument_target_value(target, record, index, 1);
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_instrument_memop(size: u64, record: &ProfileData, index: u32) {
    __llvm_profile_instrument_target_value(size, record, index, 1);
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
