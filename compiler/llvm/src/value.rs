//! Any value: an instruction, an argument, a constant or a global.

use crate::ffi::{copy_text, walk};
use crate::handles::{Function, Instruction, Module, Value};
use llvm_sys::LLVMTypeKind;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target::{LLVMABISizeOfType, LLVMGetModuleDataLayout};
use std::ffi::CStr;

unsafe extern "C" {
    fn LLVMGetTypeKind(of: LLVMTypeRef) -> u32;
}

/// One of LLVM's `LLVMIsA*` tests.
type ClassTest = unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef;

impl<'ir> Value<'ir> {
    pub(crate) fn unless_null(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then(|| Self::new(raw))
    }

    pub(crate) fn is(self, test: ClassTest) -> bool {
        // SAFETY: the value is live, and class tests take any value.
        !unsafe { test(self.raw) }.is_null()
    }

    pub(crate) fn context(self) -> LLVMContextRef {
        // SAFETY: the value is live, and every value has a type.
        unsafe { LLVMGetTypeContext(LLVMTypeOf(self.raw)) }
    }

    pub fn name(self) -> Vec<u8> {
        let mut length = 0;
        // SAFETY: the value is live, and LLVM gives the name's length.
        unsafe { copy_text(LLVMGetValueName2(self.raw, &mut length), length) }
    }

    pub fn as_function(self) -> Option<Function<'ir>> {
        self.is(LLVMIsAFunction).then(|| Function::new(self.raw))
    }

    pub fn as_instruction(self) -> Option<Instruction<'ir>> {
        self.is(LLVMIsAInstruction).then(|| Instruction::new(self.raw))
    }

    /// The instructions that use it.
    pub fn users(self) -> impl Iterator<Item = Instruction<'ir>> {
        self.all_users().filter_map(Self::as_instruction)
    }

    /// The instructions, constants and globals that use it.
    pub(crate) fn all_users(self) -> impl Iterator<Item = Self> {
        // SAFETY: the value is live, and so are its uses and their users.
        unsafe {
            let uses = walk(LLVMGetFirstUse(self.raw), |raw| LLVMGetNextUse(raw));
            uses.map(|raw| Value::new(LLVMGetUser(raw)))
        }
    }

    /// Whether this is a variable that is placed in that section.
    pub(crate) fn is_in_section(self, section: &str) -> bool {
        // SAFETY: the value is a live variable, and LLVM gives null or a C string.
        self.is(LLVMIsAGlobalVariable)
            && unsafe {
                let name = LLVMGetSection(self.raw);
                !name.is_null() && CStr::from_ptr(name).to_bytes() == section.as_bytes()
            }
    }

    pub fn is_constant(self) -> bool {
        self.is(LLVMIsAConstant)
    }

    /// Whether this is a function, a variable or an alias.
    pub fn is_global(self) -> bool {
        self.is(LLVMIsAGlobalValue)
    }

    /// Which of its function's parameters this is.
    pub fn parameter_index(self) -> Option<usize> {
        // SAFETY: the value is a live parameter.
        let earlier = |raw| unsafe { LLVMGetPreviousParam(raw) };
        self.is(LLVMIsAArgument).then(|| walk(self.raw, earlier).count() - 1)
    }

    /// The source line of an instruction or a function, or zero.
    pub fn line(self) -> u32 {
        let has_line = self.is(LLVMIsAInstruction) || self.is(LLVMIsAFunction);
        // SAFETY: the value is live, and of a kind that has a line.
        if has_line { unsafe { LLVMGetDebugLocLine(self.raw) } } else { 0 }
    }

    pub fn is_constant_integer(self) -> bool {
        self.is(LLVMIsAConstantInt)
    }

    /// Splits a constant pointer into a global and a byte offset. Any other pointer is returned as
    /// it is, with an offset of zero.
    pub fn split_constant_offset(self) -> (Self, u64) {
        unsafe extern "C" {
            fn LLVMGetConstOpcode(expression: LLVMValueRef) -> u32;
        }
        const ADDS_OFFSET: u32 = llvm_sys::LLVMOpcode::LLVMGetElementPtr as u32;
        // SAFETY: the value is live, and each question is asked only once its kind is known.
        let parts = || unsafe {
            let adds_bytes = self.is(LLVMIsAConstantExpr)
                && LLVMGetConstOpcode(self.raw) == ADDS_OFFSET
                && LLVMGetNumOperands(self.raw) == 2
                && LLVMGetGEPSourceElementType(self.raw) == LLVMInt8TypeInContext(self.context());
            let operand = |index| adds_bytes.then(|| Self::new(LLVMGetOperand(self.raw, index)));
            Some((operand(0).filter(|base| base.is_global())?, operand(1)?.as_integer()? as u64))
        };
        parts().unwrap_or((self, 0))
    }

    /// The width in bits, if the value is a plain integer and not a vector of them.
    pub fn integer_width(self) -> Option<u32> {
        const INTEGER: u32 = LLVMTypeKind::LLVMIntegerTypeKind as u32;
        // SAFETY: the value is live, and the width is asked only of an integer type.
        unsafe {
            let own_type = LLVMTypeOf(self.raw);
            (LLVMGetTypeKind(own_type) == INTEGER).then(|| LLVMGetIntTypeWidth(own_type))
        }
    }

    pub fn is_pointer(self) -> bool {
        // SAFETY: the value is live.
        unsafe { LLVMGetTypeKind(LLVMTypeOf(self.raw)) == LLVMTypeKind::LLVMPointerTypeKind as u32 }
    }

    /// The size in bytes under the data layout of `module`, if the value is a vector.
    pub fn vector_bytes(self, module: Module<'ir>) -> Option<u64> {
        const VECTOR: u32 = LLVMTypeKind::LLVMVectorTypeKind as u32;
        // SAFETY: both are live, and a vector has a size.
        unsafe {
            let (own_type, layout) = (LLVMTypeOf(self.raw), LLVMGetModuleDataLayout(module.raw));
            (LLVMGetTypeKind(own_type) == VECTOR).then(|| LLVMABISizeOfType(layout, own_type))
        }
    }

    /// The value of an integer constant of at most 64 bits, sign-extended.
    pub fn as_integer(self) -> Option<i64> {
        let fits = self.is_constant_integer() && self.integer_width()? <= 64;
        // SAFETY: the value is a live integer constant that fits.
        fits.then(|| unsafe { LLVMConstIntGetSExtValue(self.raw) })
    }
}
