//! Recognizes calls of C library functions that are known to have their standard behaviour.

use crate::handles::{Instruction, Value};
use crate::instruction::Kind;
use llvm_sys::core::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LibraryCall {
    /// `memcpy` or `memmove`, as an intrinsic.
    Copy,
    /// `memset`, as an intrinsic.
    Fill,
    Memcmp,
    Bcmp,
    Strcmp,
    Strncmp,
}

impl Instruction<'_> {
    /// Whether this calls `memcmp` or `bcmp`.
    pub fn compares_memory(self) -> bool {
        matches!(self.comparison(), Some(LibraryCall::Memcmp | LibraryCall::Bcmp))
    }

    /// The library function that this calls, if the call may be replaced by equivalent code.
    pub fn library_call(self) -> Option<LibraryCall> {
        let callee = self.called_function()?;
        if self.kind() != Kind::Call || !callee.is_declaration() || self.must_be_tail_call() {
            return None;
        }
        let is_plain = self.operand(3).and_then(Value::as_integer) == Some(0);
        match &callee.name()[..] {
            b"llvm.memcpy.p0.p0.i64" | b"llvm.memmove.p0.p0.i64" if is_plain => {
                Some(LibraryCall::Copy)
            }
            b"llvm.memset.p0.i64" if is_plain => Some(LibraryCall::Fill),
            _ => self.comparison(),
        }
    }

    /// The comparison function that this calls, if it has the standard signature and is not
    /// `nobuiltin`.
    fn comparison(self) -> Option<LibraryCall> {
        let callee = self.called_function()?;
        let routine = match &callee.name()[..] {
            b"memcmp" => LibraryCall::Memcmp,
            b"bcmp" => LibraryCall::Bcmp,
            b"strcmp" => LibraryCall::Strcmp,
            b"strncmp" => LibraryCall::Strncmp,
            _ => return None,
        };
        // SAFETY: both are live, and the instruction is a call.
        let is_as_declared = unsafe {
            let signature = LLVMGlobalGetValueType(callee.raw);
            LLVMGetCalledFunctionType(self.raw) == signature && LLVMIsFunctionVarArg(signature) == 0
        };
        // The callee is the last operand.
        let has_its_arguments = match Vec::from_iter(self.operands())[..] {
            [left, right, _] if routine == LibraryCall::Strcmp => {
                left.is_pointer() && right.is_pointer()
            }
            [left, right, size, _] if routine != LibraryCall::Strcmp => {
                left.is_pointer() && right.is_pointer() && size.integer_width().is_some()
            }
            _ => false,
        };
        let is_builtin =
            !self.call_has_attribute("nobuiltin") || self.call_has_attribute("builtin");
        let gives_int = self.value().integer_width() == Some(32);
        (is_as_declared && has_its_arguments && gives_int && is_builtin).then_some(routine)
    }
}
