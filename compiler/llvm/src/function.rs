//! Functions.

use crate::cxx::cxx;
use crate::ffi::{copy_text, walk};
use crate::globals::Linkage;
use crate::handles::{Block, Function, Instruction, Module};
use crate::metadata::{Metadata, kind_number};
use llvm_sys::LLVMAttributeFunctionIndex;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMAttributeRef;

impl<'ir> Function<'ir> {
    pub fn module(self) -> Module<'ir> {
        // SAFETY: the function is live, and lies in a module.
        Module::new(unsafe { LLVMGetGlobalParent(self.raw) })
    }

    /// The functions before it in its module, nearest first.
    pub(crate) fn earlier_functions(self) -> impl Iterator<Item = Self> {
        // SAFETY: the function is live, and so are its neighbours.
        walk(self.raw, |raw| unsafe { LLVMGetPreviousFunction(raw) }).skip(1).map(Self::new)
    }

    pub fn name(self) -> Vec<u8> {
        self.value().name()
    }

    /// The name in a profile: a local function's is `source path;name`.
    pub fn profile_name(self) -> Vec<u8> {
        self.profile_name_in(&self.module().source_name())
    }

    /// Like [`Self::profile_name`], but with `source` as the source path.
    pub fn profile_name_in(self, source: &[u8]) -> Vec<u8> {
        self.value().profile_name_of_global(source)
    }

    pub fn is_declaration(self) -> bool {
        // SAFETY: the function is live.
        unsafe { LLVMIsDeclaration(self.raw) != 0 }
    }

    /// Its direct calls.
    pub fn calls(self) -> impl Iterator<Item = Instruction<'ir>> {
        self.value().users().filter(move |user| user.called_function() == Some(self))
    }

    /// Whether it is a definition that code generation may emit, unlike an `available_externally`
    /// one.
    pub fn is_emitted(self) -> bool {
        !self.is_declaration() && self.linkage() != Linkage::AvailableExternally
    }

    pub fn is_intrinsic(self) -> bool {
        // SAFETY: the function is live.
        unsafe { LLVMGetIntrinsicID(self.raw) != 0 }
    }

    pub fn linkage(self) -> Linkage {
        self.value().linkage_of_global()
    }

    pub fn has_comdat(self) -> bool {
        self.value().has_comdat()
    }

    pub fn address_is_taken(self) -> bool {
        let offender = std::ptr::null_mut();
        // SAFETY: the function is live. The switches are LLVM's defaults.
        unsafe { (cxx().has_address_taken)(self.raw, offender, false, true, false, false, false) }
    }

    /// Whether it is used other than by being called, apart from the variables of `section`.
    pub fn address_is_taken_outside(self, section: &str) -> bool {
        let only_calls = |user: Instruction<'ir>| {
            user.called_function() == Some(self)
                && user.operands().filter(|&operand| operand == self.value()).count() == 1
        };
        let mut pending = vec![self.value()];
        while let Some(value) = pending.pop() {
            for user in value.all_users() {
                match user.as_instruction() {
                    Some(code) if value == self.value() && only_calls(code) => {}
                    None if !user.is_global() => pending.push(user),
                    None if user.is_in_section(section) => {}
                    _ => return true,
                }
            }
        }
        false
    }

    /// The blocks as they are now, the entry first.
    pub fn blocks(self) -> Vec<Block<'ir>> {
        // SAFETY: the function is live.
        let first = unsafe { LLVMGetFirstBasicBlock(self.raw) };
        // SAFETY: and so are its blocks.
        walk(first, |raw| unsafe { LLVMGetNextBasicBlock(raw) }).map(Block::new).collect()
    }

    /// The instructions of all its blocks, in order.
    pub fn instructions(self) -> impl Iterator<Item = Instruction<'ir>> {
        self.blocks().into_iter().flat_map(Block::instructions)
    }

    fn attribute(self, name: &str) -> Option<LLVMAttributeRef> {
        let kind = attribute_kind(name)?;
        // SAFETY: the function is live, and the kind is one of LLVM's.
        let raw =
            unsafe { LLVMGetEnumAttributeAtIndex(self.raw, LLVMAttributeFunctionIndex, kind) };
        (!raw.is_null()).then_some(raw)
    }

    /// `name` is an attribute without a value, spelled as in IR.
    pub fn has_attribute(self, name: &str) -> bool {
        self.attribute(name).is_some()
    }

    /// Like [`Self::has_attribute`], for the parameter with this index. The attribute may have a value.
    pub fn parameter_has_attribute(self, index: u32, name: &str) -> bool {
        // SAFETY: the function is live, and the kind is one of LLVM's. Index zero is the result's.
        let find = |kind| unsafe { LLVMGetEnumAttributeAtIndex(self.raw, index + 1, kind) };
        attribute_kind(name).is_some_and(|kind| !find(kind).is_null())
    }

    /// Whether it is known to touch no memory, so that its calls may be moved and merged.
    pub fn accesses_no_memory(self) -> bool {
        // SAFETY: the attribute is live, and `memory` has an integer value.
        self.attribute("memory").is_some_and(|raw| unsafe { LLVMGetEnumAttributeValue(raw) } == 0)
    }

    pub fn add_attribute(self, name: &str) {
        let Some(kind) = attribute_kind(name) else { return };
        // SAFETY: the function is live, and the attribute is of its context.
        unsafe {
            let attribute = LLVMCreateEnumAttribute(self.value().context(), kind, 0);
            LLVMAddAttributeAtIndex(self.raw, LLVMAttributeFunctionIndex, attribute);
        }
    }

    pub fn remove_attribute(self, name: &str) {
        let Some(kind) = attribute_kind(name) else { return };
        // SAFETY: the function is live, and the kind is one of LLVM's.
        unsafe { LLVMRemoveEnumAttributeAtIndex(self.raw, LLVMAttributeFunctionIndex, kind) }
    }

    /// The value of an attribute that IR spells as `"key"="value"`.
    pub fn string_attribute(self, key: &str) -> Option<Vec<u8>> {
        let (index, key_length, mut length) = (LLVMAttributeFunctionIndex, key.len() as u32, 0);
        // SAFETY: the function is live, and each string is passed with its length.
        unsafe {
            let raw =
                LLVMGetStringAttributeAtIndex(self.raw, index, key.as_ptr().cast(), key_length);
            let value = (!raw.is_null()).then(|| LLVMGetStringAttributeValue(raw, &mut length))?;
            Some(copy_text(value, length as usize))
        }
    }

    pub fn set_string_attribute(self, key: &str, value: &[u8]) {
        // SAFETY: the function is live, and each text goes with its length.
        unsafe {
            let attribute = LLVMCreateStringAttribute(
                self.value().context(),
                key.as_ptr().cast(),
                key.len() as u32,
                value.as_ptr().cast(),
                value.len() as u32,
            );
            LLVMAddAttributeAtIndex(self.raw, LLVMAttributeFunctionIndex, attribute);
        }
    }

    pub fn has_metadata(self, kind: &str) -> bool {
        self.value().attached_to_global(kind).is_some()
    }

    pub fn remove_metadata(self, kind: &str) {
        // SAFETY: the function is live.
        unsafe { LLVMGlobalEraseMetadata(self.raw, kind_number(self.value().context(), kind)) }
    }

    pub fn set_metadata(self, kind: &str, metadata: &Metadata) {
        self.value().attach_to_global(kind, metadata);
    }
}

pub(crate) fn attribute_kind(name: &str) -> Option<u32> {
    // SAFETY: the name has that length.
    let kind = unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) };
    (kind != 0).then_some(kind)
}
