//! What ELF headers say about the loaded modules.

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

/// Each note of a module, with the ones that follow it.
///
/// # Safety
/// The module is loaded, at `shift` from the addresses in its `headers`.
unsafe fn notes(headers: &[libc::Elf64_Phdr], shift: usize) -> impl Iterator<Item = &[u32]> {
    headers.iter().filter(|header| header.p_type == libc::PT_NOTE).flat_map(move |header| {
        let start = shift.wrapping_add(header.p_vaddr as usize);
        // SAFETY: notes are loaded, and aligned to at least four bytes.
        let all: &[u32] = unsafe { from_raw_parts(start as *const _, header.p_memsz as usize / 4) };
        core::iter::successors(Some(all), |&note| {
            let [name_bytes, bytes, ..] = note else { return None };
            note.get(3 + name_bytes.div_ceil(4) as usize + bytes.div_ceil(4) as usize..)
        })
    })
}

fn own_notes() -> impl Iterator<Item = &'static [u32]> {
    // SAFETY: these are our own headers.
    unsafe { notes(program_headers(), base().wrapping_sub(linked_base() as usize)) }
}

/// Empty if the module has none.
pub fn build_id() -> &'static [u8] {
    const NAME: u32 = u32::from_le_bytes(*b"GNU\0");
    const NT_GNU_BUILD_ID: u32 = 3;
    let found = own_notes().find_map(|note| match note {
        [_, bytes, NT_GNU_BUILD_ID, NAME, rest @ ..] => {
            zerocopy::IntoBytes::as_bytes(rest).get(..*bytes as usize)
        }
        _ => None,
    });
    found.unwrap_or_default()
}

/// Whether any loaded module has a note that starts with these words. It takes a lock of the loader.
pub fn any_module_has_note(start: [u32; 4]) -> bool {
    type Visit = extern "C" fn(&libc::dl_phdr_info, usize, &[u32; 4]) -> i32;
    type Iterate = unsafe extern "C" fn(Visit, &[u32; 4]) -> i32;
    extern "C" fn has_note(module: &libc::dl_phdr_info, _: usize, start: &[u32; 4]) -> i32 {
        // SAFETY: the loader describes a module, and keeps it loaded during this call.
        let mut notes = unsafe {
            let headers = from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into());
            notes(headers, module.dlpi_addr as usize)
        };
        notes.any(|note| note.starts_with(start)).into()
    }
    // A static program may lack the function, and has no other module.
    let address = super::symbols::address_of!(anywhere "dl_iterate_phdr");
    // SAFETY: the address is null or that of this function.
    match unsafe { core::mem::transmute::<usize, Option<Iterate>>(address) } {
        // SAFETY: it only passes the words on.
        Some(iterate) => unsafe { iterate(has_note, &start) != 0 },
        None => own_notes().any(|note| note.starts_with(&start)),
    }
}
