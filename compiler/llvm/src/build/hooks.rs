//! Declares the functions that inserted code calls.

use crate::handles::{Function, Module};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMCallConv, LLVMVisibility};
use std::ffi::CStr;

#[derive(Clone, Copy)]
pub enum Type {
    Nothing,
    Int,
    Word,
    Pointer,
}

/// A function that does not unwind.
#[derive(Clone, Copy)]
pub struct Hook {
    pub name: &'static CStr,
    pub parameters: &'static [Type],
    pub result: Type,
}

impl<'ir> Module<'ir> {
    pub(super) fn llvm_type(self, of: Type) -> LLVMTypeRef {
        // SAFETY: the context is live.
        unsafe {
            match of {
                Type::Nothing => LLVMVoidTypeInContext(self.context()),
                Type::Int => LLVMInt32TypeInContext(self.context()),
                Type::Word => LLVMInt64TypeInContext(self.context()),
                Type::Pointer => LLVMPointerTypeInContext(self.context(), 0),
            }
        }
    }

    fn signature(self, hook: Hook) -> LLVMTypeRef {
        let mut parameters: Vec<_> = hook.parameters.iter().map(|&of| self.llvm_type(of)).collect();
        let (result, count) = (self.llvm_type(hook.result), parameters.len() as u32);
        // SAFETY: the types are of this module's context, and the pointer goes with its length.
        unsafe { LLVMFunctionType(result, parameters.as_mut_ptr(), count, 0) }
    }

    fn declare(self, hook: Hook) -> Function<'ir> {
        let signature = self.signature(hook);
        // SAFETY: the module is live, and the name is a C string.
        let function =
            Function::new(unsafe { LLVMAddFunction(self.raw, hook.name.as_ptr(), signature) });
        function.add_attribute("nounwind");
        function
    }

    /// A function of the C library. `None` if the module has something else of that name.
    pub fn library_function(self, hook: Hook) -> Option<Function<'ir>> {
        let function = self.function(hook.name).unwrap_or_else(|| self.declare(hook));
        // SAFETY: the function is live.
        let signature = unsafe { LLVMGlobalGetValueType(function.value().raw) };
        // LLVM gives a new function another name if a variable or an alias has this one.
        let has_its_name = function.name() == hook.name.to_bytes();
        (has_its_name && function.is_declaration() && signature == self.signature(hook))
            .then_some(function)
    }

    /// A function of the runtime, which saves nearly all registers itself.
    pub fn runtime_hook(self, hook: Hook) -> Function<'ir> {
        self.function(hook.name).unwrap_or_else(|| {
            let function = self.declare(hook);
            // SAFETY: the function is live.
            unsafe {
                LLVMSetVisibility(function.value().raw, LLVMVisibility::LLVMHiddenVisibility);
                LLVMSetFunctionCallConv(
                    function.value().raw,
                    LLVMCallConv::LLVMPreserveMostCallConv as u32,
                );
            }
            function
        })
    }

    /// A function whose calls only hold a place until a later pass replaces them. The optimizer
    /// keeps each call, but knows that it touches none of the program's memory, and the inliner
    /// counts it as free.
    pub fn marker(self, hook: Hook) -> Function<'ir> {
        /// `memory(inaccessiblemem: readwrite)`: two bits for each location, of which this is the second.
        const ONLY_HIDDEN_MEMORY: u64 = 0b11 << 2;
        self.function(hook.name).unwrap_or_else(|| {
            let function = self.declare(hook);
            for attribute in ["willreturn", "nosync", "nofree", "nocallback", "nomerge"] {
                function.add_attribute(attribute);
            }
            function.set_text_attribute("call-inline-cost", b"0");
            // SAFETY: the function is live, and the name goes with its length.
            unsafe {
                let kind = LLVMGetEnumAttributeKindForName(c"memory".as_ptr(), 6);
                let memory = LLVMCreateEnumAttribute(self.context(), kind, ONLY_HIDDEN_MEMORY);
                LLVMAddAttributeAtIndex(function.value().raw, LLVMAttributeFunctionIndex, memory);
            }
            function
        })
    }
}
