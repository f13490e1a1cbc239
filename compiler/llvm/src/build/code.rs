//! The instruction builder. A *word* is a 64-bit integer, and all arithmetic here is on words.

use super::prototypes::Type;
use super::variables::Constant;
use crate::cxx::cxx;
use crate::handles::{Block, Function, Instruction, Module, Value};
use crate::metadata::Metadata;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAtomicOrdering, LLVMAtomicRMWBinOp, LLVMInlineAsmDialect, LLVMIntPredicate};
use std::ffi::c_char;
use std::ptr::null_mut;

/// LLVM's branch weights for a likely branch, as in `MDBuilder::createLikelyBranchWeights`.
const LIKELY: [u32; 2] = [(1 << 20) - 1, 1];
pub(super) const UNNAMED: *const c_char = c"".as_ptr();

/// Inserts instructions before an existing one, and gives them its debug location.
///
/// Operands must have the types that the operation takes. LLVM's verifier, which the tests run,
/// checks that.
pub struct Builder<'ir> {
    pub(super) raw: LLVMBuilderRef,
    module: Module<'ir>,
    place: Instruction<'ir>,
}

impl<'ir> Builder<'ir> {
    pub fn before(place: Instruction<'ir>) -> Self {
        let module = place.block().module();
        // SAFETY: the context and the instruction are live.
        unsafe {
            let raw = LLVMCreateBuilderInContext(module.context());
            LLVMPositionBuilderBefore(raw, place.value().raw);
            Self { raw, module, place }
        }
    }

    /// For a phi, which must come before a block's debug records too.
    pub(super) fn at_top_of(block: Block<'ir>) -> Self {
        let builder =
            Self::before(block.instructions().next().unwrap_or_else(|| block.terminator()));
        // SAFETY: the builder and the instruction are live.
        unsafe { (cxx().position_before_debug_records)(builder.raw, builder.place.value().raw) };
        builder
    }

    pub fn module(&self) -> Module<'ir> {
        self.module
    }

    pub fn block(&self) -> Block<'ir> {
        self.place.block()
    }

    fn word_type(&self) -> LLVMTypeRef {
        self.module.llvm_type(Type::Word)
    }

    pub fn word(&self, value: u64) -> Value<'ir> {
        Value::new(self.module.constant(&Constant::Integer { bits: 64, value }))
    }

    /// An integer or a pointer as a word.
    pub fn to_word(&self, value: Value<'ir>) -> Value<'ir> {
        // SAFETY: the builder and the value are live.
        Value::new(unsafe {
            match value.integer_width() {
                Some(_) => LLVMBuildIntCast2(self.raw, value.raw, self.word_type(), 0, UNNAMED),
                None => LLVMBuildPtrToInt(self.raw, value.raw, self.word_type(), UNNAMED),
            }
        })
    }

    /// A word as a pointer into an address space.
    pub fn to_pointer(&self, word: Value<'ir>, space: u32) -> Value<'ir> {
        // SAFETY: the builder and the value are live.
        Value::new(unsafe {
            let pointer = LLVMPointerTypeInContext(self.module.context(), space);
            LLVMBuildIntToPtr(self.raw, word.raw, pointer, UNNAMED)
        })
    }

    /// Adds a byte offset to a pointer. The GEP is not `inbounds`, so the result may be outside the
    /// object.
    pub fn offset(&self, pointer: Value<'ir>, bytes: Value<'ir>) -> Value<'ir> {
        // SAFETY: the builder and the values are live, and there is one index.
        Value::new(unsafe {
            let byte = LLVMInt8TypeInContext(self.module.context());
            LLVMBuildGEP2(self.raw, byte, pointer.raw, &mut { bytes.raw }, 1, UNNAMED)
        })
    }

    pub fn add(&self, left: Value<'ir>, right: Value<'ir>) -> Value<'ir> {
        // SAFETY: the builder and the values are live.
        Value::new(unsafe { LLVMBuildAdd(self.raw, left.raw, right.raw, UNNAMED) })
    }

    pub fn multiply(&self, left: Value<'ir>, right: Value<'ir>) -> Value<'ir> {
        // SAFETY: the builder and the values are live.
        Value::new(unsafe { LLVMBuildMul(self.raw, left.raw, right.raw, UNNAMED) })
    }

    /// The smaller of two unsigned words.
    pub fn umin(&self, left: Value<'ir>, right: Value<'ir>) -> Value<'ir> {
        self.select(self.compare(LLVMIntPredicate::LLVMIntULT, left, right), left, right)
    }

    pub fn select(&self, condition: Value<'ir>, yes: Value<'ir>, no: Value<'ir>) -> Value<'ir> {
        // SAFETY: the builder and the values are live.
        Value::new(unsafe { LLVMBuildSelect(self.raw, condition.raw, yes.raw, no.raw, UNNAMED) })
    }

    pub(super) fn compare(&self, by: LLVMIntPredicate, a: Value<'ir>, b: Value<'ir>) -> Value<'ir> {
        // SAFETY: the builder and the values are live.
        Value::new(unsafe { LLVMBuildICmp(self.raw, by, a.raw, b.raw, UNNAMED) })
    }

    pub fn is_equal(&self, left: Value<'ir>, right: Value<'ir>) -> Value<'ir> {
        self.compare(LLVMIntPredicate::LLVMIntEQ, left, right)
    }

    pub fn is_not_zero(&self, word: Value<'ir>) -> Value<'ir> {
        self.compare(LLVMIntPredicate::LLVMIntNE, word, self.word(0))
    }

    /// Marks a memory access as volatile and `nosanitize`, so that neither the optimizer nor a
    /// sanitizer touches it.
    fn make_volatile(&self, access: LLVMValueRef) -> Value<'ir> {
        // SAFETY: the value is a new load, store or atomic operation.
        unsafe { LLVMSetVolatile(access, 1) };
        self.hide_from_sanitizers(Value::new(access))
    }

    /// On a call, this keeps ThreadSanitizer from instrumenting a function only because of it.
    pub fn hide_from_sanitizers(&self, code: Value<'ir>) -> Value<'ir> {
        if let Some(instruction) = code.as_instruction() {
            instruction.set_metadata("nosanitize", &Metadata::Tuple(Vec::new()));
        }
        code
    }

    /// Loads an unsigned integer of this many bits, as a word. Like all accesses here, it is
    /// volatile.
    pub fn load(&self, pointer: Value<'ir>, bits: u32) -> Value<'ir> {
        self.to_word(self.load_unextended(pointer, bits))
    }

    /// Like [`Self::load`], but the result has only those bits. LLVM can fold such a load into a comparison.
    pub fn load_unextended(&self, pointer: Value<'ir>, bits: u32) -> Value<'ir> {
        // SAFETY: the builder and the value are live.
        self.make_volatile(unsafe {
            let integer = LLVMIntTypeInContext(self.module.context(), bits);
            LLVMBuildLoad2(self.raw, integer, pointer.raw, UNNAMED)
        })
    }

    /// Gives `load` acquire ordering. It must be the result of a 64-bit [`Self::load`].
    pub fn set_acquire(&self, load: Value<'ir>) {
        // SAFETY: the value is a live load.
        unsafe { LLVMSetOrdering(load.raw, LLVMAtomicOrdering::LLVMAtomicOrderingAcquire) }
    }

    /// Inserts inline assembly without inputs. `constraints` has the word that it writes, and what
    /// it clobbers.
    pub fn word_from_assembly(&self, code: &str, constraints: &str) -> Value<'ir> {
        let (has_effects, aligns_stack, can_throw) = (1, 0, 0);
        // SAFETY: the builder is live, each text goes with its length, and there are no arguments.
        Value::new(unsafe {
            let signature = LLVMFunctionType(self.word_type(), null_mut(), 0, 0);
            let assembly = LLVMGetInlineAsm(
                signature,
                code.as_ptr().cast(),
                code.len(),
                constraints.as_ptr().cast(),
                constraints.len(),
                has_effects,
                aligns_stack,
                LLVMInlineAsmDialect::LLVMInlineAsmDialectATT,
                can_throw,
            );
            LLVMBuildCall2(self.raw, signature, assembly, null_mut(), 0, UNNAMED)
        })
    }

    pub fn add_in_memory(&self, pointer: Value<'ir>, step: Value<'ir>) {
        self.store(pointer, self.add(self.load(pointer, 64), step));
    }

    pub fn store(&self, pointer: Value<'ir>, word: Value<'ir>) {
        // SAFETY: the builder and the values are live.
        self.make_volatile(unsafe { LLVMBuildStore(self.raw, word.raw, pointer.raw) });
    }

    pub fn add_atomically(&self, pointer: Value<'ir>, step: Value<'ir>) {
        let add = LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpAdd;
        let order = LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic;
        // SAFETY: the builder and the values are live.
        self.make_volatile(unsafe {
            LLVMBuildAtomicRMW(self.raw, add, pointer.raw, step.raw, order, 0)
        });
    }

    /// Inserts a call that is marked `tail` if `like` is.
    pub fn call_like(&self, like: Instruction<'ir>, callee: Function<'ir>, with: &[Value<'ir>]) {
        assert!(like.kind() == crate::Kind::Call);
        let call = self.call(callee, with);
        // SAFETY: both are live, and are calls.
        unsafe { LLVMSetTailCall(call.raw, LLVMIsTailCall(like.raw)) }
    }

    pub fn call(&self, callee: Function<'ir>, arguments: &[Value<'ir>]) -> Value<'ir> {
        let mut arguments: Vec<_> = arguments.iter().map(|argument| argument.raw).collect();
        let (callee, count) = (callee.value().raw, arguments.len() as u32);
        // SAFETY: the builder and the values are live, and the pointer goes with its length.
        Value::new(unsafe {
            let signature = LLVMGlobalGetValueType(callee);
            let call =
                LLVMBuildCall2(self.raw, signature, callee, arguments.as_mut_ptr(), count, UNNAMED);
            LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(callee));
            call
        })
    }

    /// Splits the block here and inserts an if-then-else, with `condition` marked as likely.
    /// Returns the builders of the "then" and the "else" block.
    pub fn branch(self, condition: Value<'ir>) -> [Self; 2] {
        self.hoist_static_allocas();
        let head = self.block();
        let join = head.split_before(self.place);
        let jump = head.terminator();
        // SAFETY: all are live. The jump is new, so no handle outside names it.
        let (choice, arms) = unsafe {
            // The builder keeps its debug location as it moves from block to block.
            let arms = [(); 2].map(|()| {
                let arm = LLVMInsertBasicBlockInContext(self.module.context(), join.raw, UNNAMED);
                LLVMPositionBuilderAtEnd(self.raw, arm);
                Instruction::new(LLVMBuildBr(self.raw, join.raw))
            });
            LLVMPositionBuilderBefore(self.raw, jump.raw);
            let choice =
                LLVMBuildCondBr(self.raw, condition.raw, arms[0].block().raw, arms[1].block().raw);
            LLVMInstructionEraseFromParent(jump.raw);
            (Instruction::new(choice), arms)
        };
        choice.set_metadata("prof", &Metadata::tagged("branch_weights", LIKELY.map(Metadata::I32)));
        arms.map(Self::before)
    }

    /// Splits the block here, and inserts an empty fast path and an empty slow path.
    pub fn fast_path(self) -> FastPath<'ir> {
        self.hoist_static_allocas();
        let head = self.block();
        let join = head.split_before(self.place);
        // SAFETY: all are live.
        let slow_end = unsafe {
            let block = LLVMInsertBasicBlockInContext(self.module.context(), join.raw, UNNAMED);
            LLVMPositionBuilderAtEnd(self.raw, block);
            Instruction::new(LLVMBuildBr(self.raw, join.raw))
        };
        FastPath { fast_end: head.terminator(), slow_end }
    }

    /// Splits the block here. It then goes on if `condition` holds, which is marked as likely, and
    /// jumps to `otherwise` if not.
    pub(super) fn continue_if(self, condition: Value<'ir>, otherwise: Block<'ir>) {
        let head = self.block();
        let rest = head.split_before(self.place);
        let jump = head.terminator();
        // SAFETY: all are live. The jump is new, so no handle outside names it.
        let choice = unsafe {
            LLVMPositionBuilderBefore(self.raw, jump.raw);
            let choice = LLVMBuildCondBr(self.raw, condition.raw, rest.raw, otherwise.raw);
            LLVMInstructionEraseFromParent(jump.raw);
            Instruction::new(choice)
        };
        choice.set_metadata("prof", &Metadata::tagged("branch_weights", LIKELY.map(Metadata::I32)));
    }

    /// Moves the static allocas after the insertion point to the top of the entry block. Splitting
    /// the block would otherwise put them outside it, which makes them dynamic.
    pub(super) fn hoist_static_allocas(&self) {
        let later = self.place.later_instructions();
        for slot in Vec::from_iter(later.filter(|later| later.is_static_alloca())) {
            let top = Self::before(self.block().instructions().next().unwrap_or(self.place));
            // SAFETY: the instruction is live, and is in a block again at once.
            unsafe {
                LLVMInstructionRemoveFromParent(slot.raw);
                LLVMInsertIntoBuilder(top.raw, slot.raw);
            }
        }
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        // SAFETY: the builder is ours, and is not used again.
        unsafe { LLVMDisposeBuilder(self.raw) }
    }
}

/// Code that jumps to one slow path if any of its conditions fails. Both paths then join.
pub struct FastPath<'ir> {
    fast_end: Instruction<'ir>,
    slow_end: Instruction<'ir>,
}

impl<'ir> FastPath<'ir> {
    /// Appends to the fast path.
    pub fn builder(&self) -> Builder<'ir> {
        Builder::before(self.fast_end)
    }

    pub fn require(&self, condition: impl FnOnce(&Builder<'ir>) -> Value<'ir>) {
        let builder = self.builder();
        let holds = condition(&builder);
        builder.continue_if(holds, self.slow_end.block());
    }

    pub fn slow_path(&self) -> Builder<'ir> {
        Builder::before(self.slow_end)
    }
}

/// A phi node whose type is a word.
#[derive(Clone, Copy)]
pub struct Phi<'ir>(Value<'ir>);

impl<'ir> Phi<'ir> {
    pub fn new(block: Block<'ir>) -> Self {
        Self::like(block, Builder::before(block.terminator()).word(0))
    }

    /// A phi with the type of `value` instead.
    pub(super) fn like(block: Block<'ir>, value: Value<'ir>) -> Self {
        let builder = Builder::at_top_of(block);
        // SAFETY: the builder and the value are live.
        Self(Value::new(unsafe { LLVMBuildPhi(builder.raw, LLVMTypeOf(value.raw), UNNAMED) }))
    }

    /// To be called once for each edge into the block.
    pub fn add(self, from: Block<'ir>, value: Value<'ir>) {
        // SAFETY: all are live, and there is one value with one block.
        unsafe { LLVMAddIncoming(self.0.raw, &mut { value.raw }, &mut { from.raw }, 1) }
    }

    pub fn value(self) -> Value<'ir> {
        self.0
    }
}
