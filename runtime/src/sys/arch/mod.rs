//! What differs between architectures. Each has one file here, which defines the same names as the
//! others, and one in `entry/arch` with its hooks.

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub(crate) use aarch64::*;
#[cfg(target_arch = "x86_64")]
pub(crate) use x86_64::*;

/// Mappings are aligned to the largest page size that a kernel may use, relative to the start of
/// their module or mapping. Loops that must touch every page step by the smallest. Nothing
/// therefore depends on the page size of the running kernel.
pub const LARGEST_PAGE: usize = PAGE_SIZES[PAGE_SIZES.len() - 1];
pub const SMALLEST_PAGE: usize = PAGE_SIZES[0];

const _: () = assert!(align_of::<PageAligned<u8>>() == LARGEST_PAGE);
