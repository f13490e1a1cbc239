//! Helpers for text and lists that LLVM owns.

use std::ffi::c_char;

/// `llvm::StringRef` and `llvm::ArrayRef`, which are passed by value.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Slice<T> {
    pub start: *const T,
    pub length: usize,
}

impl<T> From<&[T]> for Slice<T> {
    fn from(items: &[T]) -> Self {
        Self { start: items.as_ptr(), length: items.len() }
    }
}

/// Copies text that LLVM owns.
///
/// # Safety
/// `text` is null or points to `length` readable bytes.
pub unsafe fn copy_text(text: *const c_char, length: usize) -> Vec<u8> {
    if text.is_null() {
        return Vec::new();
    }
    // SAFETY: the caller's contract.
    unsafe { std::slice::from_raw_parts(text.cast::<u8>(), length) }.to_vec()
}

/// Walks one of LLVM's linked lists, which end in null.
pub fn walk<T>(first: *mut T, next: impl Fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let present = |node: *mut T| (!node.is_null()).then_some(node);
    std::iter::successors(present(first), move |&node| present(next(node)))
}
