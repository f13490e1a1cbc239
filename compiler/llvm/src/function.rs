//! Functions and their blocks.

use crate::shim::{self, receive_text, walk};
use crate::{Instruction, Metadata, Value};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage};
use std::marker::PhantomData;

/// How the linker treats a definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    External,
    /// A copy for inlining only; the real definition is elsewhere.
    AvailableExternally,
    /// Dropped if unused, and merged with others of its name.
    LinkOnce,
    Weak,
    Local,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Function<'ir>(Value<'ir>);

impl<'ir> Function<'ir> {
    /// `raw` must be a function, live for `'ir`.
    pub(crate) fn new(raw: LLVMValueRef) -> Self {
        Self(Value::new(raw))
    }

    pub fn value(self) -> Value<'ir> {
        self.0
    }

    pub fn name(self) -> Vec<u8> {
        self.0.name()
    }

    /// The name in a profile: a local function's is `source path;name`.
    pub fn profile_name(self) -> Vec<u8> {
        // SAFETY: the function is live, and the sink goes with its receiver.
        receive_text(|sink, to| unsafe { shim::pgokit_shim_profile_name(self.0.raw, sink, to) })
    }

    pub fn is_declaration(self) -> bool {
        // SAFETY: the function is live.
        unsafe { LLVMIsDeclaration(self.0.raw) != 0 }
    }

    pub fn is_intrinsic(self) -> bool {
        // SAFETY: the function is live.
        unsafe { LLVMGetIntrinsicID(self.0.raw) != 0 }
    }

    pub fn linkage(self) -> Linkage {
        use LLVMLinkage::*;
        // SAFETY: the function is live. This enumeration is the same in all supported versions.
        match unsafe { LLVMGetLinkage(self.0.raw) } {
            LLVMAvailableExternallyLinkage => Linkage::AvailableExternally,
            LLVMLinkOnceAnyLinkage | LLVMLinkOnceODRLinkage => Linkage::LinkOnce,
            LLVMWeakAnyLinkage | LLVMWeakODRLinkage | LLVMExternalWeakLinkage => Linkage::Weak,
            LLVMInternalLinkage | LLVMPrivateLinkage => Linkage::Local,
            _ => Linkage::External,
        }
    }

    /// The blocks as they are now, the entry first.
    pub fn blocks(self) -> Vec<Block<'ir>> {
        // SAFETY: the function is live.
        let first = unsafe { LLVMGetFirstBasicBlock(self.0.raw) };
        // SAFETY: and so are its blocks.
        walk(first, |raw| unsafe { LLVMGetNextBasicBlock(raw) }).map(Block::new).collect()
    }

    /// `name` is an attribute without a value, spelled as in IR.
    pub fn has_attribute(self, name: &str) -> bool {
        attribute_kind(name).is_some_and(|kind| {
            // SAFETY: the function is live, and the kind is one of LLVM's.
            !unsafe { LLVMGetEnumAttributeAtIndex(self.0.raw, LLVMAttributeFunctionIndex, kind) }
                .is_null()
        })
    }

    pub fn add_attribute(self, name: &str) {
        let Some(kind) = attribute_kind(name) else { return };
        // SAFETY: the function is live, and the attribute is of its context.
        unsafe {
            let attribute = LLVMCreateEnumAttribute(self.0.context(), kind, 0);
            LLVMAddAttributeAtIndex(self.0.raw, LLVMAttributeFunctionIndex, attribute);
        }
    }

    pub fn remove_attribute(self, name: &str) {
        let Some(kind) = attribute_kind(name) else { return };
        // SAFETY: the function is live, and the kind is one of LLVM's.
        unsafe { LLVMRemoveEnumAttributeAtIndex(self.0.raw, LLVMAttributeFunctionIndex, kind) }
    }

    pub fn set_metadata(self, kind: &str, metadata: &Metadata) {
        let (kind, node) = metadata.attachment(self.0.context(), kind);
        // SAFETY: the function is live, and the node is of its context.
        unsafe { LLVMGlobalSetMetadata(self.0.raw, kind, node) }
    }

    /// The sum of the block counts that LLVM derives from the entry count and the branch weights.
    pub fn implied_block_total(self) -> f64 {
        if self.is_declaration() {
            return 0.0;
        }
        // SAFETY: the function is live and has a body.
        unsafe { shim::pgokit_shim_implied_block_total(self.0.raw) }
    }
}

fn attribute_kind(name: &str) -> Option<u32> {
    // SAFETY: the name has that length.
    let kind = unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) };
    (kind != 0).then_some(kind)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block<'ir> {
    pub(crate) raw: LLVMBasicBlockRef,
    ir: PhantomData<&'ir ()>,
}

impl<'ir> Block<'ir> {
    /// `raw` must be live for `'ir`.
    pub(crate) fn new(raw: LLVMBasicBlockRef) -> Self {
        Self { raw, ir: PhantomData }
    }

    pub fn module(self) -> crate::Module<'ir> {
        // SAFETY: the block is live, and so are the function and the module around it.
        crate::Module::new(unsafe { LLVMGetGlobalParent(LLVMGetBasicBlockParent(self.raw)) })
    }

    pub fn instructions(self) -> impl Iterator<Item = Instruction<'ir>> {
        // SAFETY: the block is live.
        let first = unsafe { LLVMGetFirstInstruction(self.raw) };
        // SAFETY: and so are its instructions.
        walk(first, |raw| unsafe { LLVMGetNextInstruction(raw) }).map(Instruction::new)
    }

    pub fn terminator(self) -> Instruction<'ir> {
        // SAFETY: the block is live.
        let raw = unsafe { LLVMGetBasicBlockTerminator(self.raw) };
        assert!(!raw.is_null(), "a finished block ends in a terminator");
        Instruction::new(raw)
    }

    pub fn successors(self) -> impl ExactSizeIterator<Item = Block<'ir>> {
        let terminator = self.terminator().value().raw;
        // SAFETY: the instruction is a live terminator.
        let count = unsafe { LLVMGetNumSuccessors(terminator) };
        // SAFETY: the slot is below its number of successors.
        (0..count).map(move |slot| Block::new(unsafe { LLVMGetSuccessor(terminator, slot) }))
    }

    /// The first instruction that code may go before: past phis and exception pads.
    pub fn first_insertion_point(self) -> Option<Instruction<'ir>> {
        // SAFETY: the block is live.
        Value::unless_null(unsafe { shim::pgokit_shim_first_insertion_point(self.raw) })?
            .as_instruction()
    }

    /// Puts a new block on the edge to one successor, if that edge is critical and can be split.
    pub fn split_critical_edge(self, slot: usize) -> Option<Block<'ir>> {
        // SAFETY: the block is live, and the shim checks the slot.
        let raw = unsafe { shim::pgokit_shim_split_edge(self.raw, u32::try_from(slot).ok()?) };
        (!raw.is_null()).then(|| Block::new(raw))
    }
}
