//! What differs between processors. An architecture is one file here, with the same names as the
//! others, and one in `entry/arch` with its hooks.

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub(crate) use aarch64::*;
#[cfg(target_arch = "x86_64")]
pub(crate) use x86_64::*;

/// Whatever is mapped is aligned to the largest page that a kernel may use, counted from the start
/// of its module or mapping. Whatever must reach each page steps by the smallest. So nothing depends
/// on the running kernel's.
pub const LARGEST_PAGE: usize = PAGE_SIZES[PAGE_SIZES.len() - 1];
pub const SMALLEST_PAGE: usize = PAGE_SIZES[0];

const _: () = assert!(align_of::<PageAligned<u8>>() == LARGEST_PAGE);
