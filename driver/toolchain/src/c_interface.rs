//! Gives LLVM's C interface, which our passes call, to a clang that lacks it.
//!
//! A clang with LLVM linked in statically holds only the objects that it needs itself, and those of
//! the C interface are not among them. But they are in the archives that are installed beside it.
//! They become a library that the clang loads before our plugin.

use crate::compiler::Compiler;
use crate::kit::Kit;
use anyhow::{Context, Result};
use object::read::archive::ArchiveFile;
use pgokit_system::files;
use pgokit_system::process::run;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Archives, each with its member. Any other member would repeat options and state that the clang has.
const PARTS: [(&str, &str); 3] = [
    ("libLLVMCore.a", "Core.cpp.o"),
    ("libLLVMTarget.a", "Target.cpp.o"),
    ("libLLVMBitWriter.a", "BitWriter.cpp.o"),
];

/// Whether this is the cause of a failure to load our plugin. The loader's words may be translated.
pub fn is_missed_in(failure: &str) -> bool {
    failure.contains(": LLVM")
}

/// The library, if the clang has needed one.
pub fn library(kit: &Kit, clang: &Compiler) -> Option<PathBuf> {
    Some(place(kit, clang)).filter(|library| library.exists())
}

pub fn build_library(kit: &Kit, clang: &Compiler) -> Result<()> {
    let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
    let library = scratch.path().join("library.so");
    let mut link = Command::new(&*clang.path);
    // A symbol that the clang lacks is to fail the trial, and not a later compile.
    link.args(["-shared", "-fPIC", "-O2", "-Wl,-z,now", "-o"]).arg(&library);
    for (archive, name) in PARTS {
        let bytes = member(&installed(clang, archive)?, name)?;
        // An LLVM that was built with LTO has bitcode in its archives.
        let extension = if bytes.starts_with(&object::elf::ELFMAG) { "o" } else { "bc" };
        let file = scratch.path().join(name).with_extension(extension);
        files::write(&file, &bytes)?;
        link.arg(file);
    }
    run(&mut link)?;
    files::write_once(&place(kit, clang), &files::read(&library)?)
}

fn place(kit: &Kit, clang: &Compiler) -> PathBuf {
    let identity = clang.stamped_identity();
    let name = files::digest(PARTS.iter().map(|&(_, member)| member).chain([&*identity]));
    kit.cache_folder().join("c-interfaces").join(name).with_extension("so")
}

fn installed(clang: &Compiler, archive: &str) -> Result<PathBuf> {
    clang.library_file(archive).with_context(|| {
        format!("{archive} is not in its `lib` folder; install the static libraries of its LLVM")
    })
}

fn member(archive: &Path, name: &str) -> Result<Vec<u8>> {
    let bytes = files::read(archive)?;
    let found = ArchiveFile::parse(&*bytes).ok().and_then(|parsed| {
        let member = parsed.members().flatten().find(|it| it.name() == name.as_bytes())?;
        member.data(&*bytes).ok().filter(|data| !data.is_empty())
    });
    found.map(Vec::from).with_context(|| format!("{} does not hold {name}", archive.display()))
}
