//! Renames our sections in place, so that `strip` removes them.
//!
//! They get [`STRIPPED_PREFIX`] right after each compile and each link, before the build can strip
//! or copy the file. A pass cannot do this, since LLVM fixes the name of its block address map. No
//! name has `_` after the prefix, since `dwz` and `debugedit` refuse such sections unless they are
//! DWARF.

use crate::archive;
use crate::names::{ALLOCATOR, APPLIED, BLOCK_MAP, EXPLAIN, STRIPPED_PREFIX};
use object::read::elf::{ElfFile64, FileHeader, SectionHeader, Sym};
use object::{Endianness, ReadRef};

/// The sections that a build with a profile adds to its programs.
pub const SECTIONS: [&str; 4] = [ALLOCATOR, APPLIED, EXPLAIN, BLOCK_MAP];

/// The file offsets of the names of `sections`, or `None` if the file is not 64-bit ELF.
pub fn name_offsets<'a>(file: impl ReadRef<'a>, sections: &[&str]) -> Option<Vec<u64>> {
    let elf = ElfFile64::<Endianness, _>::parse(file).ok()?;
    let (endian, table, symbols) = (elf.endian(), elf.elf_section_table(), elf.elf_symbol_table());
    let index = elf.elf_header().section_strings_index(endian, file).ok()?;
    // LLVM puts symbol names in the same string table, and merges a name that is a suffix of
    // another. Overwriting bytes that a symbol shares would rename the symbol too.
    let is_shared = |start: u32| {
        let prefix = start..start + STRIPPED_PREFIX.len() as u32;
        symbols.string_section() == index
            && symbols.iter().any(|symbol| prefix.contains(&symbol.st_name(endian)))
    };
    let is_wanted = |name: &[u8]| sections.iter().any(|it| it.as_bytes() == name);
    let wanted = table.iter().filter(|it| table.section_name(endian, it).is_ok_and(is_wanted));
    let mut starts = Vec::from_iter(wanted.map(|section| section.sh_name(endian)));
    starts.sort_unstable();
    starts.dedup();
    starts.retain(|&start| !is_shared(start));
    let names = table.section(index).ok()?.sh_offset(endian);
    Some(starts.into_iter().map(|start| names + u64::from(start)).collect())
}

/// Renames `sections` in an object, or in each member of an archive. Returns whether it found any.
pub fn rename(file: &mut [u8], sections: &[&str]) -> bool {
    let offsets = Vec::from_iter(archive::members(file).into_iter().flat_map(|member| {
        let within = name_offsets(member.bytes, sections).unwrap_or_default();
        within.into_iter().map(move |offset| member.offset + offset as usize)
    }));
    for &offset in &offsets {
        file[offset..][..STRIPPED_PREFIX.len()].copy_from_slice(STRIPPED_PREFIX.as_bytes());
    }
    !offsets.is_empty()
}
