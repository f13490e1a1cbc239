//! Follows the stack pointer through one function.
//!
//! Depths are bytes below where the stack pointer was before the call, so a function starts at 8.
//! Compilers keep the depth of an instruction the same on every path, so each is visited once.

use crate::elf::architecture::{Frame, Target};
use crate::elf::image::{Image, Symbol};
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    OpKind, Register,
};
use std::ops::Range;

const RETURN_ADDRESS: i64 = 8;
/// How far below the stack pointer a function may keep data.
const RED_ZONE: i64 = 128;
const RSP: usize = 4;
const RBP: usize = 5;
/// The registers that a call does not keep.
const CLOBBERED: [usize; 9] = [0, 1, 2, 6, 7, 8, 9, 10, 11];

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Unknown,
    Stack(i64),
    Address(u64),
    /// Made from an entry of a jump table.
    CaseLabel,
}

type State = [Value; 16];

fn number(register: Register) -> Option<usize> {
    register.is_gpr().then(|| register.full_register().number()).filter(|&number| number < 16)
}

fn depth(state: &State) -> i64 {
    if let Value::Stack(depth) = state[RSP] { depth } else { RETURN_ADDRESS }
}

struct Walk<'a> {
    image: &'a Image<'a>,
    code: Range<u64>,
    decoder: Decoder<'a>,
    info: InstructionInfoFactory,
    is_seen: Vec<bool>,
    pending: Vec<(u64, State)>,
    /// A call may never return, so what follows it waits for any jump that leads there.
    after_calls: Vec<(u64, State)>,
    /// The state in the function's body, for code that only tables lead to.
    body: Option<State>,
    switch: Option<State>,
    frame: Frame,
}

pub fn frame(image: &Image, symbol: &Symbol) -> Frame {
    let (start, bytes) = (symbol.code.start, image.bytes_at(symbol.code.start));
    let bytes = &bytes[..bytes.len().min((symbol.code.end - start) as usize)];
    let mut entry = [Value::Unknown; 16];
    entry[RSP] = Value::Stack(RETURN_ADDRESS);
    let mut walk = Walk {
        image,
        code: start..start + bytes.len() as u64,
        decoder: Decoder::with_ip(64, bytes, start, DecoderOptions::NONE),
        info: InstructionInfoFactory::new(),
        is_seen: vec![false; bytes.len()],
        pending: vec![(start, entry)],
        after_calls: Vec::new(),
        body: None,
        switch: None,
        frame: Frame { deepest: RETURN_ADDRESS as u64, ..Frame::default() },
    };
    let mut unseen = 0..bytes.len();
    loop {
        while let Some((address, state)) = walk.pending.pop().or_else(|| walk.after_calls.pop()) {
            walk.follow(address, state);
        }
        // The cases of switches, and landing pads.
        let Some(offset) = unseen.find(|&offset| !walk.is_seen[offset]) else {
            return walk.frame;
        };
        let known = walk.switch.or(walk.body).unwrap_or(entry);
        walk.pending.push((
            start + offset as u64,
            known
                .map(|value| if matches!(value, Value::Stack(_)) { value } else { Value::Unknown }),
        ));
    }
}

impl Walk<'_> {
    fn follow(&mut self, mut address: u64, mut state: State) {
        while self.code.contains(&address) && !self.is_seen[(address - self.code.start) as usize] {
            let offset = (address - self.code.start) as usize;
            self.decoder.set_ip(address);
            let Ok(instruction) = self.decoder.set_position(offset).map(|()| self.decoder.decode())
            else {
                return;
            };
            self.is_seen
                .iter_mut()
                .skip(offset)
                .take(instruction.len().max(1))
                .for_each(|seen| *seen = true);
            address = instruction.next_ip();
            match instruction.flow_control() {
                FlowControl::Call | FlowControl::IndirectCall
                    if instruction.mnemonic() == Mnemonic::Call =>
                {
                    self.call(&instruction, &state, depth(&state));
                    // Pushed arguments make some calls deeper than the body.
                    if self.body.is_none_or(|body| depth(&state) < depth(&body)) {
                        self.body = Some(state);
                    }
                    CLOBBERED.iter().for_each(|&register| state[register] = Value::Unknown);
                    return self.after_calls.push((address, state));
                }
                flow @ (FlowControl::ConditionalBranch
                | FlowControl::UnconditionalBranch
                | FlowControl::IndirectBranch) => {
                    self.jump(&instruction, state);
                    if flow != FlowControl::ConditionalBranch {
                        return;
                    }
                }
                FlowControl::Return | FlowControl::Exception | FlowControl::Interrupt => return,
                _ => self.step(&instruction, &mut state),
            }
        }
    }

    /// What a memory operand points to, leaving out any index.
    fn memory(instruction: &Instruction, state: &State) -> Value {
        let displacement = instruction.memory_displacement64();
        match number(instruction.memory_base()).map(|base| state[base]) {
            None => Value::Address(displacement),
            Some(Value::Stack(depth)) => Value::Stack(depth.wrapping_sub(displacement as i64)),
            Some(Value::Address(base)) => Value::Address(base.wrapping_add(displacement)),
            Some(_) => Value::Unknown,
        }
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
                    (Value::Address(table), 8)
                        if self.image.pointer_at(table).is_some_and(|first| {
                            first != self.code.start && self.code.contains(&first)
                        }) =>
                    {
                        Value::CaseLabel
                    }
                    (Value::Address(slot), 1) => self
                        .image
                        .slots
                        .get(&slot)
                        .map_or(Value::Unknown, |&target| Value::Address(target)),
                    _ => Value::Unknown,
                }
            }
            _ => Value::Unknown,
        }
    }

    fn call(&mut self, instruction: &Instruction, state: &State, below: i64) {
        let target = match self.operand(instruction, 0, state) {
            Value::Address(target)
                if instruction.op0_kind() != OpKind::Register || self.is_function(target) =>
            {
                Target::At(target)
            }
            _ => Target::Unknown,
        };
        self.frame.calls.push((instruction.ip(), below.max(0) as u64, target));
    }

    fn is_function(&self, address: u64) -> bool {
        self.image.function_at(address).is_some() || self.image.import_at(address).is_some()
    }

    fn jump(&mut self, instruction: &Instruction, state: State) {
        let (is_direct, has_frame) =
            (instruction.op0_kind() == OpKind::NearBranch64, depth(&state) > RETURN_ADDRESS);
        match self.operand(instruction, 0, &state) {
            Value::Address(target) if self.code.contains(&target) => {
                self.pending.push((target, state))
            }
            Value::CaseLabel => self.switch = Some(state),
            _ if has_frame && !is_direct => self.switch = Some(state),
            // The cold part of a split function jumps back into the middle of the rest.
            Value::Address(target)
                if self.image.function_at(target).is_some_and(|index| {
                    self.image.functions[index].code.start < target
                        && self.image.functions[index].code.contains(&target)
                }) => {}
            // A tail call takes over our return address.
            _ => self.call(instruction, &state, depth(&state) - RETURN_ADDRESS),
        }
    }

    fn reach(&mut self, depth: i64) {
        self.frame.deepest = self.frame.deepest.max(depth.max(0) as u64);
    }

    fn step(&mut self, instruction: &Instruction, state: &mut State) {
        let before = depth(state);
        if (0..instruction.op_count()).any(|index| instruction.op_kind(index) == OpKind::Memory)
            && [Register::RSP, Register::RBP].contains(&instruction.memory_base())
            && let Value::Stack(accessed) = Self::memory(instruction, state)
        {
            self.reach(accessed.min(before.saturating_add(RED_ZONE)));
        }
        let result = self.result(instruction, state);
        if let Value::Address(address) =
            if instruction.op_count() == 2 && instruction.mnemonic() != Mnemonic::Lea {
                self.operand(instruction, 1, state)
            } else {
                result
            }
        {
            self.frame.addresses.push(address);
        }
        let saved = state[RBP];
        for used in self
            .info
            .info(instruction)
            .used_registers()
            .iter()
            .filter(|used| !matches!(used.access(), OpAccess::Read | OpAccess::CondRead))
        {
            number(used.register())
                .into_iter()
                .for_each(|register| state[register] = Value::Unknown);
        }
        match (
            instruction.mnemonic(),
            number(instruction.op0_register())
                .filter(|_| instruction.op0_kind() == OpKind::Register),
            saved,
        ) {
            (Mnemonic::Leave, _, Value::Stack(frame)) => {
                state[RSP] = Value::Stack(frame.saturating_sub(8))
            }
            _ if instruction.is_stack_instruction() => {
                state[RSP] = Value::Stack(
                    before.saturating_sub(instruction.stack_pointer_increment().into()),
                )
            }
            (_, Some(register), _) if result != Value::Unknown => state[register] = result,
            _ => {}
        }
        if !matches!(state[RSP], Value::Stack(_)) {
            (self.frame.is_dynamic, state[RSP]) = (true, Value::Stack(before));
        }
        self.reach(depth(state));
    }

    /// What the instruction leaves in its first operand, as far as that is known.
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
            // The stack starts aligned to 16 bytes. Of more alignment, the worst case is taken.
            (Mnemonic::And, Value::Stack(depth), Some(mask @ -0x1_0000..=-16)) => {
                Value::Stack(depth.saturating_add(15 - mask - 16) & !15)
            }
            // A loop that probes a large frame ends where this comparison holds.
            (Mnemonic::Cmp, Value::Stack(depth), None)
                if instruction.op0_register() == Register::RSP =>
            {
                match self.operand(instruction, 1, state) {
                    Value::Stack(end) => Value::Stack(end.max(depth)),
                    _ => Value::Unknown,
                }
            }
            _ => Value::Unknown,
        }
    }
}
