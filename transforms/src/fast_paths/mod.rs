//! Outlines the slow path, so that early returns skip the prologue where shrink-wrapping fails.
//!
//! Many hot functions test a few things and return: the cache has the key, or the buffer has room.
//! Yet every call runs a prologue that saves the registers which the rest of the function uses.
//! LLVM's shrink-wrapping (`ShrinkWrap.cpp`, after Chow, "Minimizing Register Usage Penalty at
//! Procedure Calls", PLDI 1988) can seldom sink that prologue past several tests.
//!
//! This pass reduces such a function to its fast path, which needs no stack frame. Wherever control
//! would leave that path, nothing has been written yet, so it tail-calls a complete clone of the
//! function, which starts again from the top.

mod cost_model;

use crate::eligibility::{can_forward_to_clone, hot_call_threshold};
use cost_model::{Code, Effect, FastPath, Graph};
use pgokit_cfg::PerBlock;
use pgokit_counter_plan::{edge_probabilities, graph_of};
use pgokit_llvm::{
    Analyses, Block, Function, Instruction, Kind, Module, ModulePass, Preserved, Registry, Value,
};
use pgokit_objfile::names::SLOW_PATH_SUFFIX;
use pgokit_profile_use::{set_entry_count, set_weights};
use pgokit_protocol::log;
use std::collections::HashSet;

pub fn register(passes: &mut Registry) {
    passes.after_inlining(OutlineSlowPaths);
}

struct OutlineSlowPaths;

impl ModulePass for OutlineSlowPaths {
    const NAME: &'static str = "pgokit-fast-paths";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let Some(hot) = hot_call_threshold(module) else { return Ok(Preserved::All) };
        let mut preserved = Preserved::All;
        for function in module.functions() {
            if function.entry_count() < Some(hot) || !can_be_split(function) {
                continue;
            }
            let Some((blocks, graph)) = describe(function, analyses) else { continue };
            if let Some(path) = graph.fast_path() {
                let slow_path = slow_path_of(function);
                count_only_slow_calls(slow_path, &graph, &path, analyses);
                split(function, &blocks, &path, slow_path, analyses);
                preserved = Preserved::Nothing;
            }
        }
        Ok(preserved)
    }
}

fn can_be_split(function: Function) -> bool {
    // Each of these attributes adds instrumentation to the function's entry, which would run twice
    // on the slow path.
    const HOOKS: [&str; 5] = [
        "instrument-function-entry-inlined",
        "fentry-call",
        "function-instrument",
        "xray-instruction-threshold",
        "patchable-function-entry",
    ];
    can_forward_to_clone(function)
        // Code that asks for `noinline` may rely on the function's name in a backtrace.
        && !function.has_attribute("noinline")
        && !HOOKS.iter().any(|hook| function.string_attribute(hook).is_some())
        && function.can_forward_arguments()
&& !function.instructions().any(Instruction::must_be_tail_call)
}

fn describe<'ir>(
    function: Function<'ir>,
    analyses: &Analyses<'ir>,
) -> Option<(PerBlock<Block<'ir>>, Graph)> {
    let (blocks, cfg) = graph_of(function)?;
    let in_frame = addresses_in_frame(function);
    // Writes to the stack frame are ignored: on a path that never reads the frame they are dead,
    // and get removed.
    let only_fills_frame =
        |it: &Instruction<'ir>| in_frame.contains(&it.written_address().unwrap_or(it.value()));
    let code = blocks.iter().map(|block| {
        let mut real = Vec::from_iter(block.instructions());
        real.retain(|it| !it.is_only_a_hint() && !only_fills_frame(it));
        let effect = real.iter().map(|&instruction| effect_of(instruction, &in_frame)).max();
        let instructions = real.iter().filter(|it| it.kind() != Kind::Phi).count();
        Code { effect: effect.unwrap_or(Effect::Reads), instructions }
    });
    let probabilities = edge_probabilities(&cfg, &blocks, analyses);
    let graph = Graph { code: code.collect(), probabilities, cfg };
    Some((blocks, graph))
}

/// The static allocas, and the GEPs that are derived from them.
fn addresses_in_frame<'ir>(function: Function<'ir>) -> HashSet<Value<'ir>> {
    let entry = function.blocks()[0];
    let mut pending = Vec::from_iter(entry.instructions().filter(|it| it.is_static_alloca()));
    let mut found = HashSet::new();
    while let Some(address) = pending.pop() {
        if found.insert(address.value()) {
            pending.extend(address.users().filter(|user| user.is_gep()));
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

fn slow_path_of(function: Function) -> Function {
    let slow_path = function.clone_as(&[&function.name(), SLOW_PATH_SUFFIX.as_bytes()].concat());
    slow_path.add_attribute("noinline");
    slow_path
}

/// Subtracts the calls that return on the fast path from the clone's entry count and branch
/// weights.
fn count_only_slow_calls<'ir>(
    slow_path: Function<'ir>,
    graph: &Graph,
    path: &FastPath,
    analyses: &Analyses<'ir>,
) {
    let (blocks, fast) = (PerBlock(slow_path.blocks()), graph.flows_of(path));
    let calls = slow_path.entry_count().unwrap_or(0) as f64;
    for block in graph.cfg.blocks().filter(|&block| path.blocks[block]) {
        let count = analyses.block_profile_count(blocks[block]).unwrap_or(0) as f64;
        let slow = |edge| (count * graph.probabilities[edge] - calls * fast[edge]).round() as u64;
        let counts = Vec::from_iter(graph.cfg.outgoing(block).map(slow));
        set_weights(blocks[block].terminator(), &counts);
    }
    set_entry_count(slow_path, (calls * (1.0 - path.share)).round() as u64);
    analyses.invalidate(slow_path);
}

fn split<'ir>(
    function: Function<'ir>,
    blocks: &PerBlock<Block<'ir>>,
    path: &FastPath,
    slow_path: Function<'ir>,
    analyses: &Analyses<'ir>,
) {
    log::line(|| {
        let (name, percent) = (function.name(), 100.0 * path.share);
        format!("{} gets a fast path for {percent:.0}% of its calls", name.escape_ascii())
    });
    // The linker may discard the clone with the function's COMDAT group, so a reference to it must
    // not be inlined into another function.
    if function.has_comdat() {
        function.add_attribute("noinline");
    }
    let inside = blocks.iter().zip(path.blocks.iter()).filter(|(_, inside)| **inside);
    let inside = Vec::from_iter(inside.map(|(&block, _)| block));
    function.tail_call_outside(&inside, slow_path, analyses);
}
