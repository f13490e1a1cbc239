//! Tracks the stack pointer through one function, by abstract interpretation of its machine code.
//!
//! A depth is a number of bytes below the value that the stack pointer had before the function was
//! called. Compilers keep the depth at an instruction the same on every path, so each instruction
//! needs to be visited only once.

use super::architecture::Frame;
use super::image::{Image, Symbol};
use std::ops::Range;

/// What a register is known to hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Unknown,
    /// The stack address at this depth.
    Stack(i64),
    /// A known address, or any other constant.
    Address(u64),
    /// A value derived from a jump table entry.
    CaseLabel,
}

impl Value {
    pub fn plus(self, bytes: i64) -> Self {
        match self {
            Self::Stack(depth) => Self::Stack(depth.wrapping_sub(bytes)),
            Self::Address(base) => Self::Address(base.wrapping_add_signed(bytes)),
            _ => Self::Unknown,
        }
    }

    /// The result of realigning a stack address with `and`. The stack is 16-byte aligned on entry,
    /// so for a larger alignment this assumes the maximum padding.
    pub fn masked(self, mask: i64) -> Self {
        match (self, mask) {
            (Self::Stack(depth), -0x1_0000..=-16) => {
                Self::Stack(depth.saturating_add(15 - mask - 16) & !15)
            }
            _ => Self::Unknown,
        }
    }

    /// The stack pointer after a stack probe loop, which runs until it compares equal to `end`.
    pub fn probed_to(self, end: Self) -> Self {
        match (self, end) {
            (Self::Stack(depth), Self::Stack(end)) => Self::Stack(end.max(depth)),
            _ => Self::Unknown,
        }
    }
}

/// The general registers, by number.
pub type State = [Value; 32];

#[derive(Clone, Copy)]
pub struct Destination {
    pub value: Value,
    /// Whether the address is encoded in the instruction.
    pub is_direct: bool,
}

/// Where control goes after an instruction.
pub enum Flow {
    Next,
    Call(Destination),
    Jump(Destination),
    JumpOrNext(Destination),
    End,
}

/// The function that is being walked.
pub struct Code<'a> {
    pub image: &'a Image<'a>,
    pub range: Range<u64>,
    pub bytes: &'a [u8],
}

impl Code<'_> {
    /// The result of a load from `place`. Only GOT entries are tracked, since calls and jumps go
    /// through them.
    pub fn load(&self, place: Value) -> Value {
        let Value::Address(slot) = place else { return Value::Unknown };
        self.image.got.get(&slot).map_or(Value::Unknown, |&target| Value::Address(target))
    }

    /// The result of an indexed load from a table of pointers. The table is taken to be a jump
    /// table if its first entry points into the body of this function.
    pub fn load_from_table(&self, table: Value) -> Value {
        let Value::Address(table) = table else { return Value::Unknown };
        let is_label = |first| first != self.range.start && self.range.contains(&first);
        let is_jump_table = self.image.pointer_at(table).is_some_and(is_label);
        if is_jump_table { Value::CaseLabel } else { Value::Unknown }
    }
}

/// The semantics of one architecture's instructions.
pub trait Interpreter<'a> {
    /// The number of bytes that a call instruction pushes.
    const RETURN_ADDRESS: i64;
    const STACK_POINTER: usize;
    /// The caller-saved registers.
    const CLOBBERED: &'static [usize];

    fn new(code: &'a Code<'a>) -> Self;

    /// Applies the instruction at `offset` to `state`, and records in `frame` the addresses that it
    /// computes. Returns the instruction's control flow and its length.
    fn execute(&mut self, offset: usize, state: &mut State, frame: &mut Frame) -> (Flow, usize);

    fn depth(state: &State) -> i64 {
        match state[Self::STACK_POINTER] {
            Value::Stack(depth) => depth,
            _ => Self::RETURN_ADDRESS,
        }
    }
}

struct Walk<'a, I> {
    code: &'a Code<'a>,
    interpreter: I,
    is_seen: Vec<bool>,
    pending: Vec<(u64, State)>,
    /// The instructions that follow calls. They are visited last, because a call may not return, in
    /// which case only a jump to the next instruction gives its true state.
    after_calls: Vec<(u64, State)>,
    /// The state at the shallowest call. It is used for code that is reachable only through tables,
    /// such as landing pads.
    body: Option<State>,
    /// The state at the last jump through a jump table, which is preferred to `body`.
    switch: Option<State>,
    frame: Frame,
}

pub fn code_of<'a>(image: &'a Image<'a>, symbol: &Symbol) -> Code<'a> {
    let (start, bytes) = (symbol.code.start, image.bytes_at(symbol.code.start));
    let bytes = &bytes[..bytes.len().min((symbol.code.end - start) as usize)];
    Code { image, range: start..start + bytes.len() as u64, bytes }
}

pub fn frame<'a, I: Interpreter<'a>>(code: &'a Code<'a>) -> Frame {
    let mut entry: State = [Value::Unknown; _];
    entry[I::STACK_POINTER] = Value::Stack(I::RETURN_ADDRESS);
    let mut walk = Walk {
        code,
        interpreter: I::new(code),
        is_seen: vec![false; code.bytes.len()],
        pending: vec![(code.range.start, entry)],
        after_calls: Vec::new(),
        body: None,
        switch: None,
        frame: Frame { max_depth: I::RETURN_ADDRESS as u64, ..Frame::default() },
    };
    let mut unseen = 0..code.bytes.len();
    loop {
        while let Some((address, state)) = walk.pending.pop().or_else(|| walk.after_calls.pop()) {
            walk.follow(address, state);
        }
        // Code that no direct jump reaches is a switch case or a landing pad.
        let Some(offset) = unseen.find(|&offset| !walk.is_seen[offset]) else {
            return walk.frame;
        };
        let known = walk.switch.or(walk.body).unwrap_or(entry);
        let only_stack =
            |value| if matches!(value, Value::Stack(_)) { value } else { Value::Unknown };
        walk.pending.push((code.range.start + offset as u64, known.map(only_stack)));
    }
}

impl<'a, I: Interpreter<'a>> Walk<'a, I> {
    fn follow(&mut self, mut address: u64, mut state: State) {
        let range = &self.code.range;
        while range.contains(&address) && !self.is_seen[(address - range.start) as usize] {
            let (offset, before) = ((address - range.start) as usize, I::depth(&state));
            let (flow, length) = self.interpreter.execute(offset, &mut state, &mut self.frame);
            self.is_seen.iter_mut().skip(offset).take(length.max(1)).for_each(|seen| *seen = true);
            if !matches!(state[I::STACK_POINTER], Value::Stack(_)) {
                (self.frame.is_dynamic, state[I::STACK_POINTER]) = (true, Value::Stack(before));
            }
            self.frame.record_depth(I::depth(&state));
            let next = address + length as u64;
            match flow {
                Flow::Next => {}
                Flow::JumpOrNext(destination) => self.jump(address, destination, state),
                Flow::Jump(destination) => return self.jump(address, destination, state),
                Flow::End => return,
                Flow::Call(destination) => {
                    self.call(address, destination, before);
                    // Pushed arguments make some calls deeper than the body.
                    if self.body.is_none_or(|body| before < I::depth(&body)) {
                        self.body = Some(state);
                    }
                    I::CLOBBERED.iter().for_each(|&register| state[register] = Value::Unknown);
                    return self.after_calls.push((next, state));
                }
            }
            address = next;
        }
    }

    fn call(&mut self, address: u64, destination: Destination, depth: i64) {
        let image = self.code.image;
        let is_function = |at| image.function_at(at).is_some() || image.import_at(at).is_some();
        let target = match destination.value {
            Value::Address(at) if destination.is_direct || is_function(at) => Some(at),
            _ => None,
        };
        self.frame.calls.push((address, depth.max(0) as u64, target));
    }

    fn jump(&mut self, address: u64, destination: Destination, state: State) {
        let (image, own_bytes) = (self.code.image, I::depth(&state) - I::RETURN_ADDRESS);
        let is_within_another = |target| {
            let code = image.function_at(target).map(|index| &image.functions[index].code);
            code.is_some_and(|code| code.start < target && code.contains(&target))
        };
        match destination.value {
            Value::Address(target) if self.code.range.contains(&target) => {
                self.pending.push((target, state))
            }
            Value::CaseLabel => self.switch = Some(state),
            _ if own_bytes > 0 && !destination.is_direct => self.switch = Some(state),
            // The cold part of a split function jumps back into the middle of the rest.
            Value::Address(target) if is_within_another(target) => {}
            // This is a tail call, so the callee reuses this function's return address.
            _ => self.call(address, destination, own_bytes),
        }
    }
}
