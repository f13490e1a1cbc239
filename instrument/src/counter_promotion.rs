//! Counter promotion: keeps the counts of a loop without calls in registers, and adds them to the
//! counters at the loop's exits. LLVM's equivalent is `PGOCounterPromoter` in `InstrProfiling.cpp`.
//!
//! A kill loses what is in registers. So only innermost counted loops are promoted, and each is left
//! at least every [`MAX_ITERATIONS`].

use crate::marker::{Marker, Markers, may_leave};
use pgokit_llvm::build::{Builder, Phi};
use pgokit_llvm::{
    Analyses, Block, CountedLoop, Function, FunctionPass, Instruction, Kind, Loop, LoopPass,
    Module, ModulePass, Preserved, Value,
};
use std::collections::{HashMap, HashSet};

const MAX_ITERATIONS: u32 = 1 << 16;
/// Each promoted counter costs a register, and an addition at each exit even if its count is zero.
/// Higher limits gain nothing on the benchmarks.
const MAX_COUNTERS: usize = 6;
const MAX_EXITS: usize = 3;
const MAX_BLOCKS: usize = 16;

/// Promotes the counters of loops that are short, or that LLVM will replace by a closed form. Their
/// markers would keep them from being unrolled or deleted.
pub struct PromoteInShortLoops;

impl LoopPass for PromoteInShortLoops {
    const NAME: &'static str = "pgokit-promote-counters-early";

    fn run<'ir>(&self, the_loop: Loop<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let blocks = Vec::from_iter(the_loop.blocks().take(MAX_BLOCKS + 1));
        let (Some(preheader), Some((promotion, counted))) =
            (the_loop.preheader(), Promotion::plan(&blocks))
        else {
            return Ok(Preserved::All);
        };
        let is_short = counted.constant_trip_count().is_some_and(|it| it <= MAX_ITERATIONS.into());
        if !is_short && !promotion.has_closed_form() {
            return Ok(Preserved::All);
        }
        promotion.apply(preheader, analyses);
        Ok(Preserved::Nothing)
    }
}

/// Promotes the counters of the other loops that may be vectorized, after strip-mining them. The rest
/// gain less than that would cost.
pub struct PromoteCounters;

impl FunctionPass for PromoteCounters {
    const NAME: &'static str = "pgokit-promote-counters";

    fn run<'ir>(
        &self,
        function: Function<'ir>,
        analyses: &Analyses<'ir>,
    ) -> Result<Preserved, String> {
        if Markers::of(function.module()).is_none() {
            return Ok(Preserved::All);
        }
        let headers = function.blocks().into_iter();
        let mut preserved = Preserved::All;
        for blocks in Vec::from_iter(headers.filter_map(|header| analyses.loop_headed_by(header))) {
            let Some((promotion, counted)) = Promotion::plan(&blocks) else { continue };
            let versions =
                promotion.may_vectorize().then(|| counted.strip_mine(&blocks, MAX_ITERATIONS));
            let Some(versions) = versions.flatten() else { continue };
            promotion.apply(versions.short_preheader, analyses);
            let long =
                Promotion::of(&versions.long_blocks).ok_or("a loop differs from its copy")?;
            long.apply(versions.long_preheader, analyses);
            preserved = Preserved::Nothing;
        }
        Ok(preserved)
    }
}

impl ModulePass for PromoteCounters {
    const NAME: &'static str = <Self as FunctionPass>::NAME;

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let mut preserved = Preserved::All;
        for function in module.definitions() {
            if FunctionPass::run(self, function, analyses)? == Preserved::Nothing {
                preserved = Preserved::Nothing;
            }
        }
        Ok(preserved)
    }
}

/// A counter increment inside the loop.
struct Step<'ir> {
    call: Instruction<'ir>,
    counter: Value<'ir>,
    step: Value<'ir>,
}

struct Promotion<'ir> {
    /// The header comes first, and each other block after all that lead to it.
    blocks: Vec<Block<'ir>>,
    steps: Vec<Step<'ir>>,
    counters: Vec<Value<'ir>>,
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut seen, item| {
        if !seen.contains(&item) {
            seen.push(item);
        }
        seen
    })
}

/// `None` if the blocks have a cycle that avoids the header, which is the first.
fn in_topological_order<'ir>(blocks: &[Block<'ir>]) -> Option<Vec<Block<'ir>>> {
    let (mut ordered, mut rest) = (vec![blocks[0]], blocks[1..].to_vec());
    while !rest.is_empty() {
        let is_ready =
            |&block: &Block| rest.iter().all(|from| from.successors().all(|to| to != block));
        ordered.push(rest.remove(rest.iter().position(is_ready)?));
    }
    Some(ordered)
}

impl<'ir> Promotion<'ir> {
    fn plan(blocks: &[Block<'ir>]) -> Option<(Self, CountedLoop<'ir>)> {
        Some((Self::of(blocks)?, CountedLoop::of(blocks)?))
    }

    fn of(blocks: &[Block<'ir>]) -> Option<Self> {
        let is_plain =
            |block: &Block| matches!(block.terminator().kind(), Kind::Branch | Kind::Switch);
        if blocks.len() > MAX_BLOCKS || !blocks.iter().all(is_plain) {
            return None;
        }
        let markers = Markers::of(blocks[0].module())?;
        let mut steps = Vec::new();
        for call in blocks.iter().flat_map(|block| block.instructions()) {
            match markers.read(call) {
                Some(Marker::Count { counter, step }) if counter.is_constant() => {
                    steps.push(Step { call, counter, step })
                }
                None if may_leave(call) => return None,
                _ => {}
            }
        }
        let counters = distinct(steps.iter().map(|step| step.counter));
        if !(1..=MAX_COUNTERS).contains(&counters.len()) {
            return None;
        }
        let promotion = Self { blocks: in_topological_order(blocks)?, steps, counters };
        (promotion.exits().len() <= MAX_EXITS).then_some(promotion)
    }

    /// Each edge that leaves the loop, as a block and the index of its successor.
    fn exit_edges(&self) -> impl Iterator<Item = (Block<'ir>, usize)> {
        self.blocks.iter().flat_map(move |&block| {
            let leaving =
                block.successors().enumerate().filter(|(_, to)| !self.blocks.contains(to));
            leaving.map(move |(slot, _)| (block, slot))
        })
    }

    fn exits(&self) -> Vec<Block<'ir>> {
        distinct(self.exit_edges().filter_map(|(block, slot)| block.successors().nth(slot)))
    }

    /// Whether the loop has one exit, and computes its addresses from induction variables alone.
    fn may_vectorize(&self) -> bool {
        let mut irregular = HashSet::new();
        for code in self.blocks.iter().flat_map(|block| block.instructions()) {
            let is_irregular = |value| irregular.contains(&value);
            if code.accessed_address().is_some_and(is_irregular) {
                return false;
            }
            if match code.kind() {
                Kind::Phi => !self.is_induction(code),
                _ => code.accessed_address().is_some() || code.operands().any(is_irregular),
            } {
                irregular.insert(code.value());
            }
        }
        self.exit_edges().count() == 1
    }

    /// Whether each iteration adds a loop-invariant value to this phi.
    fn is_induction(&self, phi: Instruction<'ir>) -> bool {
        let is_inside = |value: &Value<'ir>| self.defines(*value);
        let mut updates = phi.operands().filter(is_inside).flat_map(Value::as_instruction);
        let adds = |it: Instruction<'ir>| {
            it.is_addition() && it.operands().filter(is_inside).eq([phi.value()])
        };
        phi.block() == self.blocks[0] && updates.all(adds)
    }

    fn defines(&self, value: Value<'ir>) -> bool {
        value.as_instruction().is_some_and(|it| self.blocks.contains(&it.block()))
    }

    /// Whether the loop does nothing but add constants to its variables and counters.
    fn has_closed_form(&self) -> bool {
        let [block] = self.blocks[..] else { return false };
        block.instructions().all(|code| match self.steps.iter().find(|step| step.call == code) {
            Some(step) => !self.defines(step.step),
            None if code.kind() == Kind::Phi => self.is_induction(code),
            None => !code.has_side_effects() || code.is_only_a_hint(),
        })
    }

    /// Only blocks of the loop may lead to its exits.
    fn apply(&self, preheader: Block<'ir>, analyses: &Analyses<'ir>) {
        self.counters.iter().for_each(|&counter| self.accumulate(counter, preheader));
        self.steps.iter().for_each(|step| analyses.remove_later(step.call));
    }

    fn accumulate(&self, counter: Value<'ir>, preheader: Block<'ir>) {
        let (header, first) = (self.blocks[0], Phi::new(self.blocks[0]));
        let mut arriving: HashMap<Block, Vec<(Block, Sum)>> = HashMap::new();
        for &block in &self.blocks {
            let mut sum = match arriving.get(&block).map(Vec::as_slice) {
                None => Sum { value: first.value(), in_this_iteration: Some(0) },
                // No pass folds a needless phi before the vectorizer looks for induction variables.
                Some([(_, sum), rest @ ..]) if rest.iter().all(|(_, other)| other == sum) => *sum,
                Some(edges) => Sum { value: join(Phi::new(block), edges), in_this_iteration: None },
            };
            for step in
                self.steps.iter().filter(|it| it.counter == counter && it.call.block() == block)
            {
                sum.value = Builder::before(step.call).add(sum.value, step.step);
                let constants = sum.in_this_iteration.zip(step.step.as_integer());
                sum.in_this_iteration = constants.map(|(sum, step)| sum.wrapping_add(step as u64));
            }
            block.successors().for_each(|to| arriving.entry(to).or_default().push((block, sum)));
        }
        first.add(preheader, Builder::before(header.terminator()).word(0));
        join(first, &arriving[&header]);
        let is_induction = arriving[&header][0].1.in_this_iteration.is_some();
        for exit in self.exits() {
            let builder =
                Builder::before(exit.first_insertion_point().unwrap_or(exit.terminator()));
            let step = match arriving[&exit][..] {
                // If only the final sum left the loop, the vectorizer would take it for a 64-bit
                // reduction, which lowers the vectorization factor.
                [(from, Sum { in_this_iteration: Some(last), .. })] if is_induction => {
                    let earlier = Phi::new(exit);
                    earlier.add(from, first.value());
                    builder.add(earlier.value(), builder.word(last))
                }
                ref edges => join(Phi::new(exit), edges),
            };
            Marker::Count { counter, step }.insert(&builder);
        }
    }
}

/// What a counter has gained since the loop was entered.
#[derive(Clone, Copy, PartialEq)]
struct Sum<'ir> {
    value: Value<'ir>,
    /// The part from the present iteration, if that is a constant.
    in_this_iteration: Option<u64>,
}

fn join<'ir>(phi: Phi<'ir>, edges: &[(Block<'ir>, Sum<'ir>)]) -> Value<'ir> {
    edges.iter().for_each(|&(from, sum)| phi.add(from, sum.value));
    phi.value()
}
