//! Collects a module's explain data.

use crate::body::{describe_blocks, signature_hash};
use crate::recorded::RecordedCounts;
use crate::sources::Survivors;
use crate::tables::Sites;
use pgokit_llvm::{Analyses, Block, Function, Instruction, Kind, Linkage, Module};
use pgokit_protocol::explain_data::{
    self, Annotation, Body, BranchProbabilities, ExplainData, Promotion,
};
use std::collections::HashSet;

pub struct Collector<'ir> {
    module: Module<'ir>,
    data: ExplainData,
    sites: Sites<'ir>,
    survivors: Survivors<'ir>,
    /// The symbols of the functions whose blocks were described.
    described: HashSet<Vec<u8>>,
}

impl<'ir> Collector<'ir> {
    pub fn new(module: Module<'ir>, mut survivors: Survivors<'ir>) -> Self {
        let sites = Sites::new(survivors.take_tables());
        Self { module, data: ExplainData::default(), sites, survivors, described: HashSet::new() }
    }

    pub fn finish(self) -> ExplainData {
        let blocks = self.data.functions.iter().flat_map(|function| &function.body.blocks);
        let marks = blocks.flat_map(|block| &block.steps).flat_map(|step| &step.marks);
        let (used, tables) = (marks.map(|mark| mark.source).collect(), self.sites.tables);
        ExplainData {
            source_name: self.module.source_name(),
            sources: self.survivors.into_functions(self.module, &tables, used, &self.described),
            texts: tables.texts,
            subprograms: tables.subprograms,
            ..self.data
        }
    }

    pub fn add_function(
        &mut self,
        function: Function<'ir>,
        with_blocks: bool,
        recorded: &RecordedCounts<'ir>,
        analyses: &Analyses<'ir>,
    ) {
        let mut described = explain_data::Function {
            name: function.profile_name(),
            entry_count: function.entry_count(),
            signature: None,
            is_coroutine: function.has_attribute("presplitcoroutine"),
            body: Body { subprogram: self.sites.subprogram_of(function), ..Body::default() },
            annotations: Vec::new(),
            counts: None,
        };
        if with_blocks && let Some((blocks, cfg)) = pgokit_counter_plan::graph_of(function) {
            // Another module may take the address of a function that is not local.
            if function.linkage() != Linkage::Local || function.address_is_taken() {
                described.signature = Some(signature_hash(&function.signature()));
            }
            described.counts = recorded.counts(function, &blocks, &cfg);
            described.annotations = blocks.iter().map(|&it| annotation(it, analyses)).collect();
            described.body.blocks = describe_blocks(function, &mut self.sites, |code, _, sites| {
                self.survivors.mark(code, sites)
            });
            described.body.sites = self.sites.take();
            self.described.insert(function.name());
        }
        self.data.functions.push(described);
    }

    pub fn add_promotions(&mut self) {
        for function in self.module.functions() {
            for branch in function.blocks().into_iter().map(Block::terminator) {
                if let Some((target, call)) = promoted_target(branch)
                    && let Ok(weights) = branch.weights().try_into()
                {
                    let location = call.debug_location().map(|at| self.sites.location(at));
                    let (caller, target) = (function.name(), target.name());
                    self.data.promotions.push(Promotion { caller, target, weights, location });
                }
            }
        }
    }
}

fn annotation<'ir>(block: Block<'ir>, analyses: &Analyses<'ir>) -> Annotation {
    let odds = match (block.successors().len(), block.terminator().weights()) {
        (0 | 1, _) => BranchProbabilities::Plain,
        (count, weights) if weights.len() == count => BranchProbabilities::Weights(weights),
        (count, _) => BranchProbabilities::Guessed(
            (0..count).map(|slot| analyses.slot_probability(block, slot)).collect(),
        ),
    };
    Annotation { name: block.name(), odds, rarity: rarity(block) }
}

/// See [`Annotation::rarity`]. This follows `getInitialEstimatedBlockWeight` in LLVM's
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
