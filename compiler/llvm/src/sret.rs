//! Calls and defines C++ functions that construct their result in the caller's storage.
//!
//! The address of that storage is the hidden `sret` argument. x86-64 passes it as the first argument,
//! and AArch64 in x8, a register that carries no ordinary argument (AAPCS64, "Result return").
//! Returning a Rust struct would put it in the right place too, but Rust may then move the result,
//! and a `PreservedAnalyses` holds pointers into itself.

use std::ffi::c_void;

type Word = *mut c_void;

/// Such a function. Each of its arguments fills whole integer registers, and five at most in all.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct SretFunction(unsafe extern "C" fn());

impl SretFunction {
    /// # Safety
    /// `result` fits the function's result, and `arguments` are valid for it. It ignores any that it
    /// does not take.
    pub unsafe fn call<const N: usize>(self, result: Word, arguments: [Word; N]) {
        const { assert!(N <= 5) };
        let [a, b, c, d, e] =
            std::array::from_fn(|index| arguments.get(index).copied().unwrap_or_default());
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the caller's contract, and this is the function's signature in the ABI.
        unsafe {
            type Lowered = unsafe extern "C" fn(Word, Word, Word, Word, Word, Word);
            std::mem::transmute::<unsafe extern "C" fn(), Lowered>(self.0)(result, a, b, c, d, e);
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: the caller's contract, and the registers that a callee may change are declared.
        unsafe {
            std::arch::asm!(
                "blr {function}",
                function = in(reg) self.0,
                in("x8") result,
                in("x0") a,
                in("x1") b,
                in("x2") c,
                in("x3") d,
                in("x4") e,
                clobber_abi("C"),
            );
        }
    }
}

/// Defines `$entry` as such a function. It jumps to `$body`, an `extern "C"` function that takes the
/// `sret` pointer first and then up to five more arguments, and that returns the pointer.
macro_rules! sret_entry {
    ($(#[$attribute:meta])* fn $entry:ident => $body:path) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        unsafe extern "C" fn $entry() {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!("jmp {body}", body = sym $body);
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!(
                "mov x5, x4",
                "mov x4, x3",
                "mov x3, x2",
                "mov x2, x1",
                "mov x1, x0",
                "mov x0, x8",
                "b {body}",
                body = sym $body,
            );
        }
    };
}

pub(crate) use sret_entry;
