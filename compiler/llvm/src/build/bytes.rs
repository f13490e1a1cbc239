//! Builds unaligned loads and stores of the program's own memory, and arithmetic on the loaded
//! bytes.

use super::code::{Builder, UNNAMED};
use super::prototypes::Type;
use crate::handles::{Function, Value};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMIntPredicate, LLVMOpcode};

/// A binary operation on two integers or vectors of the same type. Subtraction wraps around.
#[derive(Clone, Copy)]
pub enum Operation {
    Subtract,
    And,
    Or,
    Xor,
    ShiftRight,
}

impl<'ir> Builder<'ir> {
    /// An integer type for up to 8 bytes, and a vector of bytes for more.
    fn type_of_bytes(&self, count: u64) -> LLVMTypeRef {
        let context = self.module().context();
        // SAFETY: the context is live.
        unsafe {
            match count {
                ..=8 => LLVMIntTypeInContext(context, 8 * count as u32),
                _ => LLVMVectorType(LLVMInt8TypeInContext(context), count as u32),
            }
        }
    }

    pub fn read(&self, pointer: Value<'ir>, bytes: u64) -> Value<'ir> {
        // SAFETY: the builder and the value are live, and the alignment is set on a load.
        unsafe {
            let load = LLVMBuildLoad2(self.raw, self.type_of_bytes(bytes), pointer.raw, UNNAMED);
            LLVMSetAlignment(load, 1);
            Value::new(load)
        }
    }

    pub fn write(&self, pointer: Value<'ir>, value: Value<'ir>) {
        // SAFETY: the builder and the values are live, and the alignment is set on a store.
        unsafe { LLVMSetAlignment(LLVMBuildStore(self.raw, value.raw, pointer.raw), 1) }
    }

    /// `count` copies of `byte`, in the type that [`Self::read`] returns for that size.
    pub fn splat(&self, byte: Value<'ir>, count: u64) -> Value<'ir> {
        // SAFETY: the builder and the value are live. A mask of zeros picks the first lane for all.
        Value::new(unsafe {
            let index = LLVMInt32TypeInContext(self.module().context());
            let empty = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(byte.raw), count as u32));
            let first =
                LLVMBuildInsertElement(self.raw, empty, byte.raw, LLVMConstNull(index), UNNAMED);
            let mask = LLVMConstNull(LLVMVectorType(index, count as u32));
            let all = LLVMBuildShuffleVector(self.raw, first, empty, mask, UNNAMED);
            LLVMBuildBitCast(self.raw, all, self.type_of_bytes(count), UNNAMED)
        })
    }

    pub fn apply(&self, operation: Operation, left: Value<'ir>, right: Value<'ir>) -> Value<'ir> {
        let opcode = match operation {
            Operation::Subtract => LLVMOpcode::LLVMSub,
            Operation::And => LLVMOpcode::LLVMAnd,
            Operation::Or => LLVMOpcode::LLVMOr,
            Operation::Xor => LLVMOpcode::LLVMXor,
            Operation::ShiftRight => LLVMOpcode::LLVMLShr,
        };
        // SAFETY: the builder and the values are live.
        Value::new(unsafe { LLVMBuildBinOp(self.raw, opcode, left.raw, right.raw, UNNAMED) })
    }

    /// Whether `left <= right`, as unsigned integers.
    pub fn is_at_most(&self, left: Value<'ir>, right: Value<'ir>) -> Value<'ir> {
        self.compare(LLVMIntPredicate::LLVMIntULE, left, right)
    }

    /// Whether any bit is set in an integer or a vector that is `bytes` wide.
    pub fn any_bit_set(&self, value: Value<'ir>, bytes: u64) -> Value<'ir> {
        // SAFETY: the builder and the value are live.
        let [bits, zero] = unsafe {
            let whole = LLVMIntTypeInContext(self.module().context(), 8 * bytes as u32);
            [LLVMBuildBitCast(self.raw, value.raw, whole, UNNAMED), LLVMConstNull(whole)]
        };
        self.compare(LLVMIntPredicate::LLVMIntNE, Value::new(bits), Value::new(zero))
    }

    /// Truncates or zero-extends an integer to C's `int`.
    pub fn to_int(&self, value: Value<'ir>) -> Value<'ir> {
        // SAFETY: the builder and the value are live.
        Value::new(unsafe {
            LLVMBuildIntCast2(self.raw, value.raw, self.type_of_bytes(4), 0, UNNAMED)
        })
    }

    /// The number of zero bits at the low end of a word that is not zero.
    pub fn trailing_zeros(&self, word: Value<'ir>) -> Value<'ir> {
        let (module, name) = (self.module(), c"llvm.cttz.i64");
        // SAFETY: the module is live, and the pointer goes with its length. LLVM knows an
        // intrinsic by its name.
        let (counter, is_never_zero) = unsafe {
            let (word, flag) =
                (module.llvm_type(Type::Word), LLVMInt1TypeInContext(module.context()));
            let signature = LLVMFunctionType(word, [word, flag].as_mut_ptr(), 2, 0);
            let declare = || Function::new(LLVMAddFunction(module.raw, name.as_ptr(), signature));
            (module.function(name).unwrap_or_else(declare), Value::new(LLVMConstInt(flag, 1, 0)))
        };
        self.call(counter, &[word, is_never_zero])
    }
}
