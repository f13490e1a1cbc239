//! What instrumented code and the runtime agree on.
//!
//! Each thread has its own copy of the module's counters and value sites, all at one distance from
//! the originals: the thread's *bias*. Code for an x86-64 executable adds the bias through a register
//! that the runtime sets as the thread starts. All other code looks it up in the
//! [`ThreadDirectory`], once in each function.

use core::mem::offset_of;
use core::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};
use pgokit_raw_format::values::{Entry, SIZE_RANGES, SiteCounts, ValueKind, size_range};

/// Holds each function's [`AddressSite`]s and [`SizeSite`]s, which start as zeros.
pub const SITES_SECTION: &str = "__pgokit_sites";

/// Marks our own records, in the high half of their `bitmap`, which they do not need.
///
/// They hold distances where LLVM's hold addresses, since relocating those copies each page at
/// start-up. `values` is the distance to the function's sites. The low half of `bitmap` is the
/// distance to the function, unless it is zero.
pub const OWN_RECORD: u32 = u32::from_le_bytes(*b"pgo2");

/// The value of our `__llvm_profile_runtime`, and of any placeholder for it. A program that defines
/// that variable itself gives it another, and so asks to write its profile itself.
pub const RUNTIME_MARK: u32 = u32::from_le_bytes(*b"pgok");

/// A site that sees call targets or vtables.
#[repr(C, align(16))]
pub struct AddressSite {
    /// The commonest value, which the code counts without a call.
    pub cached_value: AtomicU64,
    /// The address of that value's count.
    pub cached_count: AtomicU64,
    /// The address of the site's entries in the profile. Zero until the runtime has made room.
    pub table: AtomicU64,
}

/// A site that sees sizes.
#[repr(C)]
pub struct SizeSite {
    /// The address of the site's entries, one for each range of sizes, or zero as above.
    pub table: AtomicU64,
}

/// How many bytes into a function's sites one of them lies. Those with more alignment come first.
pub fn site_offset(sites: SiteCounts, kind: ValueKind, index: usize) -> usize {
    let (calls, vtables) =
        (usize::from(sites[ValueKind::CallTarget]), usize::from(sites[ValueKind::VTable]));
    match kind {
        ValueKind::CallTarget => index * size_of::<AddressSite>(),
        ValueKind::VTable => (calls + index) * size_of::<AddressSite>(),
        _ => (calls + vtables) * size_of::<AddressSite>() + index * size_of::<SizeSite>(),
    }
}

/// The size of all of a function's sites.
pub fn sites_bytes(sites: SiteCounts) -> usize {
    site_offset(sites, ValueKind::MemorySize, usize::from(sites[ValueKind::MemorySize]))
}

/// The biases of threads, by the low bits of their ids.
///
/// A thread-local variable would not do: in a library from `dlopen`, each use of one is a call into
/// the loader, and the first takes locks and calls `malloc`.
#[repr(C)]
pub struct ThreadDirectory {
    /// The distance from the thread pointer to where the C library keeps the thread's 32-bit id.
    /// Until the runtime has started, this is zero and so is every bias. There may be no thread
    /// pointer before that, as in the ifunc resolvers of a static program.
    pub id_offset: AtomicI64,
    pub ids: [AtomicU32; Self::SLOTS],
    pub biases: [AtomicU64; Self::SLOTS],
}

impl ThreadDirectory {
    pub const SLOTS: usize = 4096;
}

/// The word of a size site's table that counts `size`.
pub const fn size_word(size: u64) -> usize {
    (size_range(size) * size_of::<Entry>() + offset_of!(Entry, count)) / 8
}

/// All sizes from this one on share a count.
pub const LARGEST_SIZE: u64 = SIZE_RANGES[SIZE_RANGES.len() - 1] as u64;

/// The symbols that instrumented code refers to. Hooks use the `preserve_most` convention.
pub mod symbol {
    use core::ffi::CStr;

    /// `(value, site, record)`, for a value that is not the cached one.
    pub const COUNT_ADDRESS: &CStr = c"__pgokit_count_address";
    /// The same, where the hook is to add the register's bias to `site`.
    pub const COUNT_ADDRESS_BY_REGISTER: &CStr = c"__pgokit_count_address_by_register";
    /// The same for any value, with an atomic addition.
    pub const COUNT_ADDRESS_ATOMICALLY: &CStr = c"__pgokit_count_address_atomically";
    /// `(site, record)`, for a [`super::SizeSite`] that has no table yet. Returns the table.
    pub const OPEN_TABLE: &CStr = c"__pgokit_open_table";
    /// The same, where the hook is to add the register's bias to `site`.
    pub const OPEN_TABLE_BY_REGISTER: &CStr = c"__pgokit_open_table_by_register";
    /// A byte for each size up to [`super::LARGEST_SIZE`]: its [`super::size_word`].
    pub const SIZE_WORDS: &CStr = c"__pgokit_size_words";
    /// A [`super::ThreadDirectory`].
    pub const THREAD_DIRECTORY: &CStr = c"__pgokit_thread_directory";
    /// Returns the bias of a thread that is not in its slot of the directory.
    pub const FIND_BIAS: &CStr = c"__pgokit_find_thread_bias";
    /// A section of code that counts through the register, with the address of [`ONLY_IN_EXECUTABLES`].
    /// Unlike a symbol, it is still seen after rustc's LTO.
    pub const REGISTER_SECTION: &str = "__pgokit_register";
    /// Missing from the runtime of shared libraries, so that the linker's error gives the fix.
    pub const ONLY_IN_EXECUTABLES: &CStr = c"__pgokit_compile_shared_libraries_with_fPIC";
}
