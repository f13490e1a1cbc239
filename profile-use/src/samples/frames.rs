//! The source locations of a function's code, by inline stack.

use foldhash::HashMap;
use pgokit_cfg::BlockId;
use pgokit_counter_plan::Plan;
use pgokit_llvm::{DebugLocation, DebugScope, Instruction, Kind};
use pgokit_names::symbols;
use pgokit_profdata::name_hash;
use pgokit_sample_profile::functions::Symbol;
use pgokit_sample_profile::{Outline, Point, loose_hash};
use std::collections::{BTreeMap, BTreeSet};

/// The names that a function may have in a profile.
#[derive(Clone, Copy)]
pub struct Names {
    pub symbol: Symbol,
    /// The hash of `FILE;NAME`, by which it is known where it was inlined in a program that has only line
    /// tables.
    pub short: u64,
}

impl Names {
    pub fn include(self, other: Symbol) -> bool {
        other.hash == self.short || other.loose_hash == self.symbol.loose_hash
    }
}

pub fn symbol_of(name: &[u8]) -> Symbol {
    let name = name.strip_prefix(b"\x01").unwrap_or(name);
    Symbol { hash: name_hash(symbols::stem(name)), loose_hash: loose_hash(name) }
}

/// The function itself, or a body that has been inlined into it.
pub struct Frame {
    pub names: Names,
    pub first_line: u32,
    pub outline: Outline,
    /// The blocks that have code at each point.
    pub blocks: BTreeMap<Point, BTreeSet<BlockId>>,
    /// The index of each frame that is inlined here.
    pub inlined: Vec<(Point, usize)>,
    has_indirect_calls: bool,
}

impl Frame {
    pub fn may_call(&self, callee: Symbol) -> bool {
        self.has_indirect_calls || self.outline.calls(callee.loose_hash)
    }
}

/// The function's own frame is the first.
pub struct Frames<'ir> {
    pub all: Vec<Frame>,
    /// The frame and the point of each indirect call.
    pub indirect_calls: HashMap<Instruction<'ir>, (usize, Point)>,
    by_call: HashMap<(DebugLocation<'ir>, DebugScope<'ir>), usize>,
}

/// Finds the frames of one module's functions.
#[derive(Default)]
pub struct FrameFinder<'ir> {
    names: HashMap<DebugScope<'ir>, Names>,
    /// The subprogram and the discriminator of each scope.
    scopes: HashMap<DebugScope<'ir>, (DebugScope<'ir>, u32)>,
}

impl<'ir> FrameFinder<'ir> {
    pub fn names_of(&mut self, subprogram: DebugScope<'ir>) -> Names {
        *self.names.entry(subprogram).or_insert_with(|| {
            let (linkage_name, name, path) =
                (subprogram.linkage_name(), subprogram.name(), subprogram.file());
            let file = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
            let symbol = symbol_of(if linkage_name.is_empty() { &name } else { &linkage_name });
            Names { symbol, short: name_hash(&[file, &name].join(&b';')) }
        })
    }

    fn new_frame(&mut self, subprogram: DebugScope<'ir>) -> Frame {
        let (names, first_line) = (self.names_of(subprogram), subprogram.line());
        Frame {
            names,
            first_line,
            outline: <_>::default(),
            blocks: <_>::default(),
            inlined: Vec::new(),
            has_indirect_calls: false,
        }
    }

    pub fn frames_of(&mut self, plan: &Plan<'ir>, subprogram: DebugScope<'ir>) -> Frames<'ir> {
        let all = vec![self.new_frame(subprogram)];
        let mut frames = Frames { all, indirect_calls: <_>::default(), by_call: <_>::default() };
        for block in plan.cfg.blocks() {
            for instruction in plan.blocks[block].instructions().filter(|it| !it.is_only_a_hint()) {
                let Some(location) = instruction.debug_location() else { continue };
                let (index, at) = self.place(&mut frames, location);
                if location.line() == 0 {
                    continue;
                }
                let frame = &mut frames.all[index];
                frame.outline.add_code(at);
                if let Some(callee) = instruction.called_function().filter(|it| !it.is_intrinsic())
                {
                    frame.outline.add_call(at.line, symbol_of(&callee.name()).loose_hash);
                } else if instruction.indirect_callee().is_some() {
                    frame.has_indirect_calls = true;
                    frames.indirect_calls.insert(instruction, (index, at));
                }
                // A jump mostly becomes a fall-through, and neither it nor a phi is code that runs where it
                // stands.
                let is_jump =
                    instruction.kind() == Kind::Branch && instruction.condition().is_none();
                if !is_jump && instruction.kind() != Kind::Phi {
                    frame.blocks.entry(at).or_default().insert(block);
                }
            }
        }
        frames
    }

    /// The frame that a location lies in, which is added if need be, and its point there.
    fn place(&mut self, frames: &mut Frames<'ir>, location: DebugLocation<'ir>) -> (usize, Point) {
        let stack = Vec::from_iter(std::iter::successors(Some(location), |it| it.inlined_at()));
        let (mut index, mut call) = (0, None);
        let mut at = Point::new(0, 0, 0, 0);
        for location in stack.into_iter().rev() {
            let scope = location.scope();
            let describe = || (scope.subprogram(), scope.discriminator());
            let (subprogram, discriminator) = *self.scopes.entry(scope).or_insert_with(describe);
            if let Some(call) = call {
                let caller = index;
                index = *frames.by_call.entry((call, subprogram)).or_insert(frames.all.len());
                if index == frames.all.len() {
                    let frame = self.new_frame(subprogram);
                    frames.all[caller].outline.add_code(at);
                    frames.all[caller].outline.add_call(at.line, frame.names.symbol.loose_hash);
                    frames.all[caller].inlined.push((at, index));
                    frames.all.push(frame);
                }
            }
            at = Point::new(
                frames.all[index].first_line,
                location.line(),
                location.column(),
                discriminator,
            );
            call = Some(location);
        }
        (index, at)
    }
}
