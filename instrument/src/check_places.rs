//! Chooses the places for the checks of [`crate::thread_checks`].
//!
//! Control may be in another thread or process whenever it comes from unknown code: on entry, and
//! after a call that has forked or switched fibers. Each path from there to a count needs a check.
//!
//! Hot paths have few counters, so each check is sunk towards its counts, as in lazy code motion.
//! Then no path runs more checks than if each unknown call had one, and many run fewer.

use crate::escapes::Escapes;
use crate::marker::Markers;
use pgokit_cfg::{BlockId, Cfg, PerBlock};
use pgokit_counter_plan::graph_of;
use pgokit_llvm::{Block, Function, Instruction, Kind, Linkage, Module};
use pgokit_objfile::names;
use std::collections::HashSet;

/// A check is not copied into the cases of a larger switch. A coroutine's suspend point has this many
/// successors, and LLVM needs the one that returns to stay empty.
const MAX_SUCCESSORS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Event {
    /// A check must have been made since the last `Escape`.
    Count,
    /// Unknown code runs.
    Escape,
}

/// What each block does, in order.
type Events<'ir> = PerBlock<Vec<(Instruction<'ir>, Event)>>;

pub struct CheckPlaces<'ir> {
    module: Module<'ir>,
    markers: Markers<'ir>,
    escapes: Escapes<'ir>,
    /// The functions that make no check on entry, and so rely on their callers.
    unchecked: HashSet<Function<'ir>>,
}

impl<'ir> CheckPlaces<'ir> {
    pub fn new(module: Module<'ir>, markers: Markers<'ir>) -> Self {
        Self { module, markers, escapes: Escapes::of(module, markers), unchecked: HashSet::new() }
    }

    /// For code whose checks also hold in its callees. It applies to the functions that only this module
    /// can call, and none of its `uncounted` ones does.
    pub fn leave_entry_checks_to_callers(
        &mut self,
        uncounted: impl Iterator<Item = Function<'ir>>,
    ) {
        self.unchecked.extend(self.module.functions().into_iter().filter(|it| {
            it.linkage() == Linkage::Local && !it.address_is_taken_outside(names::PROFILE_DATA)
        }));
        for caller in uncounted {
            for function in caller.instructions().filter_map(Instruction::called_function) {
                self.unchecked.remove(&function);
            }
            self.unchecked.remove(&caller);
        }
    }

    /// Returns the instructions that need a check before them. Edges may be split for those.
    pub fn of(&self, function: Function<'ir>) -> Vec<Instruction<'ir>> {
        let Some((blocks, cfg)) = graph_of(function) else { return Vec::new() };
        let events: Events = blocks.iter().map(|&block| self.events_of(block)).collect();
        let order = cfg.post_order();
        let (may_count, must_count) = (may_count(&cfg, &events), must_count(&cfg, &order, &events));

        let mut places = Vec::new();
        // Whether a check is still due at the start of each block, and at its end.
        let (mut due_at_start, mut due_at_end) = (cfg.per_block(false), cfg.per_block(false));
        for &block in order.iter().rev() {
            let mut is_due = match block {
                BlockId::ENTRY => !self.unchecked.contains(&function),
                _ if has_unsplittable_edges(&cfg, &blocks, block) => true,
                // A back edge has not been visited yet, so no check sinks into a loop.
                _ => cfg.predecessors(block).all(|from| due_at_end[from]),
            };
            due_at_start[block] = is_due;
            for &(instruction, event) in &events[block] {
                places.extend((is_due && event == Event::Count).then_some(instruction));
                is_due = event == Event::Escape;
            }
            let (end, mut next) = (blocks[block].terminator(), cfg.successors(block));
            let stops_sinking = match end.kind() {
                Kind::Invoke | Kind::CallBranch => false,
                Kind::IndirectBranch => true,
                _ if next.len() > MAX_SUCCESSORS => true,
                _ => next.len() > 1 && next.clone().all(|to| must_count[to]),
            };
            if is_due && stops_sinking && next.any(|to| may_count[to]) {
                places.push(end);
                is_due = false;
            }
            due_at_end[block] = is_due;
        }
        for edge in cfg.edges() {
            let (from, to) = (cfg.source(edge), cfg.target(edge));
            if due_at_end[from] && !due_at_start[to] && may_count[to] {
                places.extend(on_edge(blocks[from], cfg.slot(edge)));
            }
        }
        places
    }

    fn events_of(&self, block: Block<'ir>) -> Vec<(Instruction<'ir>, Event)> {
        let mut events = Vec::new();
        for call in block.instructions().filter(|it| it.called_value().is_some()) {
            let is_unchecked =
                call.called_function().is_some_and(|it| self.unchecked.contains(&it));
            if is_unchecked || self.markers.read(call).is_some() {
                events.push((call, Event::Count));
            }
            if self.escapes.contains(call) {
                events.push((call, Event::Escape));
            }
        }
        events
    }
}

/// Whether some path from each block's start meets a count before it meets unknown code.
fn may_count(cfg: &Cfg, events: &Events) -> PerBlock<bool> {
    let mut found = cfg.per_block(false);
    let mut pending = Vec::from_iter(
        cfg.blocks().filter(|&block| matches!(events[block][..], [(_, Event::Count), ..])),
    );
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut found[block], true) {
            pending.extend(cfg.predecessors(block).filter(|&from| events[from].is_empty()));
        }
    }
    found
}

/// Whether all paths do. Those that first take a back edge are assumed not to.
fn must_count(cfg: &Cfg, post_order: &[BlockId], events: &Events) -> PerBlock<bool> {
    let mut found = cfg.per_block(false);
    for &block in post_order {
        found[block] = match events[block].first() {
            Some(&(_, event)) => event == Event::Count,
            None => !cfg.is_exit(block) && cfg.successors(block).all(|to| found[to]),
        };
    }
    found
}

/// Whether an exception or `asm goto` leads to the block.
fn has_unsplittable_edges(cfg: &Cfg, blocks: &PerBlock<Block>, block: BlockId) -> bool {
    cfg.incoming(block).iter().any(|&edge| match blocks[cfg.source(edge)].terminator().kind() {
        Kind::Invoke => cfg.slot(edge) != 0,
        kind => kind == Kind::CallBranch,
    })
}

fn on_edge(block: Block<'_>, slot: usize) -> Option<Instruction<'_>> {
    match block.successors().len() {
        1 => Some(block.terminator()),
        _ => block.insertion_point_on_edge(slot),
    }
}
