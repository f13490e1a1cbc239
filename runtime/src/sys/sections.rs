//! The profile sections and symbols that the compiler emitted for this module.

use super::arch::LARGEST_PAGE;
use super::memory::Words;
use super::symbols::{address_of, base};
use crate::abi::RUNTIME_MARK;
use core::ffi::CStr;
use core::slice::from_raw_parts;
use pgokit_raw_format::{ProfileData, VERSION, VTableRecord, flag};

// A file can be mapped only over whole pages, so the counters and the bitmaps need pages of their
// own. These empty input sections align each output section to a page. If the runtime is linked
// last, they also pad its end to a page boundary. If it is linked first, the sections follow each
// other in this order, so that each one's alignment pads the previous one.
core::arch::global_asm!(
    r#"
    .irp name, __llvm_prf_cnts, __llvm_prf_bits, __llvm_prf_data
    .section \name, "awR", %progbits
    .balign {page}
    .endr
    .section __pgokit_sites, "awR", %progbits
    .balign 16
    .irp name, __pgokit_own_bias, __pgokit_owner
    .weak \name
    .hidden \name
\name:
    .zero 8
    .endr
    .text
    "#,
    page = const LARGEST_PAGE,
);

macro_rules! bounds {
    ($name:literal) => {
        (address_of!(concat!("__start_", $name)), address_of!(concat!("__stop_", $name)))
    };
}

/// # Safety
/// The range is empty, or holds values of this type for as long as the module is loaded.
unsafe fn items<T>((start, stop): (usize, usize)) -> &'static [T] {
    if start == 0 {
        return &[];
    }
    // SAFETY: the caller's contract.
    unsafe { from_raw_parts(start as *const T, (stop - start) / size_of::<T>()) }
}

/// The section of the counters or of the bitmaps.
pub struct CounterSection {
    /// With the padding up to the end of its last page, if it owns that.
    pub words: &'static Words,
    pub used_bytes: usize,
    /// Whether nothing else lies in its pages.
    pub owns_its_pages: bool,
}

/// Rounds an address in this module down to a multiple of the largest page size. It measures from
/// the module's base, because the loader may align that only to the running kernel's page size.
pub fn page_start(address: usize) -> usize {
    address - address.wrapping_sub(base()) % LARGEST_PAGE
}

/// The counters and the bitmaps.
pub fn counter_sections() -> [CounterSection; 2] {
    let both = [bounds!("__llvm_prf_cnts"), bounds!("__llvm_prf_bits")];
    let followers = [both[0].0, both[1].0, bounds!("__llvm_prf_data").0];
    both.map(|(start, stop)| {
        let page_end = page_start(stop + LARGEST_PAGE - 1);
        // SAFETY: asked only if one of our sections follows, so the bytes before it are mapped.
        let is_padding = || unsafe { items::<u8>((stop, page_end)) }.iter().all(|&byte| byte == 0);
        let ends_well = stop == page_end || (followers.contains(&page_end) && is_padding());
        let owns_its_pages = start == page_start(start) && ends_well;
        let end = if owns_its_pages { page_end } else { stop.next_multiple_of(8) };
        // SAFETY: the section is aligned by our piece, and any bits are valid words.
        let words = unsafe { items((start, end)) };
        CounterSection { words, used_bytes: stop - start, owns_its_pages }
    })
}

/// The value sites of our own objects.
pub fn sites() -> &'static Words {
    let bounds = bounds!("__pgokit_sites");
    // SAFETY: the section holds only atomic words.
    unsafe { items(bounds) }
}

/// The word among [`sites`] whose copy in a thread's storage holds that storage's bias.
pub fn own_bias_address() -> usize {
    address_of!("__pgokit_own_bias")
}

/// The word among [`sites`] that [`crate::abi::symbol::OWNER`] names.
pub fn owner_address() -> usize {
    address_of!("__pgokit_owner")
}

/// Padding shows up as records of zeros. `None` if the section cannot hold records of this size.
pub fn records() -> Option<&'static [ProfileData]> {
    let bounds = bounds!("__llvm_prf_data");
    // SAFETY: any bits are a valid record, and nothing changes them.
    (bounds.1 - bounds.0).is_multiple_of(size_of::<ProfileData>()).then(|| unsafe { items(bounds) })
}

pub fn names() -> &'static [u8] {
    let bounds = bounds!("__llvm_prf_names");
    // SAFETY: the section is constant bytes.
    unsafe { items(bounds) }
}

pub fn vtables() -> &'static [VTableRecord] {
    let bounds = bounds!("__llvm_prf_vtab");
    // SAFETY: the compiler fills the section with such records.
    unsafe { items(bounds) }
}

pub fn vtable_names() -> &'static [u8] {
    let bounds = bounds!("__llvm_prf_vns");
    // SAFETY: the section is constant bytes.
    unsafe { items(bounds) }
}

/// Whether the program defines `__llvm_profile_runtime` itself.
pub fn program_writes_its_profile() -> bool {
    let word = address_of!("__llvm_profile_runtime") as *const u32;
    // SAFETY: LLVM's interface has the variable as an `int`, and we define it if nobody else does.
    unsafe { word.read_volatile() != RUNTIME_MARK }
}

/// The raw version with its flags. Front-end instrumentation leaves it to the runtime.
pub fn version() -> u64 {
    let word = address_of!("__llvm_profile_raw_version") as *const u64;
    // SAFETY: the symbol is missing or a constant word.
    unsafe { word.as_ref() }.copied().unwrap_or(VERSION.into())
}

/// The size of one counter.
pub fn counter_bytes() -> usize {
    if version() & flag::SINGLE_BYTE_COVERAGE == 0 { 8 } else { 1 }
}

/// The file pattern that was set at compile time.
pub fn built_in_pattern() -> Option<&'static [u8]> {
    let address = address_of!("__llvm_profile_filename");
    // SAFETY: the symbol is missing or a constant C string.
    unsafe { constant_text(address) }.map(CStr::to_bytes)
}

/// See [`crate::abi::symbol::MESSAGE_FILE`].
pub fn message_file() -> Option<&'static CStr> {
    let address = address_of!("__pgokit_message_file");
    // SAFETY: the symbol is missing or a constant C string.
    unsafe { constant_text(address) }
}

/// `None` if it is missing or empty.
///
/// # Safety
/// The address is zero, or that of a C string which lasts as long as the module is loaded.
unsafe fn constant_text(address: usize) -> Option<&'static CStr> {
    // SAFETY: the caller's contract.
    let text = (address != 0).then(|| unsafe { CStr::from_ptr(address as *const _) });
    text.filter(|text| !text.is_empty())
}

/// Whether code of this module adds its thread's bias through the register.
pub fn uses_register() -> bool {
    address_of!("__start___pgokit_register") != 0
}
