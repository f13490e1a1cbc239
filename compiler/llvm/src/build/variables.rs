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
    pub section: Option<&'a str>,
    pub alignment: u32,
    pub group: Group<'a>,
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
            let name = c_string(variable.name);
            let declared = Value::unless_null(LLVMGetNamedGlobal(self.raw, name.as_ptr()))
                .filter(|old| variable.shared && LLVMIsDeclaration(old.raw) != 0);
            // A declaration gives up its name and its uses, and is left for the optimizer to remove.
            declared.inspect(|old| LLVMSetValueName2(old.raw, c"pgokit.replaced".as_ptr(), 15));
            let global = LLVMAddGlobal(self.raw, LLVMTypeOf(initial), name.as_ptr());
            declared.inspect(|old| LLVMReplaceAllUsesWith(old.raw, global));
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
                LLVMSetSection(global, c_string(section.as_bytes()).as_ptr());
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
        let globals: Vec<_> = globals.iter().map(|global| global.raw).collect();
        let append = if by_linker { cxx().append_to_used } else { cxx().append_to_compiler_used };
        // SAFETY: the values are live globals.
        unsafe { append(self.raw, globals[..].into()) }
    }
}
