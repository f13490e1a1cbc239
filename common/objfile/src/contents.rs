//! Reads the contents of sections from ELF files, bitcode and archives.

use crate::{archive, bitcode, names};
use object::{Object, ObjectSection, SectionKind};

pub fn is_elf(file: &[u8]) -> bool {
    file.starts_with(&object::elf::ELFMAG)
}

/// Whether the file starts as a little-endian executable or shared library, and not as an object.
pub fn is_linked_elf(file: &[u8]) -> bool {
    let kind = file.get(16..).and_then(|rest| rest.first_chunk().copied()).map(u16::from_le_bytes);
    is_elf(file) && matches!(kind, Some(object::elf::ET_EXEC | object::elf::ET_DYN))
}

pub fn is_bitcode(file: &[u8]) -> bool {
    file.starts_with(b"BC\xc0\xde")
}

/// The joined contents of all sections of this name, in an ELF file, in bitcode, or in an archive
/// of those. It is empty for any other file.
pub fn section(file: &[u8], name: &str) -> object::Result<Vec<u8>> {
    let mut joined = Vec::new();
    for member in archive::members(file) {
        if is_bitcode(member.bytes) {
            joined.extend(bitcode::section(member.bytes, name));
        } else if let Ok(elf) = object::File::parse(member.bytes) {
            joined.extend(elf_section(&elf, name)?);
        }
    }
    Ok(joined)
}

pub fn elf_section<'a>(elf: &impl Object<'a>, name: &str) -> object::Result<Vec<u8>> {
    let mut joined = Vec::new();
    for section in elf.sections() {
        if section.name().is_ok_and(|found| names::is_section(found, name)) {
            // With `-gz`, gold and mold compress our sections along with the debug information.
            joined.extend_from_slice(&section.uncompressed_data()?);
        }
    }
    Ok(joined)
}

/// The sections with machine code. They stay the same when a file is stripped or gets a new RPATH.
pub fn code_sections<'a, 'file, File: Object<'a>>(
    elf: &'file File,
) -> impl Iterator<Item = File::Section<'file>>
where
    'a: 'file,
{
    elf.sections().filter(|section| section.kind() == SectionKind::Text)
}
