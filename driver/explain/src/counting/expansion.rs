//! The source-level CFG of one counted function: its own source function, with a copy of the source
//! function of each call that LLVM has inlined or deleted.
//!
//! Each step of each copy has two nodes, its start and its end. So the flow along the edge between
//! them is the count of the step.

use crate::module::{Module, inline_stack};
use pgokit_cfg::{BlockId, Cfg, EdgeId, PerBlock};
use pgokit_protocol::explain_data::{Body, Call, Choice, Counts, Role, SiteId, Text};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

pub type Node = BlockId;
pub const ENTRY: Node = BlockId(0);
/// Follows each return.
pub const EXIT: Node = BlockId(1);
/// Follows each `unreachable`.
pub const STOP: Node = BlockId(2);

/// A call that left no code is taken for dead if it would stand for more steps than this.
const MAX_TRACELESS_STEPS: usize = 2000;
const MAX_TRACELESS_DEPTH: usize = 64;
/// No more calls are expanded once a graph has this many nodes.
const MAX_NODES: usize = 2_000_000;

/// A hash of the lines and columns of an inline stack. The empty stack has zero.
pub type StackHash = u64;

/// The hash of the inline stack of `site`, in a body that was itself inlined at `outer`.
pub fn stack_hash(body: &Body, site: Option<SiteId>, outer: StackHash) -> StackHash {
    let stack = Vec::from_iter(site.into_iter().flat_map(|site| inline_stack(body, site)));
    stack.into_iter().rev().fold(outer, |outer, (_, site)| {
        let mut hasher = DefaultHasher::new();
        (outer, site.location.line, site.location.column).hash(&mut hasher);
        hasher.finish()
    })
}

/// The number of each block's first step, and then the number of steps.
pub fn first_steps(body: &Body) -> Vec<u32> {
    let ends = body.blocks.iter().scan(0, |end, block| {
        *end += block.steps.len() as u32;
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

/// One copy of a source function.
pub struct Instance {
    pub source: u32,
    pub stack: StackHash,
    pub parent: Option<usize>,
    first_node: u32,
    /// Where it returns to, and where its exceptions go.
    continuation: Node,
    landing: Option<Node>,
}

impl Instance {
    pub fn start(&self, step: u32) -> Node {
        BlockId(self.first_node + 2 * step)
    }

    pub fn end(&self, step: u32) -> Node {
        BlockId(self.first_node + 2 * step + 1)
    }
}

/// What the end of a step does.
#[derive(Clone, Copy, Default)]
pub enum Action<'a> {
    #[default]
    Nothing,
    /// Its first edge goes on with the next step or into the callee's copy. Any second edge
    /// unwinds.
    Call {
        call: &'a Call,
        fate: Fate,
        stack: StackHash,
    },
    Branch {
        choice: &'a Choice,
        stack: StackHash,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// The counted function still has the call.
    Kept,
    Expanded,
    /// It is gone, and LLVM may have deleted it as useless.
    Removed,
    /// It is gone although it has an effect, so LLVM must have found it unreachable.
    Dead,
}

pub struct Expansion<'a> {
    pub cfg: Cfg,
    pub instances: Vec<Instance>,
    pub actions: PerBlock<Action<'a>>,
}

/// What the counted function still has of its source.
#[derive(Default)]
struct Remains {
    /// The source function, inline stack and step of each call that has its mark.
    marked_calls: HashSet<(u32, StackHash, u32)>,
    /// The callees of the other calls. LLVM makes a new call to turn one into an `invoke`.
    unmarked_calls: HashMap<StackHash, Vec<Option<Text>>>,
    /// The source functions that have code under each inline stack.
    inlined: HashMap<StackHash, Vec<u32>>,
}

impl Remains {
    fn of(module: &Module, counted: &Body) -> Self {
        let (mut remains, mut inlined) = (Self::default(), HashSet::new());
        for step in counted.blocks.iter().flat_map(|block| &block.steps) {
            inlined.extend(step.marks.iter().map(|mark| (mark.inlined_at, mark.source)));
            let Some(call) = &step.call else { continue };
            match step.marks.last().filter(|mark| mark.role == Role::Call) {
                Some(mark) => {
                    let stack = stack_hash(counted, mark.inlined_at, 0);
                    remains.marked_calls.insert((mark.source, stack, mark.step));
                }
                None => {
                    let stack = stack_hash(counted, call.site, 0);
                    remains.unmarked_calls.entry(stack).or_default().push(call.callee);
                }
            }
        }
        let located = counted.sites.iter().filter(|site| site.inlined_at.is_some());
        inlined.extend(
            located.filter_map(|it| Some((it.inlined_at, module.source_with(it.subprogram)?))),
        );
        for (site, source) in inlined {
            remains.inlined.entry(stack_hash(counted, site, 0)).or_default().push(source);
        }
        remains
    }
}

struct Builder<'a> {
    module: &'a Module,
    remains: Remains,
    instances: Vec<Instance>,
    successors: Vec<Vec<Node>>,
    actions: Vec<Action<'a>>,
    /// A cache for [`Self::traceless_size`].
    traceless_sizes: HashMap<u32, Option<usize>>,
}

impl<'a> Expansion<'a> {
    /// `counted` is what LLVM has made of the source function `root`.
    pub fn new(module: &'a Module, root: u32, counted: &Body) -> Option<Self> {
        let mut builder = Builder {
            module,
            remains: Remains::of(module, counted),
            instances: Vec::new(),
            successors: vec![Vec::new(); STOP.index() + 1],
            actions: vec![Action::Nothing; STOP.index() + 1],
            traceless_sizes: HashMap::new(),
        };
        builder.successors[ENTRY.index()] = vec![builder.add(root, 0, None, EXIT, None)];
        let mut next = 0;
        while next < builder.instances.len() {
            builder.connect(next);
            next += 1;
        }
        let (instances, actions) = (builder.instances, PerBlock(builder.actions));
        Some(Self { cfg: Cfg::new(builder.successors)?, instances, actions })
    }

    /// The source functions of which some code has run in `counted`, but no call of the source leads
    /// to it.
    pub fn unplaced(&self, counted: &Body, counts: &Counts) -> BTreeSet<u32> {
        let placed =
            HashSet::<u32>::from_iter(self.instances.iter().map(|instance| instance.source));
        let ran = counted.blocks.iter().zip(&counts.blocks).filter(|(_, count)| **count > 0);
        let marks = ran.flat_map(|(block, _)| &block.steps).flat_map(|step| &step.marks);
        marks.map(|mark| mark.source).filter(|source| !placed.contains(source)).collect()
    }

    /// The edge whose flow is the count of the step that starts at this node.
    pub fn step_edge(&self, start: Node) -> EdgeId {
        self.cfg.outgoing(start).next().expect("the start of a step leads to its end")
    }

    /// The edges that leave a node when nothing throws.
    pub fn normal_edges(&self, node: Node) -> impl Iterator<Item = EdgeId> + use<> {
        let is_call = matches!(self.actions[node], Action::Call { .. });
        self.cfg.outgoing(node).take(if is_call { 1 } else { usize::MAX })
    }
}

impl<'a> Builder<'a> {
    /// Reserves the nodes of a copy, and returns its entry.
    fn add(
        &mut self,
        source: u32,
        stack: StackHash,
        parent: Option<usize>,
        continuation: Node,
        landing: Option<Node>,
    ) -> Node {
        let steps: usize =
            self.module.source(source).body.blocks.iter().map(|it| it.steps.len()).sum();
        let first_node = self.successors.len() as u32;
        self.successors.resize(self.successors.len() + 2 * steps, Vec::new());
        self.actions.resize(self.successors.len(), Action::Nothing);
        self.instances.push(Instance { source, stack, parent, first_node, continuation, landing });
        BlockId(first_node)
    }

    fn connect(&mut self, index: usize) {
        let Instance { source, stack: outer, continuation, landing, first_node, .. } =
            self.instances[index];
        let body = &self.module.source(source).body;
        let first_steps = first_steps(body);
        let start = |step: u32| BlockId(first_node + 2 * step);
        for (block, &first) in body.blocks.iter().zip(&first_steps) {
            let targets =
                Vec::from_iter(block.successors.iter().map(|&it| start(first_steps[it as usize])));
            for (number, step) in (first..).zip(&block.steps) {
                let end = self.instances[index].end(number);
                self.successors[start(number).index()] = vec![end];
                let Some(call) = &step.call else {
                    if targets.len() > 1 {
                        let stack = stack_hash(body, block.site, outer);
                        self.actions[end.index()] = Action::Branch { choice: &block.choice, stack };
                    }
                    self.successors[end.index()] = match block.choice {
                        Choice::Return => vec![continuation],
                        Choice::Resume => vec![landing.unwrap_or(EXIT)],
                        _ if targets.is_empty() => vec![STOP],
                        _ => targets.clone(),
                    };
                    continue;
                };
                let is_invoke = (number - first) as usize + 1 == block.steps.len();
                let (mut next, landing) = match targets[..] {
                    [normal, unwind] if is_invoke => (normal, Some(unwind)),
                    _ => (start(number + 1), landing),
                };
                let stack = stack_hash(body, call.site, outer);
                let (fate, callee) = self.fate(index, number, call, stack);
                if let Some(callee) = callee {
                    next = self.add(callee, stack, Some(index), next, landing);
                }
                self.actions[end.index()] = Action::Call { call, fate, stack };
                self.successors[end.index()] = [next].into_iter().chain(landing).collect();
            }
        }
    }

    fn callee(&self, call: &Call) -> Option<u32> {
        self.module.source_named(self.module.text(call.callee?))
    }

    /// What became of a call, and the source function to expand it with.
    fn fate(
        &mut self,
        caller: usize,
        step: u32,
        call: &Call,
        stack: StackHash,
    ) -> (Fate, Option<u32>) {
        let (instance, callee) = (&self.instances[caller], self.callee(call));
        // LLVM also replaces one function of the C library by another, as `printf` by `puts`.
        let is_unmarked = self.remains.unmarked_calls.get(&stack).is_some_and(|callees| {
            callees.contains(&call.callee) || callee.is_none() && stack != 0
        });
        if is_unmarked
            || self.remains.marked_calls.contains(&(instance.source, instance.stack, step))
        {
            return (Fate::Kept, None);
        }
        let inlined = self.remains.inlined.get(&stack).map_or(&[][..], Vec::as_slice);
        let callee = match (call.callee, inlined) {
            (None, &[only]) if stack != 0 => Some(only),
            _ => callee,
        };
        let mut callers =
            std::iter::successors(Some(instance), |it| Some(&self.instances[it.parent?]));
        let Some(callee) = callee else {
            return (if call.is_removable { Fate::Removed } else { Fate::Dead }, None);
        };
        let has_trace =
            inlined.contains(&callee) && (stack != 0 || !callers.any(|it| it.source == callee));
        let has_body = !self.module.source(callee).body.blocks.is_empty();
        let fits = has_body && self.successors.len() < MAX_NODES;
        if fits && (has_trace || self.traceless_size(callee, MAX_TRACELESS_DEPTH).is_some()) {
            (Fate::Expanded, Some(callee))
        } else {
            (Fate::Dead, None)
        }
    }

    /// The number of steps that a function expands to if none of its calls is kept. It is `None`
    /// if it cannot return without a call that would have left code.
    fn traceless_size(&mut self, source: u32, depth: usize) -> Option<usize> {
        if let Some(&known) = self.traceless_sizes.get(&source) {
            return known;
        }
        // This is what a recursive call finds.
        self.traceless_sizes.insert(source, None);
        let (blocks, depth) = (&self.module.source(source).body.blocks, depth.checked_sub(1)?);
        let (mut size, mut can_pass) = (0, vec![true; blocks.len()]);
        for (block, can_pass) in blocks.iter().zip(&mut can_pass) {
            size += block.steps.len();
            for call in block.steps.iter().filter_map(|step| step.call.as_ref()) {
                match self.callee(call).map(|callee| self.traceless_size(callee, depth)) {
                    Some(Some(steps)) => size += steps,
                    Some(None) => *can_pass = false,
                    None => *can_pass &= call.is_removable,
                }
            }
        }
        let (mut pending, mut returns) = (vec![0], false);
        while let Some(index) = pending.pop() {
            if std::mem::take(&mut can_pass[index as usize]) {
                returns |= blocks[index as usize].choice == Choice::Return;
                pending.extend(&blocks[index as usize].successors);
            }
        }
        let size = (returns && size <= MAX_TRACELESS_STEPS).then_some(size);
        self.traceless_sizes.insert(source, size);
        size
    }
}
