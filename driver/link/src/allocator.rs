//! Adds the allocator's objects to the link of a program, unless the program has an allocator of its
//! own.

use crate::elf::Elf;
use crate::inputs::InputFile;
use crate::linked_file::LinkedFile;
use crate::linker_call::LinkerCall;
use anyhow::{Context, Result, bail, ensure};
use memchr::memmem;
use object::{Object, ObjectSymbol};
use pgokit_objfile::contents::is_bitcode;
use pgokit_objfile::{marks, names};
use pgokit_system::files;
use std::ffi::OsString;
use std::path::Path;

/// What a program defines if it has an allocator or a sanitizer.
#[rustfmt::skip]
const ALLOCATOR_SYMBOLS: &[&str] = &[
    "malloc", "free", "mi_malloc", "je_malloc", "tc_malloc", "__sanitizer_set_report_path",
];
/// The parameters after the first of each replaceable `operator new` and `operator delete`, mangled.
#[rustfmt::skip]
const OPERATOR_ENDINGS: &[&str] = &[
    "", "m", "RKSt9nothrow_t", "St11align_val_t", "mSt11align_val_t", "St11align_val_tRKSt9nothrow_t",
];
#[rustfmt::skip]
const GLIBC_HEAP: &[&str] = &[
    "mallinfo", "mallinfo2", "malloc_info", "malloc_stats", "__libc_malloc", "__libc_free", "mcheck", "mtrace",
];
const FAST_OPERATORS: &[&str] = &["_Znwm", "_Znam", "_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm"];
const CXX_LIBRARIES: [&str; 5] = ["libstdc++.", "libsupc++.", "libc++.", "libc++abi.", "libcxxrt."];
const C_LIBRARIES: [&str; 3] = ["libc.", "libc-", "ld-"];

/// The objects that replace the C functions and the C++ operators.
#[derive(Clone, Copy)]
pub struct Allocator<'a> {
    pub malloc: &'a Path,
    pub new: Option<&'a Path>,
    /// Whether the profile shows another allocator. That decides where an input is bitcode, whose
    /// symbols we do not read.
    pub is_another_in_profile: bool,
}

impl Allocator<'_> {
    /// The same link with the allocator.
    pub(crate) fn add_to(&self, call: &LinkerCall, files: &[InputFile]) -> Result<LinkerCall> {
        let is_one_of = |file: &InputFile, names: &[&str]| {
            names.iter().any(|start| files::file_name(&file.path).starts_with(start))
        };
        let is_own =
            |it: &&InputFile| !is_one_of(it, &C_LIBRARIES) && !is_one_of(it, &CXX_LIBRARIES);
        for file in files.iter().filter(is_own) {
            if let Some(symbol) = file.parts().into_iter().find_map(allocator_symbol_in) {
                bail!("{} defines {symbol}", file.path.display());
            }
            let binds_deeply =
                file.parts().iter().any(|it| marks::mentions(it, names::DEEP_BINDING));
            ensure!(!binds_deeply, "{} opens libraries with RTLD_DEEPBIND", file.path.display());
            let may_hide_one =
                self.is_another_in_profile && file.parts().into_iter().any(is_bitcode);
            ensure!(!may_hide_one, "the project has an allocator of its own");
        }
        if let Some(symbol) = call.wrapped.iter().find(|symbol| is_allocator_symbol(symbol)) {
            bail!("its link has --wrap={}", symbol.escape_ascii());
        }
        let names_new =
            |it: &InputFile| it.parts().iter().any(|it| memmem::find(it, b"_Znwm").is_some());
        let needs_new = files.iter().any(|file| is_one_of(file, &CXX_LIBRARIES))
            && files.iter().filter(is_own).any(names_new);
        let new = if needs_new { self.new } else { None };
        // The objects must come before the C library, which may be static, and after `crtbegin.o`,
        // where its unwinder starts to look.
        let begin = call.inputs.iter().find(|it| files::file_name(&it.path).contains("crtbegin"));
        let (before, after) = call.arguments.split_at(begin.map_or(0, |input| input.words.end));
        let objects = [self.malloc].into_iter().chain(new).map(OsString::from);
        let arguments = before.iter().cloned().chain(objects).chain(after.iter().cloned());
        let operators = if new.is_some() { FAST_OPERATORS } else { &[] };
        let fast = ["malloc", "free"].iter().chain(operators);
        Ok(LinkerCall {
            is_edited: true,
            allocator_symbols: fast.map(|symbol| symbol.as_bytes().to_vec()).collect(),
            ..LinkerCall::parse(&Vec::from_iter(arguments))
        })
    }
}

/// Fails if the linked program shows that it cannot work with the allocator.
pub fn check_program(path: &Path) -> Result<()> {
    let linked = LinkedFile::read(path).context("the linker wrote no program")?;
    // A version script can hide these. The shared C library would then keep its own allocator, whose
    // blocks the program's `free` cannot take.
    for name in ["malloc", "calloc", "realloc", "free"] {
        let is_exported = linked.exports().any(|export| export == name.as_bytes());
        ensure!(is_exported || linked.needed().is_empty(), "its link does not export {name}");
    }
    if let Some(library) = linked.needed().iter().find(|it| memmem::find(it, b"malloc").is_some()) {
        bail!("it needs {}", library.escape_ascii());
    }
    if let Some(name) =
        linked.imports().find(|name| GLIBC_HEAP.iter().any(|it| it.as_bytes() == *name))
    {
        bail!("it calls {}, which concerns only the C library's heap", name.escape_ascii());
    }
    Ok(())
}

fn allocator_symbol_in(bytes: &[u8]) -> Option<String> {
    let elf = Elf::parse(bytes).ok()?;
    let defined = elf
        .symbols()
        .chain(elf.dynamic_symbols())
        .filter(|it| it.is_global() && !it.is_undefined());
    defined
        .flat_map(|it| it.name())
        .find(|name| is_allocator_symbol(name.as_bytes()))
        .map(str::to_owned)
}

fn is_allocator_symbol(symbol: &[u8]) -> bool {
    let operators = ["_Znwm", "_Znam", "_ZdlPv", "_ZdaPv"];
    let ending = operators.iter().find_map(|start| symbol.strip_prefix(start.as_bytes()));
    ending.is_some_and(|ending| OPERATOR_ENDINGS.iter().any(|known| ending == known.as_bytes()))
        || ALLOCATOR_SYMBOLS.iter().any(|known| symbol == known.as_bytes())
}
