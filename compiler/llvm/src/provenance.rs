//! What `pgokit explain` needs to follow an instruction through the optimizer: a number that is
//! attached to it, and a few facts about how it computes its value.

use crate::debug_info::Node;
use crate::handles::{Function, Instruction, Value};
use crate::metadata::kind_number;
use llvm_sys::LLVMOpcode;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use std::ffi::{CStr, c_char};

/// The operations that [`crate::Kind`] does not tell apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Load,
    Store,
    /// Changes the width of an integer, or makes one of a pointer.
    Cast,
    Xor,
    /// Takes the first field of an aggregate value.
    FirstField,
    Resume,
    Other,
}

/// # Safety
/// `text` is a message of LLVM's that is ours to free.
unsafe fn take_message(text: *mut c_char) -> Vec<u8> {
    // SAFETY: the caller's contract.
    unsafe {
        let copy = CStr::from_ptr(text).to_bytes().to_vec();
        LLVMDisposeMessage(text);
        copy
    }
}

/// # Safety
/// The type is live.
unsafe fn printed_type(of: LLVMTypeRef) -> Vec<u8> {
    // SAFETY: the caller's contract, and the text is ours to free.
    unsafe { take_message(LLVMPrintTypeToString(of)) }
}

impl Value<'_> {
    /// The value as IR spells it.
    pub(crate) fn printed(self) -> Vec<u8> {
        // SAFETY: the value is live, and the text is ours to free.
        unsafe { take_message(LLVMPrintValueToString(self.raw)) }
    }
}

impl Function<'_> {
    /// Its type as IR spells it.
    pub fn signature(self) -> Vec<u8> {
        // SAFETY: the function is live.
        unsafe { printed_type(LLVMGlobalGetValueType(self.raw)) }
    }
}

impl Instruction<'_> {
    pub fn operation(self) -> Operation {
        use LLVMOpcode::*;
        let is = |opcode: LLVMOpcode| self.opcode() == opcode as u32;
        // SAFETY: the instruction is a live `extractvalue`, which has at least one index.
        let takes_first = || unsafe { *LLVMGetIndices(self.raw) == 0 };
        match () {
            _ if is(LLVMLoad) => Operation::Load,
            _ if is(LLVMStore) => Operation::Store,
            _ if is(LLVMTrunc) || is(LLVMZExt) || is(LLVMSExt) || is(LLVMPtrToInt) => {
                Operation::Cast
            }
            _ if is(LLVMXor) => Operation::Xor,
            _ if is(LLVMExtractValue) && takes_first() => Operation::FirstField,
            _ if is(LLVMResume) => Operation::Resume,
            _ => Operation::Other,
        }
    }

    /// The type of the function that a call calls, as IR spells it.
    pub fn called_signature(self) -> Option<Vec<u8>> {
        self.called_value()?;
        // SAFETY: the instruction is a live call.
        Some(unsafe { printed_type(LLVMGetCalledFunctionType(self.raw)) })
    }

    /// Whether this is a `getelementptr` that counts in bytes.
    pub fn is_byte_gep(self) -> bool {
        // SAFETY: the instruction is a live `getelementptr`.
        self.is_gep()
            && unsafe {
                LLVMGetGEPSourceElementType(self.raw)
                    == LLVMInt8TypeInContext(self.value().context())
            }
    }

    /// The number in its metadata of this kind.
    pub fn attached_number(self, kind: &str) -> Option<i64> {
        // SAFETY: the instruction is live.
        let node = unsafe { LLVMGetMetadata(self.raw, kind_number(self.value().context(), kind)) };
        let operands = Node::of_value(Value::unless_null(node)?)?.operands();
        (*operands.first()?)?.as_integer()
    }
}
