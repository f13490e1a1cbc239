//! Debug locations.

use crate::ffi::{copy_text, walk};
use crate::handles::{Instruction, Value};
use llvm_sys::core::*;
use llvm_sys::debuginfo::*;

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
    /// Its line in the function that it now lies in, or zero. For inlined code, that is the line of
    /// the outermost call.
    pub fn own_line(self) -> u32 {
        // SAFETY: the instruction is live, and so is each location on the way out.
        unsafe {
            let places =
                walk(LLVMInstructionGetDebugLoc(self.raw), |at| LLVMDILocationGetInlinedAt(at));
            places.last().map_or(0, |outermost| LLVMDILocationGetLine(outermost))
        }
    }
}
