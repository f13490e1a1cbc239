//! Reads the modules, dynamic symbols and needed libraries of a linked executable or shared
//! library, and compares those of two links.

use crate::elf::{Elf, notes_in};
use crate::inputs;
use crate::linker_call::Symbolic;
use anyhow::{Result, bail, ensure};
use object::elf::{DT_NEEDED, STB_GLOBAL, STT_FUNC, STV_DEFAULT};
use object::read::elf::{Dyn, Sym};
use object::{LittleEndian as LE, Object, ObjectKind, RelocationTarget};
use pgokit_protocol::lto::{ModuleId, Note, Symbol};
use std::collections::{BTreeSet, HashSet};
use std::path::Path;

/// The code generator may introduce calls of these functions, and every C library has them.
const LIBRARY_CALLS: [&[u8]; 6] = [b"bcmp", b"memchr", b"memcmp", b"memcpy", b"memmove", b"memset"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct DynamicSymbol {
    name: Symbol,
    version: Option<Vec<u8>>,
    binding: u8,
    kind: u8,
    visibility: u8,
}

pub struct LinkedFile {
    /// In link order.
    pub notes: Vec<Note>,
    exports: BTreeSet<DynamicSymbol>,
    imports: Vec<DynamicSymbol>,
    /// The symbols that dynamic relocations refer to.
    relocated: HashSet<Symbol>,
    needed: Vec<Vec<u8>>,
}

impl LinkedFile {
    /// `None` for any other kind of file.
    pub fn read(path: &Path) -> Option<Self> {
        let bytes = inputs::map(path)?;
        let elf = Elf::parse(&bytes).ok().filter(|elf| elf.kind() != ObjectKind::Relocatable)?;
        let (sections, table) = (elf.elf_section_table(), elf.elf_dynamic_symbol_table());
        let versions = sections.versions(LE, &*bytes).ok()?.unwrap_or_default();
        let (mut exports, mut imports) = (BTreeSet::new(), Vec::new());
        for (index, entry) in table.enumerate().filter(|(_, entry)| !entry.is_local()) {
            let version = versions.version(versions.version_index(LE, index)).ok()?;
            let symbol = DynamicSymbol {
                name: table.symbol_name(LE, entry).ok()?.to_vec(),
                version: version.map(|version| version.name().to_vec()),
                binding: entry.st_bind(),
                kind: entry.st_type(),
                visibility: entry.st_visibility(),
            };
            if entry.is_undefined(LE) {
                imports.push(symbol);
            } else {
                exports.insert(symbol);
            }
        }
        let targets = elf.dynamic_relocations().into_iter().flatten().map(|(_, it)| it.target());
        let relocated = targets.filter_map(|target| {
            let RelocationTarget::Symbol(index) = target else { return None };
            Some(table.symbol_name(LE, table.symbol(index).ok()?).ok()?.to_vec())
        });
        let entries = sections.dynamic(LE, &*bytes).ok()?.map_or(&[][..], |(entries, _)| entries);
        let needed = entries.iter().filter(|entry| entry.tag32(LE) == Some(DT_NEEDED));
        let needed = needed.filter_map(|entry| entry.string(LE, table.strings()).ok());
        Some(Self {
            notes: notes_in(&elf),
            exports,
            imports,
            relocated: relocated.collect(),
            needed: needed.map(Vec::from).collect(),
        })
    }

    pub fn exports(&self) -> impl Iterator<Item = &[u8]> {
        self.exports.iter().map(|symbol| &*symbol.name)
    }

    pub fn imports(&self) -> impl Iterator<Item = &[u8]> {
        self.imports.iter().map(|symbol| &*symbol.name)
    }

    /// The shared libraries that it names.
    pub fn needed(&self) -> &[Vec<u8>] {
        &self.needed
    }

    /// The exports of a shared library for which the loader may choose another file's definition.
    pub fn interposable(&self, symbolic: Symbolic) -> impl Iterator<Item = &[u8]> {
        let is_bound_here = move |symbol: &DynamicSymbol| match symbolic {
            // `--dynamic-list` exempts symbols from `-Bsymbolic`, which shows in their relocations.
            _ if self.relocated.contains(&symbol.name) => false,
            Symbolic::None => false,
            Symbolic::Functions => symbol.kind == STT_FUNC,
            Symbolic::All => true,
        };
        let exports = self.exports.iter().filter(|symbol| symbol.visibility == STV_DEFAULT);
        exports.filter(move |symbol| !is_bound_here(symbol)).map(|symbol| &*symbol.name)
    }

    /// Fails unless this differs from the `plain` link's output only by the `replaced` objects'
    /// code.
    pub fn check_against(&self, plain: &Self, replaced: &HashSet<ModuleId>) -> Result<()> {
        let expected = plain.notes.iter().map(|note| Note {
            module: note.module,
            is_from_backend: replaced.contains(&note.module),
        });
        ensure!(expected.eq(self.notes.iter().copied()), "with it other objects would be linked");
        ensure!(self.needed == plain.needed, "with it other shared libraries would be needed");
        if let Some(symbol) = self.exports.symmetric_difference(&plain.exports).next() {
            bail!("with it the export of {} would change", symbol.name.escape_ascii());
        }
        let known: HashSet<&Symbol> = plain.imports.iter().map(|symbol| &symbol.name).collect();
        // A symbol with a version was found in one of the libraries.
        let may_be_missing = |symbol: &&DynamicSymbol| {
            symbol.binding == STB_GLOBAL
                && symbol.version.is_none()
                && !known.contains(&symbol.name)
                && !LIBRARY_CALLS.contains(&&*symbol.name)
        };
        if let Some(symbol) = self.imports.iter().find(may_be_missing) {
            bail!("with it {} would be needed at run time", symbol.name.escape_ascii());
        }
        Ok(())
    }
}
