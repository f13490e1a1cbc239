//! Supplies LLVM's C API, which our passes call, to a clang that lacks it.
//!
//! A statically linked clang contains only the LLVM objects that it needs itself, and those of the
//! C API are not among them. They are in the static libraries that are installed with it, so this
//! module links them into a shared library, which clang loads before our plugin.

use crate::cache::Cache;
use crate::compiler;
use anyhow::{Context, Result};
use pgokit_objfile::{archive, contents};
use pgokit_plan::Compiler;
use pgokit_system::files;
use pgokit_system::process::run;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The archive members to link. Any other member would duplicate command-line options and global
/// state that clang already has.
const PARTS: [(&str, &str); 3] = [
    ("libLLVMCore.a", "Core.cpp.o"),
    ("libLLVMTarget.a", "Target.cpp.o"),
    ("libLLVMBitWriter.a", "BitWriter.cpp.o"),
];

/// Whether the plugin failed to load because a C API symbol is undefined. This matches only the
/// symbol's prefix, since the dynamic loader's message may be translated.
pub(crate) fn is_cause_of(failure: &str) -> bool {
    failure.contains(": LLVM")
}

pub(crate) fn build_library(cache: &Cache, clang: &Compiler) -> Result<()> {
    let scratch = files::temp_dir()?;
    let built = scratch.path().join("library.so");
    let mut link = Command::new(&*clang.path);
    // With `-z now`, a symbol that clang lacks fails the trial rather than a later compile.
    link.args(["-shared", "-fPIC", "-O2", "-Wl,-z,now", "-o"]).arg(&built);
    for (archive, name) in PARTS {
        let bytes = member(&installed(clang, archive)?, name)?;
        // An LLVM that was built with LTO has bitcode in its archives.
        let extension = if contents::is_elf(&bytes) { "o" } else { "bc" };
        let file = scratch.path().join(name).with_extension(extension);
        files::write(&file, &bytes)?;
        link.arg(file);
    }
    run(&mut link)?;
    files::write_once(&library(cache, clang), &files::read(&built)?)
}

/// The path of the library in the cache. The file exists only if this clang needs it.
pub fn library(cache: &Cache, clang: &Compiler) -> PathBuf {
    let identity = compiler::stamped_identity(clang);
    let name = files::digest(PARTS.iter().map(|&(_, member)| member).chain([&*identity]));
    cache.folder.join("c-interfaces").join(name).with_extension("so")
}

fn installed(clang: &Compiler, archive: &str) -> Result<PathBuf> {
    compiler::library_file(clang, archive).with_context(|| {
        format!("{archive} is not in its `lib` folder; install the static libraries of its LLVM")
    })
}

fn member(archive: &Path, name: &str) -> Result<Vec<u8>> {
    let bytes = files::read(archive)?;
    let found = archive::members(&bytes).into_iter().find(|it| it.name == Some(name.as_bytes()));
    let found = found.map(|member| member.bytes.to_vec()).filter(|bytes| !bytes.is_empty());
    found.with_context(|| format!("{} does not hold {name}", archive.display()))
}
