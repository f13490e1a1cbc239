//! Provides the profile runtime as an object file or an archive, whichever a link needs.

use crate::cache::{Cache, EmbeddedRuntime};
use anyhow::{Context, Result};
use ar_archive_writer::{
    ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream,
};
use object::write::{Relocation, StandardSection, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, Object, ObjectSymbol, RelocationFlags, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope,
};
use pgokit_objfile::{Arch, Target};
use pgokit_plan::RuntimeFile;
use pgokit_runtime::abi::{RUNTIME_MARK, symbol::INTERPOSES};
use pgokit_system::files;
use std::io;
use std::path::PathBuf;

/// The prefix of the runtime's public symbols.
const PUBLIC_PREFIX: &[u8] = b"__llvm_profile_";

const DAMAGED: &str = "the embedded runtime is damaged";

/// The runtime for one target.
pub struct Runtime {
    embedded: EmbeddedRuntime,
    folder: PathBuf,
    is_musl: bool,
}

impl Cache {
    /// `None` for a target that our runtime does not support.
    pub fn runtime_for(&self, target: &Target) -> Option<Runtime> {
        let embedded = match target.runtime_arch()? {
            Arch::X86_64 => self.embedded.x86_64_runtime,
            Arch::Aarch64 => self.embedded.aarch64_runtime,
        };
        let folder = self.folder.join("runtimes").join(embedded.for_programs.digest);
        let runtime = Runtime { embedded, folder, is_musl: target.is_musl() };
        (!embedded.for_programs.bytes.is_empty()).then_some(runtime)
    }
}

impl Runtime {
    /// Creates the file if the cache lacks it, and returns its path.
    pub fn file(&self, file: RuntimeFile) -> Result<PathBuf> {
        let path = self.folder.join(match file {
            RuntimeFile::ForPrograms => "pgokit_runtime.o",
            RuntimeFile::ForLibraries => "pgokit_library_runtime.o",
            RuntimeFile::Interposer => "libpgokit_interposer.a",
            RuntimeFile::Archive => "libpgokit_runtime.a",
            RuntimeFile::Placeholders => "libpgokit_placeholders.a",
        });
        if !path.exists() {
            files::write_once(&path, &self.content(file).context(DAMAGED)?)?;
        }
        Ok(if file == RuntimeFile::Placeholders { self.folder.clone() } else { path })
    }

    fn content(&self, file: RuntimeFile) -> Result<Vec<u8>> {
        let object = self.embedded.for_programs.bytes;
        match file {
            RuntimeFile::ForPrograms => Ok(object.to_vec()),
            RuntimeFile::ForLibraries => Ok(self.embedded.for_libraries.bytes.to_vec()),
            RuntimeFile::Interposer => archive_of(&interposer_for(object)?),
            RuntimeFile::Archive => archive_of(object),
            RuntimeFile::Placeholders => archive_of(&placeholders_for(object)?),
        }
    }

    /// A `-u` flag for each symbol that the runtime imports from the C library. Its reference to
    /// `pthread_atfork` is weak, since glibc does not need that function, so musl gets a flag for
    /// it too.
    pub fn import_flags(&self) -> Result<Vec<String>> {
        let runtime = object::File::parse(self.embedded.for_programs.bytes).context(DAMAGED)?;
        let imports = runtime.symbols().filter(|it| it.is_undefined() && !it.is_weak());
        let names = imports.flat_map(|symbol| symbol.name()).filter(|name| !name.is_empty());
        let names = names.chain(self.is_musl.then_some("pthread_atfork"));
        Ok(names.map(|name| format!("-u{name}")).collect())
    }
}

fn empty_object(architecture: Architecture) -> object::write::Object<'static> {
    let mut object =
        object::write::Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
    // Without this note, linkers make the stack executable.
    object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    object
}

fn symbol(name: &[u8], kind: SymbolKind, scope: SymbolScope, section: SymbolSection) -> Symbol {
    let (name, flags) = (name.to_vec(), SymbolFlags::None);
    Symbol { name, value: 0, size: 0, kind, scope, weak: false, section, flags }
}

/// An object that defines `clone` as a jump to the runtime.
fn interposer_for(runtime: &[u8]) -> Result<Vec<u8>> {
    let architecture = object::File::parse(runtime)?.architecture();
    let (jump, offset, addend, r_type): (&[u8], _, _, _) = match architecture {
        Architecture::Aarch64 => (&[0, 0, 0, 0x14], 0, 0, object::elf::R_AARCH64_JUMP26),
        _ => (&[0xe9, 0, 0, 0, 0], 1, -4, object::elf::R_X86_64_PLT32),
    };
    let mut object = empty_object(architecture);
    let text = object.section_id(StandardSection::Text);
    object.append_section_data(text, jump, 4);
    let mark = symbol(
        INTERPOSES.to_bytes(),
        SymbolKind::Label,
        SymbolScope::Linkage,
        SymbolSection::Section(text),
    );
    object.add_symbol(mark);
    let mut add = |name: &str, section| {
        object.add_symbol(symbol(name.as_bytes(), SymbolKind::Text, SymbolScope::Dynamic, section))
    };
    add("clone", SymbolSection::Section(text));
    // In a static link, one of these brings in glibc's or musl's `pthread_create`, and with it `__clone`.
    // Nothing refers to them, so a linker does not mind that they stay undefined.
    for name in ["__pthread_create_2_1", "__pthread_exit"] {
        add(name, SymbolSection::Undefined);
    }
    let symbol = add("__pgokit_clone", SymbolSection::Undefined);
    let flags = RelocationFlags::Elf { r_type };
    object.add_relocation(text, Relocation { offset, symbol, addend, flags })?;
    Ok(object.write()?)
}

/// rustc puts compiler-rt's runtime before any linker argument of ours, while our runtime must come
/// last. So this object, which comes before both, defines the public symbols weakly. The linker
/// then has no reason to extract compiler-rt's runtime, and our definitions later override the
/// placeholders.
fn placeholders_for(runtime: &[u8]) -> Result<Vec<u8>> {
    let runtime = object::File::parse(runtime)?;
    let mut object = empty_object(runtime.architecture());
    let section = object.section_id(StandardSection::ReadOnlyData);
    // The placeholder for `__llvm_profile_runtime` stays, since the runtime's own is weak too.
    object.append_section_data(section, &RUNTIME_MARK.to_le_bytes(), 4);
    for public in runtime.symbols().filter(|it| it.is_global() && !it.is_undefined()) {
        let (name, section) = (public.name_bytes()?, SymbolSection::Section(section));
        if name.starts_with(PUBLIC_PREFIX) {
            let placeholder = symbol(name, SymbolKind::Label, public.scope(), section);
            object.add_symbol(Symbol { weak: true, ..placeholder });
        }
    }
    Ok(object.write()?)
}

fn archive_of(object: &[u8]) -> Result<Vec<u8>> {
    let members = [NewArchiveMember::new(object, &DEFAULT_OBJECT_READER, "pgokit.o".into())];
    let mut archive = io::Cursor::new(Vec::new());
    write_archive_to_stream(&mut archive, &members, ArchiveKind::Gnu, false, None)?;
    Ok(archive.into_inner())
}
