//! Remembers each function as the front end emitted it, and finds its instructions again when the
//! profile is applied.
//!
//! Every instruction gets a tag, in metadata of a kind that LLVM does not know. No pass looks at
//! such metadata, so the code stays the same. The inliner copies it, and a pass must drop it from
//! an instruction that it speculates or merges with another. So an instruction that still has its
//! tag runs only if the source's did. The tags are removed when the profile has been applied.

use crate::body::{describe_blocks, is_call};
use crate::cleanups::Cleanups;
use crate::tables::{Sites, Tables};
use crate::variants::Variables;
use pgokit_llvm::{DebugLocation, Function, Instruction, Kind, Linkage, Metadata, Module};
use pgokit_protocol::explain_data::{
    Body, Choice, Condition, Mark, Operand, Role, SourceFunction, Text,
};
use std::collections::{HashMap, HashSet};

const TAG_KIND: &str = "pgokit.source";
/// clang's function that runs the static initializers of a file.
const INITIALIZER_PREFIX: &[u8] = b"_GLOBAL__sub_I_";

/// Where an instruction was in its source function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Tag {
    source: u32,
    step: u32,
    /// The length of its inline stack, which rustc's own inlining can make longer than one.
    depth: usize,
    /// For a value that a branch tests: the step of that branch, and whether the value is a
    /// comparison that holds for equal operands. Inverting a comparison flips that.
    tested: Option<(u32, bool)>,
}

/// The functions of a module before any optimization.
#[derive(Default)]
pub struct Sources {
    tables: Tables,
    functions: Vec<SourceFunction>,
    tags: Vec<Tag>,
}

fn inline_stack(instruction: Instruction<'_>) -> impl Iterator<Item = DebugLocation<'_>> {
    std::iter::successors(instruction.debug_location(), |at| at.inlined_at())
}

fn holds_for_equal(instruction: Instruction) -> bool {
    instruction.relation().is_some_and(|relation| relation.equal)
}

impl Sources {
    /// Describes the module's functions, and tags their instructions. Without debug information,
    /// inlined copies could not be told apart later, so nothing is done.
    pub fn remember(module: Module) -> Self {
        if module.definitions().into_iter().all(|function| function.subprogram().is_none()) {
            return Self::default();
        }
        let (mut sites, mut functions, mut tags) =
            (Sites::new(Tables::default()), Vec::new(), Vec::new());
        for (source, function) in (0..).zip(module.definitions()) {
            functions.push(remember_function(function, source, &mut sites, &mut tags));
        }
        Self { tables: sites.tables, functions, tags }
    }
}

fn remember_function<'ir>(
    function: Function<'ir>,
    source: u32,
    sites: &mut Sites<'ir>,
    tags: &mut Vec<Tag>,
) -> SourceFunction {
    let (cleanups, variables) = (Cleanups::of(function), Variables::of(function));
    let mut tagged: HashMap<Instruction, Tag> = HashMap::new();
    let mut blocks = describe_blocks(function, sites, |instruction, step, _| {
        if !cleanups.owns(instruction) {
            let depth = inline_stack(instruction).count();
            tagged.insert(instruction, Tag { source, step, depth, tested: None });
        }
        if instruction.kind() == Kind::Branch
            && let Some(condition) = instruction.condition().and_then(|it| it.as_instruction())
            && let Some(tag) = tagged.get_mut(&condition)
        {
            tag.tested = Some((step, holds_for_equal(condition)));
        }
        None
    });
    for instruction in function.instructions() {
        let Some(&tag) = tagged.get(&instruction) else { continue };
        if tags.last() != Some(&tag) {
            tags.push(tag);
        }
        instruction.set_metadata(TAG_KIND, &Metadata::I32(tags.len() as u32 - 1));
    }
    cleanups.redirect(function, &mut blocks);
    for (block, described) in function.blocks().into_iter().zip(&mut blocks) {
        if let Choice::Tests { tests, .. } = &described.choice
            && let [test] = &tests[..]
            && let (Operand::Number(value), None) = (test.left, test.comparison)
        {
            described.successors = vec![described.successors[usize::from(value == 0)]];
            described.choice = Choice::None;
        }
        variables.name_variants(block, &mut described.choice, &mut sites.tables);
    }
    let variable_sites = variables.inlined.iter().filter_map(|&at| sites.site(Some(at))).collect();
    SourceFunction {
        symbol: sites.tables.text(function.name()),
        is_local: function.linkage() == Linkage::Local,
        is_evaluated: false,
        body: Body { subprogram: sites.subprogram_of(function), sites: sites.take(), blocks },
        variable_sites,
    }
}

/// The instructions that have kept their tags through the early optimizations.
#[derive(Default)]
pub struct Survivors<'ir> {
    sources: Sources,
    tags: HashMap<Instruction<'ir>, Tag>,
}

impl<'ir> Survivors<'ir> {
    /// Reads the tags, and removes them from the module.
    pub fn of(module: Module<'ir>, sources: Sources) -> Self {
        if sources.tags.is_empty() {
            return Self::default();
        }
        let mut tags = HashMap::new();
        for instruction in module.definitions().into_iter().flat_map(Function::instructions) {
            if let Some(index) = instruction.attached_number(TAG_KIND) {
                instruction.remove_metadata(TAG_KIND);
                tags.extend(sources.tags.get(index as usize).map(|&tag| (instruction, tag)));
            }
        }
        Self { sources, tags }
    }

    pub fn take_tables(&mut self) -> Tables {
        std::mem::take(&mut self.sources.tables)
    }

    pub fn mark(&self, instruction: Instruction<'ir>, sites: &mut Sites<'ir>) -> Option<Mark> {
        let tag = self.tags.get(&instruction)?;
        let is_terminator = instruction == instruction.block().terminator();
        let role = match instruction.block().successors().len() {
            _ if is_call(instruction) => Role::Call,
            0 | 1 if is_terminator => return None,
            _ if is_terminator => Role::Branch(self.condition(instruction, tag)),
            _ if instruction.has_side_effects() => Role::Effect,
            _ => Role::Value,
        };
        let inlined_at = sites.site(inline_stack(instruction).nth(tag.depth));
        Some(Mark { source: tag.source, step: tag.step, inlined_at, role })
    }

    /// LLVM changes an instruction in place only if its value stays the same, or is inverted along
    /// with the branch that tests it.
    fn condition(&self, branch: Instruction<'ir>, of_branch: &Tag) -> Condition {
        let is_inverted = || {
            let condition = branch.condition()?.as_instruction()?;
            let tag = self.tags.get(&condition)?;
            let (step, held_for_equal) = tag.tested?;
            let is_own = (tag.source, step) == (of_branch.source, of_branch.step)
                && inline_stack(condition).nth(tag.depth)
                    == inline_stack(branch).nth(of_branch.depth);
            is_own.then(|| holds_for_equal(condition) != held_for_equal)
        };
        match is_inverted() {
            Some(false) => Condition::Same,
            Some(true) => Condition::Inverted,
            None => Condition::Replaced,
        }
    }

    /// The source functions. Those that can have no code in `used` lose their bodies, which are
    /// most of the data.
    pub fn into_functions(
        self,
        module: Module,
        tables: &Tables,
        mut used: Vec<u32>,
        ran: &HashSet<Vec<u8>>,
    ) -> Vec<SourceFunction> {
        let mut functions = self.sources.functions;
        let by_symbol: HashMap<Text, u32> = functions.iter().map(|it| it.symbol).zip(0..).collect();
        let defined =
            HashSet::<Vec<u8>>::from_iter(module.definitions().into_iter().map(Function::name));
        for (index, function) in (0..).zip(&mut functions) {
            let symbol = &tables.texts[function.symbol.0 as usize];
            function.is_evaluated =
                symbol.starts_with(INITIALIZER_PREFIX) && !defined.contains(symbol);
            if function.is_evaluated || ran.contains(symbol) {
                used.push(index);
            }
        }
        let mut is_needed = vec![false; functions.len()];
        while let Some(index) = used.pop() {
            if !std::mem::replace(&mut is_needed[index as usize], true) {
                let steps = functions[index as usize].body.blocks.iter().flat_map(|it| &it.steps);
                used.extend(steps.filter_map(|step| by_symbol.get(&step.call.as_ref()?.callee?)));
            }
        }
        for (function, is_needed) in functions.iter_mut().zip(is_needed) {
            if !is_needed {
                (function.body, function.variable_sites) = Default::default();
            }
        }
        functions
    }
}
