//! What the module's own ELF headers say about it.

use super::symbols::base;
use core::slice::from_raw_parts;

pub fn program_headers() -> &'static [libc::Elf64_Phdr] {
    // SAFETY: the linker defines the base only if the ELF header and the program headers are
    // loaded.
    unsafe {
        let Some(header) = (base() as *const libc::Elf64_Ehdr).as_ref() else { return &[] };
        from_raw_parts((base() + header.e_phoff as usize) as *const _, header.e_phnum.into())
    }
}

fn headers_of(kind: u32) -> impl Iterator<Item = &'static libc::Elf64_Phdr> {
    program_headers().iter().filter(move |header| header.p_type == kind)
}

/// The address that [`base`] had at link time. Loaded parts are listed by rising address.
fn linked_base() -> u64 {
    headers_of(libc::PT_LOAD).next().map_or(0, |first| first.p_vaddr)
}

/// The distance from [`base`] to the module's end.
pub fn extent() -> u64 {
    headers_of(libc::PT_LOAD).last().map_or(0, |last| last.p_vaddr + last.p_memsz - linked_base())
}

/// Empty if the module has none.
pub fn build_id() -> &'static [u8] {
    const KIND_AND_NAME: [u32; 2] = [3, u32::from_le_bytes(*b"GNU\0")];
    for header in headers_of(libc::PT_NOTE) {
        let start = base() + (header.p_vaddr - linked_base()) as usize;
        // SAFETY: notes are loaded, and aligned to at least four bytes.
        let mut notes: &[u32] =
            unsafe { from_raw_parts(start as *const _, header.p_memsz as usize / 4) };
        while let [name_bytes, bytes, kind, name, rest @ ..] = notes {
            if [*kind, *name] == KIND_AND_NAME {
                let descriptor = zerocopy::IntoBytes::as_bytes(rest);
                return descriptor.get(..*bytes as usize).unwrap_or_default();
            }
            let words = 3 + name_bytes.div_ceil(4) as usize + bytes.div_ceil(4) as usize;
            notes = notes.get(words..).unwrap_or_default();
        }
    }
    &[]
}
