//! Adds globals and instructions to a module.

mod code;
mod hooks;

pub use code::{Builder, Phi};
pub use hooks::{Hook, Type};

use crate::{Function, Module, Value};
use llvm_sys::comdat::*;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMLinkage, LLVMVisibility};
use std::ffi::{CStr, CString};

unsafe extern "C" {
    fn pgokit_shim_mark_used(
        module: LLVMModuleRef,
        globals: *mut LLVMValueRef,
        count: usize,
        by_linker: bool,
    );
    fn pgokit_shim_address_is_taken(function: LLVMValueRef) -> bool;
}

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
    /// The same in 32 bits, the only width that ELF has for a distance to any function.
    NearDistance(Value<'ir>, Value<'ir>),
    Struct(Vec<Constant<'ir>>),
}

/// The section group of a global.
#[derive(Clone, Copy)]
pub enum Group<'a> {
    None,
    /// The linker keeps one group of this name.
    Merged(&'a [u8]),
    /// Members are kept or collected together.
    Unique(&'a [u8]),
}

pub struct Variable<'a, 'ir> {
    pub name: &'a [u8],
    pub initial: Constant<'ir>,
    pub read_only: bool,
    /// Hidden and merged by name across objects, or else private.
    pub shared: bool,
    pub section: Option<&'a CStr>,
    pub alignment: u32,
    pub group: Group<'a>,
}

impl<'ir> Module<'ir> {
    fn constant(self, constant: &Constant<'ir>) -> LLVMValueRef {
        let context = self.context();
        // SAFETY: all values are live and of this context, and each pointer goes with its length.
        unsafe {
            let word = LLVMInt64TypeInContext(context);
            match constant {
                Constant::Integer { bits, value } => {
                    LLVMConstInt(LLVMIntTypeInContext(context, *bits), *value, 0)
                }
                Constant::Bytes(bytes) => {
                    LLVMConstStringInContext2(context, bytes.as_ptr().cast(), bytes.len(), 1)
                }
                Constant::ZeroWords(count) => LLVMConstNull(LLVMArrayType2(word, *count)),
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

    /// A variable that another object of the same executable or library defines.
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

    pub fn add_variable(self, variable: &Variable<'_, 'ir>) -> Value<'ir> {
        let initial = self.constant(&variable.initial);
        let c_string = |name: &[u8]| CString::new(name).unwrap_or_default();
        // SAFETY: the module and the new global are live, and all names are C strings.
        unsafe {
            let global =
                LLVMAddGlobal(self.raw, LLVMTypeOf(initial), c_string(variable.name).as_ptr());
            LLVMSetInitializer(global, initial);
            LLVMSetGlobalConstant(global, variable.read_only.into());
            LLVMSetAlignment(global, variable.alignment);
            if variable.shared {
                LLVMSetLinkage(global, LLVMLinkage::LLVMWeakODRLinkage);
                LLVMSetVisibility(global, LLVMVisibility::LLVMHiddenVisibility);
            } else {
                LLVMSetLinkage(global, LLVMLinkage::LLVMPrivateLinkage);
            }
            if let Some(section) = variable.section {
                LLVMSetSection(global, section.as_ptr());
            }
            if let Group::Merged(name) | Group::Unique(name) = variable.group {
                let comdat = LLVMGetOrInsertComdat(self.raw, c_string(name).as_ptr());
                if let Group::Unique(_) = variable.group {
                    LLVMSetComdatSelectionKind(
                        comdat,
                        LLVMComdatSelectionKind::LLVMNoDuplicatesComdatSelectionKind,
                    );
                }
                LLVMSetComdat(global, comdat);
            }
            Value::new(global)
        }
    }

    /// Replaces a variable's value by one of the same type, which may refer to the variable.
    pub fn set_initial(self, variable: Value<'ir>, initial: &Constant<'ir>) {
        assert!(variable.is(LLVMIsAGlobalVariable));
        // SAFETY: the value is a live variable.
        unsafe { LLVMSetInitializer(variable.raw, self.constant(initial)) }
    }

    /// Keeps globals from being removed by the optimizer and, if asked, by the linker.
    pub fn mark_used(self, globals: &[Value<'ir>], by_linker: bool) {
        assert!(globals.iter().all(|global| global.is(LLVMIsAGlobalValue)));
        let mut globals: Vec<_> = globals.iter().map(|global| global.raw).collect();
        // SAFETY: the values are live globals, and the pointer goes with its length.
        unsafe { pgokit_shim_mark_used(self.raw, globals.as_mut_ptr(), globals.len(), by_linker) }
    }
}

impl Function<'_> {
    pub fn has_comdat(self) -> bool {
        // SAFETY: the function is live.
        !unsafe { LLVMGetComdat(self.value().raw) }.is_null()
    }

    pub fn address_is_taken(self) -> bool {
        // SAFETY: the function is live.
        unsafe { pgokit_shim_address_is_taken(self.value().raw) }
    }
}
