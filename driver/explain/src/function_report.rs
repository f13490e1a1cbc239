//! Everything that is reported about one function: counts, branch weights, probabilities and block
//! order. The serialized field names are the keys of the `--json` output.

use crate::place::{Origin, Place};
use pgokit_protocol::explain_data::{Operand, Relation};
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct FunctionReport {
    pub name: String,
    /// The function's name in the profile.
    pub symbol: String,
    pub place: Option<Place>,
    pub entry_count: Option<u64>,
    /// Whether the counts of its entry, blocks and branches were inferred instead of recorded.
    pub is_estimate: bool,
    /// Zero if it was inlined into all its callers, or if the input is an IR file.
    pub code_bytes: u64,
    /// The IR blocks at the time when the profile was applied.
    pub blocks: Vec<Block>,
    /// The terminators of the blocks that have several successors, sorted by block.
    pub branches: Vec<Branch>,
    pub order: Option<Order>,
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
    #[serde(skip)]
    pub terminator: Terminator,
}

/// How a terminator chooses its successor.
pub enum Terminator {
    /// A conditional branch. It takes the first edge if all the predicates hold (`needs_all`), or
    /// else if any of them does.
    Conditional {
        predicates: Vec<Predicate>,
        needs_all: bool,
    },
    /// A `switch`. The first edge is the default, and each other edge has a case value.
    Switch(Vec<Option<i64>>),
    /// An `invoke`. It takes the first edge if the call returns, and the second if it throws.
    Invoke,
    Goto,
    /// The explain data does not describe the terminator.
    Unknown,
}

pub struct Predicate {
    pub left: Operand,
    /// If this is `None`, the left operand is itself the boolean.
    pub comparison: Option<(Relation, Operand)>,
    pub place: Option<Place>,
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

impl Branch {
    /// The index of the likeliest successor, if the branch has weights.
    pub fn hot_slot(&self) -> Option<usize> {
        let max = self.edges.iter().filter_map(|edge| edge.weight).max()?;
        self.edges.iter().position(|edge| edge.weight == Some(max))
    }

    /// The relative weight of each edge: its count, or its probability if there are no counts.
    pub fn edge_shares(&self) -> Vec<u64> {
        let is_counted = self.edges.iter().any(|edge| edge.weight.is_some() && edge.count > 0);
        let share = |edge: &Edge| if is_counted { edge.count } else { edge.probability.into() };
        self.edges.iter().map(share).collect()
    }
}

impl Order {
    /// The jumps that ran and do not fall through, each with the block that it leaves.
    pub fn taken_jumps(&self) -> impl Iterator<Item = (&OrderedBlock, &Jump)> {
        let jumps =
            self.blocks.iter().flat_map(|block| block.jumps.iter().map(move |jump| (block, jump)));
        jumps.filter(|(_, jump)| !jump.falls_through && jump.count > 0)
    }

    pub fn is_taken_estimated(&self) -> bool {
        self.taken_jumps().any(|(_, jump)| jump.is_estimate)
    }
}

impl FunctionReport {
    /// The entry count of the out-of-line copy, if inlining made it lower than the function's.
    pub fn out_of_line_entry_count(&self) -> Option<u64> {
        let order = self.order.as_ref().filter(|order| order.is_real)?;
        let entries = order.blocks.iter().find(|block| block.id == 0)?.count;
        (entries < self.entry_count?).then_some(entries)
    }

    /// The display name of a block in `order`. Machine blocks have only numbers.
    pub fn name_in_order(&self, id: u64) -> String {
        let is_real = self.order.as_ref().is_some_and(|order| order.is_real);
        match self.blocks.get(id as usize) {
            Some(block) if !is_real => block.name.clone(),
            _ => format!("#{id}"),
        }
    }

    /// The sum of its block counts, which is the measure of how hot it is.
    pub fn total_count(&self) -> f64 {
        // `sum` returns -0.0 when there are no blocks, and its bits would sort above all others.
        self.blocks.iter().fold(0.0, |sum, block| sum + block.count as f64)
    }

    pub fn branch_at(&self, block: u32) -> Option<&Branch> {
        let index = self.branches.binary_search_by_key(&block, |branch| branch.block).ok()?;
        Some(&self.branches[index])
    }
}
