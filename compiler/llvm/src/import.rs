//! Writes a module as bitcode, and imports functions from such bitcode into another module.
//!
//! The import does what `FunctionImporter::importFunctions` in LLVM's `FunctionImport.cpp` does,
//! and with the same `IRMover`, but needs no summary index.

use crate::cxx::{NamedBytes, Opaque, cxx};
use crate::ffi::{copy_text, walk};
use crate::globals::Linkage;
use crate::handles::{Function, Module};
use crate::metadata::kind_number;
use llvm_sys::LLVMLinkage;
use llvm_sys::core::*;
use std::collections::HashSet;
use std::ptr::null_mut;

type Renaming = Box<dyn Fn(&[u8]) -> Vec<u8>>;

/// Functions to take from one module, as `available_externally` definitions.
pub struct Import {
    /// The result of [`Module::bitcode`], from the same compiler.
    pub bitcode: Vec<u8>,
    /// The symbols of the functions. Every local global that they refer to must have a name.
    pub functions: HashSet<Vec<u8>>,
    /// Gives the name that a local of that module has once it is promoted.
    pub promoted: Renaming,
    /// The kinds of metadata to remove from the imported instructions.
    pub dropped_metadata: &'static [&'static str],
}

/// Whether this compiler exports every function that writing and importing bitcode need.
pub fn can_import() -> bool {
    let table = cxx();
    table.write_bitcode.is_some()
        && table.read_bitcode_lazily.is_some()
        && table.materialize.is_some()
        && table.clear_named_metadata.is_some()
        && table.strip_debug_info.is_some()
        && table.new_mover.is_some()
        && table.move_globals.is_some()
}

fn exported<T>(function: Option<T>) -> Result<T, String> {
    function.ok_or_else(|| "this LLVM does not export what ThinLTO needs".to_owned())
}

impl Module<'_> {
    pub fn bitcode(self) -> Result<Vec<u8>, String> {
        let write = exported(cxx().write_bitcode)?;
        // SAFETY: the module is live, and the buffer has that size until it is disposed of.
        unsafe {
            let buffer = write(self.raw);
            let bytes = copy_text(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
            LLVMDisposeMemoryBuffer(buffer);
            Ok(bytes)
        }
    }
}

/// # Safety
/// No handle to a global of `module` is used afterwards, since declarations are replaced.
pub(crate) unsafe fn run(module: Module, imports: &[Import]) -> Result<(), String> {
    if imports.is_empty() {
        return Ok(());
    }
    // The `IRMover` tracks the module's metadata, and we cannot run its destructor, so it is
    // leaked.
    let mover: &mut Opaque = Box::leak(Box::new([0; _]));
    let (new_mover, move_globals) = (exported(cxx().new_mover)?, exported(cxx().move_globals)?);
    // SAFETY: the module is live, and the room fits a mover.
    unsafe { new_mover(mover, module.raw) };
    for import in imports {
        let source = read_lazily(module, &import.bitcode)?;
        let functions = prepare(source, import, module.has_debug_info())?;
        let functions = Vec::from_iter(functions.iter().map(|function| function.raw));
        let mut owner = source.raw;
        // SAFETY: the functions are the source's, zeros are an empty callback, and no handle to
        // the source is used once the mover has destroyed it.
        let error =
            unsafe { move_globals(mover, &mut owner, functions[..].into(), &mut [0; _], true) };
        if !error.pointer.is_null() {
            return Err("LLVM cannot import from another module".to_owned());
        }
    }
    Ok(())
}

/// Loads a module lazily into the context of `beside`. It keeps reading from `bitcode` for as long
/// as it exists.
fn read_lazily<'a>(beside: Module<'a>, bitcode: &'a [u8]) -> Result<Module<'a>, String> {
    let read = exported(cxx().read_bitcode_lazily)?;
    let buffer = NamedBytes { bytes: bitcode.into(), name: b"import"[..].into() };
    // SAFETY: the context is live, zeros are empty callbacks, and LLVM sets the result's flags.
    unsafe {
        let result = read(buffer, beside.context(), true, true, &mut [0; _]);
        match result.flags.assume_init() & 1 {
            0 => Ok(Module::new(result.pointer.cast())),
            _ => Err("LLVM cannot read another module's bitcode".to_owned()),
        }
    }
}

/// Loads the functions to import, and returns them. Also changes `source` so that moving them adds
/// nothing to the importing module but their bodies and the declarations that they need.
fn prepare<'a>(
    source: Module<'a>,
    import: &Import,
    keeps_debug_info: bool,
) -> Result<Vec<Function<'a>>, String> {
    let mut functions = source.functions();
    functions.retain(|function| import.functions.contains(&function.global().symbol()));
    for &function in &functions {
        load_body(function, import.dropped_metadata)?;
    }
    if !keeps_debug_info {
        let strip = exported(cxx().strip_debug_info)?;
        // SAFETY: the module is live, and no handle names one of its instructions.
        unsafe { strip(source.raw) };
    }
    for global in source.globals() {
        let symbol = global.symbol();
        if global.linkage() == Linkage::Local && !symbol.is_empty() {
            global.promote(&(import.promoted)(&symbol));
        }
    }
    for function in &functions {
        function.global().leave_comdat();
        // SAFETY: the function is live.
        unsafe { LLVMSetLinkage(function.raw, LLVMLinkage::LLVMAvailableExternallyLinkage) }
    }
    clear_module_settings(source)?;
    Ok(functions)
}

/// Materializing the first function also loads the module's named metadata.
fn load_body(function: Function, dropped_metadata: &[&str]) -> Result<(), String> {
    let materialize = exported(cxx().materialize)?;
    // SAFETY: the function is live.
    if !unsafe { materialize(function.raw) }.pointer.is_null() {
        return Err(format!("LLVM cannot read {}", function.name().escape_ascii()));
    }
    let context = function.value().context();
    let kinds = Vec::from_iter(dropped_metadata.iter().map(|kind| kind_number(context, kind)));
    for instruction in function.instructions() {
        for &kind in &kinds {
            // SAFETY: the instruction is live, and null removes an attachment.
            unsafe { LLVMSetMetadata(instruction.raw, kind, null_mut()) }
        }
    }
    Ok(())
}

/// Clears the source's assembly and named metadata, except for its debug info. The mover would
/// otherwise merge its module flags and linker options into the importing module's.
fn clear_module_settings(source: Module) -> Result<(), String> {
    let clear = exported(cxx().clear_named_metadata)?;
    // SAFETY: the module is live, and so is its named metadata, whose names have those lengths.
    unsafe {
        LLVMSetModuleInlineAsm2(source.raw, c"".as_ptr(), 0);
        for list in walk(LLVMGetFirstNamedMetadata(source.raw), |raw| LLVMGetNextNamedMetadata(raw))
        {
            let mut length = 0;
            if copy_text(LLVMGetNamedMetadataName(list, &mut length), length) != b"llvm.dbg.cu" {
                clear(list);
            }
        }
    }
    Ok(())
}
