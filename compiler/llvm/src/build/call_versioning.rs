//! Versions a call: adds guarded inline cases in front of it, which skip the call when they apply.

use super::code::{Builder, UNNAMED};
use crate::handles::{Block, Instruction, Value};
use crate::metadata::Metadata;
use llvm_sys::core::*;

/// A call that remains as the fallback for when none of its inline cases applies.
pub struct VersionedCall<'ir> {
    call: Instruction<'ir>,
    join: Block<'ir>,
    /// The phi that merges the results of the call and of the inline cases. It is `None` if the
    /// call's result is unused.
    result: Option<Value<'ir>>,
}

/// The block of one inline case. It must be passed to [`VersionedCall::rejoin`] when it is
/// complete.
pub struct InlineCase<'ir> {
    pub builder: Builder<'ir>,
    /// The block to continue at if a further condition of this case fails.
    otherwise: Block<'ir>,
}

impl<'ir> VersionedCall<'ir> {
    /// `call` must not be an `invoke` or a `musttail` call.
    pub fn new(call: Instruction<'ir>) -> Self {
        Builder::before(call).hoist_static_allocas();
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

    /// A builder for code that runs after all cases so far have failed, just before the call.
    pub fn builder(&self) -> Builder<'ir> {
        Builder::before(self.call)
    }

    /// Adds a case that applies if `condition` is true. `counts` are the branch weights for true
    /// and for false.
    pub fn when(&self, condition: Value<'ir>, counts: [u32; 2]) -> InlineCase<'ir> {
        let head = self.call.block();
        let otherwise = head.split_before(self.call);
        let builder = self.fork(head.terminator(), condition, otherwise, counts);
        InlineCase { builder, otherwise }
    }

    /// Adds a further condition to a case.
    pub fn and(
        &self,
        case: InlineCase<'ir>,
        condition: Value<'ir>,
        counts: [u32; 2],
    ) -> InlineCase<'ir> {
        let jump = case.builder.block().terminator();
        InlineCase { builder: self.fork(jump, condition, case.otherwise, counts), ..case }
    }

    /// `result` is what the call would have returned, if it returns anything.
    pub fn rejoin(&self, case: InlineCase<'ir>, result: Option<Value<'ir>>) {
        let Some(phi) = self.result else { return };
        let result = result.expect("an inline case must give the call's result");
        // SAFETY: all are live, and there is one value with one block.
        unsafe {
            LLVMAddIncoming(phi.raw, &mut { result.raw }, &mut { case.builder.block().raw }, 1)
        }
    }

    /// Replaces `jump`, which this module has created, by a conditional branch. If `condition` is
    /// true it goes to a new block that leads to the join block, and if not to `otherwise`.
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
