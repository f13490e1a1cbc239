//! Reads the profile metadata that the IR already has.

use crate::cxx::cxx;
use crate::ffi::copy_text;
use crate::handles::{Function, Instruction, Module, Value};
use crate::metadata::kind_number;
use llvm_sys::core::*;

const KIND: &str = "prof";

/// The operands of a metadata tuple, which is wrapped as a value.
fn items(tuple: Value) -> Vec<Value> {
    // SAFETY: the tuple is live, and the room fits its items, each of which is live or null.
    unsafe {
        let mut items = vec![std::ptr::null_mut(); LLVMGetMDNodeNumOperands(tuple.raw) as usize];
        LLVMGetMDNodeOperands(tuple.raw, items.as_mut_ptr());
        items.into_iter().filter_map(Value::unless_null).collect()
    }
}

/// The remaining operands of a tuple whose first operand is `tag`. It is empty for any other tuple.
fn items_tagged<'ir>(tuple: Value<'ir>, tag: &[u8]) -> Vec<Value<'ir>> {
    let mut items = items(tuple).into_iter();
    let is_tagged = items.next().is_some_and(|first| text_of(first) == tag);
    if is_tagged { items.collect() } else { Vec::new() }
}

/// The contents of an `MDString`. It is empty for any other item.
fn text_of(item: Value) -> Vec<u8> {
    let mut length = 0;
    // SAFETY: the item is live, and LLVM gives the length of its text, if it has one.
    unsafe { copy_text(LLVMGetMDString(item.raw, &mut length), length as usize) }
}

fn numbers(items: Vec<Value>) -> Vec<u64> {
    let numbers = items.into_iter().filter(|item| item.as_integer().is_some());
    // SAFETY: each is a live integer constant that fits.
    numbers.map(|number| unsafe { LLVMConstIntGetZExtValue(number.raw) }).collect()
}

impl Instruction<'_> {
    fn numbers_tagged(self, kind: &str, tag: &[u8]) -> Vec<u64> {
        // SAFETY: the instruction is live.
        let tuple = unsafe { LLVMGetMetadata(self.raw, kind_number(self.value().context(), kind)) };
        Value::unless_null(tuple).map_or(Vec::new(), |tuple| numbers(items_tagged(tuple, tag)))
    }

    /// Empty if it has no branch weights.
    pub fn weights(self) -> Vec<u32> {
        let weights = self.numbers_tagged(KIND, b"branch_weights");
        weights.into_iter().map(|weight| weight as u32).collect()
    }

    /// The pairs of value and count in the value profile (`VP`) under the metadata kind `metadata`.
    /// It is empty unless that profile is of the value kind `kind`.
    pub fn profiled_values(self, metadata: &str, kind: u32) -> Vec<[u64; 2]> {
        match &self.numbers_tagged(metadata, b"VP")[..] {
            [found, _total, pairs @ ..] if *found == u64::from(kind) => {
                pairs.as_chunks().0.to_vec()
            }
            _ => Vec::new(),
        }
    }

    /// Runs LLVM's `-Wmisexpect` check, which warns if a `__builtin_expect` contradicts these
    /// weights.
    pub fn check_misexpect(self, weights: &[u32]) {
        if self.weights().len() == weights.len() {
            // SAFETY: the instruction is live, and has as many expected weights.
            unsafe { (cxx().check_misexpect)(self.raw, weights.into(), false) }
        }
    }
}

impl Function<'_> {
    pub fn entry_count(self) -> Option<u64> {
        let tuple = self.value().attached_to_global(KIND)?;
        let count = *numbers(items_tagged(tuple, b"function_entry_count")).first()?;
        // LLVM takes the largest number for an unknown count.
        (count != u64::MAX).then_some(count)
    }

    /// The profile name in its `PGOFuncName` metadata, if any. Indirect-call promotion finds a
    /// function by this name after LTO has renamed it.
    pub fn recorded_profile_name(self) -> Vec<u8> {
        let recorded = self.value().attached_to_global("PGOFuncName");
        let first = recorded.and_then(|tuple| items(tuple).into_iter().next());
        first.map_or_else(|| self.profile_name(), text_of)
    }
}

impl Module<'_> {
    /// The minimum count at a cutoff of the module's profile summary: the counts that are at least
    /// this large add up to `millionths` of the total.
    pub fn min_count_at_cutoff(self, millionths: u64) -> Option<u64> {
        let key = "ProfileSummary";
        // SAFETY: the module is live, the key has that length, and a flag is of its context.
        let summary = unsafe {
            let flag = LLVMGetModuleFlag(self.raw, key.as_ptr().cast(), key.len());
            (!flag.is_null()).then(|| Value::new(LLVMMetadataAsValue(self.context(), flag)))
        };
        let fields = items(summary?).into_iter();
        let table = fields.flat_map(|field| items_tagged(field, b"DetailedSummary")).next()?;
        items(table).into_iter().find_map(|row| match numbers(items(row))[..] {
            [cutoff, min_count, _] if cutoff >= millionths => Some(min_count),
            _ => None,
        })
    }
}
