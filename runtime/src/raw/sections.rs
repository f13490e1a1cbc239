//! What the linker gathered for this module.

use super::memory::{Words, round_up};
use super::x86_64::{PAGE, address_of};
use crate::abi::{self, Sites};
use core::ffi::CStr;
use core::slice::from_raw_parts;
use core::sync::atomic::AtomicU64;

// A file can be mapped only over whole pages. These pieces start each section on a page, and end it
// on one if the runtime is linked last. If it is not, it was first to name the sections, so each is
// followed by the next.
core::arch::global_asm!(
    r#"
    .irp name, __llvm_prf_cnts, __pgokit_tables, __llvm_prf_bits, __llvm_prf_data
    .section \name, "awR", @progbits
    .p2align 12
    .endr
    .section __pgokit_caches, "awR", @progbits
    .p2align 4
    .weak __pgokit_segment_bias
    .hidden __pgokit_segment_bias
__pgokit_segment_bias:
    .zero 16
    .text
    "#
);

/// LLVM's description of one function, in raw version 10.
#[repr(C)]
pub struct Record {
    pub name_hash: u64,
    pub hash: u64,
    /// These two are relative to the record.
    pub counters: usize,
    pub bitmap: usize,
    pub function: usize,
    /// The value table. Stock objects get its address from us; see [`crate::abi::OWN_RECORD`] for ours.
    pub table: AtomicU64,
    pub counter_count: u32,
    pub sites: Sites,
    pub bitmap_bytes: u32,
}

#[repr(C)]
pub struct VTable {
    pub name_hash: u64,
    pub address: usize,
    pub size: u32,
}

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

/// A section that counts, with the padding up to its last page's end.
pub struct Counting {
    pub words: &'static Words,
    /// The bytes that are not padding.
    pub used: usize,
    /// Whether nothing else lies in its pages.
    pub owns_its_pages: bool,
}

/// The counters, the bitmaps and the value tables.
pub fn counting() -> impl Iterator<Item = Counting> {
    let all = [bounds!("__llvm_prf_cnts"), bounds!("__llvm_prf_bits"), bounds!("__pgokit_tables")];
    let starts = [all[0].0, all[1].0, all[2].0, bounds!("__llvm_prf_data").0];
    all.into_iter().map(move |(start, stop)| {
        let page_end = round_up(stop, PAGE);
        // SAFETY: the rest of a mapped page can be read.
        let is_padding = || unsafe { items::<u8>((stop, page_end)) }.iter().all(|&byte| byte == 0);
        let ends_well = stop == page_end || (starts.contains(&page_end) && is_padding());
        let owns_its_pages = start % PAGE == 0 && ends_well;
        let end = if owns_its_pages { page_end } else { round_up(stop, 8) };
        // SAFETY: the section is aligned by our piece, and any bits are valid words.
        Counting { words: unsafe { items((start, end)) }, used: stop - start, owns_its_pages }
    })
}

pub fn caches() -> &'static Words {
    let bounds = bounds!("__pgokit_caches");
    // SAFETY: the section holds only words.
    unsafe { items(bounds) }
}

/// The word in [`caches`] whose copy in a thread's storage holds that storage's bias.
pub fn segment_bias_address() -> usize {
    address_of!("__pgokit_segment_bias")
}

/// Padding shows up as records of zeros. `None` if the section cannot hold records of this size.
pub fn records() -> Option<&'static [Record]> {
    let bounds = bounds!("__llvm_prf_data");
    // SAFETY: any bits are a valid record.
    ((bounds.1 - bounds.0) % size_of::<Record>() == 0).then(|| unsafe { items(bounds) })
}

pub fn names() -> &'static [u8] {
    let bounds = bounds!("__llvm_prf_names");
    // SAFETY: the section is constant bytes.
    unsafe { items(bounds) }
}

pub fn vtables() -> (&'static [VTable], &'static [u8]) {
    let (vtables, names) = (bounds!("__llvm_prf_vtab"), bounds!("__llvm_prf_vns"));
    // SAFETY: the compiler fills these sections with exactly those types.
    unsafe { (items(vtables), items(names)) }
}

/// The raw version with its flags. Front-end instrumentation leaves it to the runtime.
pub fn version() -> u64 {
    let word = address_of!("__llvm_profile_raw_version") as *const u64;
    // SAFETY: the symbol is missing or a constant word.
    unsafe { word.as_ref() }.copied().unwrap_or(abi::RAW_VERSION)
}

/// The file pattern that was set at compile time.
pub fn built_in_pattern() -> Option<&'static [u8]> {
    let text = address_of!("__llvm_profile_filename");
    // SAFETY: the symbol is missing or a constant C string.
    let pattern = (text != 0).then(|| unsafe { CStr::from_ptr(text as *const _) }.to_bytes());
    pattern.filter(|pattern| !pattern.is_empty())
}

/// Whether code of this module counts through GS.
pub fn uses_segment() -> bool {
    address_of!("__pgokit_uses_segment") != 0
}

/// Where the module is loaded. Addresses go into the file as offsets from here.
pub fn base() -> usize {
    address_of!("__ehdr_start")
}

fn program_headers() -> &'static [libc::Elf64_Phdr] {
    // SAFETY: the linker defines the base only if the ELF header and the program headers are loaded.
    unsafe {
        let Some(header) = (base() as *const libc::Elf64_Ehdr).as_ref() else { return &[] };
        from_raw_parts((base() + header.e_phoff as usize) as *const _, header.e_phnum.into())
    }
}

pub struct Image {
    /// The distance from [`base`] to the module's end.
    pub extent: usize,
    pub is_program: bool,
    pub build_id: &'static [u8],
}

pub fn image() -> Image {
    const BUILD_ID: [u32; 2] = [3, u32::from_le_bytes(*b"GNU\0")];
    let headers = program_headers();
    // Loaded segments are listed by rising address.
    let (mut first, mut end) = (usize::MAX, 0);
    for load in headers.iter().filter(|header| header.p_type == libc::PT_LOAD) {
        (first, end) = (first.min(load.p_vaddr as usize), (load.p_vaddr + load.p_memsz) as usize);
    }
    let is_program = headers.as_ptr() as usize == super::os::auxiliary(libc::AT_PHDR);
    let mut image = Image { extent: end.saturating_sub(first), is_program, build_id: &[] };
    for header in headers.iter().filter(|header| header.p_type == libc::PT_NOTE) {
        let start = base() + header.p_vaddr as usize - first;
        // SAFETY: notes are loaded, and aligned to at least four bytes.
        let mut notes: &[u32] = unsafe { items((start, start + header.p_memsz as usize)) };
        while let [name_bytes, bytes, kind, name, rest @ ..] = notes {
            if [*kind, *name] == BUILD_ID && *bytes as usize <= size_of_val(rest) {
                // SAFETY: the note has that many bytes left.
                image.build_id = unsafe { from_raw_parts(rest.as_ptr().cast(), *bytes as usize) };
            }
            let size = 12 + round_up(*name_bytes as usize, 4) + round_up(*bytes as usize, 4);
            notes = notes.get(size / 4..).unwrap_or_default();
        }
    }
    image
}
