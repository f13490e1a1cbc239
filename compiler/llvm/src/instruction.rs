//! Instructions.

use crate::cxx::cxx;
use crate::ffi::walk;
use crate::handles::{Block, Instruction, Value};
use crate::metadata::{Metadata, kind_number};
use llvm_sys::LLVMOpcode;
use llvm_sys::core::*;
use llvm_sys::prelude::*;

/// The kinds of instruction that passes tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Branch,
    Switch,
    IndirectBranch,
    Call,
    Invoke,
    /// `asm goto`.
    CallBranch,
    Select,
    Phi,
    Compare,
    And,
    Or,
    Shift,
    /// Addition, subtraction, multiplication or division.
    FloatArithmetic,
    Return,
    Unreachable,
    LandingPad,
    /// The pads of Windows and WebAssembly exceptions.
    FuncletPad,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relation {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
}

/// From LLVM 23 on, unconditional and conditional branches have separate opcodes.
const SPLIT_BRANCH_OPCODES: [u32; 2] = [70, 71];

impl<'ir> Instruction<'ir> {
    pub fn block(self) -> Block<'ir> {
        // SAFETY: the instruction is live and lies in a block.
        Block::new(unsafe { LLVMGetInstructionParent(self.raw) })
    }

    /// The C API's number for the operation in LLVM 22. Stored fingerprints depend on it.
    pub fn opcode(self) -> u32 {
        unsafe extern "C" {
            fn LLVMGetInstructionOpcode(instruction: LLVMValueRef) -> u32;
        }
        // SAFETY: the instruction is live.
        let opcode = unsafe { LLVMGetInstructionOpcode(self.raw) };
        if SPLIT_BRANCH_OPCODES.contains(&opcode) { LLVMOpcode::LLVMBr as u32 } else { opcode }
    }

    pub fn kind(self) -> Kind {
        const KINDS: &[(u32, Kind)] = &[
            (LLVMOpcode::LLVMBr as u32, Kind::Branch),
            (LLVMOpcode::LLVMCall as u32, Kind::Call),
            (LLVMOpcode::LLVMPHI as u32, Kind::Phi),
            (LLVMOpcode::LLVMICmp as u32, Kind::Compare),
            (LLVMOpcode::LLVMFCmp as u32, Kind::Compare),
            (LLVMOpcode::LLVMAnd as u32, Kind::And),
            (LLVMOpcode::LLVMOr as u32, Kind::Or),
            (LLVMOpcode::LLVMSelect as u32, Kind::Select),
            (LLVMOpcode::LLVMRet as u32, Kind::Return),
            (LLVMOpcode::LLVMShl as u32, Kind::Shift),
            (LLVMOpcode::LLVMLShr as u32, Kind::Shift),
            (LLVMOpcode::LLVMAShr as u32, Kind::Shift),
            (LLVMOpcode::LLVMFAdd as u32, Kind::FloatArithmetic),
            (LLVMOpcode::LLVMFSub as u32, Kind::FloatArithmetic),
            (LLVMOpcode::LLVMFMul as u32, Kind::FloatArithmetic),
            (LLVMOpcode::LLVMFDiv as u32, Kind::FloatArithmetic),
            (LLVMOpcode::LLVMSwitch as u32, Kind::Switch),
            (LLVMOpcode::LLVMInvoke as u32, Kind::Invoke),
            (LLVMOpcode::LLVMUnreachable as u32, Kind::Unreachable),
            (LLVMOpcode::LLVMLandingPad as u32, Kind::LandingPad),
            (LLVMOpcode::LLVMIndirectBr as u32, Kind::IndirectBranch),
            (LLVMOpcode::LLVMCallBr as u32, Kind::CallBranch),
            (LLVMOpcode::LLVMCatchPad as u32, Kind::FuncletPad),
            (LLVMOpcode::LLVMCleanupPad as u32, Kind::FuncletPad),
            (LLVMOpcode::LLVMCatchSwitch as u32, Kind::FuncletPad),
        ];
        let opcode = self.opcode();
        KINDS.iter().find(|&&(known, _)| known == opcode).map_or(Kind::Other, |&(_, kind)| kind)
    }

    pub fn operands(self) -> impl ExactSizeIterator<Item = Value<'ir>> {
        // SAFETY: the instruction is live.
        let count = unsafe { LLVMGetNumOperands(self.raw) } as u32;
        // SAFETY: the index is below its number of operands.
        (0..count).map(move |index| Value::new(unsafe { LLVMGetOperand(self.raw, index) }))
    }

    pub fn operand(self, index: usize) -> Option<Value<'ir>> {
        // SAFETY: the instruction is live, and has that operand.
        (index < self.operands().len())
            .then(|| Value::new(unsafe { LLVMGetOperand(self.raw, index as u32) }))
    }

    pub(crate) fn set_operand(self, index: usize, value: Value<'ir>) {
        assert!(index < self.operands().len());
        // SAFETY: both are live, and the instruction has that operand.
        unsafe { LLVMSetOperand(self.raw, index as u32, value.raw) }
    }

    /// The orderings for which a comparison is true, regardless of signedness.
    pub fn relation(self) -> Option<Relation> {
        unsafe extern "C" {
            fn LLVMGetICmpPredicate(instruction: LLVMValueRef) -> u32;
            fn LLVMGetFCmpPredicate(instruction: LLVMValueRef) -> u32;
        }
        // A floating-point predicate already is a set of the bits equal (1), greater (2) and less
        // (4). Integer predicates start at 32: eq, ne, and then gt, ge, lt and le, first unsigned
        // and then signed.
        const OF_INTEGERS: [u32; 10] = [1, 6, 2, 3, 4, 5, 2, 3, 4, 5];
        // SAFETY: the instruction is live, and of the kind that each call takes.
        let bits = unsafe {
            if self.value().is(LLVMIsAICmpInst) {
                *OF_INTEGERS.get(LLVMGetICmpPredicate(self.raw).checked_sub(32)? as usize)?
            } else {
                self.value().is(LLVMIsAFCmpInst).then(|| LLVMGetFCmpPredicate(self.raw))?
            }
        };
        Some(Relation { equal: bits & 1 != 0, greater: bits & 2 != 0, less: bits & 4 != 0 })
    }

    /// The condition of a conditional branch, a switch or a select.
    pub fn condition(self) -> Option<Value<'ir>> {
        match self.kind() {
            Kind::Branch if self.operands().len() == 3 => self.operand(0),
            Kind::Switch | Kind::Select => self.operand(0),
            _ => None,
        }
    }

    /// Whether this is floating-point arithmetic with the `reassoc` flag, which `-ffast-math` sets.
    pub fn allows_reassociation(self) -> bool {
        let multiplies_and_adds = || {
            self.called_function().is_some_and(|callee| callee.name().starts_with(b"llvm.fmuladd."))
        };
        // SAFETY: the instruction is live, and of a kind that has these flags.
        (self.kind() == Kind::FloatArithmetic || multiplies_and_adds())
            && unsafe { (cxx().allows_reassociation)(self.raw) }
    }

    /// The instructions that use its result.
    pub fn users(self) -> impl Iterator<Item = Self> {
        self.value().users()
    }

    /// Whether it may write, throw or not return. Volatile and ordered reads count as writes.
    pub fn has_side_effects(self) -> bool {
        // SAFETY: the instruction is live.
        unsafe { (cxx().has_side_effects)(self.raw) }
    }

    /// The address that a non-volatile store, `memcpy`, `memmove` or `memset` writes to.
    pub fn written_address(self) -> Option<Value<'ir>> {
        if self.is_memory_intrinsic() {
            return self.library_call().and_then(|_| self.operand(0));
        }
        // SAFETY: the instruction is a live store.
        let is_plain =
            self.value().is(LLVMIsAStoreInst) && unsafe { LLVMGetVolatile(self.raw) } == 0;
        if is_plain { self.operand(1) } else { None }
    }

    /// The address of a load or a store.
    pub fn accessed_address(self) -> Option<Value<'ir>> {
        let is_access = self.value().is(LLVMIsALoadInst) || self.value().is(LLVMIsAStoreInst);
        if is_access { self.operands().last() } else { None }
    }

    /// Whether this is a `getelementptr`.
    pub fn is_gep(self) -> bool {
        self.value().is(LLVMIsAGetElementPtrInst)
    }

    /// Whether this adds or subtracts integers, or offsets a pointer.
    pub fn is_addition(self) -> bool {
        [LLVMOpcode::LLVMAdd as u32, LLVMOpcode::LLVMSub as u32].contains(&self.opcode())
            || self.is_gep()
    }

    /// Phis and exception pads must come first in their block.
    pub(crate) fn is_insertion_point(self) -> bool {
        !matches!(self.kind(), Kind::Phi | Kind::LandingPad | Kind::FuncletPad)
    }

    /// The instructions after it in its block.
    pub(crate) fn later_instructions(self) -> impl Iterator<Item = Self> {
        // SAFETY: the instruction is live, and so are its neighbours.
        walk(self.raw, |raw| unsafe { LLVMGetNextInstruction(raw) }).skip(1).map(Self::new)
    }

    /// The first instruction before which a use of this one's result may be inserted. It is `None`
    /// for a terminator.
    pub fn next_insertion_point(self) -> Option<Self> {
        self.later_instructions().find(|later| later.is_insertion_point())
    }

    /// Whether this takes stack space that is not part of the function's fixed frame.
    pub fn is_dynamic_alloca(self) -> bool {
        self.value().is(LLVMIsAAllocaInst) && !self.is_static_alloca()
    }

    pub fn is_static_alloca(self) -> bool {
        // SAFETY: the function is live, and has a body.
        let entry = || unsafe { LLVMGetEntryBasicBlock(self.block().function().raw) };
        self.value().is(LLVMIsAAllocaInst)
            && self.operand(0).is_some_and(Value::is_constant_integer)
            && self.block().raw == entry()
    }

    /// The case value of a switch's successor with index `slot`. Slot 0 is the default, and has
    /// none.
    pub fn case_value(self, slot: usize) -> Option<Value<'ir>> {
        if self.kind() != Kind::Switch || !(1..self.block().successors().len()).contains(&slot) {
            return None;
        }
        match cxx().case_value {
            // SAFETY: the instruction is a live switch that has this case.
            Some(case_value) => Some(Value::new(unsafe { case_value(self.raw, slot as u32) })),
            None => self.operand(2 * slot),
        }
    }

    pub fn has_metadata(self, kind: &str) -> bool {
        // SAFETY: the instruction is live.
        !unsafe { LLVMGetMetadata(self.raw, kind_number(self.value().context(), kind)) }.is_null()
    }

    pub fn remove_metadata(self, kind: &str) {
        let kind = kind_number(self.value().context(), kind);
        // SAFETY: the instruction is live, and null stands for no node.
        unsafe { LLVMSetMetadata(self.raw, kind, std::ptr::null_mut()) }
    }

    pub fn set_metadata(self, kind: &str, metadata: &Metadata) {
        let context = self.value().context();
        let (kind, node) = metadata.attachment(context, kind);
        // SAFETY: the instruction is live, and the node is of its context.
        unsafe { LLVMSetMetadata(self.raw, kind, LLVMMetadataAsValue(context, node)) }
    }
}
