//! Makes all sections of ours go away when a program or a static library is stripped.
//!
//! They get [`STRIPPED_PREFIX`] right after each compile and each link, before the build can strip or
//! copy the file. LLVM fixes the name of its block maps, so no pass could do this. No name has `_`
//! after the prefix, since `dwz` and `debugedit` refuse such sections unless they are DWARF.

use anyhow::Result;
use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile64, FileHeader, SectionHeader, Sym};
use object::{Endianness, Object, ObjectSection, ReadCache, ReadRef};
use pgokit_protocol::applied::ModuleReport;
use pgokit_protocol::lto::Note;
use pgokit_protocol::section::{self, Record, STRIPPED_PREFIX};
use pgokit_protocol::survey::Survey;
use pgokit_system::process;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

pub const BLOCK_MAPS: &str = ".llvm_bb_addr_map";
pub const SECTIONS: [&str; 3] = [ModuleReport::SECTION, Survey::SECTION, BLOCK_MAPS];

/// The offsets in an ELF file at which the names of `sections` begin. Any other file has none.
fn name_offsets<'a>(file: impl ReadRef<'a>, sections: &[&str]) -> Option<Vec<u64>> {
    let elf = ElfFile64::<Endianness, _>::parse(file).ok()?;
    let (endian, table, symbols) = (elf.endian(), elf.elf_section_table(), elf.elf_symbol_table());
    let index = elf.elf_header().section_strings_index(endian, file).ok()?;
    // LLVM keeps the names of symbols in the same table, where one may be the tail of another.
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

/// In an object, or in each member of an archive. Gives whether any section was there.
pub fn rename(file: &mut [u8], sections: &[&str]) -> bool {
    let objects = match ArchiveFile::parse(&*file) {
        Ok(archive) => Vec::from_iter(
            archive
                .members()
                .flatten()
                .filter_map(|member| Some((member.file_range().0, member.data(&*file).ok()?))),
        ),
        Err(_) => vec![(0, &*file)],
    };
    let offsets = Vec::from_iter(objects.into_iter().flat_map(|(start, object)| {
        name_offsets(object, sections).into_iter().flatten().map(move |it| (start + it) as usize)
    }));
    for &offset in &offsets {
        file[offset..][..STRIPPED_PREFIX.len()].copy_from_slice(STRIPPED_PREFIX.as_bytes());
    }
    !offsets.is_empty()
}

/// What a link has left of the profile-use pass's reports.
#[derive(Default)]
pub struct Reports {
    pub were_there: bool,
    /// Their bytes, if they had to be taken out of the file.
    pub removed: Vec<u8>,
}

/// For a program or a shared library, which may be too large to read whole.
pub fn finish_linked(output: &Path) -> Result<Reports> {
    let cache = ReadCache::new(File::open(output)?);
    let Ok(elf) = ElfFile64::<Endianness, _>::parse(&cache) else { return Ok(Reports::default()) };
    let named = |wanted: &'static str| {
        elf.sections().filter(move |it| it.name().is_ok_and(|name| section::is_named(name, wanted)))
    };
    let mut reports =
        Reports { were_there: named(ModuleReport::SECTION).next().is_some(), removed: Vec::new() };
    if elf.symbol_table().is_some() {
        let file = File::options().write(true).open(output)?;
        for offset in name_offsets(&cache, &SECTIONS).unwrap_or_default() {
            file.write_all_at(STRIPPED_PREFIX.as_bytes(), offset)?;
        }
        return Ok(reports);
    }
    // The linker was told to strip, and has kept what it does not know.
    for section in named(ModuleReport::SECTION) {
        reports.removed.extend(&*section.uncompressed_data()?);
    }
    let left = SECTIONS.into_iter().chain([Note::SECTION]).flat_map(named);
    let left = Vec::from_iter(left.filter_map(|section| section.name().ok()));
    if !left.is_empty() {
        remove_sections(output, &left)?;
    }
    Ok(reports)
}

pub fn remove_sections(file: &Path, names: &[&str]) -> Result<()> {
    let names = std::collections::BTreeSet::from_iter(names);
    process::objcopy(file, names.iter().map(|name| format!("--remove-section={name}")))
}
