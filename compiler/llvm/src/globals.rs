//! What functions and variables have in common.

use crate::cxx::llvm_version;
use crate::ffi::walk;
use crate::handles::{Module, Value};
use crate::metadata::{Metadata, kind_number};
use llvm_sys::LLVMLinkage;
use llvm_sys::core::*;
use llvm_sys::target::{LLVMABISizeOfType, LLVMGetModuleDataLayout};

/// How the linker treats a definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    External,
    /// A copy for inlining only; the real definition is elsewhere.
    AvailableExternally,
    /// Dropped if unused, and merged with other definitions of the same name.
    LinkOnce,
    Weak,
    Local,
}

/// A global variable that this module defines.
#[derive(Clone, Copy)]
pub struct GlobalVariable<'ir>(Value<'ir>);

/// These methods may be called only on a function or a global variable.
impl<'ir> Value<'ir> {
    pub(crate) fn linkage_of_global(self) -> Linkage {
        use LLVMLinkage::*;
        // SAFETY: the global is live. This enumeration is the same in all versions.
        match unsafe { LLVMGetLinkage(self.raw) } {
            LLVMAvailableExternallyLinkage => Linkage::AvailableExternally,
            LLVMLinkOnceAnyLinkage | LLVMLinkOnceODRLinkage => Linkage::LinkOnce,
            LLVMWeakAnyLinkage | LLVMWeakODRLinkage | LLVMExternalWeakLinkage => Linkage::Weak,
            LLVMInternalLinkage | LLVMPrivateLinkage => Linkage::Local,
            _ => Linkage::External,
        }
    }

    pub(crate) fn has_comdat(self) -> bool {
        // SAFETY: the function or variable is live.
        !unsafe { llvm_sys::comdat::LLVMGetComdat(self.raw) }.is_null()
    }

    /// The profile name in the spelling of the running LLVM, because that is what its indirect-call
    /// promotion looks targets up by.
    pub(crate) fn profile_name_of_global(self, source: &[u8]) -> Vec<u8> {
        let name = self.name();
        // A leading `\x01` only tells the code generator not to mangle the name.
        let name = name.strip_prefix(b"\x01").unwrap_or(&name);
        if self.linkage_of_global() != Linkage::Local {
            return name.to_vec();
        }
        let source = if source.is_empty() { b"<unknown>" } else { source };
        [source, name].join(if llvm_version() < 18 { &b':' } else { &b';' })
    }

    pub(crate) fn attach_to_global(self, kind: &str, metadata: &Metadata) {
        let (kind, node) = metadata.attachment(self.context(), kind);
        // SAFETY: the global is live, and the node is of its context.
        unsafe { LLVMGlobalSetMetadata(self.raw, kind, node) }
    }

    pub(crate) fn attached_to_global(self, kind: &str) -> Option<Self> {
        let (kind, mut count) = (kind_number(self.context(), kind), 0);
        // SAFETY: the global is live, and the copy has that many entries until it is disposed of.
        unsafe {
            let entries = LLVMGlobalCopyAllMetadata(self.raw, &mut count);
            let index =
                (0..count as u32).find(|&at| LLVMValueMetadataEntriesGetKind(entries, at) == kind);
            let node = index.map(|index| LLVMValueMetadataEntriesGetMetadata(entries, index));
            LLVMDisposeValueMetadataEntries(entries);
            node.map(|node| Self::new(LLVMMetadataAsValue(self.context(), node)))
        }
    }
}

impl<'ir> GlobalVariable<'ir> {
    pub fn value(self) -> Value<'ir> {
        self.0
    }

    pub fn linkage(self) -> Linkage {
        self.0.linkage_of_global()
    }

    pub fn has_comdat(self) -> bool {
        self.0.has_comdat()
    }

    /// See [`Function::profile_name_in`](crate::Function::profile_name_in).
    pub fn profile_name_in(self, source: &[u8]) -> Vec<u8> {
        self.0.profile_name_of_global(source)
    }

    pub fn bytes(self) -> u64 {
        // SAFETY: the variable and its module are live, and a variable with a value has a size.
        unsafe {
            let layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(self.0.raw));
            LLVMABISizeOfType(layout, LLVMGlobalGetValueType(self.0.raw))
        }
    }

    pub fn has_metadata(self, kind: &str) -> bool {
        self.0.attached_to_global(kind).is_some()
    }

    pub fn set_metadata(self, kind: &str, metadata: &Metadata) {
        self.0.attach_to_global(kind, metadata);
    }
}

impl<'ir> Module<'ir> {
    pub fn variables(self) -> Vec<GlobalVariable<'ir>> {
        // SAFETY: the module is live, and so are its variables.
        unsafe {
            let all = walk(LLVMGetFirstGlobal(self.raw), |raw| LLVMGetNextGlobal(raw));
            let defined = all.filter(|&raw| LLVMIsDeclaration(raw) == 0);
            defined.map(|raw| GlobalVariable(Value::new(raw))).collect()
        }
    }
}
