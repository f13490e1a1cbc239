//! Compiles mimalloc for the programs that are to be linked with it.
//!
//! Its source is embedded, and is compiled by the compiler driver that links the program. So it fits
//! that driver's target and C library, and nothing has to be installed. `c/` has our own part: the
//! replacements of `malloc` and `operator new`, and the fast paths that LTO inlines.

#![forbid(unsafe_code)]

use anyhow::{Context, Result};
use pgokit_objfile::{Arch, Target};
use pgokit_plan::{AllocatorFiles, Compiler};
use pgokit_system::files::{self, AnyPath, Stamp};
use pgokit_system::process;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

const SOURCES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));
/// Changes with any of the sources.
pub const DIGEST: &str = env!("SOURCES_DIGEST");

#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "-c", "-O2", "-g0", "-w", "-fPIE", "-fvisibility=hidden", "-ftls-model=initial-exec",
    "-fno-builtin-malloc", "-fno-builtin-calloc", "-fno-builtin-free",
    "-DNDEBUG", "-DMI_STATS=0", "-DMI_PROFILE=0", "-DMI_NO_CXX_NEW_HANDLER", "-DMI_SKIP_COLLECT_ON_EXIT",
    // Fortified functions would not link with musl, and Rust's musl target has only glibc's headers.
    "-U_FORTIFY_SOURCE",
];

/// What the allocator is compiled for.
pub struct Request<'a> {
    pub driver: &'a Path,
    /// The compiler for the bitcode of the fast paths.
    pub clang: Option<&'a Compiler>,
    pub target: &'a Target,
    /// The link's flags that select the target and its headers.
    pub flags: Vec<OsString>,
    pub has_huge_pages: bool,
}

/// The notice that must go with every program that has the allocator.
pub fn licence(cache: &Path) -> PathBuf {
    source_folder(cache).join("LICENSE")
}

fn source_folder(cache: &Path) -> PathBuf {
    cache.join("allocator").join(DIGEST)
}

impl Request<'_> {
    /// Compiles the files that `cache` lacks. Only `malloc.c` has to compile: the link can do
    /// without the others.
    pub fn compile(&self, cache: &Path) -> Result<AllocatorFiles> {
        let (sources, flags) = (source_folder(cache), self.all_flags());
        let key = format!(
            "{:?}",
            (self.driver, Stamp::of(self.driver), self.clang, &self.target.triple, &flags)
        );
        let folder = sources.join(files::digest([key]));
        let (_lock, index) = (files::lock(&folder)?, folder.join("files.json"));
        let is_whole = |known: &AllocatorFiles| {
            let bitcode = known.fast_paths.iter().map(|(path, _)| path);
            bitcode.chain(&known.new).chain([&known.malloc]).all(|path| path.exists())
        };
        if let Some(known) = files::load_json(&index).filter(is_whole) {
            return Ok(known);
        }
        SOURCES.iter().try_for_each(|(name, text)| files::write_once(&sources.join(name), text))?;
        let compile =
            |driver: &Path, source: &str, own_flags: &[&str], output: &str| -> Result<AnyPath> {
                let (mut command, output) = (Command::new(driver), folder.join(output));
                command.args(&flags).args(own_flags).arg("-I").arg(sources.join("include"));
                // Otherwise the program would hold the cache's path.
                command.arg(process::joined("-ffile-prefix-map=", sources.join("=")));
                process::run(command.arg(sources.join(source)).arg("-o").arg(&output))?;
                Ok(AnyPath(output))
            };
        let malloc = compile(self.driver, "malloc.c", &["-xc", "-std=gnu11"], "pgokit_malloc.o");
        let clang = if self.target.arch == Some(Arch::X86_64) { self.clang } else { None };
        let fast_paths = clang.and_then(|clang| {
            let flags =
                ["-xc", "-std=gnu11", "-fexceptions", "-emit-llvm", "-target", &self.target.triple];
            Some((compile(&clang.path, "fast_paths.c", &flags, "fast_paths.bc").ok()?, clang.llvm))
        });
        let made = AllocatorFiles {
            malloc: malloc.context("it cannot be compiled")?,
            new: compile(self.driver, "new.cpp", &["-xc++", "-std=c++17"], "pgokit_new.o").ok(),
            fast_paths,
        };
        files::store_json(&index, &made).map(|()| made)
    }

    fn all_flags(&self) -> Vec<OsString> {
        // A program has control-flow protection only if all its objects do.
        let protection = match self.target.arch {
            Some(Arch::Aarch64) => "-mbranch-protection=bti",
            _ => "-fcf-protection",
        };
        // Setting the option `allow_thp` to 0 would disable huge pages for the whole process and its
        // children.
        let small_pages = ["-DMI_NO_THP", "-DMI_DEFAULT_ALLOW_THP=1"];
        let pages = if self.has_huge_pages { &[][..] } else { &small_pages };
        let musl = self.target.is_musl().then_some("-DMI_LIBC_MUSL");
        let own = FLAGS.iter().chain(pages).copied().chain([protection]).chain(musl);
        own.map(OsString::from).chain(self.flags.iter().cloned()).collect()
    }
}
