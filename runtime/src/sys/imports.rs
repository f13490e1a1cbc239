//! The C library's symbols that the runtime needs in order to start.
//!
//! An ifunc resolver can start it while the loader is still relocating this module. So each call goes
//! through the address that [`are_relocated`] has tested, and never through the PLT.

use super::symbols::address_of;
use core::ffi::{c_char, c_int, c_ulong};
use core::hint::black_box;

unsafe extern "C" {
    static environ: *const *const c_char;
}

/// An entry of the global offset table is zero until the loader has filled it.
pub fn are_relocated() -> bool {
    let addresses = [
        libc::getauxval as *const () as usize,
        libc::__errno_location as *const () as usize,
        #[cfg(target_arch = "aarch64")]
        (libc::pthread_self as *const () as usize),
        &raw const environ as usize,
    ];
    !black_box(addresses).contains(&0)
}

/// A static program may lack `dl_iterate_phdr`.
pub fn module_iterator() -> usize {
    address_of!(anywhere "dl_iterate_phdr")
}

/// Null until the C library has been initialized, and after `clearenv`.
///
/// # Safety
/// The imports are relocated.
pub unsafe fn environment() -> *const *const c_char {
    // SAFETY: the caller's contract.
    unsafe { environ }
}

/// A value of the kernel's auxiliary vector, or zero.
///
/// # Safety
/// The C library is ready.
pub unsafe fn auxiliary(key: c_ulong) -> usize {
    // SAFETY: the caller's contract, and any key is valid.
    unsafe { black_box(libc::getauxval as unsafe extern "C" fn(_) -> _)(key) as usize }
}

/// # Safety
/// The C library is ready.
pub unsafe fn preserving_errno<R>(action: impl FnOnce() -> R) -> R {
    // SAFETY: the C library gives each thread a valid `errno`.
    unsafe {
        let errno = black_box(libc::__errno_location as unsafe extern "C" fn() -> *mut c_int)();
        let before = *errno;
        let result = action();
        *errno = before;
        result
    }
}
