//! Reads the symbols and LTO notes of a relocatable ELF object.

use object::elf::{self, Sym64};
use object::read::elf::{ElfFile64, Sym};
use object::{LittleEndian as LE, Object as _, ObjectKind, ObjectSection};
use pgokit_objfile::names;
use pgokit_protocol::lto::Note;

/// Our passes serve only 64-bit, little-endian targets.
pub type Elf<'a> = ElfFile64<'a, LE>;

pub struct Object<'a> {
    /// An object that our passes compiled has one note. The output of `ld -r` may have several.
    pub notes: Vec<Note>,
    pub has_bitcode: bool,
    /// The symbols that are not local.
    pub symbols: Vec<Symbol<'a>>,
}

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub entry: &'a Sym64<LE>,
}

impl<'a> Object<'a> {
    /// `None` for any other kind of file.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let elf = Elf::parse(bytes).ok().filter(|elf| elf.kind() == ObjectKind::Relocatable)?;
        let table = elf.elf_symbol_table();
        let globals = table.iter().filter(|entry| !entry.is_local());
        let symbols =
            globals.map(|entry| Some(Symbol { name: table.symbol_name(LE, entry).ok()?, entry }));
        Some(Self {
            notes: notes_in(&elf),
            has_bitcode: elf.section_by_name(names::LTO_SUMMARY).is_some(),
            symbols: symbols.collect::<Option<_>>()?,
        })
    }
}

pub fn notes_in(elf: &Elf) -> Vec<Note> {
    let sections = elf.sections().filter(|section| section.name() == Ok(names::LTO_NOTE));
    sections.flat_map(|it| Note::decode(&it.uncompressed_data().unwrap_or_default())).collect()
}

impl Symbol<'_> {
    pub fn is_defined(self) -> bool {
        !self.entry.is_undefined(LE)
    }

    pub fn is_weak(self) -> bool {
        self.entry.is_weak()
    }

    /// Whether it is a definition that no other object's may replace.
    pub fn is_strong(self) -> bool {
        self.is_defined() && self.entry.st_bind() == elf::STB_GLOBAL && !self.entry.is_common(LE)
    }

    pub fn is_variable(self) -> bool {
        self.entry.st_type() == elf::STT_OBJECT
    }

    pub fn is_hidden(self) -> bool {
        self.entry.st_visibility() == elf::STV_HIDDEN
    }
}
