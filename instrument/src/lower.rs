//! Turns markers into code.
//!
//! Every access is volatile. Callers were optimized in the belief that markers touch no visible
//! memory, so a counter must never be held in a register across a call.

use crate::data::add_setting;
use crate::marker::{Marker, Markers, hook, may_leave};
use pgokit_llvm::build::{Builder, Constant, Hook, Phi, Type};
use pgokit_llvm::{Analyses, Block, Function, Instruction, Module, ModulePass, Preserved, Value};
use pgokit_protocol::settings::{Counters, Destination, InstrumentSettings};
use pgokit_runtime::abi::{self, symbol};
use std::collections::HashMap;

/// LLVM's address spaces for x86's segments.
const GS: u32 = 256;
const FS: u32 = 257;

const TARGET_PARAMETERS: &[Type] = &[Type::Word, Type::Pointer, Type::Pointer];
const FIND_BIAS: Hook = Hook { name: symbol::FIND_BIAS, parameters: &[], result: Type::Word };

pub struct Lower(pub InstrumentSettings);

/// How code reaches the running thread's copy of a counter.
#[derive(Clone, Copy, PartialEq)]
enum Reach<'ir> {
    Shared,
    Atomic,
    /// At no cost. There is only one GS, so only the executable can have it.
    Segment,
    /// By a distance, plus one, that is loaded once for each function.
    Biased(Option<Value<'ir>>),
}

impl ModulePass for Lower {
    const NAME: &'static str = "pgokit-lower";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let Some(markers) = Markers::of(module) else { return Ok(Preserved::All) };
        let reach = reach(&self.0, module);
        let mut preserved = Preserved::All;
        for function in module.functions() {
            let blocks = function.blocks().into_iter();
            let found: Vec<_> =
                blocks.flat_map(|block| combined(block, &markers, analyses)).collect();
            if !found.is_empty() {
                lower_function(function, &found, reach);
                preserved = Preserved::Nothing;
            }
        }
        if reach == Reach::Segment
            && preserved == Preserved::Nothing
            && !module.defines_variable(symbol::USES_SEGMENT)
        {
            let guard = Constant::Address(module.hidden_variable(symbol::ONLY_IN_EXECUTABLES));
            module.mark_used(&[add_setting(module, symbol::USES_SEGMENT.to_bytes(), guard)], true);
        }
        Ok(preserved)
    }
}

fn reach<'ir>(settings: &InstrumentSettings, module: Module<'ir>) -> Reach<'ir> {
    let may_be_library = match settings.destination {
        Destination::ByFlags => module.has_flag("PIC Level") && !module.has_flag("PIE Level"),
        destination => destination == Destination::Library,
    };
    match settings.counters {
        Counters::Shared => Reach::Shared,
        Counters::Atomic => Reach::Atomic,
        Counters::PerThread if may_be_library => Reach::Biased(None),
        Counters::PerThread => Reach::Segment,
    }
}

/// Whether the module's code will refuse to be linked into a shared library.
pub fn needs_executable(settings: &InstrumentSettings, module: Module) -> bool {
    reach(settings, module) == Reach::Segment
}

/// The markers of a block. Those of one counter with no call between them, as unrolling leaves
/// them, become one.
fn combined<'ir>(
    block: Block<'ir>,
    markers: &Markers<'ir>,
    analyses: &Analyses<'ir>,
) -> Vec<(Instruction<'ir>, Marker<'ir>)> {
    let mut found: Vec<Option<(Instruction, Marker)>> = Vec::new();
    let mut latest = HashMap::new();
    for call in block.instructions() {
        let Some(mut marker) = markers.read(call) else {
            if !latest.is_empty() && may_leave(call) {
                latest.clear();
            }
            continue;
        };
        analyses.remove_later(call);
        if let Marker::Size { site, size } = marker
            && let Some(size) = size.as_integer()
        {
            let builder = Builder::before(call);
            let counter =
                builder.offset(site, builder.word(16 * abi::size_range(size as u64) as u64 + 8));
            marker = Marker::Count { counter, step: builder.word(1) };
        }
        if let Marker::Count { counter, step } = &mut marker {
            if step.as_integer() == Some(0) {
                continue;
            }
            let earlier =
                latest.insert(*counter, found.len()).and_then(|index: usize| found[index].take());
            if let Some((_, Marker::Count { step: earlier, .. })) = earlier {
                *step = Builder::before(call).add(earlier, *step);
            }
        }
        found.push(Some((call, marker)));
    }
    found.into_iter().flatten().collect()
}

fn lower_function<'ir>(
    function: Function<'ir>,
    markers: &[(Instruction<'ir>, Marker<'ir>)],
    mut reach: Reach<'ir>,
) {
    // A coroutine may be resumed by another thread.
    if reach == Reach::Biased(None) && !function.has_attribute("presplitcoroutine") {
        let entry = function.blocks()[0];
        let first = markers.first().map(|&(call, _)| call).filter(|call| call.block() == entry);
        reach = Reach::Biased(Some(load_bias(first.unwrap_or_else(|| entry.terminator()))));
    }
    for &(call, marker) in markers {
        let reach =
            if reach == Reach::Biased(None) { Reach::Biased(Some(load_bias(call))) } else { reach };
        let builder = Builder::before(call);
        match marker {
            Marker::Count { counter, step } => {
                reach.add(&builder, reach.own(&builder, counter), step)
            }
            Marker::Size { site, size } => count_size(&builder, reach, site, size),
            Marker::Target { site, cache, target } => {
                count_target(builder, reach, site, cache, target)
            }
        }
    }
}

fn load_bias(place: Instruction<'_>) -> Value<'_> {
    let builder = Builder::before(place);
    let module = builder.module();
    let offset = builder.load(module.hidden_variable(symbol::BIAS_OFFSET), 64);
    let stored = builder.load(builder.to_pointer(offset, FS), 64);
    let is_set = builder.is_odd(stored);
    let [set, unset] = builder.branch(is_set);
    let bias = Phi::new(place.block());
    bias.add(set.block(), stored);
    bias.add(unset.block(), unset.call(module.runtime_hook(FIND_BIAS), &[]));
    bias.value()
}

impl<'ir> Reach<'ir> {
    /// This thread's copy of what `pointer` points to.
    fn own(self, builder: &Builder<'ir>, pointer: Value<'ir>) -> Value<'ir> {
        match self {
            Self::Segment => builder.to_pointer(builder.to_word(pointer), GS),
            Self::Biased(Some(bias)) => {
                // Counters of one function then share a base, and differ in a displacement.
                let (base, offset) = pointer.split_constant_offset();
                let own_base = builder.to_pointer(builder.add(builder.to_word(base), bias), 0);
                builder.offset(own_base, builder.word(offset.wrapping_sub(1)))
            }
            _ => pointer,
        }
    }

    fn add(self, builder: &Builder<'ir>, count: Value<'ir>, step: Value<'ir>) {
        match self {
            Self::Atomic => builder.add_atomically(count, step),
            _ => builder.add_in_memory(count, step),
        }
    }
}

/// A table lookup finds the size's range, with no branch and no call.
fn count_size<'ir>(builder: &Builder<'ir>, reach: Reach<'ir>, site: Value<'ir>, size: Value<'ir>) {
    let largest = abi::SIZE_RANGES[abi::SIZE_RANGES.len() - 1];
    let slots = builder.module().hidden_variable(symbol::SIZE_SLOTS);
    let slot =
        builder.load(builder.offset(slots, builder.least(size, builder.word(largest.into()))), 8);
    let first_count = reach.own(builder, builder.offset(site, builder.word(8)));
    reach.add(
        builder,
        builder.offset(first_count, builder.multiply(slot, builder.word(8))),
        builder.word(1),
    );
}

/// The site's commonest target is counted in line.
fn count_target<'ir>(
    builder: Builder<'ir>,
    reach: Reach<'ir>,
    site: Value<'ir>,
    cache: Value<'ir>,
    target: Value<'ir>,
) {
    let module = builder.module();
    let runtime = |name| module.runtime_hook(hook(name, TARGET_PARAMETERS));
    if reach == Reach::Atomic {
        builder.call(runtime(symbol::COUNT_TARGET_ATOMIC), &[target, site, cache]);
        return;
    }
    let is_cached = builder.is_equal(builder.load(reach.own(&builder, cache), 64), target);
    let [hit, miss] = builder.branch(is_cached);
    let count = hit.load(reach.own(&hit, hit.offset(cache, hit.word(8))), 64);
    hit.add_in_memory(hit.to_pointer(count, 0), hit.word(1));
    match reach {
        Reach::Segment => {
            miss.call(runtime(symbol::COUNT_TARGET_IN_SEGMENT), &[target, site, cache])
        }
        _ => miss.call(
            runtime(symbol::COUNT_TARGET),
            &[target, reach.own(&miss, site), reach.own(&miss, cache)],
        ),
    };
}
