//! Collects a module's explain data.

use crate::choice::choice;
use crate::files::Files;
use crate::recorded::RecordedCounts;
use pgokit_llvm::{Analyses, Block, Function, Instruction, Kind, Module};
use pgokit_protocol::explain_data::{self, BranchProbabilities, ExplainData, Origin, Promotion};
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
        recorded: &RecordedCounts<'ir>,
        analyses: &Analyses<'ir>,
    ) {
        let mut described = explain_data::Function {
            name: function.profile_name(),
            entry_count: function.entry_count(),
            location: self.files.locate(function.value().source_location()),
            blocks: Vec::new(),
            counts: None,
        };
        if with_blocks && let Some((blocks, cfg)) = pgokit_counter_plan::graph_of(function) {
            described.counts = recorded.counts(function, &blocks, &cfg);
            for id in cfg.blocks() {
                let (block, terminator) = (blocks[id], blocks[id].terminator());
                let origins =
                    if described.location.is_some() { self.origins(block) } else { Vec::new() };
                described.blocks.push(explain_data::Block {
                    name: block.name(),
                    successors: cfg.successors(id).map(|next| next.0).collect(),
                    odds: match (cfg.outgoing(id).len(), terminator.weights()) {
                        (0 | 1, _) => BranchProbabilities::Plain,
                        (count, weights) if weights.len() == count => {
                            BranchProbabilities::Weights(weights)
                        }
                        (count, _) => BranchProbabilities::Guessed(
                            (0..count).map(|slot| analyses.slot_probability(block, slot)).collect(),
                        ),
                    },
                    rarity: rarity(block),
                    location: self.files.locate(terminator.value().source_location()),
                    choice: choice(block, &mut self.files),
                    origins,
                });
            }
        }
        self.data.functions.push(described);
    }

    /// The distinct source lines of the block's instructions, sorted.
    fn origins(&mut self, block: Block) -> Vec<Origin> {
        // A phi has the line of its variable's first value, which may lie outside the loop.
        let code = block.instructions().filter(|instruction| instruction.kind() != Kind::Phi);
        let origins = code.filter_map(|instruction| {
            let location = self.files.locate(instruction.value().source_location())?;
            let own_line = instruction.own_line();
            (own_line > 0).then_some(Origin { own_line, file: location.file, line: location.line })
        });
        BTreeSet::from_iter(origins).into_iter().collect()
    }

    pub fn add_promotions(&mut self, module: Module) {
        for function in module.functions() {
            for branch in function.blocks().into_iter().map(Block::terminator) {
                if let Some((target, call)) = promoted_target(branch)
                    && let Ok(weights) = branch.weights().try_into()
                {
                    let location = self.files.locate(call.value().source_location());
                    let (caller, target) = (function.name(), target.name());
                    self.data.promotions.push(Promotion { caller, target, weights, location });
                }
            }
        }
    }
}

/// See [`explain_data::Block::rarity`]. This follows `getInitialEstimatedBlockWeight` in LLVM's
/// `BranchProbabilityInfo.cpp`.
fn rarity(block: Block) -> u8 {
    let calls = |attribute| {
        block.instructions().any(|it| it.kind() == Kind::Call && it.call_has_attribute(attribute))
    };
    if block.terminator().kind() == Kind::Unreachable {
        return if calls("noreturn") { 1 } else { 2 };
    }
    let is_pad = |it: Instruction| matches!(it.kind(), Kind::LandingPad | Kind::FuncletPad);
    u8::from(block.instructions().any(is_pad) || calls("cold"))
}

/// Recognizes the guard of a promoted indirect call: `branch` compares a pointer with a function,
/// and its first successor calls that function. Returns the function and the call.
fn promoted_target(branch: Instruction<'_>) -> Option<(Function<'_>, Instruction<'_>)> {
    let compare = branch.condition()?.as_instruction()?;
    if branch.kind() != Kind::Branch || !compare.relation()?.equal {
        return None;
    }
    let target = compare.operand(1)?.as_function()?;
    let direct_block = branch.block().successors().next()?;
    let call = direct_block.instructions().find(|call| call.called_function() == Some(target))?;
    Some((target, call))
}
