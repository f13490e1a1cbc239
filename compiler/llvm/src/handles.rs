//! Handles to the parts of a module. The methods of each are in the file that is named after it.

use crate::cxx::Object;
use llvm_sys::prelude::*;
use std::marker::PhantomData;

macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($raw:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name<'ir> {
            pub(crate) raw: $raw,
            ir: PhantomData<&'ir ()>,
        }

        impl $name<'_> {
            /// `raw` must be of this kind, and live for as long as the handle.
            pub(crate) fn new(raw: $raw) -> Self {
                Self { raw, ir: PhantomData }
            }
        }
    };
}

handle! {
    /// One translation unit or codegen unit.
    Module(LLVMModuleRef)
}
handle! {
    /// An instruction, an argument, a constant or a global.
    Value(LLVMValueRef)
}
handle!(Function(LLVMValueRef));
handle!(Block(LLVMBasicBlockRef));
handle! {
    /// It always lies in a block.
    Instruction(LLVMValueRef)
}
handle! {
    /// A natural loop.
    Loop(Object)
}

impl<'ir> Function<'ir> {
    pub fn value(self) -> Value<'ir> {
        Value::new(self.raw)
    }
}

impl<'ir> Instruction<'ir> {
    pub fn value(self) -> Value<'ir> {
        Value::new(self.raw)
    }
}
