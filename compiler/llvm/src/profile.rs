//! Reads the profile metadata that the IR already has.

use crate::cxx::cxx;
use crate::ffi::copy_text;
use crate::handles::{Function, Instruction, Value};
use crate::metadata::kind_number;
use llvm_sys::core::*;

const KIND: &str = "prof";

/// The numbers in a tuple that starts with this tag.
fn numbers_tagged(tuple: Value, tag: &[u8]) -> Vec<u64> {
    // SAFETY: the value wraps a live tuple, and the room fits its items, each of which is live or null.
    unsafe {
        let mut items = vec![std::ptr::null_mut(); LLVMGetMDNodeNumOperands(tuple.raw) as usize];
        LLVMGetMDNodeOperands(tuple.raw, items.as_mut_ptr());
        let mut items = items.into_iter().filter_map(Value::unless_null);
        let mut length = 0;
        let text = items.next().map(|first| LLVMGetMDString(first.raw, &mut length));
        if text.is_none_or(|text| copy_text(text, length as usize) != tag) {
            return Vec::new();
        }
        let numbers = items.filter(|item| item.as_integer().is_some());
        numbers.map(|number| LLVMConstIntGetZExtValue(number.raw)).collect()
    }
}

impl Instruction<'_> {
    /// Empty if it has no branch weights.
    pub fn weights(self) -> Vec<u32> {
        // SAFETY: the instruction is live.
        let tuple = unsafe { LLVMGetMetadata(self.raw, kind_number(self.value().context(), KIND)) };
        let numbers =
            Value::unless_null(tuple).map(|tuple| numbers_tagged(tuple, b"branch_weights"));
        numbers.into_iter().flatten().map(|weight| weight as u32).collect()
    }

    /// Has the compiler warn, if it was asked to, where a `__builtin_expect` contradicts these weights.
    pub fn check_expectation(self, weights: &[u32]) {
        if self.weights().len() == weights.len() {
            // SAFETY: the instruction is live, and has as many expected weights.
            unsafe { (cxx().check_expectation)(self.raw, weights.into(), false) }
        }
    }
}

impl Function<'_> {
    pub fn entry_count(self) -> Option<u64> {
        let tuple = self.value().attached_to_global(KIND)?;
        numbers_tagged(tuple, b"function_entry_count").first().copied()
    }
}
