//! Globals as symbols: what they refer to, and how the linker sees them.

use crate::ffi::{copy_text, walk};
use crate::globals::Linkage;
use crate::handles::{Function, Instruction, Module, Value};
use llvm_sys::comdat::{LLVMGetOrInsertComdat, LLVMSetComdat};
use llvm_sys::core::*;
use llvm_sys::{LLVMLinkage, LLVMUnnamedAddr, LLVMVisibility};
use std::collections::HashSet;
use std::ffi::CString;

/// A function, a variable, an alias or an ifunc, whether defined or declared.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Global<'ir>(Value<'ir>);

impl<'ir> Module<'ir> {
    pub fn globals(self) -> Vec<Global<'ir>> {
        // SAFETY: the module is live, and so are its globals.
        unsafe {
            let all = walk(LLVMGetFirstFunction(self.raw), |raw| LLVMGetNextFunction(raw))
                .chain(walk(LLVMGetFirstGlobal(self.raw), |raw| LLVMGetNextGlobal(raw)))
                .chain(walk(LLVMGetFirstGlobalAlias(self.raw), |raw| LLVMGetNextGlobalAlias(raw)))
                .chain(walk(LLVMGetFirstGlobalIFunc(self.raw), |raw| LLVMGetNextGlobalIFunc(raw)));
            all.map(|raw| Global(Value::new(raw))).collect()
        }
    }

    /// Those in `llvm.used` and `llvm.compiler.used`.
    pub fn used_globals(self) -> Vec<Global<'ir>> {
        let lists = [c"llvm.used", c"llvm.compiler.used"].map(|name| self.variable(name));
        // SAFETY: each list is a live variable with a value.
        let values =
            lists.into_iter().flatten().map(|list| unsafe { LLVMGetInitializer(list.raw) });
        globals_in(values.map(Value::new))
    }
}

impl<'ir> Value<'ir> {
    pub fn as_global(self) -> Option<Global<'ir>> {
        self.is_global().then_some(Global(self))
    }
}

impl<'ir> Function<'ir> {
    pub fn global(self) -> Global<'ir> {
        Global(self.value())
    }

    /// The globals that its code names, each once.
    pub fn references(self) -> Vec<Global<'ir>> {
        // SAFETY: the function is live, and is asked only for a personality that it has.
        let personality = unsafe {
            (LLVMHasPersonalityFn(self.raw) != 0)
                .then(|| Value::new(LLVMGetPersonalityFn(self.raw)))
        };
        globals_in(self.instructions().flat_map(Instruction::operands).chain(personality))
    }

    /// Makes a definition a copy for inlining only.
    pub fn make_available_externally(self) {
        self.global().leave_comdat();
        // SAFETY: the function is live.
        unsafe { LLVMSetLinkage(self.raw, LLVMLinkage::LLVMAvailableExternallyLinkage) }
    }

    /// Makes a definition a hidden inline function of this name, in a COMDAT group of its own.
    pub fn make_link_once(self, name: &[u8]) {
        self.global().promote(name);
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the function and its module are live, and the name is a C string.
        unsafe {
            LLVMSetLinkage(self.raw, LLVMLinkage::LLVMLinkOnceODRLinkage);
            LLVMSetComdat(self.raw, LLVMGetOrInsertComdat(self.module().raw, name.as_ptr()));
        }
    }

    /// Replaces this function by `other` in all instructions, but not in constants.
    pub fn replace_in_code(self, other: Self) {
        for user in Vec::from_iter(self.value().users()) {
            let places = (0..).zip(user.operands()).filter(|&(_, it)| it == self.value());
            for (index, _) in Vec::from_iter(places) {
                // SAFETY: all are live, the user has that operand, and both functions are pointers.
                unsafe { LLVMSetOperand(user.raw, index, other.raw) }
            }
        }
    }
}

/// The globals among `values`, including those inside constant expressions and aggregates.
fn globals_in<'ir>(values: impl Iterator<Item = Value<'ir>>) -> Vec<Global<'ir>> {
    let mut pending = Vec::from_iter(values.filter(|value| value.is_constant()));
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    while let Some(constant) = pending.pop() {
        if !seen.insert(constant) {
            continue;
        }
        if let Some(global) = constant.as_global() {
            found.push(global);
            continue;
        }
        // SAFETY: a constant is a live user, and each index is below its number of operands.
        let operands = unsafe {
            let count = LLVMGetNumOperands(constant.raw) as u32;
            (0..count).map(move |index| Value::new(LLVMGetOperand(constant.raw, index)))
        };
        pending.extend(operands.filter(|operand| operand.is_constant()));
    }
    found
}

impl<'ir> Global<'ir> {
    /// Its name in the object file.
    pub fn symbol(self) -> Vec<u8> {
        let name = self.0.name();
        // A leading `\x01` only tells the code generator not to mangle the name.
        name.strip_prefix(b"\x01").unwrap_or(&name).to_vec()
    }

    pub fn rename(self, name: &[u8]) {
        // SAFETY: the global is live, and the name has that length.
        unsafe { LLVMSetValueName2(self.0.raw, name.as_ptr().cast(), name.len()) }
    }

    pub fn as_function(self) -> Option<Function<'ir>> {
        self.0.as_function()
    }

    pub fn is_variable(self) -> bool {
        self.0.is(LLVMIsAGlobalVariable)
    }

    pub fn is_declaration(self) -> bool {
        // SAFETY: the global is live.
        unsafe { LLVMIsDeclaration(self.0.raw) != 0 }
    }

    pub fn linkage(self) -> Linkage {
        self.0.linkage_of_global()
    }

    /// Whether the linker may choose a definition that does something else.
    pub fn is_interposable(self) -> bool {
        use LLVMLinkage::*;
        // SAFETY: the global is live.
        let linkage = unsafe { LLVMGetLinkage(self.0.raw) };
        matches!(linkage, LLVMWeakAnyLinkage | LLVMLinkOnceAnyLinkage | LLVMCommonLinkage)
    }

    pub fn has_default_visibility(self) -> bool {
        // SAFETY: the global is live.
        unsafe { LLVMGetVisibility(self.0.raw) == llvm_sys::LLVMVisibility::LLVMDefaultVisibility }
    }

    /// Whether it is `unnamed_addr`, which means that its address is not significant.
    pub fn has_unnamed_address(self) -> bool {
        // SAFETY: the global is live.
        unsafe { LLVMGetUnnamedAddress(self.0.raw) == LLVMUnnamedAddr::LLVMGlobalUnnamedAddr }
    }

    pub fn is_thread_local(self) -> bool {
        let target = self.aliasee().unwrap_or(self);
        // SAFETY: the value is a live variable.
        target.is_variable() && unsafe { LLVMIsThreadLocal(target.0.raw) } != 0
    }

    /// For an alias whose aliasee is a global and not a constant expression, that global.
    pub fn aliasee(self) -> Option<Self> {
        // SAFETY: the value is a live alias.
        let target = || Value::new(unsafe { LLVMAliasGetAliasee(self.0.raw) });
        self.0.is(LLVMIsAGlobalAlias).then(target)?.as_global()
    }

    fn is_function_or_variable(self) -> bool {
        self.is_variable() || self.0.is(LLVMIsAFunction)
    }

    pub fn has_comdat(self) -> bool {
        self.is_function_or_variable() && self.0.has_comdat()
    }

    pub fn has_section(self) -> bool {
        // SAFETY: the global is live. Its section's name is a C string, or null.
        unsafe { copy_text(LLVMGetSection(self.0.raw), 1).first().is_some_and(|&byte| byte != 0) }
    }

    /// Makes a local global a hidden one of this name.
    pub fn promote(self, name: &[u8]) {
        self.rename(name);
        // SAFETY: the global is live.
        unsafe {
            LLVMSetLinkage(self.0.raw, LLVMLinkage::LLVMExternalLinkage);
            LLVMSetVisibility(self.0.raw, LLVMVisibility::LLVMHiddenVisibility);
        }
    }

    /// Keeps a `linkonce` definition from being dropped when nothing in the module uses it.
    pub fn make_weak(self) {
        let linkage = match self.is_interposable() {
            true => LLVMLinkage::LLVMWeakAnyLinkage,
            false => LLVMLinkage::LLVMWeakODRLinkage,
        };
        // SAFETY: the global is live.
        unsafe { LLVMSetLinkage(self.0.raw, linkage) }
    }

    /// Gives a definition internal linkage, and removes it from its COMDAT group.
    pub fn internalize(self) {
        self.leave_comdat();
        // SAFETY: the global is live.
        unsafe { LLVMSetLinkage(self.0.raw, LLVMLinkage::LLVMInternalLinkage) }
    }

    fn leave_comdat(self) {
        if self.is_function_or_variable() {
            // SAFETY: the value is a live function or variable.
            unsafe { LLVMSetComdat(self.0.raw, std::ptr::null_mut()) }
        }
    }

    /// Lets code address it directly, and not through the GOT.
    pub fn set_dso_local(self) {
        // SAFETY: the global is live.
        unsafe {
            // The C API cannot set `dso_local`. Hidden visibility sets it as a side effect, and it
            // stays set when the visibility is restored.
            let visibility = LLVMGetVisibility(self.0.raw);
            LLVMSetVisibility(self.0.raw, LLVMVisibility::LLVMHiddenVisibility);
            LLVMSetVisibility(self.0.raw, visibility);
        }
    }
}
