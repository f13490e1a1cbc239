//! Provides the profile runtime as an object file or an archive, whichever a link needs.

use crate::cache::{Cache, EmbeddedRuntime};
use anyhow::{Context, Result};
use ar_archive_writer::{
    ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, ObjectReader, write_archive_to_stream,
};
use object::write::{StandardSection, Symbol, SymbolSection};
use object::{Object, ObjectSymbol, SectionKind, SymbolFlags, SymbolKind};
use pgokit_objfile::{Arch, Target};
use pgokit_plan::RuntimeFile;
use pgokit_runtime::abi::RUNTIME_MARK;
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
            RuntimeFile::Archive => "libpgokit_runtime.a",
            RuntimeFile::Placeholders => "libpgokit_placeholders.a",
        });
        if !path.exists() {
            files::write_once(&path, &self.content(file).context(DAMAGED)?)?;
        }
        Ok(if file == RuntimeFile::Placeholders { self.folder.clone() } else { path })
    }

    fn content(&self, file: RuntimeFile) -> Result<Vec<u8>> {
        const INDEXER: ObjectReader =
            ObjectReader { get_symbols: indexed_symbols, ..DEFAULT_OBJECT_READER };
        let object = self.embedded.for_programs.bytes;
        match file {
            RuntimeFile::ForPrograms => Ok(object.to_vec()),
            RuntimeFile::ForLibraries => Ok(self.embedded.for_libraries.bytes.to_vec()),
            RuntimeFile::Archive => archive_of(object, &INDEXER),
            RuntimeFile::Placeholders => {
                archive_of(&placeholders_for(object)?, &DEFAULT_OBJECT_READER)
            }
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

/// Whether the symbol goes into the archive's index. The runtime's weak definitions outside its
/// public interface interpose C library functions, and a reference to one of those must not extract
/// it.
fn is_indexed(symbol: &object::Symbol) -> bool {
    let is_public = symbol.name_bytes().is_ok_and(|name| name.starts_with(PUBLIC_PREFIX));
    symbol.is_global() && !symbol.is_undefined() && (is_public || !symbol.is_weak())
}

fn indexed_symbols(
    object: &[u8],
    list: &mut dyn FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<bool> {
    let object = object::File::parse(object).map_err(io::Error::other)?;
    for symbol in object.symbols().filter(is_indexed) {
        list(symbol.name_bytes().map_err(io::Error::other)?)?;
    }
    Ok(true)
}

/// rustc puts compiler-rt's runtime before any linker argument of ours, while our runtime must come
/// last. So this object, which comes before both, defines the public symbols weakly. The linker
/// then has no reason to extract compiler-rt's runtime, and our definitions later override the
/// placeholders.
fn placeholders_for(runtime: &[u8]) -> Result<Vec<u8>> {
    let runtime = object::File::parse(runtime)?;
    let mut object =
        object::write::Object::new(runtime.format(), runtime.architecture(), runtime.endianness());
    // Without this note, linkers make the stack executable.
    object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    let section = object.section_id(StandardSection::ReadOnlyData);
    // The placeholder for `__llvm_profile_runtime` stays, since the runtime's own is weak too.
    object.append_section_data(section, &RUNTIME_MARK.to_le_bytes(), 4);
    for symbol in runtime.symbols().filter(is_indexed) {
        let name = symbol.name_bytes()?;
        if name.starts_with(PUBLIC_PREFIX) {
            object.add_symbol(Symbol {
                name: name.to_vec(),
                value: 0,
                size: 0,
                kind: SymbolKind::Label,
                scope: symbol.scope(),
                weak: true,
                section: SymbolSection::Section(section),
                flags: SymbolFlags::None,
            });
        }
    }
    Ok(object.write()?)
}

fn archive_of(object: &[u8], reader: &'static ObjectReader) -> Result<Vec<u8>> {
    let members = [NewArchiveMember::new(object, reader, "pgokit.o".to_owned())];
    let mut archive = io::Cursor::new(Vec::new());
    write_archive_to_stream(&mut archive, &members, ArchiveKind::Gnu, false, None)?;
    Ok(archive.into_inner())
}
