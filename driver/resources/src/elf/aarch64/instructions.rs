//! What AArch64 instructions do to the stack pointer, and to addresses in registers.

use crate::elf::architecture::Frame;
use crate::elf::walk::{Code, Destination, Flow, Interpreter, State, Value};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand};

const LENGTH: usize = 4;
/// Register 31 is the stack pointer in some operands, and the zero register in others.
const SP: usize = 31;

pub fn decode(code: &[u8]) -> Option<Instruction> {
    InstDecoder::default().decode(&mut U8Reader::new(code)).ok()
}

/// The address that an `adrp` at `address` computes.
pub fn page(address: u64, displacement: i64) -> u64 {
    (address & !0xfff).wrapping_add_signed(displacement)
}

/// Recognizes `addvl sp, …` and `addpl sp, …`, which allocate stack for SVE vectors. The decoder
/// does not know these instructions.
fn moves_stack_by_vectors(code: &[u8]) -> bool {
    code.first_chunk().is_some_and(|word| u32::from_le_bytes(*word) & 0xffa0_f01f == 0x0420_501f)
}

fn register(operand: Operand) -> Option<usize> {
    match operand {
        Operand::RegisterOrSP(_, number) => Some(number.into()),
        Operand::Register(_, number) => Some(usize::from(number)).filter(|&number| number != SP),
        _ => None,
    }
}

fn value(operand: Operand, state: &State) -> Value {
    let numbered = |number: u16| {
        if usize::from(number) == SP { Value::Address(0) } else { state[usize::from(number)] }
    };
    match operand {
        Operand::RegisterOrSP(_, number) => state[usize::from(number)],
        Operand::Register(_, number) | Operand::RegShift(_, 0, _, number) => numbered(number),
        Operand::Immediate(constant) => Value::Address(constant.into()),
        Operand::Imm64(constant) => Value::Address(constant),
        Operand::ImmShift(constant, shift) => Value::Address(u64::from(constant) << shift),
        _ => Value::Unknown,
    }
}

/// The number of leading operands that an instruction writes.
fn destination_count(opcode: Opcode) -> usize {
    use Opcode::*;
    match opcode {
        STR | STRB | STRH | STUR | STURB | STURH | STP | STNP | STLR | STLRB | STLRH | CCMP
        | CCMN => 0,
        LDP | LDNP | LDPSW | LDXP | LDAXP => 2,
        _ => 1,
    }
}

pub struct Aarch64<'a>(&'a Code<'a>);

impl<'a> Interpreter<'a> for Aarch64<'a> {
    const RETURN_ADDRESS: i64 = 0;
    const STACK_POINTER: usize = SP;
    const CLOBBERED: &'static [usize] =
        &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 30];

    fn new(code: &'a Code<'a>) -> Self {
        Self(code)
    }

    fn execute(&mut self, offset: usize, state: &mut State, frame: &mut Frame) -> (Flow, usize) {
        use Opcode::*;
        let (address, code) = (self.0.range.start + offset as u64, &self.0.bytes[offset..]);
        let Some(instruction) = decode(code) else {
            frame.is_dynamic |= moves_stack_by_vectors(code);
            return (Flow::Next, LENGTH);
        };
        let direct = instruction.operands.iter().find_map(|operand| match operand {
            Operand::PCOffset(displacement) => {
                Some(Value::Address(address.wrapping_add_signed(*displacement)))
            }
            _ => None,
        });
        let destination = Destination {
            value: direct.unwrap_or(value(instruction.operands[0], state)),
            is_direct: direct.is_some(),
        };
        let flow = match instruction.opcode {
            BL | BLR | BLRAA | BLRAAZ | BLRAB | BLRABZ => Flow::Call(destination),
            B | BR | BRAA | BRAAZ | BRAB | BRABZ => Flow::Jump(destination),
            Bcc(_) | BCcc(_) | CBZ | CBNZ | TBZ | TBNZ => Flow::JumpOrNext(destination),
            RET | RETAA | RETAB | BRK | UDF | HLT => Flow::End,
            _ => {
                self.step(&instruction, address, state, frame);
                Flow::Next
            }
        };
        (flow, LENGTH)
    }
}

impl Aarch64<'_> {
    fn step(&self, instruction: &Instruction, address: u64, state: &mut State, frame: &mut Frame) {
        let (operands, result) = (instruction.operands, self.result(instruction, address, state));
        if let (Value::Address(computed), Opcode::ADD | Opcode::ADR | Opcode::LDR) =
            (result, instruction.opcode)
        {
            frame.addresses.push(computed);
        }
        if let (Opcode::SUBS, None, Some(SP)) =
            (instruction.opcode, register(operands[0]), register(operands[1]))
            && let end @ Value::Stack(_) = state[SP].probed_to(value(operands[2], state))
        {
            state[SP] = end;
        }
        for operand in operands {
            if let Operand::RegPreIndex(base, bytes, true) | Operand::RegPostIndex(base, bytes) =
                operand
            {
                state[usize::from(base)] = state[usize::from(base)].plus(bytes.into());
            }
        }
        let destinations = operands.into_iter().take(destination_count(instruction.opcode));
        for (operand, result) in destinations.zip([result, Value::Unknown]) {
            register(operand).into_iter().for_each(|number| state[number] = result);
        }
    }

    /// The value that the instruction writes to its first operand, if it is known.
    fn result(&self, instruction: &Instruction, address: u64, state: &State) -> Value {
        use Value::{Address, CaseLabel, Unknown};
        let [old, first, second, _] = instruction.operands.map(|operand| value(operand, state));
        match (instruction.opcode, instruction.operands[1], first, second) {
            (Opcode::ADRP, Operand::PCOffset(displacement), ..) => {
                Address(page(address, displacement))
            }
            (Opcode::ADR, Operand::PCOffset(displacement), ..) => {
                Address(address).plus(displacement)
            }
            (Opcode::LDR, Operand::RegPreIndex(base, offset, _), ..) => {
                self.0.load(state[usize::from(base)].plus(offset.into()))
            }
            (Opcode::LDR, Operand::RegRegOffset(base, ..), ..) => {
                self.0.load_from_table(state[usize::from(base)])
            }
            (Opcode::ADD, _, _, Address(bytes)) => first.plus(bytes as i64),
            (Opcode::SUB, _, _, Address(bytes)) => first.plus((bytes as i64).wrapping_neg()),
            // The entries of a jump table are offsets from a label or from the table itself.
            (Opcode::ADD, _, Address(_), Unknown) => CaseLabel,
            (Opcode::AND, _, _, Address(mask)) => first.masked(mask as i64),
            (Opcode::ORR, _, Address(0), _) => second,
            (Opcode::MOVZ, ..) => first,
            (Opcode::MOVK, Operand::ImmShift(_, shift), Address(part), _) => match old {
                Address(rest) => Address(rest & !(0xffff << shift) | part),
                _ => Unknown,
            },
            _ => Unknown,
        }
    }
}
