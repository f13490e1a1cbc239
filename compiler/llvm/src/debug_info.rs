//! Debug locations.

use crate::ffi::{copy_text, walk};
use crate::handles::{Instruction, Value};
use llvm_sys::core::*;
use llvm_sys::debuginfo::*;

pub struct SourceLocation {
    /// A relative path is joined to the compilation directory.
    pub file: Vec<u8>,
    pub line: u32,
    pub column: u32,
}

impl Value<'_> {
    /// The source location of an instruction or a function, if it has debug info.
    pub fn source_location(self) -> Option<SourceLocation> {
        let line = Some(self.line()).filter(|&line| line > 0)?;
        let [mut folder_length, mut name_length] = [0; 2];
        // SAFETY: a value with a line is a live instruction or function, and LLVM gives the length
        // of each string.
        unsafe {
            let folder = LLVMGetDebugLocDirectory(self.raw, &mut folder_length);
            let folder = copy_text(folder, folder_length as usize);
            let name = LLVMGetDebugLocFilename(self.raw, &mut name_length);
            let name = copy_text(name, name_length as usize);
            let is_complete = name.starts_with(b"/") || folder.is_empty();
            let file = if is_complete { name } else { [folder, name].join(&b'/') };
            Some(SourceLocation { file, line, column: LLVMGetDebugLocColumn(self.raw) })
        }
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
