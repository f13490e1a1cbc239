//! The `__llvm_profile_*` functions by which a program controls LLVM's runtime, as declared in
//! compiler-rt's `instr_prof_interface.h` and `InstrProfiling.h`. `docs/runtime.md` says what each
//! does here.

use super::{start, stream};
use crate::layout::{compact, import};
use crate::process::{self, Process, Stream};
use crate::sys::Result;
use crate::sys::imports::preserving_errno;
use crate::sys::startup::text_at;
use crate::sys::symbols::address_of;
use crate::sys::text::{self, folder_of};
use core::ffi::{c_char, c_int, c_uint};
use core::slice::{from_raw_parts, from_raw_parts_mut};

hide!(
    __llvm_profile_check_compatibility,
    __llvm_profile_dump,
    __llvm_profile_get_dir_mode,
    __llvm_profile_get_filename,
    __llvm_profile_get_path_prefix,
    __llvm_profile_get_size_for_buffer,
    __llvm_profile_get_size_for_buffer_internal,
    __llvm_profile_initialize,
    __llvm_profile_initialize_file,
    __llvm_profile_is_continuous_mode_enabled,
    __llvm_profile_merge_from_buffer,
    __llvm_profile_recursive_mkdir,
    __llvm_profile_register_write_file_atexit,
    __llvm_profile_reset_counters,
    __llvm_profile_set_dir_mode,
    __llvm_profile_set_dumped,
    __llvm_profile_set_file_object,
    __llvm_profile_set_filename,
    __llvm_profile_write_buffer,
    __llvm_profile_write_buffer_internal,
    __llvm_profile_write_file,
);

/// Like [`process::with`], but starts the runtime first if need be: a library's constructor may
/// call into the program before our constructor has run.
fn with_started<R>(action: impl FnOnce(&mut Process) -> R) -> Option<R> {
    start::start();
    process::with(action)
}

fn status(result: Option<Result<()>>) -> c_int {
    if result == Some(Ok(())) { 0 } else { -1 }
}

/// # Safety
/// `pattern` is null or a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn __llvm_profile_set_filename(pattern: *const c_char) {
    // SAFETY: the caller's contract.
    let pattern = unsafe { text_at(pattern) };
    with_started(|process| process.set_file_name((!pattern.is_empty()).then_some(pattern)));
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_initialize_file() {
    with_started(Process::update_file_name);
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_register_write_file_atexit() -> c_int {
    with_started(Process::save_automatically);
    0
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_initialize() {
    __llvm_profile_initialize_file();
    __llvm_profile_register_write_file_atexit();
}

/// The caller may free the name.
#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_get_filename() -> *const c_char {
    // SAFETY: any size may be asked for.
    let copy = unsafe { preserving_errno(|| libc::calloc(text::CAPACITY + 1, 1)) }.cast::<u8>();
    if copy.is_null() {
        return c"".as_ptr();
    }
    with_started(|process| {
        let name = process.file.name();
        // SAFETY: the copy has room for any text, and a zero.
        unsafe { copy.copy_from_nonoverlapping(name.as_ptr(), name.len()) };
    });
    copy.cast()
}

/// The string stays valid until the next call.
#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_get_path_prefix() -> *const c_char {
    let prefix = with_started(|process| {
        let prefix = process.prefix.clear().push(folder_of(process.file.name()));
        prefix.as_path().unwrap_or_default().as_ptr()
    });
    prefix.unwrap_or(c"".as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_set_dir_mode(mode: c_uint) {
    process::with(|process| process.file.folder_mode = mode);
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_get_dir_mode() -> c_uint {
    process::with(|process| process.file.folder_mode).unwrap_or(0)
}

/// Makes the folders that lead to `path`.
///
/// # Safety
/// `path` is null or a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn __llvm_profile_recursive_mkdir(path: *const c_char) {
    // SAFETY: the caller's contract.
    let path = unsafe { text_at(path) };
    process::with(|process| process.file.create_folders_for(path));
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_is_continuous_mode_enabled() -> c_int {
    (with_started(|process| process.file.is_continuous()) == Some(true)).into()
}

/// # Safety
/// `file` is null, or a stream that stays open until it is replaced or the profile is written.
#[unsafe(no_mangle)]
unsafe extern "C" fn __llvm_profile_set_file_object(file: *mut libc::FILE, merges: c_int) -> c_int {
    let stream =
        (!file.is_null()).then_some(Stream { address: file as usize, merges: merges != 0 });
    // SAFETY: the caller's contract.
    let merged = stream.filter(|it| it.merges).map(|it| unsafe { stream::descriptor_of(it) });
    -status(with_started(|process| match merged {
        Some(file) if process.continue_in(&file) => Ok(()),
        _ => process.set_stream(stream),
    }))
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_reset_counters() {
    process::with(Process::reset);
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_write_file() -> c_int {
    // SAFETY: the program cannot use this interface before the C library is ready.
    status(unsafe { preserving_errno(stream::write) }.or_else(|| with_started(Process::commit)))
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_dump() -> c_int {
    match __llvm_profile_write_file() {
        0 => status(process::with(Process::stop)),
        failure => failure,
    }
}

/// Discards the counts that have not been written, and stops saving new ones.
#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_set_dumped() {
    with_started(|process| {
        if !process.is_dumped {
            process.reset();
            let _nothing_is_to_be_kept = process.stop();
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_get_size_for_buffer() -> u64 {
    process::with(|process| compact::bytes(process.module) as u64).unwrap_or(0)
}

/// # Safety
/// `buffer` has the size that `__llvm_profile_get_size_for_buffer` gives.
#[unsafe(no_mangle)]
unsafe extern "C" fn __llvm_profile_write_buffer(buffer: *mut u8) -> c_int {
    let serialized = process::with(|process| (process.module, process.serialize()));
    let Some((module, Ok(segment))) = serialized else { return -1 };
    // SAFETY: the caller's contract.
    compact::write(module, &segment, unsafe { from_raw_parts_mut(buffer, compact::bytes(module)) });
    0
}

/// The parameters are the bounds of sections, which must be this module's.
#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_get_size_for_buffer_internal() -> u64 {
    __llvm_profile_get_size_for_buffer()
}

/// # Safety
/// As for `__llvm_profile_write_buffer`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __llvm_profile_write_buffer_internal(
    buffer: *mut u8,
    records: usize,
) -> c_int {
    if records != address_of!("__start___llvm_prf_data") {
        return -1;
    }
    // SAFETY: the caller's contract.
    unsafe { __llvm_profile_write_buffer(buffer) }
}

/// # Safety
/// `start` is null, or that many bytes can be read there for `'a`.
unsafe fn bytes_at<'a>(start: *const u8, length: u64) -> &'a [u8] {
    // SAFETY: the caller's contract.
    if start.is_null() { &[] } else { unsafe { from_raw_parts(start, length as usize) } }
}

/// # Safety
/// As for [`bytes_at`].
#[unsafe(no_mangle)]
unsafe extern "C" fn __llvm_profile_check_compatibility(profile: *const u8, length: u64) -> c_int {
    // SAFETY: the caller's contract.
    let profile = unsafe { bytes_at(profile, length) };
    let module = process::with(|process| process.module);
    module.is_none_or(|module| !import::is_compatible(module, profile)).into()
}

/// # Safety
/// As for [`bytes_at`].
#[unsafe(no_mangle)]
unsafe extern "C" fn __llvm_profile_merge_from_buffer(profile: *const u8, length: u64) -> c_int {
    // SAFETY: the caller's contract.
    let profile = unsafe { bytes_at(profile, length) };
    let added = process::with(|process| {
        let own = process.own_slot().unwrap_or(0);
        import::add(profile, process.slots[own].storage.counts)
    });
    (added != Some(true)).into()
}
