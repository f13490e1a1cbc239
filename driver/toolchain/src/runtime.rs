//! The runtime, in the forms that links take it in.

use crate::kit::{EmbeddedRuntime, Kit};
use anyhow::{Context, Result};
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, ObjectReader};
use object::write::{StandardSection, Symbol, SymbolSection};
use object::{Object, ObjectSymbol, SectionKind, SymbolFlags, SymbolKind};
use pgokit_protocol::target::Processor;
use pgokit_runtime::abi::RUNTIME_MARK;
use pgokit_system::files;
use std::io;
use std::path::PathBuf;

/// For `-l`, in the folder of [`Runtime::placeholders_folder`].
pub(crate) const PLACEHOLDERS_LIBRARY: &str = "pgokit_placeholders";
/// What the names of the runtime's public interface start with.
const PUBLIC_PREFIX: &[u8] = b"__llvm_profile_";

/// The runtime asks for this only weakly, since it needs none in glibc. A static musl must be told.
pub(crate) const FORKS_IN_MUSL: &str = "-upthread_atfork";
const DAMAGED: &str = "the embedded runtime is damaged";

/// That of one processor.
pub struct Runtime {
    embedded: EmbeddedRuntime,
    folder: PathBuf,
    /// Whether the target's name says so.
    pub(crate) has_musl: bool,
}

impl Kit {
    /// `None` for a target whose code cannot hold our counters.
    pub fn runtime_for_triple(&self, triple: &str) -> Option<Runtime> {
        let embedded = match Processor::of(triple)? {
            Processor::X86_64 => self.embedded.x86_64_runtime,
            Processor::Aarch64 => self.embedded.aarch64_runtime,
        };
        let folder = self.cache.join("runtimes").join(embedded.for_programs.digest);
        (!embedded.for_programs.bytes.is_empty()).then_some(Runtime {
            embedded,
            folder,
            has_musl: triple.contains("-musl"),
        })
    }
}

impl Runtime {
    /// The file that goes last on the link of an instrumented program or shared library.
    pub fn object(&self, is_program: bool) -> Result<PathBuf> {
        let (name, file) = match is_program {
            true => ("pgokit_runtime.o", self.embedded.for_programs),
            false => ("pgokit_library_runtime.o", self.embedded.for_libraries),
        };
        let path = self.folder.join(name);
        files::write_once(&path, file.bytes).map(|()| path)
    }

    /// Flags, which drivers and linkers both take, for a link in which the runtime comes after the C library. From a static
    /// one, the linker would otherwise not take what only the runtime needs.
    pub(crate) fn asking_for_its_needs(&self) -> Result<Vec<String>> {
        let runtime = object::File::parse(self.embedded.for_programs.bytes).context(DAMAGED)?;
        let needs = runtime.symbols().filter(|it| it.is_undefined() && !it.is_weak());
        let names = needs.flat_map(|symbol| symbol.name()).filter(|name| !name.is_empty());
        Ok(names
            .map(|name| format!("-u{name}"))
            .chain(self.has_musl.then(|| FORKS_IN_MUSL.into()))
            .collect())
    }

    /// The runtime for build scripts and configure probes. They are not instrumented, but may use
    /// a library that is; from an archive, the linker takes the runtime only in that case.
    pub(crate) fn archive(&self) -> Result<PathBuf> {
        let path = self.folder.join("libpgokit_runtime.a");
        if !path.exists() {
            let reader = &ObjectReader { get_symbols: offered_symbols, ..DEFAULT_OBJECT_READER };
            files::write_once(&path, &archive_of(self.embedded.for_programs.bytes, reader)?)?;
        }
        Ok(path)
    }

    /// rustc links compiler-rt's runtime before any argument of ours, and ours must come last. So
    /// an archive that comes before both defines the public names weakly. The linker then has no
    /// reason to take compiler-rt's, and replaces each placeholder when it comes to our runtime.
    pub(crate) fn placeholders_folder(&self) -> Result<PathBuf> {
        let folder = self.folder.clone();
        let path = folder.join(format!("lib{PLACEHOLDERS_LIBRARY}.a"));
        if !path.exists() {
            let object = placeholders_for(self.embedded.for_programs.bytes).context(DAMAGED)?;
            files::write_once(&path, &archive_of(&object, &DEFAULT_OBJECT_READER)?)?;
        }
        Ok(folder)
    }
}

/// Our other weak definitions stand in for something of the C library's, and are no reason to be linked.
fn is_offered(symbol: &object::Symbol) -> bool {
    let is_public = symbol.name_bytes().is_ok_and(|name| name.starts_with(PUBLIC_PREFIX));
    symbol.is_global() && !symbol.is_undefined() && (is_public || !symbol.is_weak())
}

fn offered_symbols(
    object: &[u8],
    list: &mut dyn FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<bool> {
    for symbol in
        object::File::parse(object).map_err(io::Error::other)?.symbols().filter(is_offered)
    {
        list(symbol.name_bytes().map_err(io::Error::other)?)?;
    }
    Ok(true)
}

fn placeholders_for(runtime: &[u8]) -> Result<Vec<u8>> {
    let runtime = object::File::parse(runtime)?;
    let mut object =
        object::write::Object::new(runtime.format(), runtime.architecture(), runtime.endianness());
    // Without this note, linkers make the stack executable.
    object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    let section = object.section_id(StandardSection::ReadOnlyData);
    // The placeholder for `__llvm_profile_runtime` stays, since the runtime's own is weak too.
    object.append_section_data(section, &RUNTIME_MARK.to_le_bytes(), 4);
    for symbol in runtime.symbols().filter(is_offered) {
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
    ar_archive_writer::write_archive_to_stream(
        &mut archive,
        &members,
        ArchiveKind::Gnu,
        false,
        None,
    )?;
    Ok(archive.into_inner())
}
