//! Adds globals and instructions to a module.

use crate::{Function, Instruction, Module, Value};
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
                Constant::Struct(fields) => {
                    let mut fields: Vec<_> =
                        fields.iter().map(|field| self.constant(field)).collect();
                    LLVMConstStructInContext(context, fields.as_mut_ptr(), fields.len() as u32, 0)
                }
            }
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

/// Inserts instructions before one that exists, with its debug location.
pub struct Builder<'ir> {
    raw: LLVMBuilderRef,
    module: Module<'ir>,
}

impl<'ir> Builder<'ir> {
    pub fn before(module: Module<'ir>, instruction: Instruction<'ir>) -> Self {
        // SAFETY: the context and the instruction are live.
        unsafe {
            let raw = LLVMCreateBuilderInContext(module.context());
            LLVMPositionBuilderBefore(raw, instruction.value().raw);
            Self { raw, module }
        }
    }

    pub fn constant(&self, constant: &Constant<'ir>) -> Value<'ir> {
        Value::new(self.module.constant(constant))
    }

    /// An integer or a pointer as a 64-bit integer.
    pub fn to_word(&self, value: Value<'ir>) -> Value<'ir> {
        // SAFETY: the builder and the value are live.
        Value::new(unsafe {
            let word = LLVMInt64TypeInContext(self.module.context());
            match value.integer_width() {
                Some(_) => LLVMBuildIntCast2(self.raw, value.raw, word, 0, c"".as_ptr()),
                None => LLVMBuildPtrToInt(self.raw, value.raw, word, c"".as_ptr()),
            }
        })
    }

    /// `array[index] += step`, on 64-bit words.
    pub fn add_to_word(&self, array: Value<'ir>, index: u64, step: Value<'ir>) {
        // SAFETY: the builder and the values are live.
        unsafe {
            let word = LLVMInt64TypeInContext(self.module.context());
            let mut index = LLVMConstInt(word, index, 0);
            let address =
                LLVMBuildInBoundsGEP2(self.raw, word, array.raw, &mut index, 1, c"".as_ptr());
            let old = LLVMBuildLoad2(self.raw, word, address, c"".as_ptr());
            LLVMBuildStore(self.raw, LLVMBuildAdd(self.raw, old, step.raw, c"".as_ptr()), address);
        }
    }

    /// Calls a function that returns nothing, declaring it if need be.
    pub fn call(&self, name: &CStr, arguments: &[Value<'ir>]) {
        let mut arguments: Vec<_> = arguments.iter().map(|argument| argument.raw).collect();
        let count = arguments.len() as u32;
        // SAFETY: the builder and the values are live, and each pointer goes with its length.
        unsafe {
            let mut types: Vec<_> =
                arguments.iter().map(|&argument| LLVMTypeOf(argument)).collect();
            let void = LLVMVoidTypeInContext(self.module.context());
            let signature = LLVMFunctionType(void, types.as_mut_ptr(), count, 0);
            let mut callee = LLVMGetNamedFunction(self.module.raw, name.as_ptr());
            if callee.is_null() {
                callee = LLVMAddFunction(self.module.raw, name.as_ptr(), signature);
            }
            LLVMBuildCall2(
                self.raw,
                signature,
                callee,
                arguments.as_mut_ptr(),
                count,
                c"".as_ptr(),
            );
        }
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        // SAFETY: the builder is ours, and is not used again.
        unsafe { LLVMDisposeBuilder(self.raw) }
    }
}
