//! Collects a module's explain data.

use crate::choice::choice;
use crate::files::Files;
use crate::recorded::Recorded;
use pgokit_llvm::{Analyses, Block, Function, Instruction, Kind, Module};
use pgokit_protocol::explain_data::{self, ExplainData, Odds, Origin, Promotion};
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Collector {
    data: ExplainData,
    files: Files,
}

impl Collector {
    pub fn finish(self, profile_id: u64) -> ExplainData {
        ExplainData { profile_id, files: self.files.into_paths(), ..self.data }
    }

    pub fn add_function<'ir>(
        &mut self,
        function: Function<'ir>,
        with_blocks: bool,
        recorded: &Recorded<'ir>,
        analyses: &Analyses<'ir>,
    ) {
        let mut described = explain_data::Function {
            name: function.profile_name(),
            entry_count: function.entry_count(),
            location: self.files.locate(function.value().source_place()),
            blocks: Vec::new(),
            counts: None,
        };
        if let Some((blocks, cfg)) =
            with_blocks.then(|| pgokit_counter_plan::graph_of(function)).flatten()
        {
            described.counts = recorded.counts(function, &blocks, &cfg);
            for id in cfg.blocks() {
                let (block, terminator) = (blocks[id], blocks[id].terminator());
                let origins =
                    if described.location.is_some() { self.origins(block) } else { Vec::new() };
                described.blocks.push(explain_data::Block {
                    name: block.name(),
                    successors: cfg.successors(id).map(|next| next.0).collect(),
                    odds: match (cfg.outgoing(id).len(), terminator.weights()) {
                        (0 | 1, _) => Odds::Plain,
                        (count, weights) if weights.len() == count => Odds::Weights(weights),
                        (count, _) => Odds::Guessed(
                            (0..count).map(|slot| analyses.slot_probability(block, slot)).collect(),
                        ),
                    },
                    rarity: rarity(block),
                    location: self.files.locate(terminator.value().source_place()),
                    choice: choice(block, &mut self.files),
                    origins,
                });
            }
        }
        self.data.functions.push(described);
    }

    /// Sorted by the function's own lines.
    fn origins(&mut self, block: Block) -> Vec<Origin> {
        let origins: BTreeSet<Origin> = block
            .instructions()
            // A phi has the line of its variable's first value, which may lie outside the loop.
            .filter(|instruction| instruction.kind() != Kind::Phi)
            .filter_map(|instruction| {
                let place = self.files.locate(instruction.value().source_place())?;
                let own_line = instruction.own_line();
                (own_line > 0).then_some(Origin { own_line, file: place.file, line: place.line })
            })
            .collect();
        origins.into_iter().collect()
    }

    pub fn add_promotions(&mut self, module: Module) {
        for function in module.functions() {
            for branch in function.blocks().into_iter().map(Block::terminator) {
                if let (Some((target, call)), &[hit, miss]) =
                    (promoted_target(branch), &branch.weights()[..])
                {
                    let location = self.files.locate(call.value().source_place());
                    self.data.promotions.push(Promotion {
                        caller: function.name(),
                        target: target.name(),
                        weights: [hit, miss],
                        location,
                    });
                }
            }
        }
    }
}

fn rarity(block: Block) -> u8 {
    let calls = |attribute| {
        block
            .instructions()
            .any(|call| call.kind() == Kind::Call && call.call_has_attribute(attribute))
    };
    if block.terminator().kind() == Kind::Unreachable {
        return if calls("noreturn") { 1 } else { 2 };
    }
    u8::from(
        block.instructions().any(|pad| matches!(pad.kind(), Kind::LandingPad | Kind::FuncletPad))
            || calls("cold"),
    )
}

/// The function that `branch` compares a pointer with, and its call on the side where they are equal.
fn promoted_target(branch: Instruction<'_>) -> Option<(Function<'_>, Instruction<'_>)> {
    let compare = branch.condition().filter(|_| branch.kind() == Kind::Branch)?.as_instruction()?;
    let target = compare
        .relation()
        .filter(|relation| relation.equal)
        .and(compare.operand(1))?
        .as_function()?;
    let call = branch
        .block()
        .successors()
        .next()?
        .instructions()
        .find(|call| call.called_function() == Some(target))?;
    Some((target, call))
}
