//! Adds up the counts of each source function over all of its copies in the program.

use super::expansion::{Action, ENTRY, Expansion, Fate, Instance, first_steps};
use super::leaks::Counted;
use super::replay::replay;
use crate::module::{Identity, Module};
use crate::tally::Tally;
use pgokit_cfg::PerEdge;
use pgokit_protocol::explain_data::{self, Block, Body, Choice, Counts, Step, Text};
use std::collections::{BTreeMap, HashMap};

/// The counts of one body.
#[derive(Clone)]
pub struct BodyCounts {
    pub calls: Tally,
    pub steps: Vec<Tally>,
    /// The counts of each block's outgoing edges in successor order, one block after another.
    pub edges: Vec<Tally>,
    /// For a body that was taken as it was counted, the probability of each edge.
    pub guesses: Vec<u64>,
}

impl BodyCounts {
    /// The counts of a body that is taken as it was counted.
    pub fn as_counted(
        body: &Body,
        counts: &pgokit_cfg::Counts,
        guesses: Vec<u64>,
        is_estimate: bool,
    ) -> Self {
        let (blocks, edges) = (&counts.blocks.0, &counts.edges.0);
        let tally = |&count: &u64| Tally::exact(count).approximate_if(is_estimate);
        let of_block = |(block, count): (&Block, _)| vec![tally(count); block.steps.len()];
        let steps = body.blocks.iter().zip(blocks).flat_map(of_block).collect();
        Self { calls: tally(&blocks[0]), steps, edges: edges.iter().map(tally).collect(), guesses }
    }

    fn unknown(body: &Body) -> Self {
        let of_each =
            |count: fn(&Block) -> usize| vec![Tally::UNKNOWN; body.blocks.iter().map(count).sum()];
        let (steps, edges) = (of_each(|it| it.steps.len()), of_each(|it| it.successors.len()));
        Self { calls: Tally::UNKNOWN, steps, edges, guesses: Vec::new() }
    }

    pub fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.steps.iter_mut().zip(&other.steps).for_each(|(sum, &part)| *sum += part);
        self.edges.iter_mut().zip(&other.edges).for_each(|(sum, &part)| *sum += part);
    }

    fn of(instance: &Instance, body: &Body, expansion: &Expansion, flows: &PerEdge<Tally>) -> Self {
        let first_steps = first_steps(body);
        let of_step = |step| flows[expansion.step_edge(instance.start(step))];
        let of_block = |(block, &next): (&Block, &u32)| {
            expansion.cfg.outgoing(instance.end(next - 1)).take(block.successors.len())
        };
        let edges = body.blocks.iter().zip(&first_steps[1..]).flat_map(of_block);
        let steps = (0..first_steps[body.blocks.len()]).map(of_step).collect();
        Self {
            calls: of_step(0),
            steps,
            edges: edges.map(|edge| flows[edge]).collect(),
            guesses: Vec::new(),
        }
    }

    fn mark_as_approximate(&mut self) {
        self.steps.iter_mut().chain(&mut self.edges).for_each(|tally| tally.is_approximate = true);
    }
}

/// What one counted function holds of the counts of source functions.
#[derive(Default)]
pub struct Share {
    /// By the index of the source function.
    pub sources: BTreeMap<u32, BodyCounts>,
    /// The functions whose calls do not add up, so that their totals may be off.
    pub doubted: Vec<Identity>,
}

impl Share {
    pub fn of(Counted { module, function, counts }: Counted, leaks: bool) -> Option<Self> {
        Self::replayed(
            module,
            module.source_of(function)?,
            &function.body,
            counts,
            leaks || counts.are_inferred,
        )
    }

    /// The share of a static initializer that LLVM has run at compile time. It stands for one run
    /// of the program, since the number of runs is not known.
    pub fn of_evaluated(module: &Module, source: u32) -> Option<Self> {
        let returns = Block {
            steps: vec![Step::default()],
            successors: Vec::new(),
            site: None,
            choice: Choice::Return,
        };
        let body = Body { blocks: vec![returns], ..Body::default() };
        let counts = Counts { blocks: vec![1], edges: Vec::new(), are_inferred: true };
        Self::replayed(module, source, &body, &counts, true)
    }

    fn replayed(
        module: &Module,
        root: u32,
        counted: &Body,
        counts: &Counts,
        is_estimate: bool,
    ) -> Option<Self> {
        let expansion = Expansion::new(module, root, counted)?;
        let flows = replay(&expansion, counted, counts);
        let mut share = Self {
            doubted: doubted(module, &expansion, &flows, counted, counts),
            ..Self::default()
        };
        let has_unwound = unwound_instances(&expansion, &flows);
        for (instance, has_unwound) in expansion.instances.iter().zip(has_unwound) {
            if !flows[expansion.step_edge(instance.start(0))].may_have_run()
                && instance.parent.is_some()
            {
                continue;
            }
            let mut own =
                BodyCounts::of(instance, &module.source(instance.source).body, &expansion, &flows);
            own.calls.is_approximate |= is_estimate;
            if is_estimate || has_unwound {
                own.mark_as_approximate();
            }
            share.sources.entry(instance.source).and_modify(|sum| sum.add(&own)).or_insert(own);
        }
        for source in expansion.unplaced(counted, counts) {
            let unknown = BodyCounts::unknown(&module.source(source).body);
            share.sources.entry(source).and_modify(|sum| sum.add(&unknown)).or_insert(unknown);
        }
        Some(share)
    }
}

/// For each instance, whether an exception has passed through it. A line of it may then have begun
/// more often than it ended, and has no single count.
fn unwound_instances(expansion: &Expansion, flows: &PerEdge<Tally>) -> Vec<bool> {
    let mut has_unwound = vec![false; expansion.instances.len()];
    for node in expansion.cfg.blocks().filter(|&node| node != ENTRY) {
        let is_call = matches!(expansion.actions[node], Action::Call { .. });
        if is_call && expansion.cfg.outgoing(node).skip(1).any(|edge| flows[edge].may_have_run()) {
            let mut index = Some(expansion.instances.partition_point(|it| it.start(0) <= node) - 1);
            while let Some(instance) = index {
                has_unwound[instance] = true;
                index = expansion.instances[instance].parent;
            }
        }
    }
    has_unwound
}

/// Checks the replay: each function must be called as often by the counted function as by the calls
/// of the source that were not expanded. That fails where LLVM has merged calls, for example.
fn doubted(
    module: &Module,
    expansion: &Expansion,
    flows: &PerEdge<Tally>,
    counted: &Body,
    counts: &explain_data::Counts,
) -> Vec<Identity> {
    let mut calls: HashMap<Text, (Tally, u64)> = HashMap::new();
    let mut indirect = Tally::default();
    for node in expansion.cfg.blocks() {
        let Action::Call { call, fate, .. } = expansion.actions[node] else { continue };
        let flow = flows[expansion.cfg.incoming(node)[0]];
        match (call.callee, fate) {
            (_, Fate::Expanded) => {}
            (Some(callee), _) => calls.entry(callee).or_default().0 += flow,
            (None, _) => indirect += flow,
        }
    }
    for (block, &count) in counted.blocks.iter().zip(&counts.blocks) {
        for callee in block.steps.iter().filter_map(|step| step.call.as_ref()?.callee) {
            let made = &mut calls.entry(callee).or_default().1;
            *made = made.saturating_add(count);
        }
    }
    let is_off = |&(_, (written, made)): &(Text, (Tally, u64))| {
        made < written.least || made > written.most.saturating_add(indirect.most)
    };
    let identity =
        |(callee, _)| Some(module.identity_of_source(module.source_named(module.text(callee))?));
    calls.into_iter().filter(is_off).filter_map(identity).collect()
}
