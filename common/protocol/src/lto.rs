//! What the three steps of our ThinLTO hand to each other.
//!
//! A compile leaves a note in its native object. If training ran any of its code, it also leaves a
//! [`Summary`] and the [`Bitcode`]. The thin link reads the summaries, and writes a [`BackendJob`]
//! for each module that is to be compiled again.

use crate::AnyPath;
use crate::section::Payload;
use pgokit_objfile::names::{self, PROMOTED_INFIX};
use serde::{Deserialize, Serialize};
use std::fmt;

/// A symbol's name as the linker sees it.
pub type Symbol = Vec<u8>;

/// A hash of a module's content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ModuleId(pub u64);

impl ModuleId {
    /// The name by which other modules refer to one of this module's local symbols.
    pub fn promoted(self, local: &[u8]) -> Symbol {
        [local, format!("{PROMOTED_INFIX}{}", self.0).as_bytes()].concat()
    }

    /// The file name of the module's bitcode. The file is in the parent of the backends'
    /// directories.
    pub fn bitcode_file(self) -> String {
        format!("{self}.bc")
    }
}

impl fmt::Display for ModuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// An ELF note that identifies the module of an object file. Every linker concatenates notes in
/// link order and keeps them under `--gc-sections`. So a linked file lists the objects that it was
/// made from, until it is stripped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Note {
    pub module: ModuleId,
    /// Whether the object comes from a ThinLTO backend rather than from the build's own compile.
    pub is_from_backend: bool,
}

impl Note {
    const OWNER: &[u8; 8] = b"pgokit\0\0";
    const BYTES: usize = 28;

    /// The fields are the size of the owner's name, the size of the id, the note's type, the
    /// owner's name and the id.
    pub fn encode(self) -> Vec<u8> {
        let header = [7, 8, 1 + u32::from(self.is_from_backend)].map(u32::to_le_bytes);
        [header.as_flattened(), Self::OWNER, &self.module.0.to_le_bytes()].concat()
    }

    /// The notes in the content of [`names::LTO_NOTE`].
    pub fn decode(section: &[u8]) -> Vec<Self> {
        let decode = |bytes: &[u8; Self::BYTES]| {
            let module = ModuleId(u64::from_le_bytes(*bytes.last_chunk()?));
            let candidates = [false, true].map(|is_from_backend| Self { module, is_from_backend });
            candidates.into_iter().find(|note| note.encode() == bytes)
        };
        section.as_chunks().0.iter().filter_map(decode).collect()
    }
}

/// A module's IR after inlining, and before vectorization and unrolling.
///
/// It is compressed and in a section of our own, so no other toolchain mistakes it for LTO input.
/// Linkers drop the section, and so does `strip`, because its name begins with `.debug`.
#[derive(Serialize, Deserialize)]
pub struct Bitcode(pub Vec<u8>);

impl Payload for Bitcode {
    const SECTION: &'static str = names::LTO_BITCODE;
    const VERSION: u32 = 1;
}

/// What the thin link needs to know of a module's [`Bitcode`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// The functions and variables that the module defines or declares.
    pub globals: Vec<Global>,
    /// The functions that training ran.
    pub functions: Vec<FunctionSummary>,
    pub has_debug_info: bool,
}

impl Payload for Summary {
    const SECTION: &'static str = names::LTO_SUMMARY;
    const VERSION: u32 = 1;
}

/// An index into [`Summary::globals`].
pub type GlobalIndex = usize;

#[derive(Debug, Serialize, Deserialize)]
pub struct Global {
    pub name: Symbol,
    pub kind: GlobalKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GlobalKind {
    Declared,
    AvailableExternally,
    /// Defined in this module and visible to the linker.
    Defined,
    /// An alias of another function, such as C++ constructors have.
    Alias(GlobalIndex),
    /// Local, and may be promoted to a global symbol.
    Local,
    /// Local, and must not be renamed, since assembly or a COMDAT group may depend on its name.
    PinnedLocal,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FunctionSummary {
    pub global: GlobalIndex,
    /// The hash by which value profiles name it.
    pub name_hash: u64,
    pub instructions: usize,
    /// Whether it is a `linkonce_odr` function whose address is not significant.
    pub may_be_internalized: bool,
    /// Its calls that are not cold.
    pub calls: Vec<Call>,
    /// The globals that its code refers to, or `None` if it must not be imported into another
    /// module.
    pub references: Option<Vec<GlobalIndex>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Call {
    pub callee: Callee,
    pub is_hot: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Callee {
    Direct(GlobalIndex),
    /// A target that training saw at an indirect call, by its [`FunctionSummary::name_hash`].
    Profiled(u64),
}

/// The extension of the file that holds a [`BackendJob`], next to the module's bitcode.
pub const JOB_EXTENSION: &str = "job";

#[derive(Debug, Serialize, Deserialize)]
pub struct BackendJob {
    pub module: ModuleId,
    /// Local symbols that must be promoted, because code that other modules import refers to them.
    pub exports: Vec<Symbol>,
    /// Inline functions that no other object names. LLVM optimizes more once it knows all callers.
    pub internalized: Vec<Symbol>,
    pub imports: Vec<Import>,
    /// Aliases of imported functions, each with its function.
    pub aliases: Vec<(Symbol, Symbol)>,
    /// Variables that are known to be defined in the linked file itself, and so need no GOT entry.
    pub dso_local: Vec<Symbol>,
    /// The weak definitions in the native object, which the backend's must have too.
    pub weak_definitions: Vec<Symbol>,
    /// The native object's undefined symbols, each with whether it is weak. The backend's object
    /// must have these too.
    pub undefined: Vec<(Symbol, bool)>,
    /// Set if the program is linked with our allocator, and this module may inline its fast paths.
    pub allocator: Option<FastPaths>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FastPaths {
    pub bitcode: AnyPath,
    /// The allocation functions that the allocator defines in this link.
    pub symbols: Vec<Symbol>,
}

impl Payload for BackendJob {
    const SECTION: &'static str = JOB_EXTENSION;
    const VERSION: u32 = 1;
}

/// The functions that a backend takes from one other module.
#[derive(Debug, Serialize, Deserialize)]
pub struct Import {
    pub module: ModuleId,
    /// The functions' symbols in that module, before any promotion.
    pub functions: Vec<Symbol>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_notes_come_back_in_order() {
        let notes = [(u64::MAX, false), (7, true)]
            .map(|(id, is_from_backend)| Note { module: ModuleId(id), is_from_backend });
        assert_eq!(Note::decode(&notes.map(Note::encode).concat()), notes);
        assert_eq!(Note::decode(&[1; 60]), []);
    }
}
