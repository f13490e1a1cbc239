//! What instrumented code and the runtime agree on.
//!
//! Each thread has its own copy of the module's counters and value sites, all at the same offset
//! from the originals. That offset is the thread's *bias*, as in LLVM's runtime counter relocation.
//! Code for an x86-64 executable adds the bias through the GS segment base, which the runtime sets.
//! All other code looks it up in the [`ThreadDirectory`].

use core::mem::offset_of;
use core::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};
use pgokit_raw_format::values::{Entry, SIZE_RANGES, SiteCounts, ValueKind, size_range};

/// Holds each function's [`AddressSite`]s and [`SizeSite`]s, which start as zeros.
pub const SITES_SECTION: &str = "__pgokit_sites";

/// Marks the records that pgokit's pass emits. It is stored in the high half of their `bitmap`
/// field, which they do not otherwise use.
///
/// These records hold relative offsets where LLVM's hold addresses, because dynamic relocations
/// would dirty every page of records at start-up. `values` is the offset of the function's sites.
/// The low half of `bitmap` is the offset of the function, or zero if there is none.
pub const PGOKIT_RECORD_TAG: u32 = u32::from_le_bytes(*b"pgo2");

/// The value of our `__llvm_profile_runtime`, and of any placeholder for it. Any other value means
/// that the program defines the variable itself, which in LLVM's interface turns off automatic
/// writing of the profile.
pub const RUNTIME_MARK: u32 = u32::from_le_bytes(*b"pgok");

/// How a message ends if threads have shared counters. `pgokit optimize` follows this advice by itself.
pub const ATOMIC_ADVICE: &str = "instrument with --counters atomic";

/// A site that sees call targets or vtables.
#[repr(C, align(16))]
pub struct AddressSite {
    /// The most frequent value, which instrumented code counts inline, without calling a hook.
    pub cached_value: AtomicU64,
    /// The address of that value's count.
    pub cached_count: AtomicU64,
    /// The address of the site's entries in the profile. Zero until the runtime has allocated them.
    pub table: AtomicU64,
}

/// A site that sees sizes.
#[repr(C)]
pub struct SizeSite {
    /// The address of the site's entries, one for each range of sizes, or zero as above.
    pub table: AtomicU64,
}

/// The byte offset of one site among its function's sites. Address sites come first, because they
/// need more alignment.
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

/// A hash table from thread ids to biases, indexed by the low bits of the id.
///
/// A thread-local variable would not work: in a library loaded by `dlopen`, every access calls into
/// the dynamic loader, and the first one takes locks and calls `malloc`.
///
/// A forked child finds the table all zeros, also if no fork handler has run.
#[repr(C)]
pub struct ThreadDirectory {
    /// The distance from the thread pointer to where the C library keeps the thread's 32-bit id.
    /// While this is zero, code must ask the runtime and not use the thread pointer. There may be
    /// none yet, as in the ifunc resolvers of a static program, or several threads may have the same.
    pub id_offset: AtomicI64,
    pub ids: [AtomicU32; Self::SLOTS],
    pub biases: [AtomicU64; Self::SLOTS],
    /// Like `id_offset`, for code that counts through the bias register.
    pub register_id_offset: AtomicI64,
}

impl ThreadDirectory {
    pub const SLOTS: usize = 1 << 16;
}

/// The index, in 64-bit words, of the count for `size` in a size site's table.
pub const fn size_word(size: u64) -> usize {
    (size_range(size) * size_of::<Entry>() + offset_of!(Entry, count)) / 8
}

/// All sizes from this one on share a count.
pub const LARGEST_SIZE: u64 = SIZE_RANGES[SIZE_RANGES.len() - 1] as u64;

/// The symbols that instrumented code refers to. Hooks use the `preserve_most` convention, but on
/// x86-64 those without parameters save all registers, for calls from inline assembly.
pub mod symbol {
    use core::ffi::CStr;

    /// `(value, site, record)`, for a value that is not the cached one.
    pub const COUNT_ADDRESS: &CStr = c"__pgokit_count_address";
    /// Like [`COUNT_ADDRESS`], but the hook adds the bias in the register to `site`.
    pub const COUNT_ADDRESS_BY_REGISTER: &CStr = c"__pgokit_count_address_by_register";
    /// Like [`COUNT_ADDRESS`], but for every value, and with an atomic increment.
    pub const COUNT_ADDRESS_ATOMICALLY: &CStr = c"__pgokit_count_address_atomically";
    /// `(site, record)`, for a [`super::SizeSite`] that has no table yet. Returns the table.
    pub const OPEN_TABLE: &CStr = c"__pgokit_open_table";
    /// Like [`OPEN_TABLE`], but the hook adds the bias in the register to `site`.
    pub const OPEN_TABLE_BY_REGISTER: &CStr = c"__pgokit_open_table_by_register";
    /// A byte for each size up to [`super::LARGEST_SIZE`]: its [`super::size_word`].
    pub const SIZE_WORDS: &CStr = c"__pgokit_size_words";
    /// A [`super::ThreadDirectory`].
    pub const THREAD_DIRECTORY: &CStr = c"__pgokit_thread_directory";
    /// Returns the bias of a thread that is not found in its home slot of the directory.
    pub const FIND_BIAS: &CStr = c"__pgokit_find_thread_bias";
    /// Gives this thread counters in the file, and puts their bias in the register, unless it
    /// is too early for that.
    pub const ADOPT_THREAD: &CStr = c"__pgokit_adopt_thread";
    /// A word whose copy at a bias holds the id of the thread that was adopted with that bias. Any
    /// other thread that has the bias in its register calls [`ADOPT_THREAD`].
    pub const OWNER: &CStr = c"__pgokit_owner";
    /// A byte that is zero until the runtime has started.
    pub const HAS_STARTED: &CStr = c"__pgokit_has_started";
    /// Starts the runtime, unless it is too early for that.
    pub const START: &CStr = c"__pgokit_start";
    /// `(flags, is_by_name)`, before a call of the function `clone`, or else before its system call.
    pub const BEFORE_CLONE: &CStr = c"__pgokit_before_clone";
    /// Defined beside the `clone` that jumps to the runtime in place of the C library's.
    pub const INTERPOSES: &CStr = c"__pgokit_interposes";
    /// A C string, if the build defines it: the path of a file that gets a copy of each message.
    pub const MESSAGE_FILE: &CStr = c"__pgokit_message_file";
    /// Present in objects whose code counts through the bias register. It holds the address of
    /// [`ONLY_IN_EXECUTABLES`]. It is a section because a symbol would not survive rustc's LTO.
    pub const REGISTER_SECTION: &str = "__pgokit_register";
    /// Undefined in the runtime for shared libraries. Linking such an object into one therefore
    /// fails with an error whose symbol name tells the user the fix.
    pub const ONLY_IN_EXECUTABLES: &CStr = c"__pgokit_compile_shared_libraries_with_fPIC";
}
