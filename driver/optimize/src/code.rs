//! Inspects the machine code of a file. The code identifies a build, since it stays the same when a
//! copy is stripped or gets another rpath.

use object::{Object, ObjectKind, ObjectSection, ReadCache};
use pgokit_objfile::contents::code_sections;
use pgokit_objfile::names::{BOLT_COUNTERS, PROFILE_COUNTERS};
use pgokit_system::files;
use std::fs::File;
use std::path::Path;

/// Reads only the parts of the file that `read` asks for. `None` if it is not an object file.
pub fn with_elf<T>(
    path: &Path,
    read: impl FnOnce(&object::File<&ReadCache<File>>) -> T,
) -> Option<T> {
    let file = ReadCache::new(File::open(path).ok()?);
    Some(read(&object::File::parse(&file).ok()?))
}

/// The size of the code sections. Zero for a file that is not ELF.
pub fn bytes(path: &Path) -> u64 {
    with_elf(path, |elf| code_sections(elf).map(|section| section.size()).sum()).unwrap_or(0)
}

pub fn digest(path: &Path) -> Option<String> {
    with_elf(path, |elf| files::digest(code_sections(elf).flat_map(|section| section.data())))
}

/// Whether an executable or shared library has profile counters, be they ours, LLVM's or BOLT's.
pub fn has_counters(path: &Path) -> bool {
    let found = with_elf(path, |elf| {
        elf.kind() != ObjectKind::Relocatable
            && [PROFILE_COUNTERS, BOLT_COUNTERS].iter().any(|it| elf.section_by_name(it).is_some())
    });
    found == Some(true)
}
