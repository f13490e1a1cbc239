//! Makes what `pgokit explain` and our LTO need go away when a program is stripped.
//!
//! `strip` keeps every section that it does not know, unless the name begins with `.debug`. Objects
//! cannot have such names: LLVM fixes that of its block maps, and a linker drops debugging sections
//! from all of Cargo's release builds. So the sections are renamed right after each link, before the
//! build can strip or copy the file.

use crate::llvm;
use anyhow::{Context, Result};
use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{Endianness, Object, ReadCache, ReadRef};
use pgokit_protocol::lto::Note;
use pgokit_protocol::section::Record;
use pgokit_protocol::survey::Survey;
use pgokit_system::{files, process};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

/// A section's name in objects, and the one that it gets. That overwrites the old one, so it may not
/// be longer. It has no `_` after `.debug`, since `dwz` and `debugedit` refuse such sections unless
/// they are DWARF.
pub type Rename = (&'static str, &'static str);

pub const BLOCK_MAPS: Rename = (".llvm_bb_addr_map", ".debug.pgokit.map");
const RENAMES: [Rename; 3] =
    [(Survey::SECTION, Survey::LINKED_SECTION), BLOCK_MAPS, (Note::SECTION, ".debug.pgokit.id")];

/// What to write at which offsets of an ELF file. Any other file needs nothing.
pub fn renamings<'a>(file: impl ReadRef<'a>, renames: &[Rename]) -> Result<Vec<(u64, String)>> {
    let Ok(elf) = ElfFile64::<Endianness, _>::parse(file) else { return Ok(Vec::new()) };
    let (endian, sections) = (elf.endian(), elf.elf_section_table());
    let names = sections.section(elf.elf_header().section_strings_index(endian, file)?)?;
    let mut patches = Vec::new();
    for section in sections.iter() {
        let name = sections.section_name(endian, section)?;
        if let Some((_, new)) = renames.iter().find(|(old, _)| old.as_bytes() == name) {
            let offset = names.sh_offset(endian) + u64::from(section.sh_name(endian));
            patches.push((offset, format!("{new}\0")));
        }
    }
    Ok(patches)
}

pub fn finish(output: &Path) -> Result<()> {
    // The output may be a device, or missing after a call that only prints.
    if !output.is_file() {
        return Ok(());
    }
    let cache = ReadCache::new(File::open(output)?);
    let patches = renamings(&cache, &RENAMES)?;
    if patches.is_empty() {
        return Ok(());
    }
    // The linker was told to strip, and nothing can be explained without symbols.
    if ElfFile64::<Endianness, _>::parse(&cache)?.symbol_table().is_none() {
        return remove_sections(output, &RENAMES.map(|(old, _)| old));
    }
    let file = File::options().write(true).open(output)?;
    Ok(patches.iter().try_for_each(|(offset, name)| file.write_all_at(name.as_bytes(), *offset))?)
}

pub fn remove_sections(file: &Path, names: &[&str]) -> Result<()> {
    let versioned = llvm::TESTED_VERSIONS.rev().map(|major| format!("llvm-objcopy-{major}"));
    let objcopy = versioned.chain(["llvm-objcopy".into(), "objcopy".into()]).find_map(files::which);
    let missing = || format!("objcopy was not found; {}", llvm::install(&["binutils".to_owned()]));
    let mut command = Command::new(objcopy.with_context(missing)?);
    command.args(names.iter().map(|name| format!("--remove-section={name}")));
    process::run(command.arg(Path::new(".").join(file))).map(drop)
}

#[cfg(test)]
mod tests {
    #[test]
    fn new_names_fit_where_the_old_ones_are() {
        assert!(super::RENAMES.iter().all(|(old, new)| new.len() <= old.len()));
    }
}
