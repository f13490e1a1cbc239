//! Clones a function, and makes the original call the clone.

use super::code::{Builder, UNNAMED};
use crate::analyses::Analyses;
use crate::cxx::{Opaque, cxx};
use crate::function::attribute_kind;
use crate::handles::{Block, Function, Instruction, Value};
use crate::metadata::{Metadata, kind_number};
use llvm_sys::comdat::{LLVMGetComdat, LLVMSetComdat};
use llvm_sys::core::*;
use llvm_sys::debuginfo::{LLVMDIBuilderCreateDebugLocation, LLVMGetSubprogram};
use llvm_sys::{LLVMAttributeReturnIndex, LLVMCallConv, LLVMLinkage};
use std::collections::HashSet;
use std::ptr::null_mut;

impl<'ir> Function<'ir> {
    /// Makes an internal clone in the same COMDAT group, so that the linker keeps or drops both.
    pub fn clone_as(self, name: &[u8]) -> Self {
        // The `ValueMap` holds handles that track the original's values, and we cannot run its
        // destructor, so it is leaked.
        let map: &mut Opaque = Box::leak(Box::new([0; _]));
        // SAFETY: the function is live, zeros are an empty map, and the name has that length.
        unsafe {
            let copy = (cxx().clone_function)(self.raw, map, null_mut());
            LLVMSetValueName2(copy, name.as_ptr().cast(), name.len());
            LLVMSetLinkage(copy, LLVMLinkage::LLVMInternalLinkage);
            LLVMSetComdat(copy, LLVMGetComdat(self.raw));
            // Indirect-call promotion finds its targets by this metadata, and must not find the
            // clone.
            LLVMGlobalEraseMetadata(copy, kind_number(self.value().context(), "PGOFuncName"));
            Self::new(copy)
        }
    }

    pub fn is_variadic(self) -> bool {
        // SAFETY: the function is live.
        unsafe { LLVMIsFunctionVarArg(LLVMGlobalGetValueType(self.raw)) != 0 }
    }

    pub fn parameters(self) -> impl Iterator<Item = Value<'ir>> {
        // SAFETY: the function is live, and each index is below its number of parameters.
        (0..unsafe { LLVMCountParams(self.raw) })
            .map(move |index| Value::new(unsafe { LLVMGetParam(self.raw, index) }))
    }

    /// Whether it can tail-call a function of the same signature: it has the C or the fast calling
    /// convention, and no argument is passed by a copy on the stack.
    pub fn can_forward_arguments(self) -> bool {
        const USUAL: [u32; 2] =
            [LLVMCallConv::LLVMCCallConv as u32, LLVMCallConv::LLVMFastCallConv as u32];
        let on_stack = ["byval", "inalloca", "preallocated"].into_iter().filter_map(attribute_kind);
        // SAFETY: the function is live, and parameters are numbered from 1.
        unsafe {
            let any_has = |kind| {
                let has = |index| !LLVMGetEnumAttributeAtIndex(self.raw, index, kind).is_null();
                (1..=LLVMCountParams(self.raw)).any(has)
            };
            USUAL.contains(&LLVMGetFunctionCallConv(self.raw)) && !{ on_stack }.any(any_has)
        }
    }

    /// Tail-calls `copy` wherever control would leave the blocks `inside`, none of which may end in
    /// an `invoke`. The other blocks are deleted when the pass ends.
    pub fn tail_call_outside(self, inside: &[Block<'ir>], copy: Self, analyses: &Analyses<'ir>) {
        let mut seen = HashSet::<Block>::from_iter(inside.iter().copied());
        let outside = inside.iter().flat_map(|block| block.successors());
        let outside = Vec::from_iter(outside.filter(|&next| seen.insert(next)));
        let builder = self.builder_without_line(inside[0].terminator());
        // SAFETY: all are live. Each erased jump is new, so no handle outside names it. Branching
        // on a constant keeps all phis valid until LLVM removes the unreachable blocks.
        unsafe {
            let context = self.value().context();
            let always = LLVMConstInt(LLVMInt1TypeInContext(context), 1, 0);
            let tail_call = LLVMAppendBasicBlockInContext(context, self.raw, UNNAMED);
            LLVMPositionBuilderAtEnd(builder.raw, tail_call);
            LLVMSetTailCall(self.call_and_return(&builder, copy).raw, 1);
            for block in outside {
                let rest = block.split_before(block.first_insertion_point().expect("it is no pad"));
                LLVMInstructionEraseFromParent(block.terminator().raw);
                LLVMPositionBuilderAtEnd(builder.raw, block.raw);
                LLVMBuildCondBr(builder.raw, always, tail_call, rest.raw);
            }
        }
        analyses.remove_unreachable_blocks_later(self);
    }

    /// A builder whose debug location is line 0, since the verifier requires a location on calls in
    /// a function with debug info.
    fn builder_without_line(self, place: Instruction<'ir>) -> Builder<'ir> {
        let (builder, context) = (Builder::before(place), self.value().context());
        // SAFETY: all are live.
        unsafe {
            let scope = LLVMGetSubprogram(self.raw);
            if !scope.is_null() {
                let no_line = LLVMDIBuilderCreateDebugLocation(context, 0, 0, scope, null_mut());
                LLVMSetCurrentDebugLocation2(builder.raw, no_line);
            }
        }
        builder
    }

    /// Inserts a check at the entry that calls `copy` and returns, if the byte at `flag` is not
    /// zero. The function must not be variadic.
    pub fn dispatch_to(self, copy: Self, flag: Value<'ir>) {
        let entry = self.blocks()[0];
        let start = entry.instructions().find(|first| !first.is_static_alloca());
        let start = start.unwrap_or_else(|| entry.terminator());
        Builder::before(start).hoist_static_allocas();
        let body = entry.split_before(start);
        let (jump, context) = (entry.terminator(), self.value().context());
        let builder = self.builder_without_line(jump);
        // SAFETY: all are live. The jump is new, so no handle outside names it.
        let choice = unsafe {
            let is_set = builder.any_bit_set(builder.read(flag, 1), 1);
            let arm = LLVMInsertBasicBlockInContext(context, body.raw, UNNAMED);
            let choice = LLVMBuildCondBr(builder.raw, is_set.raw, arm, body.raw);
            LLVMInstructionEraseFromParent(jump.raw);
            LLVMPositionBuilderAtEnd(builder.raw, arm);
            self.call_and_return(&builder, copy);
            Instruction::new(choice)
        };
        // Neither side may look cold, since on any one machine every call takes the same side.
        choice.set_metadata("prof", &Metadata::tagged("branch_weights", [1, 1].map(Metadata::I32)));
    }

    fn call_and_return(self, builder: &Builder<'ir>, copy: Self) -> Value<'ir> {
        let arguments = Vec::from_iter(self.parameters());
        let call = builder.call(copy, &arguments).raw;
        // SAFETY: all are live, each index is of the result or a parameter, and the vector has room
        // for its attributes. Some of them affect the ABI, so the call site needs them too.
        unsafe {
            for index in LLVMAttributeReturnIndex..=arguments.len() as u32 {
                let mut all =
                    vec![null_mut(); LLVMGetAttributeCountAtIndex(self.raw, index) as usize];
                LLVMGetAttributesAtIndex(self.raw, index, all.as_mut_ptr());
                all.into_iter().for_each(|one| LLVMAddCallSiteAttribute(call, index, one));
            }
            match LLVMTypeOf(call) == LLVMVoidTypeInContext(self.value().context()) {
                true => LLVMBuildRetVoid(builder.raw),
                false => LLVMBuildRet(builder.raw, call),
            };
        }
        Value::new(call)
    }
}
