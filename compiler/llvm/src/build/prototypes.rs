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

/// The name and the signature of a function that does not unwind.
#[derive(Clone, Copy)]
pub struct Prototype {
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

    fn signature(self, prototype: Prototype) -> LLVMTypeRef {
        let mut parameters: Vec<_> =
            prototype.parameters.iter().map(|&of| self.llvm_type(of)).collect();
        let (result, count) = (self.llvm_type(prototype.result), parameters.len() as u32);
        // SAFETY: the types are of this module's context, and the pointer goes with its length.
        unsafe { LLVMFunctionType(result, parameters.as_mut_ptr(), count, 0) }
    }

    fn declare(self, prototype: Prototype) -> Function<'ir> {
        let signature = self.signature(prototype);
        // SAFETY: the module is live, and the name is a C string.
        let function =
            Function::new(unsafe { LLVMAddFunction(self.raw, prototype.name.as_ptr(), signature) });
        function.add_attribute("nounwind");
        function
    }

    /// Declares a function of the C library. Returns `None` if the module defines that name, or
    /// declares it with another signature.
    pub fn library_function(self, prototype: Prototype) -> Option<Function<'ir>> {
        let function = self.function(prototype.name).unwrap_or_else(|| self.declare(prototype));
        // SAFETY: the function is live.
        let signature = unsafe { LLVMGlobalGetValueType(function.value().raw) };
        // LLVM gives a new function another name if a variable or an alias has this one.
        let has_its_name = function.name() == prototype.name.to_bytes();
        (has_its_name && function.is_declaration() && signature == self.signature(prototype))
            .then_some(function)
    }

    /// Declares a function of our runtime. These use `preserve_most`, so the caller has to save few
    /// registers.
    pub fn runtime_function(self, prototype: Prototype) -> Function<'ir> {
        self.function(prototype.name).unwrap_or_else(|| {
            let function = self.declare(prototype);
            // SAFETY: the function is live.
            unsafe {
                let convention = LLVMCallConv::LLVMPreserveMostCallConv as u32;
                LLVMSetVisibility(function.raw, LLVMVisibility::LLVMHiddenVisibility);
                LLVMSetFunctionCallConv(function.raw, convention);
            }
            function
        })
    }

    /// Declares a marker: a function whose calls are placeholders until a later pass lowers them.
    /// The optimizer keeps each call, but knows that it touches none of the program's memory, and
    /// the inliner counts it as free.
    pub fn marker(self, prototype: Prototype) -> Function<'ir> {
        /// Encodes `memory(inaccessiblemem: readwrite)`. `MemoryEffects` has two bits for each kind
        /// of location, and inaccessible memory is the second kind.
        const INACCESSIBLE_MEMORY_ONLY: u64 = 0b11 << 2;
        self.function(prototype.name).unwrap_or_else(|| {
            let function = self.declare(prototype);
            for attribute in ["willreturn", "nosync", "nofree", "nocallback", "nomerge"] {
                function.add_attribute(attribute);
            }
            function.set_string_attribute("call-inline-cost", b"0");
            // SAFETY: the function is live, and the name goes with its length.
            unsafe {
                let kind = LLVMGetEnumAttributeKindForName(c"memory".as_ptr(), 6);
                let memory =
                    LLVMCreateEnumAttribute(self.context(), kind, INACCESSIBLE_MEMORY_ONLY);
                LLVMAddAttributeAtIndex(function.value().raw, LLVMAttributeFunctionIndex, memory);
            }
            function
        })
    }
}
