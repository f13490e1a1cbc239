//! A module: one translation unit or codegen unit.

use crate::ffi::{copy_text, walk};
use crate::handles::{Function, Instruction, Module, Value};
use crate::metadata::Metadata;
use llvm_sys::LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorError;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use pgokit_objfile::{Os, Target};
use std::ffi::CStr;

impl<'ir> Module<'ir> {
    pub(crate) fn context(self) -> LLVMContextRef {
        // SAFETY: the module is live.
        unsafe { LLVMGetModuleContext(self.raw) }
    }

    /// Definitions and declarations, as they are now.
    pub fn functions(self) -> Vec<Function<'ir>> {
        // SAFETY: the module is live.
        let first = unsafe { LLVMGetFirstFunction(self.raw) };
        // SAFETY: and so are its functions.
        walk(first, |raw| unsafe { LLVMGetNextFunction(raw) }).map(Function::new).collect()
    }

    /// The functions that have a body.
    pub fn definitions(self) -> Vec<Function<'ir>> {
        self.functions().into_iter().filter(|function| !function.is_declaration()).collect()
    }

    pub fn function(self, name: &CStr) -> Option<Function<'ir>> {
        // SAFETY: the module is live, and the name is a C string.
        Value::unless_null(unsafe { LLVMGetNamedFunction(self.raw, name.as_ptr()) })?.as_function()
    }

    /// The direct calls of a function that another module defines.
    pub fn calls_of_declared(
        self,
        name: &CStr,
    ) -> impl Iterator<Item = Instruction<'ir>> + use<'ir> {
        self.function(name).filter(|it| it.is_declaration()).into_iter().flat_map(Function::calls)
    }

    pub fn source_name(self) -> Vec<u8> {
        let mut length = 0;
        // SAFETY: the module is live, and LLVM gives the text's length.
        unsafe { copy_text(LLVMGetSourceFileName(self.raw, &mut length), length) }
    }

    pub fn set_source_name(self, name: &[u8]) {
        // SAFETY: the module is live, and the name has that length.
        unsafe { LLVMSetSourceFileName(self.raw, name.as_ptr().cast(), name.len()) }
    }

    /// The path of the compiler's input file. Unlike the source name, this is the IR file when IR
    /// is compiled.
    pub fn input_path(self) -> Vec<u8> {
        let mut length = 0;
        // SAFETY: the module is live, and LLVM gives the text's length.
        unsafe { copy_text(LLVMGetModuleIdentifier(self.raw, &mut length), length) }
    }

    pub fn has_debug_info(self) -> bool {
        // SAFETY: the module is live, and the name is a C string.
        unsafe { LLVMGetNamedMetadataNumOperands(self.raw, c"llvm.dbg.cu".as_ptr()) > 0 }
    }

    pub fn target(self) -> Target {
        // SAFETY: the module is live, and its triple is a C string.
        Target::parse(&unsafe { CStr::from_ptr(LLVMGetTarget(self.raw)) }.to_string_lossy())
    }

    /// The global variable of this name, if the module defines it.
    pub fn variable(self, name: &CStr) -> Option<Value<'ir>> {
        // SAFETY: the module is live, and so is a variable found in it.
        unsafe {
            let variable = Value::unless_null(LLVMGetNamedGlobal(self.raw, name.as_ptr()))?;
            (LLVMIsDeclaration(variable.raw) == 0).then_some(variable)
        }
    }

    pub fn defines_variable(self, name: &CStr) -> bool {
        self.variable(name).is_some()
    }

    pub fn has_flag(self, key: &str) -> bool {
        // SAFETY: the module is live, and the key has that length.
        !unsafe { LLVMGetModuleFlag(self.raw, key.as_ptr().cast(), key.len()) }.is_null()
    }

    /// Adds a flag on which all modules of one link must agree.
    pub fn add_flag(self, key: &str, value: &Metadata) {
        let (value, behavior) = (value.build(self.context()), LLVMModuleFlagBehaviorError);
        // SAFETY: the module is live, the key has that length, and the value is of its context.
        unsafe { LLVMAddModuleFlag(self.raw, behavior, key.as_ptr().cast(), key.len(), value) }
    }

    /// Sets a module flag to 1. Unlike with [`Self::add_flag`], other modules of the link may
    /// disagree.
    pub fn enable_flag(self, key: &str) {
        /// `Module::ModFlagBehavior::Max`, for which the C API has no name.
        const MAX_BEHAVIOR: u32 = 7;
        if self.has_flag(key) {
            return;
        }
        let items = vec![Metadata::I32(MAX_BEHAVIOR), Metadata::text(key), Metadata::I32(1)];
        // SAFETY: the module is live, the name is a C string, and the node is of its context.
        unsafe {
            let flag =
                LLVMMetadataAsValue(self.context(), Metadata::Tuple(items).build(self.context()));
            LLVMAddNamedMetadataOperand(self.raw, c"llvm.module.flags".as_ptr(), flag)
        }
    }

    /// Appends bytes to an ELF section without `SHF_ALLOC`, which is linked but not loaded. IR
    /// cannot express such a section, so this uses module-level assembly. It does nothing unless
    /// the target is Linux.
    pub fn append_unloaded(self, section: &'static str, bytes: &[u8]) {
        self.append_section(section, "\"\",%progbits", bytes);
    }

    /// Like [`Self::append_unloaded`], but for an `SHF_EXCLUDE` section, which linkers drop.
    pub fn append_excluded(self, section: &'static str, bytes: &[u8]) {
        self.append_section(section, "\"e\",%progbits", bytes);
    }

    /// Like [`Self::append_unloaded`], but for a section of ELF notes.
    pub fn append_note(self, section: &'static str, bytes: &[u8]) {
        self.append_section(section, "\"\",%note\n.balign 4", bytes);
    }

    fn append_section(self, section: &str, attributes: &str, bytes: &[u8]) {
        if self.target().os != Os::Linux {
            return;
        }
        let mut assembly = format!(".pushsection {section},{attributes}\n.ascii \"");
        for &byte in bytes {
            if byte.is_ascii_alphanumeric() {
                assembly.push(char::from(byte));
            } else {
                assembly.push('\\');
                assembly.extend([6, 3, 0].map(|shift| char::from(b'0' + (byte >> shift & 7))));
            }
        }
        assembly.push_str("\"\n.popsection\n");
        self.append_assembly(&assembly);
    }

    /// Makes the string `name` appear in any output of this module, so that a byte search finds it.
    /// It becomes the name of a section, which survives linking and stripping, and of a symbol,
    /// which bitcode stores as plain text.
    pub fn leave_mark(self, name: &'static str) {
        self.append_unloaded(name, &[0]);
        if self.target().os == Os::Linux {
            let symbol = format!("{name}.mark");
            self.append_assembly(&format!(".weak {symbol}\n.hidden {symbol}\n.set {symbol}, 0\n"));
        }
    }

    /// The module-level inline assembly.
    pub fn assembly(self) -> Vec<u8> {
        let mut length = 0;
        // SAFETY: the module is live, and LLVM gives the text's length.
        unsafe { copy_text(LLVMGetModuleInlineAsm(self.raw, &mut length), length) }
    }

    pub fn append_assembly(self, assembly: &str) {
        // SAFETY: the module is live, and the text has that length.
        unsafe { LLVMAppendModuleInlineAsm(self.raw, assembly.as_ptr().cast(), assembly.len()) }
    }
}
