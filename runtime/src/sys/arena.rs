//! A bump allocator for the runtime's few long-lived values. It is a static, so it is freed when
//! the module is unloaded.

use super::call::{Errno, Result};
use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const BYTES: usize = 24 << 10;
const ALIGNMENT: usize = 16;

#[repr(C, align(16))]
struct Arena(UnsafeCell<[u8; BYTES]>);

// SAFETY: `take` gives each part away once.
unsafe impl Sync for Arena {}

static ARENA: Arena = Arena(UnsafeCell::new([0; BYTES]));
static USED: AtomicUsize = AtomicUsize::new(0);

/// Allocates zeroed memory for a `T`.
fn take<T>() -> Result<*mut T> {
    const { assert!(align_of::<T>() <= ALIGNMENT) };
    let bytes = size_of::<T>().next_multiple_of(ALIGNMENT);
    let start = USED.fetch_add(bytes, Relaxed);
    if start + bytes > BYTES {
        return Err(Errno::ENOMEM);
    }
    Ok(ARENA.0.get().wrapping_byte_add(start).cast())
}

pub fn alloc<T>(value: T) -> Result<&'static mut T> {
    let place = take::<T>()?;
    // SAFETY: the place is aligned, large enough and ours alone.
    unsafe {
        place.write(value);
        Ok(&mut *place)
    }
}

pub fn zeros<const N: usize>() -> Result<&'static mut [u8; N]> {
    // SAFETY: the place is large enough and ours alone, and holds zeros.
    Ok(unsafe { &mut *take()? })
}
