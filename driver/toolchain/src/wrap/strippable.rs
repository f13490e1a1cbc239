//! Makes what `pgokit explain` needs go away when a program is stripped.
//!
//! `strip` keeps every section that it does not know, unless the name begins with `.debug`. Objects
//! cannot have such names: LLVM fixes that of its block maps, and a linker drops debugging sections
//! from all of Cargo's release builds. So the sections are renamed right after each link, before the
//! build can strip or copy the file.

use crate::llvm;
use anyhow::{Context, Result};
use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{Endianness, Object, ReadCache};
use pgokit_protocol::section::Record;
use pgokit_protocol::survey::Survey;
use pgokit_system::{files, process};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

pub const BLOCK_MAPS: &str = ".llvm_bb_addr_map";
/// A new name overwrites the old one, so it may not be longer. It has no `_` after `.debug`, since
/// `dwz` and `debugedit` refuse such sections unless they are DWARF.
const RENAMES: [(&str, &str); 2] =
    [(Survey::SECTION, Survey::LINKED_SECTION), (BLOCK_MAPS, ".debug.pgokit.map")];

pub fn finish(output: &Path) -> Result<()> {
    // The output may be a device, or missing after a call that only prints.
    if !output.is_file() {
        return Ok(());
    }
    let cache = ReadCache::new(File::open(output)?);
    let Ok(elf) = ElfFile64::<Endianness, _>::parse(&cache) else { return Ok(()) };
    let (endian, sections) = (elf.endian(), elf.elf_section_table());
    let names = sections.section(elf.elf_header().section_strings_index(endian, &cache)?)?;
    let mut patches = Vec::new();
    for section in sections.iter() {
        let name = sections.section_name(endian, section)?;
        if let Some((_, new)) = RENAMES.iter().find(|(old, _)| old.as_bytes() == name) {
            patches.push((names.sh_offset(endian) + u64::from(section.sh_name(endian)), new));
        }
    }
    if patches.is_empty() {
        return Ok(());
    }
    // The linker was told to strip, and nothing can be explained without symbols.
    if elf.symbol_table().is_none() {
        return remove_sections(output, output, &RENAMES.map(|(old, _)| old));
    }
    let file = File::options().write(true).open(output)?;
    let write = |(offset, name)| file.write_all_at(format!("{name}\0").as_bytes(), offset);
    Ok(patches.into_iter().try_for_each(write)?)
}

pub fn remove_sections(input: &Path, output: &Path, names: &[&str]) -> Result<()> {
    let versioned = llvm::TESTED_VERSIONS.rev().map(|major| format!("llvm-objcopy-{major}"));
    let objcopy = versioned.chain(["llvm-objcopy".into(), "objcopy".into()]).find_map(files::which);
    let mut command = Command::new(objcopy.context("objcopy was not found")?);
    command.args(names.iter().map(|name| format!("--remove-section={name}")));
    process::run(command.args([input, output].map(|path| Path::new(".").join(path)))).map(drop)
}

#[cfg(test)]
mod tests {
    #[test]
    fn new_names_fit_where_the_old_ones_are() {
        assert!(super::RENAMES.iter().all(|(old, new)| new.len() <= old.len()));
    }
}
