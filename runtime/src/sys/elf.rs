//! What ELF headers say about the loaded modules.

use super::imports;
use super::symbols::base;
use core::ffi::c_char;
use core::ops::ControlFlow;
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

/// Whether this module is an executable that needs no dynamic loader.
pub fn is_static_program() -> bool {
    cfg!(feature = "executable") && headers_of(libc::PT_INTERP).next().is_none()
}

pub struct LoadedModule<'a> {
    headers: &'a [libc::Elf64_Phdr],
    /// How far it lies from the addresses in its headers.
    shift: usize,
    /// A C string, or null.
    pub path: *const c_char,
}

impl<'a> LoadedModule<'a> {
    fn own() -> Self {
        let shift = base().wrapping_sub(linked_base() as usize);
        Self { headers: program_headers(), shift, path: core::ptr::null() }
    }

    pub fn is_own(&self) -> bool {
        self.shift == Self::own().shift
    }

    /// Each note, with the ones that follow it.
    pub fn notes(&self) -> impl Iterator<Item = &'a [u32]> + use<'a> {
        let (parts, shift) = (self.headers.iter(), self.shift);
        parts.filter(|part| part.p_type == libc::PT_NOTE).flat_map(move |part| {
            let start = shift.wrapping_add(part.p_vaddr as usize) as *const u32;
            // SAFETY: notes are loaded, and aligned to at least four bytes.
            let all = unsafe { from_raw_parts(start, part.p_memsz as usize / 4) };
            core::iter::successors(Some(all), |&note| {
                let [name_bytes, bytes, ..] = note else { return None };
                note.get(3 + name_bytes.div_ceil(4) as usize + bytes.div_ceil(4) as usize..)
            })
        })
    }
}

/// Empty if the module has none.
pub fn build_id() -> &'static [u8] {
    const NAME: u32 = u32::from_le_bytes(*b"GNU\0");
    const NT_GNU_BUILD_ID: u32 = 3;
    let found = LoadedModule::own().notes().find_map(|note| match note {
        [_, bytes, NT_GNU_BUILD_ID, NAME, rest @ ..] => {
            zerocopy::IntoBytes::as_bytes(rest).get(..*bytes as usize)
        }
        _ => None,
    });
    found.unwrap_or_default()
}

type Visitor<'a> = &'a mut dyn FnMut(LoadedModule) -> ControlFlow<()>;

/// Visits the modules in the order of loading. It takes a lock of the loader, but not the one that is
/// held while constructors run.
pub fn for_each_module(mut visit: Visitor) {
    type Callback = extern "C" fn(&libc::dl_phdr_info, usize, &mut Visitor) -> i32;
    type Iterate = unsafe extern "C" fn(Callback, &mut Visitor) -> i32;
    extern "C" fn callback(module: &libc::dl_phdr_info, _: usize, visit: &mut Visitor) -> i32 {
        // SAFETY: the loader describes a module, and keeps it loaded during this call.
        let headers = unsafe { from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into()) };
        let (shift, path) = (module.dlpi_addr as usize, module.dlpi_name);
        visit(LoadedModule { headers, shift, path }).is_break().into()
    }
    // SAFETY: the address is null or that of this function.
    match unsafe { core::mem::transmute::<usize, Option<Iterate>>(imports::module_iterator()) } {
        // SAFETY: it only passes the visitor on.
        Some(iterate) => _ = unsafe { iterate(callback, &mut visit) },
        None => _ = visit(LoadedModule::own()),
    }
}
