//! Everything that is reported about one function: counts, branch weights, probabilities and block
//! order. The serialized field names are the keys of the `--json` output.

use crate::copies::CopyKind;
use crate::place::{Line, Origin, Place};
use crate::tally::Tally;
use serde::Serialize;
use std::sync::Arc;

#[derive(Default, Serialize)]
pub struct FunctionReport {
    pub name: String,
    /// The function's name in the profile.
    pub symbol: String,
    pub place: Option<Place>,
    /// Whether it is in the standard library.
    pub is_library: bool,
    pub copy: Option<CopyOf>,
    /// How often it was called, including the calls that were inlined.
    pub calls: Tally,
    /// How many of the counted IR blocks were its own. This is the measure of how hot it is.
    #[serde(skip)]
    pub work: f64,
    pub source: Source,
    /// How often it was entered by the calls that were left when the profile was applied.
    pub entry_count: Option<u64>,
    /// Whether the counts of its entry, blocks and branches were inferred instead of recorded, or
    /// may be off because a call did not return.
    pub is_estimate: bool,
    /// Zero if it was inlined into all its callers, or if the input is an IR file.
    pub code_bytes: u64,
    /// The IR blocks at the time when the profile was applied.
    pub blocks: Vec<Block>,
    /// The terminators of the blocks that have several successors, sorted by block.
    pub branches: Vec<Branch>,
    pub order: Option<Order>,
}

#[derive(Clone, Serialize)]
pub struct CopyOf {
    pub kind: CopyKind,
    /// The symbol of the function whose `source` has the counts of this copy too.
    pub original: Option<String>,
}

/// A function as it was written, with the counts of all its copies in the program. Without debug
/// information, these are its IR blocks.
#[derive(Default, Serialize)]
pub struct Source {
    /// Those that have code, sorted.
    pub lines: Vec<SourceLine>,
    /// The entry comes first.
    pub blocks: Vec<SourceBlock>,
}

#[derive(Serialize)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub line: u32,
    /// `None` if its code does not tell how often it ran, as for a closing brace.
    #[serde(flatten)]
    pub count: Option<Tally>,
}

#[derive(Default, Serialize)]
pub struct SourceBlock {
    /// What to call it if it has no place.
    #[serde(skip)]
    pub name: String,
    /// That of its condition, or else of its first code.
    pub place: Option<Place>,
    #[serde(flatten)]
    pub count: Tally,
    pub condition: String,
    pub sides: Vec<Side>,
    /// The line of its first code.
    #[serde(skip)]
    pub first_line: Option<Line>,
    /// Sorted.
    #[serde(skip)]
    pub lines: Vec<Line>,
}

/// An edge between source blocks.
#[derive(Serialize)]
pub struct Side {
    /// Such as `true`, `case 3` or `Some`. It may be empty.
    pub name: String,
    pub to: usize,
    #[serde(flatten)]
    pub count: Tally,
    /// LLVM's probability, for a branch without counts.
    #[serde(skip)]
    pub guess: u64,
}

#[derive(Serialize)]
pub struct Block {
    pub name: String,
    pub count: u64,
    /// Executions per call of the function.
    pub frequency: f64,
    pub successors: Vec<u32>,
    pub lines: Vec<u32>,
    #[serde(skip)]
    pub origins: Vec<Origin>,
}

#[derive(Serialize)]
pub struct Branch {
    pub block: u32,
    pub place: Option<Place>,
    pub count: u64,
    pub edges: Vec<Edge>,
}

#[derive(Serialize)]
pub struct Edge {
    pub to: u32,
    pub count: u64,
    /// If this is `None`, the probability comes from LLVM's static heuristics.
    pub weight: Option<u32>,
    /// A fraction of 2^31.
    pub probability: u32,
}

#[derive(Serialize)]
pub struct Order {
    /// Whether these are the executable's machine blocks. Otherwise they are IR blocks, in the
    /// order that our own model of block placement gives.
    pub is_real: bool,
    pub blocks: Vec<OrderedBlock>,
    /// The number of taken branches with this order, according to the profile.
    pub taken: u64,
    /// The same if each block were followed by its likeliest successor.
    pub taken_in_our_placement: u64,
}

#[derive(Serialize)]
pub struct OrderedBlock {
    pub id: u64,
    pub address: Option<u64>,
    pub bytes: u64,
    pub count: u64,
    pub is_estimate: bool,
    pub place: Option<Place>,
    pub jumps: Vec<Jump>,
    /// Whether it has no line and leads to an indirect jump, as the code does that the instructions
    /// of an interpreter share.
    pub is_shared_dispatch: bool,
    /// A conditional jump to another function.
    pub tail_call: Option<TailCall>,
    /// The source location of its last instruction.
    #[serde(skip)]
    pub end_place: Option<Place>,
    /// In address order.
    #[serde(skip)]
    pub origins: Vec<Origin>,
}

#[derive(Serialize)]
pub struct Jump {
    pub to: u64,
    pub count: u64,
    pub is_estimate: bool,
    pub probability: u32,
    pub falls_through: bool,
}

#[derive(Clone, Copy, Serialize)]
pub struct TailCall {
    pub count: u64,
    pub is_estimate: bool,
}

/// A jump that ran and does not fall through.
pub struct TakenJump<'a> {
    pub from: &'a OrderedBlock,
    /// `None` for a conditional tail call.
    pub to: Option<u64>,
    pub count: u64,
    pub is_estimate: bool,
}

impl Source {
    pub fn mark_as_approximate(&mut self) {
        let lines = self.lines.iter_mut().filter_map(|line| line.count.as_mut());
        lines.for_each(|count| count.is_approximate = true);
        for block in &mut self.blocks {
            block.count.is_approximate = true;
            block.sides.iter_mut().for_each(|side| side.count.is_approximate = true);
        }
    }
}

impl SourceLine {
    pub fn whole_line(&self) -> Line {
        Line { file: self.file.clone(), number: self.line }
    }
}

impl Branch {
    /// The index of the likeliest successor, if the branch has weights.
    pub fn hot_slot(&self) -> Option<usize> {
        let max = self.edges.iter().filter_map(|edge| edge.weight).max()?;
        self.edges.iter().position(|edge| edge.weight == Some(max))
    }
}

impl Order {
    pub fn taken_jumps(&self) -> impl Iterator<Item = TakenJump<'_>> {
        let jumps = self.blocks.iter().flat_map(|from| {
            let within = from.jumps.iter().filter(|jump| !jump.falls_through);
            let within = within.map(|jump| (Some(jump.to), jump.count, jump.is_estimate));
            let all = within.chain(from.tail_call.map(|call| (None, call.count, call.is_estimate)));
            all.map(move |(to, count, is_estimate)| TakenJump { from, to, count, is_estimate })
        });
        jumps.filter(|jump| jump.count > 0)
    }

    pub fn is_taken_estimated(&self) -> bool {
        self.taken_jumps().any(|jump| jump.is_estimate)
    }
}

impl FunctionReport {
    /// The entry count of the out-of-line copy, if inlining made it lower than the function's.
    pub fn out_of_line_entry_count(&self) -> Option<u64> {
        let order = self.order.as_ref().filter(|order| order.is_real)?;
        let entries = order.blocks.iter().find(|block| block.id == 0)?.count;
        (self.copy.is_none() && entries < self.entry_count?.max(self.calls.least))
            .then_some(entries)
    }

    /// The display name of a block in `order`. Machine blocks have only numbers.
    pub fn name_in_order(&self, id: u64) -> String {
        let is_real = self.order.as_ref().is_some_and(|order| order.is_real);
        match self.blocks.get(id as usize) {
            Some(block) if !is_real => block.name.clone(),
            _ => format!("#{id}"),
        }
    }

    pub fn branch_at(&self, block: u32) -> Option<&Branch> {
        let index = self.branches.binary_search_by_key(&block, |branch| branch.block).ok()?;
        Some(&self.branches[index])
    }
}
