//! Adds global variables.

use crate::cxx::cxx;
use crate::handles::{Module, Value};
use llvm_sys::comdat::*;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMLinkage, LLVMVisibility};
use std::ffi::{CStr, CString};

/// A constant as plain data.
#[derive(Clone)]
pub enum Constant<'ir> {
    Integer {
        bits: u32,
        value: u64,
    },
    Bytes(Vec<u8>),
    ZeroWords(u64),
    Null,
    Address(Value<'ir>),
    /// The first address minus the second.
    Distance(Value<'ir>, Value<'ir>),
    /// The same difference in 32 bits, which is the only width that has a relocation for any
    /// function.
    NearDistance(Value<'ir>, Value<'ir>),
    Struct(Vec<Constant<'ir>>),
}

/// The COMDAT group of a global.
#[derive(Clone, Copy)]
pub enum Comdat<'a> {
    None,
    /// The linker keeps only one of the groups of this name.
    Any(&'a [u8]),
    /// The group is never deduplicated, but `--gc-sections` keeps or drops its members together.
    NoDeduplicate(&'a [u8]),
}

pub struct Variable<'a, 'ir> {
    pub name: &'a [u8],
    pub initializer: Constant<'ir>,
    pub read_only: bool,
    /// If true, it is hidden and `weak_odr`, so that the linker merges its copies. If false, it is
    /// private.
    pub shared: bool,
    pub section: Option<&'a str>,
    pub alignment: u32,
    pub group: Comdat<'a>,
}

impl<'ir> Module<'ir> {
    pub(super) fn constant(self, constant: &Constant<'ir>) -> LLVMValueRef {
        let context = self.context();
        // SAFETY: all values are live and of this context, and each pointer goes with its length.
        unsafe {
            let word = LLVMInt64TypeInContext(context);
            match constant {
                Constant::Integer { bits, value } => {
                    LLVMConstInt(LLVMIntTypeInContext(context, *bits), *value, 0)
                }
                Constant::Bytes(bytes) => {
                    (cxx().constant_string)(context, bytes.as_ptr(), bytes.len(), 1)
                }
                Constant::ZeroWords(count) => LLVMConstNull((cxx().array_type)(word, *count)),
                Constant::Null => LLVMConstNull(LLVMPointerTypeInContext(context, 0)),
                Constant::Address(value) => value.raw,
                Constant::Distance(to, from) => {
                    LLVMConstSub(LLVMConstPtrToInt(to.raw, word), LLVMConstPtrToInt(from.raw, word))
                }
                Constant::NearDistance(to, from) => LLVMConstTrunc(
                    self.constant(&Constant::Distance(*to, *from)),
                    LLVMInt32TypeInContext(context),
                ),
                Constant::Struct(fields) => {
                    let mut fields: Vec<_> =
                        fields.iter().map(|field| self.constant(field)).collect();
                    LLVMConstStructInContext(context, fields.as_mut_ptr(), fields.len() as u32, 0)
                }
            }
        }
    }

    /// Declares a hidden variable, which another object of the same executable or library defines.
    pub fn hidden_variable(self, name: &CStr) -> Value<'ir> {
        // SAFETY: the module and the global are live, and the name is a C string.
        unsafe {
            let mut global = LLVMGetNamedGlobal(self.raw, name.as_ptr());
            if global.is_null() {
                global =
                    LLVMAddGlobal(self.raw, LLVMInt8TypeInContext(self.context()), name.as_ptr());
                LLVMSetVisibility(global, LLVMVisibility::LLVMHiddenVisibility);
            }
            Value::new(global)
        }
    }

    /// Like [`Self::hidden_variable`], but its address is null if nothing defines it.
    pub fn weak_hidden_variable(self, name: &CStr) -> Value<'ir> {
        // SAFETY: the module is live, and the name is a C string.
        let is_new = unsafe { LLVMGetNamedGlobal(self.raw, name.as_ptr()) }.is_null();
        let variable = self.hidden_variable(name);
        if is_new {
            // SAFETY: the variable is a live declaration.
            unsafe { LLVMSetLinkage(variable.raw, LLVMLinkage::LLVMExternalWeakLinkage) }
        }
        variable
    }

    pub fn add_variable(self, variable: &Variable<'_, 'ir>) -> Value<'ir> {
        let initializer = self.constant(&variable.initializer);
        let c_string = |name: &[u8]| CString::new(name).unwrap_or_default();
        // SAFETY: the module and the new global are live, and all names are C strings.
        unsafe {
            let name = c_string(variable.name);
            let declared = Value::unless_null(LLVMGetNamedGlobal(self.raw, name.as_ptr()))
                .filter(|old| variable.shared && LLVMIsDeclaration(old.raw) != 0);
            // An existing declaration is renamed and its uses are replaced. The optimizer removes
            // it later.
            declared.inspect(|old| LLVMSetValueName2(old.raw, c"pgokit.replaced".as_ptr(), 15));
            let global = LLVMAddGlobal(self.raw, LLVMTypeOf(initializer), name.as_ptr());
            declared.inspect(|old| LLVMReplaceAllUsesWith(old.raw, global));
            LLVMSetInitializer(global, initializer);
            LLVMSetGlobalConstant(global, variable.read_only.into());
            LLVMSetAlignment(global, variable.alignment);
            if variable.shared {
                LLVMSetLinkage(global, LLVMLinkage::LLVMWeakODRLinkage);
                LLVMSetVisibility(global, LLVMVisibility::LLVMHiddenVisibility);
            } else {
                LLVMSetLinkage(global, LLVMLinkage::LLVMPrivateLinkage);
            }
            if let Some(section) = variable.section {
                LLVMSetSection(global, c_string(section.as_bytes()).as_ptr());
            }
            if let Comdat::Any(name) | Comdat::NoDeduplicate(name) = variable.group {
                let comdat = LLVMGetOrInsertComdat(self.raw, c_string(name).as_ptr());
                if let Comdat::NoDeduplicate(_) = variable.group {
                    let kind = LLVMComdatSelectionKind::LLVMNoDuplicatesComdatSelectionKind;
                    LLVMSetComdatSelectionKind(comdat, kind);
                }
                LLVMSetComdat(global, comdat);
            }
            Value::new(global)
        }
    }

    /// Replaces a variable's initializer by one of the same type, which may refer to the variable
    /// itself.
    pub fn set_initializer(self, variable: Value<'ir>, initializer: &Constant<'ir>) {
        assert!(variable.is(LLVMIsAGlobalVariable));
        // SAFETY: the value is a live variable.
        unsafe { LLVMSetInitializer(variable.raw, self.constant(initializer)) }
    }

    /// Adds globals to `llvm.compiler.used`, so that the optimizer keeps them. With `by_linker` it
    /// uses `llvm.used`, so that the linker keeps them too.
    pub fn mark_used(self, globals: &[Value<'ir>], by_linker: bool) {
        assert!(globals.iter().all(|global| global.is(LLVMIsAGlobalValue)));
        let globals: Vec<_> = globals.iter().map(|global| global.raw).collect();
        let append = if by_linker { cxx().append_to_used } else { cxx().append_to_compiler_used };
        // SAFETY: the values are live globals.
        unsafe { append(self.raw, globals[..].into()) }
    }
}
