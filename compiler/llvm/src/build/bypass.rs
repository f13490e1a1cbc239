//! Adds ways round a call, for the cases that are quicker to do in place.

use super::code::{Builder, UNNAMED};
use crate::handles::{Block, Instruction, Value};
use crate::metadata::Metadata;
use llvm_sys::core::*;

/// A call in a block of its own, which control may now pass by.
pub struct Bypass<'ir> {
    call: Instruction<'ir>,
    join: Block<'ir>,
    /// Stands for the call's result, whichever way gave it. None if nothing uses that.
    result: Option<Value<'ir>>,
}

/// One way round the call. It must end in [`Bypass::rejoin`].
pub struct Way<'ir> {
    pub builder: Builder<'ir>,
    /// Where control goes on if this way does not fit after all.
    otherwise: Block<'ir>,
}

impl<'ir> Bypass<'ir> {
    /// `call` must be no `invoke` and no `musttail` call.
    pub fn around(call: Instruction<'ir>) -> Self {
        Builder::before(call).keep_frame_fixed();
        let next = call.next_insertion_point().expect("a call does not end its block");
        let join = call.block().split_before(next);
        let builder = Builder::at_top_of(join);
        // SAFETY: all are live. The phi takes over the call's uses before it becomes one of them.
        let result = unsafe {
            (!LLVMGetFirstUse(call.raw).is_null()).then(|| {
                let phi = LLVMBuildPhi(builder.raw, LLVMTypeOf(call.raw), UNNAMED);
                LLVMReplaceAllUsesWith(call.raw, phi);
                LLVMAddIncoming(phi, &mut { call.raw }, &mut { call.block().raw }, 1);
                Value::new(phi)
            })
        };
        Self { call, join, result }
    }

    /// Inserts code that runs unless an earlier way was taken.
    pub fn builder(&self) -> Builder<'ir> {
        Builder::before(self.call)
    }

    /// A way that is taken if `condition` holds. `counts` are for true and for false.
    pub fn when(&self, condition: Value<'ir>, counts: [u32; 2]) -> Way<'ir> {
        let head = self.call.block();
        let otherwise = head.split_before(self.call);
        Way { builder: self.fork(head.terminator(), condition, otherwise, counts), otherwise }
    }

    /// Goes on along `way` only if `condition` holds too.
    pub fn and(&self, way: Way<'ir>, condition: Value<'ir>, counts: [u32; 2]) -> Way<'ir> {
        let jump = way.builder.block().terminator();
        Way { builder: self.fork(jump, condition, way.otherwise, counts), ..way }
    }

    /// `result` is what the call would have returned, if it returns anything.
    pub fn rejoin(&self, way: Way<'ir>, result: Option<Value<'ir>>) {
        let Some(phi) = self.result else { return };
        let result = result.expect("a way round a call gives its result");
        // SAFETY: all are live, and there is one value with one block.
        unsafe {
            LLVMAddIncoming(phi.raw, &mut { result.raw }, &mut { way.builder.block().raw }, 1)
        }
    }

    /// Replaces a jump of ours by a choice between a new block, which leads to the join, and `otherwise`.
    fn fork(
        &self,
        jump: Instruction<'ir>,
        condition: Value<'ir>,
        otherwise: Block<'ir>,
        counts: [u32; 2],
    ) -> Builder<'ir> {
        let builder = self.builder();
        // SAFETY: all are live. The jump is new, so no handle outside names it. The builder keeps
        // the call's debug location as it moves from block to block.
        let (choice, onward) = unsafe {
            let context = self.call.value().context();
            let arm = LLVMInsertBasicBlockInContext(context, otherwise.raw, UNNAMED);
            LLVMPositionBuilderAtEnd(builder.raw, arm);
            let onward = LLVMBuildBr(builder.raw, self.join.raw);
            LLVMPositionBuilderAtEnd(builder.raw, jump.block().raw);
            LLVMInstructionEraseFromParent(jump.raw);
            (LLVMBuildCondBr(builder.raw, condition.raw, arm, otherwise.raw), onward)
        };
        let weights = Metadata::tagged("branch_weights", counts.map(Metadata::I32));
        Instruction::new(choice).set_metadata("prof", &weights);
        Builder::before(Instruction::new(onward))
    }
}
