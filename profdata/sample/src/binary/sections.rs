//! The header of a binary sample profile, and the table of sections in the extensible format.

use pgokit_profdata::cursor::{Cursor, Endian};
use pgokit_profdata::kind::UPGRADE;
use pgokit_profdata::{Error, ErrorKind, Result};
use std::fmt;

pub(super) const VERSION: u64 = 103;

/// The types of sections.
pub(super) const SUMMARY: u64 = 1;
pub(super) const NAMES: u64 = 2;
pub(super) const SYMBOL_LIST: u64 = 3;
pub(super) const OFFSETS: u64 = 4;
pub(super) const METADATA: u64 = 5;
pub(super) const CONTEXTS: u64 = 6;
pub(super) const FUNCTIONS: u64 = 32;

/// The upper half of a section's flags has a meaning that depends on its type.
pub(super) mod flag {
    pub const COMPRESSED: u64 = 1;
    /// Nothing is inlined into the section's functions.
    pub const FLAT: u64 = 2;

    pub const PARTIAL: u64 = 1 << 32;
    pub const CONTEXT_SENSITIVE: u64 = 1 << 33;
    pub const FLOW_SENSITIVE: u64 = 1 << 34;
    pub const PREINLINED: u64 = 1 << 36;
    pub const VTABLES: u64 = 1 << 37;

    pub const MD5: u64 = 1 << 32;
    pub const FIXED_LENGTH_MD5: u64 = 1 << 33;
    /// Some name has the suffix of `-funique-internal-linkage-names`.
    pub const UNIQUE_SUFFIX: u64 = 1 << 34;

    /// The offsets are in the order of their contexts.
    pub const ORDERED: u64 = 1 << 32;

    pub const CHECKSUMS: u64 = 1 << 32;
    pub const ATTRIBUTES: u64 = 1 << 33;
}

/// A section type's name and its type-specific flags, with the labels that `show` prints. An empty
/// label is not printed.
fn describe(section_type: u64) -> Option<(&'static str, &'static [(u64, &'static str)])> {
    Some(match section_type {
        SUMMARY => (
            "ProfileSummarySection",
            &[
                (flag::PARTIAL, "partial"),
                (flag::CONTEXT_SENSITIVE, "context"),
                (flag::PREINLINED, "preInlined"),
                (flag::FLOW_SENSITIVE, "fs-discriminator"),
                (flag::VTABLES, ""),
            ],
        ),
        NAMES => (
            "NameTableSection",
            &[
                (flag::FIXED_LENGTH_MD5, "fixlenmd5"),
                (flag::MD5, "md5"),
                (flag::UNIQUE_SUFFIX, "uniq"),
            ],
        ),
        SYMBOL_LIST => ("ProfileSymbolListSection", &[]),
        OFFSETS => ("FuncOffsetTableSection", &[(flag::ORDERED, "ordered")]),
        METADATA => ("FunctionMetadata", &[(flag::CHECKSUMS, "probe"), (flag::ATTRIBUTES, "attr")]),
        CONTEXTS => ("CSNameTableSection", &[]),
        FUNCTIONS => ("LBRProfileSection", &[]),
        _ => return None,
    })
}

const COMMON_FLAGS: &[(u64, &str)] = &[(flag::COMPRESSED, "compressed"), (flag::FLAT, "flat")];

#[derive(Clone, Copy)]
pub(super) struct Section {
    pub section_type: u64,
    pub flags: u64,
    pub offset: u64,
    pub size: u64,
}

impl Section {
    pub fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    /// Rejects unknown section types and flags, which a merge would lose or misread.
    pub fn check_known(&self) -> Result<()> {
        let cause = match describe(self.section_type) {
            None if self.size == 0 => return Ok(()),
            None => format!("sections of type {} are unknown", self.section_type),
            Some((name, own)) => {
                let known: u64 = COMMON_FLAGS.iter().chain(own).map(|(flag, _)| flag).sum();
                match self.flags & !known {
                    0 => return Ok(()),
                    unknown => format!("the flags {unknown:#x} of the {name} are unknown"),
                }
            }
        };
        Err(Error::new(ErrorKind::Unsupported, cause).fix(UPGRADE))
    }
}

/// A cursor after the magic number and the version.
pub(super) fn after_version(file: &[u8]) -> Result<Cursor<'_>> {
    let mut cursor = Cursor::new(file, Endian::Little);
    cursor.leb128("the header")?;
    match cursor.leb128("the header")? {
        VERSION => Ok(cursor),
        version => {
            let cause = format!("sample profile version {version} is unknown ({VERSION} is known)");
            Err(Error::new(ErrorKind::Unsupported, cause).fix(UPGRADE))
        }
    }
}

/// Its `Display` output is that of `llvm-profdata show --show-sec-info-only`.
pub struct SectionTable {
    /// In the order in which they are read, which is not the order in the file.
    pub(super) sections: Vec<Section>,
    header_size: usize,
    file_size: usize,
}

impl SectionTable {
    pub fn parse(file: &[u8]) -> Result<Self> {
        const WHAT: &str = "the table of sections";
        let mut cursor = after_version(file)?;
        let count = cursor.u64(WHAT)?;
        let words: Vec<u64> = cursor.words(count.saturating_mul(4), WHAT)?.collect();
        let section = |&[section_type, flags, offset, size]: &[u64; 4]| Section {
            section_type,
            flags,
            offset,
            size,
        };
        let sections: Vec<Section> = words.as_chunks().0.iter().map(section).collect();
        let mut room = cursor.rest().len() as u64;
        for section in &sections {
            Cursor::at(file, section.offset, "a section")?.take(section.size, "a section")?;
            room = room
                .checked_sub(section.size)
                .ok_or_else(|| Error::damaged(section.offset as usize, "sections overlap"))?;
        }
        Ok(Self { sections, header_size: cursor.offset(), file_size: file.len() })
    }

    /// The offset after the last section. LLVM ignores what follows.
    pub fn end(&self) -> usize {
        let ends = self.sections.iter().map(|section| (section.offset + section.size) as usize);
        ends.fold(self.header_size, usize::max)
    }
}

impl fmt::Display for SectionTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for section in &self.sections {
            let (name, own) = describe(section.section_type).unwrap_or(("UnknownSection", &[]));
            let set = COMMON_FLAGS.iter().chain(own).filter(|&&(flag, _)| section.has(flag));
            let mut flags: Vec<&str> = set.map(|&(_, name)| name).collect();
            let is_fixed_length = flags.contains(&"fixlenmd5");
            flags.retain(|&name| !(name.is_empty() || name == "md5" && is_fixed_length));
            let (offset, size, flags) = (section.offset, section.size, flags.join(","));
            writeln!(f, "{name} - Offset: {offset}, Size: {size}, Flags: {{{flags}}}")?;
        }
        let total: u64 = self.sections.iter().map(|section| section.size).sum();
        writeln!(f, "Header Size: {}\nTotal Sections Size: {total}", self.header_size)?;
        writeln!(f, "File Size: {}", self.file_size)
    }
}
