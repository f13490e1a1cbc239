//! Spares the usual calls of a hot function the frame that only its rare ones need.
//!
//! Many functions mostly test a few things and return: a cache has the key, a buffer has room. Yet
//! each call saves the registers that the rest would use, since LLVM can seldom move that work past
//! several tests. Here such a function keeps only its fast path. Where a call leaves that path it
//! has changed nothing yet, so it starts again in a whole copy of the function.

mod choice;

use crate::latitude::{least_hot_calls, may_be_handed_on};
use crate::weights::{set_entry_count, set_weights};
use choice::{Code, Effect, FastPath, Graph};
use pgokit_cfg::{PerBlock, Probability};
use pgokit_counter_plan::graph_of;
use pgokit_llvm::{
    Analyses, Block, Function, Instruction, Kind, Module, ModulePass, Preserved, Value,
};
use pgokit_protocol::{WHOLE_COPY_SUFFIX, log};
use std::collections::HashSet;

pub struct SplitFastPaths;

impl ModulePass for SplitFastPaths {
    const NAME: &'static str = "pgokit-fast-paths";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let Some(hot) = least_hot_calls(module) else { return Ok(Preserved::All) };
        let mut preserved = Preserved::All;
        for function in module.functions() {
            if function.entry_count() < Some(hot) || !can_be_split(function) {
                continue;
            }
            let Some((blocks, graph)) = describe(function, analyses) else { continue };
            if let Some(path) = graph.fast_path() {
                let whole = copy_of(function);
                count_only_slow_calls(whole, &graph, &path, analyses);
                split(function, &blocks, &path, whole);
                analyses.forget(function);
                preserved = Preserved::Nothing;
            }
        }
        Ok(preserved)
    }
}

fn can_be_split(function: Function) -> bool {
    // Each of these has code added to every function, which would then run twice.
    const HOOKS: [&str; 5] = [
        "instrument-function-entry-inlined",
        "fentry-call",
        "function-instrument",
        "xray-instruction-threshold",
        "patchable-function-entry",
    ];
    let mut code = function.blocks().into_iter().flat_map(|block| block.instructions());
    may_be_handed_on(function)
        // Whoever asks for this may count on the function's name in a backtrace.
        && !function.has_attribute("noinline")
        && !HOOKS.iter().any(|hook| function.text_attribute(hook).is_some())
        && function.can_pass_its_arguments_on()
        && !code.any(Instruction::must_be_tail_call)
}

fn describe<'ir>(
    function: Function<'ir>,
    analyses: &Analyses<'ir>,
) -> Option<(PerBlock<Block<'ir>>, Graph)> {
    let (blocks, cfg) = graph_of(function)?;
    let in_frame = addresses_in_frame(function);
    // A path that reads nothing from the frame loses these too.
    let only_fills_frame =
        |it: &Instruction<'ir>| in_frame.contains(&it.written_address().unwrap_or(it.value()));
    let code = blocks.iter().map(|block| {
        let real = Vec::from_iter(
            block.instructions().filter(|it| !it.is_only_a_hint() && !only_fills_frame(it)),
        );
        let effect = real.iter().map(|&instruction| effect_of(instruction, &in_frame)).max();
        let instructions = real.iter().filter(|it| it.kind() != Kind::Phi).count();
        Code { effect: effect.unwrap_or(Effect::Reads), instructions }
    });
    let chance = |edge| {
        Probability(analyses.slot_probability(blocks[cfg.source(edge)], cfg.slot(edge))).as_f64()
    };
    let graph = Graph { code: code.collect(), chances: cfg.edges().map(chance).collect(), cfg };
    Some((blocks, graph))
}

/// The stack's slots and their parts.
fn addresses_in_frame<'ir>(function: Function<'ir>) -> HashSet<Value<'ir>> {
    let entry = function.blocks()[0];
    let mut pending = Vec::from_iter(entry.instructions().filter(|it| it.is_fixed_alloca()));
    let mut found = HashSet::new();
    while let Some(address) = pending.pop() {
        if found.insert(address.value()) {
            pending.extend(address.users().filter(|user| user.is_offset()));
        }
    }
    found
}

fn effect_of<'ir>(instruction: Instruction<'ir>, in_frame: &HashSet<Value<'ir>>) -> Effect {
    let needs_frame = match instruction.kind() {
        Kind::Call if instruction.is_memory_intrinsic() => {
            instruction.operand(2).and_then(Value::as_integer).is_none_or(|bytes| bytes > 64)
        }
        Kind::Call => !instruction.called_function().is_some_and(Function::is_intrinsic),
        Kind::Invoke | Kind::LandingPad | Kind::FuncletPad => true,
        _ => instruction.is_dynamic_alloca(),
    };
    if needs_frame || instruction.operands().any(|operand| in_frame.contains(&operand)) {
        Effect::NeedsFrame
    } else if instruction.has_side_effects() {
        Effect::Writes
    } else {
        Effect::Reads
    }
}

fn copy_of(function: Function) -> Function {
    let whole = function.copy_as(&[&function.name(), WHOLE_COPY_SUFFIX.as_bytes()].concat());
    whole.add_attribute("noinline");
    whole
}

/// Takes the calls that it will no longer get out of the copy's profile.
fn count_only_slow_calls<'ir>(
    whole: Function<'ir>,
    graph: &Graph,
    path: &FastPath,
    analyses: &Analyses<'ir>,
) {
    let (blocks, fast) = (PerBlock(whole.blocks()), graph.flows_of(path));
    let calls = whole.entry_count().unwrap_or(0) as f64;
    for block in graph.cfg.blocks().filter(|&block| path.blocks[block]) {
        let count = analyses.implied_count(blocks[block]).unwrap_or(0) as f64;
        let slow = |edge| (count * graph.chances[edge] - calls * fast[edge]).round() as u64;
        set_weights(
            blocks[block].terminator(),
            &Vec::from_iter(graph.cfg.outgoing(block).map(slow)),
        );
    }
    set_entry_count(whole, (calls * (1.0 - path.share)).round() as u64);
    analyses.forget(whole);
}

fn split<'ir>(
    function: Function<'ir>,
    blocks: &PerBlock<Block<'ir>>,
    path: &FastPath,
    whole: Function<'ir>,
) {
    log::line(|| {
        let (name, percent) = (function.name(), 100.0 * path.share);
        format!("{} gets a fast path for {percent:.0}% of its calls", name.escape_ascii())
    });
    // The linker may drop the copy with the function, so no other function may come to name it.
    if function.has_comdat() {
        function.add_attribute("noinline");
    }
    let inside = blocks.iter().zip(path.blocks.iter()).filter(|(_, inside)| **inside);
    function.hand_on_outside(&Vec::from_iter(inside.map(|(&block, _)| block)), whole);
}
