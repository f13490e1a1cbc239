//! What x86-64 instructions do to the stack pointer, and to addresses in registers.

use crate::elf::architecture::Frame;
use crate::elf::walk::{Code, Destination, Flow, Interpreter, State, Value};
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    OpKind, Register,
};

/// How far below the stack pointer a function may keep data.
const RED_ZONE: i64 = 128;
const RSP: usize = 4;
const RBP: usize = 5;

fn number(register: Register) -> Option<usize> {
    register.is_gpr().then(|| register.full_register().number()).filter(|&number| number < 16)
}

pub struct X86_64<'a> {
    code: &'a Code<'a>,
    decoder: Decoder<'a>,
    info: InstructionInfoFactory,
}

impl<'a> Interpreter<'a> for X86_64<'a> {
    const RETURN_ADDRESS: i64 = 8;
    const STACK_POINTER: usize = RSP;
    const CLOBBERED: &'static [usize] = &[0, 1, 2, 6, 7, 8, 9, 10, 11];

    fn new(code: &'a Code<'a>) -> Self {
        let decoder = Decoder::new(64, code.bytes, DecoderOptions::NONE);
        Self { code, decoder, info: InstructionInfoFactory::new() }
    }

    fn execute(&mut self, offset: usize, state: &mut State, frame: &mut Frame) -> (Flow, usize) {
        self.decoder.set_ip(self.code.range.start + offset as u64);
        let Ok(instruction) = self.decoder.set_position(offset).map(|()| self.decoder.decode())
        else {
            return (Flow::End, 1);
        };
        let destination = || Destination {
            value: self.operand(&instruction, 0, state),
            is_direct: instruction.op0_kind() == OpKind::NearBranch64,
        };
        let flow = match instruction.flow_control() {
            _ if instruction.mnemonic() == Mnemonic::Call => Flow::Call(destination()),
            FlowControl::ConditionalBranch => Flow::JumpOrNext(destination()),
            FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => {
                Flow::Jump(destination())
            }
            FlowControl::Return | FlowControl::Exception | FlowControl::Interrupt => Flow::End,
            _ => {
                self.step(&instruction, state, frame);
                Flow::Next
            }
        };
        (flow, instruction.len())
    }
}

impl X86_64<'_> {
    /// The address of a memory operand, ignoring any index register.
    fn memory(instruction: &Instruction, state: &State) -> Value {
        let displacement = instruction.memory_displacement64();
        let base = number(instruction.memory_base()).map_or(Value::Address(0), |base| state[base]);
        base.plus(displacement as i64)
    }

    fn operand(&self, instruction: &Instruction, index: u32, state: &State) -> Value {
        match instruction.op_kind(index) {
            OpKind::NearBranch64 => Value::Address(instruction.near_branch64()),
            OpKind::Register if instruction.op_register(index).is_gpr64() => {
                number(instruction.op_register(index))
                    .map_or(Value::Unknown, |register| state[register])
            }
            OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64 => {
                Value::Address(instruction.immediate(index))
            }
            OpKind::Memory => {
                match (Self::memory(instruction, state), instruction.memory_index_scale()) {
                    (_, 4) if instruction.mnemonic() == Mnemonic::Movsxd => Value::CaseLabel,
                    (table, 8) => self.code.load_from_table(table),
                    (place, 1) => self.code.load(place),
                    _ => Value::Unknown,
                }
            }
            _ => Value::Unknown,
        }
    }

    fn step(&mut self, instruction: &Instruction, state: &mut State, frame: &mut Frame) {
        let before = Self::depth(state);
        if (0..instruction.op_count()).any(|index| instruction.op_kind(index) == OpKind::Memory)
            && [Register::RSP, Register::RBP].contains(&instruction.memory_base())
            && let Value::Stack(accessed) = Self::memory(instruction, state)
        {
            frame.record_depth(accessed.min(before.saturating_add(RED_ZONE)));
        }
        let result = self.result(instruction, state);
        let has_source = instruction.op_count() == 2 && instruction.mnemonic() != Mnemonic::Lea;
        let source = if has_source { self.operand(instruction, 1, state) } else { result };
        if let Value::Address(address) = source {
            frame.addresses.push(address);
        }
        let frame_pointer = state[RBP];
        for used in self.info.info(instruction).used_registers() {
            if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead)
                && let Some(register) = number(used.register())
            {
                state[register] = Value::Unknown;
            }
        }
        let writes_register = instruction.op0_kind() == OpKind::Register;
        match (instruction.mnemonic(), number(instruction.op0_register()), frame_pointer) {
            (Mnemonic::Leave, _, Value::Stack(frame)) => {
                state[RSP] = Value::Stack(frame.saturating_sub(8))
            }
            _ if instruction.is_stack_instruction() => {
                let popped = instruction.stack_pointer_increment();
                state[RSP] = Value::Stack(before.saturating_sub(popped.into()))
            }
            (_, Some(register), _) if writes_register && result != Value::Unknown => {
                state[register] = result
            }
            _ => {}
        }
    }

    /// The value that the instruction writes to its first operand, if it is known.
    fn result(&self, instruction: &Instruction, state: &State) -> Value {
        if instruction.op_count() != 2 {
            return Value::Unknown;
        }
        let constant = instruction.try_immediate(1).ok().map(|constant| constant as i64);
        match (instruction.mnemonic(), self.operand(instruction, 0, state), constant) {
            (Mnemonic::Lea, ..) if instruction.memory_index() == Register::None => {
                Self::memory(instruction, state)
            }
            (Mnemonic::Mov | Mnemonic::Movsxd, ..) => self.operand(instruction, 1, state),
            (Mnemonic::Add, Value::CaseLabel, _) => Value::CaseLabel,
            (Mnemonic::Add, ..) if self.operand(instruction, 1, state) == Value::CaseLabel => {
                Value::CaseLabel
            }
            (Mnemonic::Add, Value::Stack(depth), Some(bytes)) => {
                Value::Stack(depth.saturating_sub(bytes))
            }
            (Mnemonic::Sub, Value::Stack(depth), Some(bytes)) => {
                Value::Stack(depth.saturating_add(bytes))
            }
            (Mnemonic::And, first, Some(mask)) => first.masked(mask),
            (Mnemonic::Cmp, first, None) if instruction.op0_register() == Register::RSP => {
                first.probed_to(self.operand(instruction, 1, state))
            }
            _ => Value::Unknown,
        }
    }
}
