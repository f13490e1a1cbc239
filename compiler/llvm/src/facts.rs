//! Profile metadata, debug locations and the call graph.

use crate::shim::{TextSink, copy_text, receive_text};
use crate::{Block, Function, Instruction, Module, Value};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use std::ffi::{c_char, c_uint, c_void};

unsafe extern "C" {
    fn pgokit_shim_weights(instruction: LLVMValueRef, sink: TextSink, receiver: *mut c_void);
    fn pgokit_shim_entry_count(function: LLVMValueRef, count: *mut u64) -> bool;
    fn pgokit_shim_own_line(instruction: LLVMValueRef) -> c_uint;
    fn pgokit_shim_call_has_attribute(
        call: LLVMValueRef,
        name: *const c_char,
        length: usize,
    ) -> bool;
    fn pgokit_shim_is_dynamic_alloca(instruction: LLVMValueRef) -> bool;
    fn pgokit_shim_call_components(module: LLVMModuleRef, sink: TextSink, receiver: *mut c_void);
}

pub struct SourcePlace {
    /// With the compiler's folder before it, if it is relative.
    pub file: Vec<u8>,
    pub line: u32,
    pub column: u32,
}

impl Value<'_> {
    /// Of an instruction or a function with debug info.
    pub fn source_place(self) -> Option<SourcePlace> {
        let line = Some(self.line()).filter(|&line| line > 0)?;
        let [mut folder_length, mut name_length] = [0; 2];
        // SAFETY: a value with a line is a live instruction or function, and LLVM gives each text's length.
        let (folder, name, column) = unsafe {
            let (folder, name) = (
                LLVMGetDebugLocDirectory(self.raw, &mut folder_length),
                LLVMGetDebugLocFilename(self.raw, &mut name_length),
            );
            (
                copy_text(folder, folder_length as usize),
                copy_text(name, name_length as usize),
                LLVMGetDebugLocColumn(self.raw),
            )
        };
        let file = if name.starts_with(b"/") || folder.is_empty() {
            name
        } else {
            [folder, name].join(&b'/')
        };
        Some(SourcePlace { file, line, column })
    }
}

impl Instruction<'_> {
    /// Empty if it has no branch weights.
    pub fn weights(self) -> Vec<u32> {
        // SAFETY: the instruction is live, and the sink goes with its receiver.
        let bytes =
            receive_text(|sink, to| unsafe { pgokit_shim_weights(self.value().raw, sink, to) });
        bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect()
    }

    /// Its line in the function that it now lies in, or zero.
    pub fn own_line(self) -> u32 {
        // SAFETY: the instruction is live.
        unsafe { pgokit_shim_own_line(self.value().raw) }
    }

    /// Whether this is a call that has the attribute, or whose callee does.
    pub fn call_has_attribute(self, name: &str) -> bool {
        // SAFETY: the instruction is live, and the name has that length.
        unsafe {
            pgokit_shim_call_has_attribute(self.value().raw, name.as_ptr().cast(), name.len())
        }
    }

    /// Whether this takes stack space that is not part of the function's fixed frame.
    pub fn is_dynamic_alloca(self) -> bool {
        // SAFETY: the instruction is live.
        unsafe { pgokit_shim_is_dynamic_alloca(self.value().raw) }
    }
}

impl Block<'_> {
    pub fn name(self) -> Vec<u8> {
        // SAFETY: the block is live.
        Value::new(unsafe { LLVMBasicBlockAsValue(self.raw) }).name()
    }
}

impl Function<'_> {
    pub fn entry_count(self) -> Option<u64> {
        let mut count = 0;
        // SAFETY: the function is live.
        unsafe { pgokit_shim_entry_count(self.value().raw, &mut count) }.then_some(count)
    }
}

impl<'ir> Module<'ir> {
    /// The strongly connected components of the graph of direct calls, callees before their callers.
    pub fn call_components(self) -> Vec<Vec<Function<'ir>>> {
        // SAFETY: the module is live, and the sink goes with its receiver.
        let bytes =
            receive_text(|sink, to| unsafe { pgokit_shim_call_components(self.raw, sink, to) });
        let addresses: Vec<usize> =
            bytes.as_chunks().0.iter().copied().map(usize::from_ne_bytes).collect();
        let components =
            addresses.split(|&address| address == 0).filter(|members| !members.is_empty());
        components
            .map(|members| {
                members.iter().map(|&address| Function::new(address as LLVMValueRef)).collect()
            })
            .collect()
    }
}
