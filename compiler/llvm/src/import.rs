//! Writes a module as bitcode, and imports functions from such bitcode into another module.
//!
//! The import does what `FunctionImporter::importFunctions` in LLVM's `FunctionImport.cpp` does,
//! and with the same `IRMover`, but needs no summary index.

use crate::cxx::{NamedBytes, Opaque, cxx};
use crate::ffi::{copy_text, walk};
use crate::handles::{Function, Module};
use llvm_sys::core::*;
use std::collections::HashSet;

type Choose = Box<dyn for<'a> Fn(Source<'a>) -> Result<Vec<Function<'a>>, String>>;

/// Functions to take from one module.
pub struct Import {
    /// What [`Module::bitcode`] gives, from the same version of LLVM.
    pub bitcode: Vec<u8>,
    /// Loads the functions, gives them the names and the linkage that they are to have, and returns
    /// them. The local globals that they refer to come with them.
    pub choose: Choose,
}

/// The module that is imported from. Its functions have no code until they are loaded.
#[derive(Clone, Copy)]
pub struct Source<'a>(pub Module<'a>);

impl<'a> Source<'a> {
    /// The code loses its TBAA metadata. Without an import, a call into another file may touch memory
    /// of any type, and programs that break the strict aliasing rules work only because of that.
    pub fn load(self, function: Function<'a>) -> Result<(), String> {
        let materialize = exported(cxx().materialize)?;
        // SAFETY: the function is live. Materializing the first one also loads the named metadata.
        if unsafe { materialize(function.raw) }.is_error() {
            return Err(format!("LLVM cannot read {}", function.name().escape_ascii()));
        }
        for instruction in function.instructions() {
            instruction.remove_metadata("tbaa");
            instruction.remove_metadata("tbaa.struct");
        }
        Ok(())
    }

    /// Loads the functions with these symbols, and returns them.
    pub fn load_all(self, symbols: &[Vec<u8>]) -> Result<Vec<Function<'a>>, String> {
        let symbols = HashSet::<&Vec<u8>>::from_iter(symbols);
        let mut functions = self.0.definitions();
        functions.retain(|function| symbols.contains(&function.global().symbol()));
        for &function in &functions {
            self.load(function)?;
        }
        Ok(functions)
    }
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
        let functions = (import.choose)(Source(source))?;
        if !module.has_debug_info() {
            // SAFETY: the module is live, and no handle names one of its instructions.
            unsafe { exported(cxx().strip_debug_info)?(source.raw) };
        }
        clear_module_settings(source)?;
        let functions = Vec::from_iter(functions.iter().map(|function| function.raw));
        let mut owner = source.raw;
        // SAFETY: the functions are the source's, zeros are an empty callback, and no handle to
        // the source is used once the mover has destroyed it.
        let error =
            unsafe { move_globals(mover, &mut owner, functions[..].into(), &mut [0; _], true) };
        if error.is_error() {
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
