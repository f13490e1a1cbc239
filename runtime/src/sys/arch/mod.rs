//! What differs between processors. An architecture is one file that offers the names below, and
//! one in `entry/arch` with its hooks.

#[cfg(target_arch = "x86_64")]
mod x86_64;
#[cfg(target_arch = "x86_64")]
use x86_64 as current;

#[cfg(not(test))]
pub use current::trap;
pub use current::{
    BiasRegister, LARGEST_PAGE, PageAligned, SMALLEST_PAGE, THREAD_ID_OFFSETS, store_pair,
    thread_pointer,
};
pub(crate) use current::{folder_call, load_address, syscall};
