//! Finds the *events* of a counted function: the instructions that show which node of its
//! [`Expansion`] control has come to.

use super::expansion::{Action, Expansion, Fate, Node, StackHash, stack_hash};
use pgokit_cfg::PerBlock;
use pgokit_protocol::explain_data::{Block, Body, Choice, Condition, Mark, Role};
use std::collections::{HashMap, HashSet};

#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    /// Control has passed this node, but perhaps before the previous event.
    Passed(Node),
    /// Control is at this node.
    At(Node),
}

pub struct BlockEvents {
    pub events: Vec<Event>,
    /// The node of its terminator, if that has several successors and its source is known.
    pub branch: Option<(Node, Condition)>,
    is_found_by_location: bool,
}

/// How unlikely it is that control passes a node without an event for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Barrier {
    None,
    /// A branch that the counted function has. Jump threading could lead around it.
    Branch,
    /// A store that it has, or a call that it would have if that could run.
    Effect,
    /// A call that it has.
    Call,
}

pub struct Events {
    pub blocks: Vec<BlockEvents>,
    pub barriers: PerBlock<Barrier>,
}

struct Finder<'a> {
    expansion: &'a Expansion<'a>,
    counted: &'a Body,
    /// Two calls in one macro have the same inline stack, so that their copies cannot be told
    /// apart. These and the nodes below are then `None`.
    instances: HashMap<(u32, StackHash), Option<usize>>,
    /// By inline stack, and by whether it is a call or a branch.
    nodes: HashMap<(StackHash, bool), Option<Node>>,
}

fn unique<K: Eq + std::hash::Hash, V>(
    pairs: impl Iterator<Item = (K, V)>,
) -> HashMap<K, Option<V>> {
    let mut map = HashMap::new();
    for (key, value) in pairs {
        map.entry(key).and_modify(|known| *known = None).or_insert(Some(value));
    }
    map
}

impl Events {
    pub fn of(expansion: &Expansion, counted: &Body) -> Self {
        let located = |node: Node| match expansion.actions[node] {
            Action::Call { fate: Fate::Kept, stack, .. } => Some(((stack, true), node)),
            Action::Branch { choice: Choice::Cleanup, .. } => None,
            Action::Branch { stack, .. } => Some(((stack, false), node)),
            _ => None,
        };
        let instances = expansion.instances.iter().map(|it| (it.source, it.stack)).zip(0..);
        let nodes = unique(expansion.cfg.blocks().filter_map(located));
        let finder = Finder { expansion, counted, instances: unique(instances), nodes };
        let mut blocks = Vec::from_iter(counted.blocks.iter().map(|block| finder.events(block)));
        // LLVM may split one branch into several that follow each other, all with its location.
        let copies = unique(blocks.iter().filter_map(|block| Some((block.branch?.0, ()))));
        for block in blocks.iter_mut().filter(|block| block.is_found_by_location) {
            block.branch.take_if(|(node, _)| copies[node].is_none());
        }
        Self { barriers: barriers(expansion, &blocks), blocks }
    }
}

impl Finder<'_> {
    fn node_of(&self, mark: &Mark) -> Option<Node> {
        let stack = stack_hash(self.counted, mark.inlined_at, 0);
        let instance = &self.expansion.instances[(*self.instances.get(&(mark.source, stack))?)?];
        Some(match mark.role {
            Role::Value | Role::Effect => instance.start(mark.step),
            Role::Call | Role::Branch(_) => instance.end(mark.step),
        })
    }

    fn events(&self, block: &Block) -> BlockEvents {
        // When LLVM replaces a call or a branch, the new one has no mark but the same location.
        let by_location = |site, is_call| {
            *self.nodes.get(&(stack_hash(self.counted, Some(site?), 0), is_call))?
        };
        let (mut events, mut last, mut position) = (Vec::new(), None, None);
        for step in &block.steps {
            last = None;
            for mark in &step.marks {
                match (mark.role, self.node_of(mark)) {
                    (Role::Call, node) => last = Some((node, Condition::Replaced)),
                    (Role::Branch(condition), node) => last = Some((node, condition)),
                    (Role::Value, Some(node)) => events.push(Event::Passed(node)),
                    (Role::Effect, Some(node)) if position.replace(node) != Some(node) => {
                        events.push(Event::At(node));
                    }
                    _ => {}
                }
            }
            let Some(call) = &step.call else { continue };
            let node = last.map_or_else(|| by_location(call.site, true), |(node, _)| node);
            let is_invoke = block.choice == Choice::Call
                && std::ptr::eq(step, &block.steps[block.steps.len() - 1]);
            match node {
                _ if is_invoke => last = Some((node, Condition::Replaced)),
                Some(node) if call.is_removable => events.push(Event::Passed(node)),
                Some(node) => events.push(Event::At(node)),
                None => {}
            }
        }
        let branch = match last {
            _ if block.successors.len() < 2 => None,
            Some((node, condition)) => node.map(|node| (node, condition)),
            None => by_location(block.site, false).map(|node| (node, Condition::Replaced)),
        };
        // The front end's branch on a constant is no branch in the expansion.
        let is_choice = |node: Node| self.expansion.cfg.outgoing(node).len() > 1;
        BlockEvents {
            events,
            branch: branch.filter(|&(node, _)| is_choice(node)),
            is_found_by_location: last.is_none(),
        }
    }
}

fn barriers(expansion: &Expansion, blocks: &[BlockEvents]) -> PerBlock<Barrier> {
    let cfg = &expansion.cfg;
    let is_dead = |action: &Action| matches!(action, Action::Call { fate: Fate::Dead, .. });
    let of_action = |action| if is_dead(action) { Barrier::Effect } else { Barrier::None };
    let mut barriers: PerBlock<Barrier> = expansion.actions.iter().map(of_action).collect();
    let mut observed = HashSet::new();
    for block in blocks {
        let positions = block.events.iter().filter_map(|event| match *event {
            Event::At(node) => Some(node),
            Event::Passed(_) => None,
        });
        for node in positions.chain(block.branch.map(|(node, _)| node)) {
            observed.insert(node);
            barriers[node] = match expansion.actions[node] {
                Action::Call { .. } => Barrier::Call,
                Action::Branch { .. } => Barrier::Branch,
                Action::Nothing => Barrier::Effect,
            };
        }
    }
    // Where paths join just before a branch, LLVM may have led some of them around it, and merged
    // them with paths that never came near it. Nothing in the counted function would show that.
    let order = Vec::from_iter(cfg.post_order().into_iter().rev());
    let mut position = cfg.per_block(usize::MAX);
    order.iter().enumerate().for_each(|(index, &node)| position[node] = index);
    let mut follows_join = cfg.per_block(false);
    for &node in &order {
        let before =
            Vec::from_iter(cfg.predecessors(node).filter(|&it| position[it] != usize::MAX));
        let is_branch = barriers[node] == Barrier::Branch;
        follows_join[node] = match before[..] {
            [only] => {
                follows_join[only]
                    && barriers[only] < Barrier::Call
                    && !(observed.contains(&only)
                        && matches!(expansion.actions[only], Action::Branch { .. }))
            }
            _ => before.iter().all(|&it| position[it] < position[node]),
        };
        if is_branch && follows_join[node] {
            barriers[node] = Barrier::None;
        }
    }
    barriers
}
