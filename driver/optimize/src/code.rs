//! The machine code in a file. It tells a build from another, and stays the same when a copy is
//! stripped or given another library path.

use object::{Object, ObjectKind, ObjectSection, ReadCache, SectionKind};
use pgokit_system::files;
use std::fs::File;
use std::path::Path;

type Section<'a, 'b> = object::Section<'a, 'b, &'a ReadCache<File>>;

fn with_code<T>(
    path: &Path,
    read: impl FnOnce(&mut dyn Iterator<Item = Section>) -> T,
) -> Option<T> {
    let file = ReadCache::new(File::open(path).ok()?);
    let elf = object::File::parse(&file).ok()?;
    Some(read(&mut elf.sections().filter(|section| section.kind() == SectionKind::Text)))
}

/// Zero for a file that is no ELF.
pub fn bytes(path: &Path) -> u64 {
    with_code(path, |sections| sections.map(|section| section.size()).sum()).unwrap_or(0)
}

pub fn digest(path: &Path) -> Option<String> {
    with_code(path, |sections| files::digest(sections.filter_map(|section| section.data().ok())))
}

/// Whether a program or a shared library has anybody's counters: ours, LLVM's or BOLT's.
pub fn has_counters(path: &Path) -> bool {
    let Ok(file) = File::open(path).map(ReadCache::new) else { return false };
    object::File::parse(&file).is_ok_and(|elf| {
        let mut counters = ["__llvm_prf_cnts", ".bolt.instr.counters"].into_iter();
        elf.kind() != ObjectKind::Relocatable
            && counters.any(|it| elf.section_by_name(it).is_some())
    })
}
