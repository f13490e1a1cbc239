//! Debug locations, and the functions that they lie in.

use crate::ffi::copy_text;
use crate::handles::{Function, Instruction, Value};
use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::*;
use std::marker::PhantomData;

unsafe extern "C" {
    fn LLVMGetMetadataKind(node: LLVMMetadataRef) -> u32;
}

/// Any node of debug information.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Node<'ir> {
    pub(crate) raw: LLVMMetadataRef,
    context: LLVMContextRef,
    ir: PhantomData<&'ir ()>,
}

impl<'ir> Node<'ir> {
    /// `raw` must be null, or a node of the context of `owner`.
    pub(crate) fn unless_null(raw: LLVMMetadataRef, owner: Value<'ir>) -> Option<Self> {
        (!raw.is_null()).then(|| Self { raw, context: owner.context(), ir: PhantomData })
    }

    pub(crate) fn is(self, kind: LLVMMetadataKind) -> bool {
        // SAFETY: the node is live.
        unsafe { LLVMGetMetadataKind(self.raw) == kind as u32 }
    }

    pub(crate) fn as_value(self) -> Value<'ir> {
        // SAFETY: the node is live, and of that context.
        Value::new(unsafe { LLVMMetadataAsValue(self.context, self.raw) })
    }

    /// The node that `value` wraps, unless it is a string or a constant.
    pub(crate) fn of_value(value: Value<'ir>) -> Option<Self> {
        if value.is_constant() || !value.is(LLVMIsAMDNode) {
            return None;
        }
        // SAFETY: the value is live, and wraps a node.
        Self::unless_null(unsafe { LLVMValueAsMetadata(value.raw) }, value)
    }

    pub(crate) fn operands(self) -> Vec<Option<Value<'ir>>> {
        let value = self.as_value();
        // SAFETY: the value wraps a node, and the vector has room for its operands.
        unsafe {
            let mut all = vec![std::ptr::null_mut(); LLVMGetMDNodeNumOperands(value.raw) as usize];
            LLVMGetMDNodeOperands(value.raw, all.as_mut_ptr());
            all.into_iter().map(Value::unless_null).collect()
        }
    }

    pub(crate) fn operand(self, index: usize) -> Option<Self> {
        Self::of_value((*self.operands().get(index)?)?)
    }

    /// The operand with this index, or nothing if that is not a string.
    pub(crate) fn text(self, index: usize) -> Vec<u8> {
        let Some(&Some(text)) = self.operands().get(index) else { return Vec::new() };
        let mut length = 0;
        // SAFETY: the value is live. LLVM returns null unless it is a string.
        unsafe { copy_text(LLVMGetMDString(text.raw, &mut length), length as usize) }
    }
}

/// A `DILocation`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DebugLocation<'ir>(pub(crate) Node<'ir>);

/// A `DISubprogram`, or a lexical block within one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DebugScope<'ir>(pub(crate) Node<'ir>);

impl<'ir> DebugLocation<'ir> {
    pub fn line(self) -> u32 {
        // SAFETY: the node is a live location.
        unsafe { LLVMDILocationGetLine(self.0.raw) }
    }

    pub fn column(self) -> u32 {
        // SAFETY: the node is a live location.
        unsafe { LLVMDILocationGetColumn(self.0.raw) }
    }

    pub fn scope(self) -> DebugScope<'ir> {
        // SAFETY: the node is a live location, and each has a scope.
        DebugScope(Node { raw: unsafe { LLVMDILocationGetScope(self.0.raw) }, ..self.0 })
    }

    /// The location of the call that this code was inlined at.
    pub fn inlined_at(self) -> Option<Self> {
        // SAFETY: the node is a live location.
        let raw = unsafe { LLVMDILocationGetInlinedAt(self.0.raw) };
        (!raw.is_null()).then_some(Self(Node { raw, ..self.0 }))
    }
}

// The operands of scopes are those that `DebugInfoMetadata.h` reads.
impl DebugScope<'_> {
    /// The subprogram that this scope is or lies in.
    #[must_use]
    pub fn subprogram(self) -> Self {
        let mut scope = self.0;
        while !scope.is(LLVMMetadataKind::LLVMDISubprogramMetadataKind)
            && let Some(parent) = scope.operand(1)
        {
            scope = parent;
        }
        Self(scope)
    }

    /// A relative path is joined to the compilation directory.
    pub fn file(self) -> Vec<u8> {
        let Some(file) = self.0.operand(0) else { return Vec::new() };
        let (name, folder) = (file.text(0), file.text(1));
        let is_complete = name.starts_with(b"/") || folder.is_empty();
        if is_complete { name } else { [folder, name].join(&b'/') }
    }

    /// The name of a subprogram, without its scopes.
    pub fn name(self) -> Vec<u8> {
        self.0.text(2)
    }

    /// The symbol of a subprogram. It is empty in C, and with line tables only.
    pub fn linkage_name(self) -> Vec<u8> {
        self.0.text(3)
    }

    /// The line where a subprogram is declared, and zero for any other scope.
    pub fn line(self) -> u32 {
        let has_line = self.0.is(LLVMMetadataKind::LLVMDISubprogramMetadataKind);
        // SAFETY: the node is a live subprogram.
        if has_line { unsafe { LLVMDISubprogramGetLine(self.0.raw) } } else { 0 }
    }

    /// As LLVM packs it. No C function returns it, and its place in the node differs between versions, so
    /// it is read from the node's text.
    pub fn discriminator(self) -> u32 {
        if !self.0.is(LLVMMetadataKind::LLVMDILexicalBlockFileMetadataKind) {
            return 0;
        }
        // SAFETY: the value is live, and its text is freed only after it has been copied.
        let text = unsafe {
            let printed = LLVMPrintValueToString(self.0.as_value().raw);
            let text = std::ffi::CStr::from_ptr(printed).to_string_lossy().into_owned();
            LLVMDisposeMessage(printed);
            text
        };
        let number = text.rsplit_once("discriminator: ").map(|(_, it)| it.trim_end_matches(')'));
        number.and_then(|it| it.parse().ok()).unwrap_or(0)
    }
}

impl<'ir> Instruction<'ir> {
    pub fn debug_location(self) -> Option<DebugLocation<'ir>> {
        // SAFETY: the instruction is live.
        let raw = unsafe { LLVMInstructionGetDebugLoc(self.raw) };
        Node::unless_null(raw, self.value()).map(DebugLocation)
    }
}

impl<'ir> Function<'ir> {
    pub fn subprogram(self) -> Option<DebugScope<'ir>> {
        // SAFETY: the function is live.
        Node::unless_null(unsafe { LLVMGetSubprogram(self.raw) }, self.value()).map(DebugScope)
    }
}
