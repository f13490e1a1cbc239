//! Counter promotion: keeps the counts of a loop without calls in registers, and adds them to the
//! counters at the loop's exits. LLVM's equivalent is `PGOCounterPromoter` in `InstrProfiling.cpp`.

use crate::marker::{Marker, Markers, may_leave};
use pgokit_llvm::build::{Builder, Phi};
use pgokit_llvm::{Analyses, Block, Instruction, Loop, LoopPass, Preserved, Value};
use std::collections::HashMap;

/// Each promoted counter costs a register, and an addition at each exit even if its count is zero.
/// Higher limits gain nothing on the benchmarks.
const MAX_COUNTERS: usize = 6;
const MAX_EXITS: usize = 3;
const MAX_BLOCKS: usize = 16;

pub struct PromoteCounters;

/// A counter increment inside the loop.
struct Step<'ir> {
    call: Instruction<'ir>,
    counter: Value<'ir>,
    step: Value<'ir>,
}

impl LoopPass for PromoteCounters {
    const NAME: &'static str = "pgokit-promote-counters";

    fn run<'ir>(&self, the_loop: Loop<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let Some(promotion) = Promotion::plan(the_loop) else { return Ok(Preserved::All) };
        promotion.counters.iter().for_each(|&counter| promotion.accumulate(counter));
        promotion.steps.iter().for_each(|step| analyses.remove_later(step.call));
        Ok(Preserved::Nothing)
    }
}

struct Promotion<'ir> {
    preheader: Block<'ir>,
    blocks: Vec<Block<'ir>>,
    /// Each exit block, with the instruction before which the counters are updated.
    exits: Vec<(Block<'ir>, Instruction<'ir>)>,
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

impl<'ir> Promotion<'ir> {
    fn plan(the_loop: Loop<'ir>) -> Option<Self> {
        let blocks: Vec<Block> = the_loop.blocks().take(MAX_BLOCKS + 1).collect();
        if blocks.len() > MAX_BLOCKS {
            return None;
        }
        let preheader = the_loop.preheader()?;
        let markers = Markers::of(preheader.module())?;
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
        let successors = blocks.iter().flat_map(|block| block.successors());
        let exits = distinct(successors.filter(|next| !blocks.contains(next)));
        if !(1..=MAX_COUNTERS).contains(&counters.len()) || !(1..=MAX_EXITS).contains(&exits.len())
        {
            return None;
        }
        let with_insertion_point = |exit: Block<'ir>| Some((exit, exit.first_insertion_point()?));
        let exits = exits.into_iter().map(with_insertion_point).collect::<Option<_>>()?;
        Some(Self { preheader, blocks, exits, steps, counters })
    }

    /// Gives every block a phi for the sum so far; later passes fold those that are not needed.
    fn accumulate(&self, counter: Value<'ir>) {
        let reached = self.blocks.iter().copied().chain(self.exits.iter().map(|&(exit, _)| exit));
        let sums: HashMap<Block, Phi> = reached.map(|block| (block, Phi::new(block))).collect();
        sums[&self.blocks[0]]
            .add(self.preheader, Builder::before(self.preheader.terminator()).word(0));
        for &block in &self.blocks {
            let mut sum = sums[&block].value();
            for step in &self.steps {
                if step.counter == counter && step.call.block() == block {
                    sum = Builder::before(step.call).add(sum, step.step);
                }
            }
            block.successors().for_each(|next| sums[&next].add(block, sum));
        }
        for &(exit, place) in &self.exits {
            Marker::Count { counter, step: sums[&exit].value() }.insert(&Builder::before(place));
        }
    }
}
