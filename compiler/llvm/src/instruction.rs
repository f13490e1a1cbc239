//! Instructions.

use crate::{Block, Function, Metadata, Value, shim};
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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instruction<'ir>(Value<'ir>);

impl<'ir> Instruction<'ir> {
    /// `raw` must be an instruction in a block, live for `'ir`.
    pub(crate) fn new(raw: LLVMValueRef) -> Self {
        Self(Value::new(raw))
    }

    pub fn value(self) -> Value<'ir> {
        self.0
    }

    pub fn block(self) -> Block<'ir> {
        // SAFETY: the instruction is live and lies in a block.
        Block::new(unsafe { LLVMGetInstructionParent(self.0.raw) })
    }

    /// The C API's number for the operation, which stays the same from version to version.
    pub fn opcode(self) -> u32 {
        unsafe extern "C" {
            fn LLVMGetInstructionOpcode(instruction: LLVMValueRef) -> u32;
        }
        // SAFETY: the instruction is live.
        unsafe { LLVMGetInstructionOpcode(self.0.raw) }
    }

    pub fn kind(self) -> Kind {
        const KINDS: [(u32, Kind); 17] = [
            (LLVMOpcode::LLVMBr as u32, Kind::Branch),
            (LLVMOpcode::LLVMCall as u32, Kind::Call),
            (LLVMOpcode::LLVMPHI as u32, Kind::Phi),
            (LLVMOpcode::LLVMICmp as u32, Kind::Compare),
            (LLVMOpcode::LLVMFCmp as u32, Kind::Compare),
            (LLVMOpcode::LLVMAnd as u32, Kind::And),
            (LLVMOpcode::LLVMOr as u32, Kind::Or),
            (LLVMOpcode::LLVMSelect as u32, Kind::Select),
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
        let count = unsafe { LLVMGetNumOperands(self.0.raw) } as u32;
        // SAFETY: the index is below its number of operands.
        (0..count).map(move |index| Value::new(unsafe { LLVMGetOperand(self.0.raw, index) }))
    }

    pub fn operand(self, index: usize) -> Option<Value<'ir>> {
        // SAFETY: the instruction is live, and has that operand.
        (index < self.operands().len())
            .then(|| Value::new(unsafe { LLVMGetOperand(self.0.raw, index as u32) }))
    }

    /// The outcomes for which a comparison holds. Signedness is left out.
    pub fn relation(self) -> Option<Relation> {
        unsafe extern "C" {
            fn LLVMGetICmpPredicate(instruction: LLVMValueRef) -> u32;
            fn LLVMGetFCmpPredicate(instruction: LLVMValueRef) -> u32;
        }
        // A floating-point predicate is these bits already. Integer ones run from 32: eq, ne, then
        // gt, ge, lt and le, unsigned and signed.
        const OF_INTEGERS: [u32; 10] = [1, 6, 2, 3, 4, 5, 2, 3, 4, 5];
        // SAFETY: the instruction is live, and of the kind that each call takes.
        let bits = unsafe {
            match self.0.is(LLVMIsAICmpInst) {
                true => {
                    *OF_INTEGERS.get(LLVMGetICmpPredicate(self.0.raw).checked_sub(32)? as usize)?
                }
                false => self.0.is(LLVMIsAFCmpInst).then(|| LLVMGetFCmpPredicate(self.0.raw))?,
            }
        };
        Some(Relation { equal: bits & 1 != 0, greater: bits & 2 != 0, less: bits & 4 != 0 })
    }

    /// What a two-way branch, a switch or a select goes by.
    pub fn condition(self) -> Option<Value<'ir>> {
        let has_one = match self.kind() {
            Kind::Branch => self.operands().len() == 3,
            kind => matches!(kind, Kind::Switch | Kind::Select),
        };
        self.operand(0).filter(|_| has_one)
    }

    /// What a call, an invoke or an `asm goto` calls.
    pub fn called_value(self) -> Option<Value<'ir>> {
        let calls = matches!(self.kind(), Kind::Call | Kind::Invoke | Kind::CallBranch);
        // SAFETY: the instruction is a live call of some kind.
        calls.then(|| Value::new(unsafe { LLVMGetCalledValue(self.0.raw) }))
    }

    pub fn called_function(self) -> Option<Function<'ir>> {
        self.called_value()?.as_function()
    }

    /// The pointer that is called, if it is known only at run time.
    pub fn indirect_callee(self) -> Option<Value<'ir>> {
        self.called_value().filter(|callee| !callee.is_constant() && !callee.is(LLVMIsAInlineAsm))
    }

    /// Whether this is one of the intrinsics for `memcpy`, `memmove` and `memset`.
    pub fn is_memory_intrinsic(self) -> bool {
        self.0.is(LLVMIsAMemIntrinsic)
    }

    /// The value that sends a switch to its successor `slot`. Slot 0 is the default.
    pub fn case_value(self, slot: usize) -> Option<Value<'ir>> {
        // SAFETY: the instruction is live, and the shim checks its kind and the slot.
        Value::unless_null(unsafe {
            shim::pgokit_shim_case_value(self.0.raw, slot.try_into().ok()?)
        })
    }

    pub fn set_metadata(self, kind: &str, metadata: &Metadata) {
        let context = self.0.context();
        let (kind, node) = metadata.attachment(context, kind);
        // SAFETY: the instruction is live, and the node is of its context.
        unsafe { LLVMSetMetadata(self.0.raw, kind, LLVMMetadataAsValue(context, node)) }
    }
}
