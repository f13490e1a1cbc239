//! Passes that describe annotated IR as plain data. They change no code.

#![forbid(unsafe_code)]

use pgokit_llvm::{
    Analyses, Block, Function, Instruction, Kind, Module, ModulePass, Preserved, SourcePlace,
};
use pgokit_protocol::section::{self, Record};
use pgokit_protocol::survey::{self, FILE_VARIABLE, Location, Odds, Promotion, Survey};
use std::collections::HashMap;

/// Keeps the weights in the object file as the profile gave them, before inlining mixes functions.
pub struct KeepWeights {
    pub profile_id: u64,
}

impl ModulePass for KeepWeights {
    const NAME: &'static str = "pgokit-keep-weights";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let mut surveyor = Surveyor::default();
        surveyor.survey.profile_id = self.profile_id;
        for function in module.functions().into_iter().filter(|function| !function.is_declaration())
        {
            surveyor.add_function(
                function,
                function.entry_count().is_some_and(|count| count > 0),
                analyses,
            );
        }
        module.append_unloaded(Survey::SECTION, &section::encode(&surveyor.survey));
        Ok(Preserved::All)
    }
}

/// Keeps what indirect-call promotion has just done.
pub struct KeepPromotions {
    pub profile_id: u64,
}

impl ModulePass for KeepPromotions {
    const NAME: &'static str = "pgokit-keep-promotions";

    fn run<'ir>(&self, module: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        let mut surveyor = Surveyor::default();
        surveyor.survey.profile_id = self.profile_id;
        surveyor.add_promotions(module);
        if !surveyor.survey.promotions.is_empty() {
            module.append_unloaded(Survey::SECTION, &section::encode(&surveyor.survey));
        }
        Ok(Preserved::All)
    }
}

/// Writes all of one IR file's survey to the file that [`FILE_VARIABLE`] names.
pub struct Describe;

impl ModulePass for Describe {
    const NAME: &'static str = "pgokit-describe";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let mut surveyor = Surveyor::default();
        module
            .functions()
            .into_iter()
            .filter(|function| !function.is_declaration())
            .for_each(|function| surveyor.add_function(function, true, analyses));
        surveyor.add_promotions(module);
        let path =
            std::env::var_os(FILE_VARIABLE).ok_or("this pass is for `pgokit explain FILE.ll`")?;
        std::fs::write(&path, section::encode(&surveyor.survey))
            .map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(Preserved::All)
    }
}

#[derive(Default)]
struct Surveyor {
    survey: Survey,
    file_numbers: HashMap<Vec<u8>, u32>,
}

impl Surveyor {
    fn locate(&mut self, place: Option<SourcePlace>) -> Option<Location> {
        let SourcePlace { file, line, column } = place?;
        let file = *self.file_numbers.entry(file).or_insert_with_key(|file| {
            self.survey.files.push(file.clone());
            self.survey.files.len() as u32 - 1
        });
        Some(Location { file, line, column })
    }

    fn add_function<'ir>(
        &mut self,
        function: Function<'ir>,
        with_blocks: bool,
        analyses: &Analyses<'ir>,
    ) {
        let location = self.locate(function.value().source_place());
        let mut described = survey::Function {
            name: function.profile_name(),
            entry_count: function.entry_count(),
            location,
            blocks: Vec::new(),
        };
        if let Some((blocks, cfg)) =
            with_blocks.then(|| pgokit_counter_plan::graph_of(function)).flatten()
        {
            for id in cfg.blocks() {
                let (block, terminator) = (blocks[id], blocks[id].terminator());
                let mut lines: Vec<u32> = location
                    .into_iter()
                    .flat_map(|_| block.instructions())
                    // A phi has the line of its variable's first value, which may lie outside the loop.
                    .filter(|instruction| instruction.kind() != Kind::Phi)
                    .map(Instruction::own_line)
                    .filter(|&line| line > 0)
                    .collect();
                lines.sort_unstable();
                lines.dedup();
                described.blocks.push(survey::Block {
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
                    location: self.locate(terminator.value().source_place()),
                    lines,
                });
            }
        }
        self.survey.functions.push(described);
    }

    fn add_promotions(&mut self, module: Module) {
        for function in module.functions() {
            for branch in function.blocks().into_iter().map(Block::terminator) {
                if let (Some((target, call)), &[hit, miss]) =
                    (promoted_target(branch), &branch.weights()[..])
                {
                    let location = self.locate(call.value().source_place());
                    self.survey.promotions.push(Promotion {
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
