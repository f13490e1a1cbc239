//! Metadata as plain data, turned into LLVM's nodes when it is attached.

use llvm_sys::core::*;
use llvm_sys::prelude::*;

#[derive(Clone, Debug, PartialEq)]
pub enum Metadata {
    Text(Vec<u8>),
    I32(u32),
    I64(u64),
    Double(f64),
    Tuple(Vec<Metadata>),
}

impl Metadata {
    pub fn text(text: impl AsRef<[u8]>) -> Self {
        Self::Text(text.as_ref().to_vec())
    }

    /// A tuple whose first item is the string `tag`, as in all profile metadata.
    pub fn tagged(tag: &str, items: impl IntoIterator<Item = Self>) -> Self {
        Self::Tuple(std::iter::once(Self::text(tag)).chain(items).collect())
    }

    /// `context` must be live.
    pub(crate) fn build(&self, context: LLVMContextRef) -> LLVMMetadataRef {
        // SAFETY: the context is live, each pointer goes with its length, and each constant with
        // a type of its kind.
        unsafe {
            let integer = |bits, value| {
                LLVMValueAsMetadata(LLVMConstInt(LLVMIntTypeInContext(context, bits), value, 0))
            };
            match self {
                Self::Text(text) => {
                    LLVMMDStringInContext2(context, text.as_ptr().cast(), text.len())
                }
                Self::I32(value) => integer(32, u64::from(*value)),
                Self::I64(value) => integer(64, *value),
                Self::Double(value) => {
                    LLVMValueAsMetadata(LLVMConstReal(LLVMDoubleTypeInContext(context), *value))
                }
                Self::Tuple(items) => {
                    let mut items: Vec<_> = items.iter().map(|item| item.build(context)).collect();
                    LLVMMDNodeInContext2(context, items.as_mut_ptr(), items.len())
                }
            }
        }
    }

    /// The ID of the metadata kind, and the node to attach. Only tuples can be attached, so any
    /// other value is wrapped in one.
    pub(crate) fn attachment(&self, context: LLVMContextRef, kind: &str) -> (u32, LLVMMetadataRef) {
        let node = match self {
            Self::Tuple(_) => self.build(context),
            single => Self::Tuple(vec![single.clone()]).build(context),
        };
        (kind_number(context, kind), node)
    }
}

/// `context` must be live.
pub(crate) fn kind_number(context: LLVMContextRef, kind: &str) -> u32 {
    // SAFETY: the context is live, and the name has that length.
    unsafe { LLVMGetMDKindIDInContext(context, kind.as_ptr().cast(), kind.len() as u32) }
}
