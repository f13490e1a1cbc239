//! Finds where control may reach a function's counters in a thread or a process that the runtime has
//! not seen yet: on entry from code without counters, and on return from a call that has forked or
//! switched fibers. [`crate::thread_checks`] has the checks that go there.

use crate::marker::Markers;
use pgokit_llvm::{Analyses, Block, Function, Instruction, Kind, Linkage};
use pgokit_objfile::marks::mentions;
use pgokit_objfile::names;
use std::collections::{HashMap, HashSet};

/// Parts of the names of the functions that switch fibers in the C library, in Boost.Context, and in
/// libraries such as Boost.Fiber. A needless match costs only a check.
const FIBER_SWITCHES: [&str; 4] = ["swapcontext", "jump_fcontext", "ontop_fcontext", "fiber"];

/// The instructions for a system call on x86-64 and on AArch64.
const SYSTEM_CALLS: [&str; 2] = ["syscall", "svc"];

/// Whether code in other modules can call it, by name or through a pointer.
pub fn is_exposed(function: Function) -> bool {
    function.linkage() != Linkage::Local || function.address_is_taken_outside(names::PROFILE_DATA)
}

/// The last place that comes before all counts and calls.
pub fn start(function: Function<'_>) -> Instruction<'_> {
    let entry = function.blocks()[0];
    entry.instructions().find(|it| it.is_real_call()).unwrap_or_else(|| entry.terminator())
}

/// The place that is reached when a call or an invoke returns. An edge may be split for it.
pub fn after(call: Instruction<'_>) -> Option<Instruction<'_>> {
    match call.kind() {
        Kind::Invoke => on_edge(call.block(), 0),
        _ if call.must_be_tail_call() => None,
        _ => call.next_insertion_point(),
    }
}

/// The calls that may fork, and after which something may be counted without another check. No tail
/// call is among them, so none is turned into a call that grows the stack.
pub fn possible_forks<'ir>(
    function: Function<'ir>,
    markers: &Markers<'ir>,
) -> Vec<Instruction<'ir>> {
    let blocks = function.blocks();
    let mut predecessors: HashMap<Block, Vec<Block>> = HashMap::new();
    for &block in &blocks {
        block.successors().for_each(|to| predecessors.entry(to).or_default().push(block));
    }
    // Markers are calls too.
    let with_calls = blocks.iter().filter(|it| it.instructions().any(Instruction::is_real_call));
    let may_count =
        reachable(with_calls.copied(), |it| predecessors.get(&it).into_iter().flatten().copied());
    let mut found = Vec::new();
    for block in blocks {
        let mut counts_next = block.successors().any(|next| may_count.contains(&next));
        let calls = Vec::from_iter(block.instructions().filter(|it| it.is_real_call()));
        for call in calls.into_iter().rev() {
            let is_opaque = is_opaque(call, markers);
            found.extend((is_opaque && counts_next).then_some(call));
            // Any function but a local one makes a check of its own before it counts.
            let is_local = call.called_function().is_some_and(|it| it.linkage() == Linkage::Local);
            counts_next = !is_opaque || is_local;
        }
    }
    found
}

/// The places where a fiber is likely to be on another thread: after the switches that are known by
/// name, and before the outermost loops that follow any other unknown call. The checks for that are too long
/// to follow every call.
pub fn after_fiber_switches<'ir>(
    function: Function<'ir>,
    markers: &Markers<'ir>,
    analyses: &Analyses<'ir>,
) -> Vec<Instruction<'ir>> {
    let calls = Vec::from_iter(function.instructions().filter(|&it| is_opaque(it, markers)));
    let later = reachable(calls.iter().map(|call| call.block()), Block::successors);
    let blocks = function.blocks().into_iter();
    let outside = blocks.filter(|block| later.contains(block) && !analyses.is_in_loop(*block));
    // Splitting an edge outdates the analysis of loops, so all edges are found first.
    let loop_entries = Vec::from_iter(outside.flat_map(|block| {
        let slots = block.successors().enumerate().filter(|&(_, to)| analyses.heads_loop(to));
        slots.map(move |(slot, _)| (block, slot))
    }));
    let is_switch = |callee: Function| {
        callee.is_declaration() && FIBER_SWITCHES.iter().any(|part| mentions(&callee.name(), part))
    };
    let switches = calls.into_iter().filter(|call| call.called_function().is_some_and(is_switch));
    let before_loops = loop_entries.into_iter().filter_map(|(block, slot)| on_edge(block, slot));
    before_loops.chain(switches.filter_map(after)).collect()
}

/// Whether this runs code that may fork or switch fibers.
fn is_opaque<'ir>(call: Instruction<'ir>, markers: &Markers<'ir>) -> bool {
    if let Some(text) = call.assembly() {
        return SYSTEM_CALLS.iter().any(|it| mentions(&text, it));
    }
    // LLVM gives these attributes to the library functions that it knows, and infers them only for
    // functions that call nothing unknown.
    let is_known = || ["willreturn", "nosync"].iter().any(|it| call.call_has_attribute(it));
    call.is_real_call() && markers.read(call).is_none() && !is_known()
}

fn reachable<'ir, Next: Iterator<Item = Block<'ir>>>(
    starts: impl Iterator<Item = Block<'ir>>,
    next: impl Fn(Block<'ir>) -> Next,
) -> HashSet<Block<'ir>> {
    let (mut pending, mut reached) = (Vec::from_iter(starts), HashSet::new());
    while let Some(block) = pending.pop() {
        if reached.insert(block) {
            pending.extend(next(block));
        }
    }
    reached
}

fn on_edge(block: Block<'_>, slot: usize) -> Option<Instruction<'_>> {
    let end = block.terminator();
    match end.kind() {
        Kind::Branch | Kind::Switch if block.successors().len() == 1 => Some(end),
        Kind::Branch | Kind::Switch => block.insertion_point_on_edge(slot),
        Kind::Invoke if slot == 0 => block.insertion_point_on_edge(slot),
        _ => None,
    }
}
