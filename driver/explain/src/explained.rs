//! The whole chain for one function: counts, weights, probabilities and order.

use crate::place::{Origin, Place};
use pgokit_protocol::explain_data::{Operand, Relation};
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Explained {
    pub name: String,
    /// As in the profile.
    pub symbol: String,
    pub place: Option<Place>,
    pub entry_count: Option<u64>,
    /// Whether the counts of its entry, blocks and branches were worked out, and not recorded.
    pub is_estimate: bool,
    /// Zero if it was inlined everywhere, or is only IR.
    pub code_bytes: u64,
    /// The IR's blocks, when the profile was applied.
    pub blocks: Vec<Block>,
    /// Those that have several successors.
    pub branches: Vec<Branch>,
    pub order: Option<Order>,
}

#[derive(Serialize)]
pub struct Block {
    pub name: String,
    pub count: u64,
    /// Runs for each entry of the function.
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
    pub decider: Decider,
}

/// What picks a branch's edge.
pub enum Decider {
    /// The first edge if all of the tests hold, or any of them.
    Tests {
        tests: Vec<Test>,
        needs_all: bool,
    },
    /// The first edge is the default, and each other has a value.
    Cases(Vec<Option<i64>>),
    /// The first edge if a call returns, and the second if it throws.
    Call,
    Goto,
    /// The program was built before surveys told.
    Unknown,
}

pub struct Test {
    pub left: Operand,
    /// Without one, the left operand is the outcome.
    pub comparison: Option<(Relation, Operand)>,
    pub place: Option<Place>,
}

#[derive(Serialize)]
pub struct Edge {
    pub to: u32,
    pub count: u64,
    /// Without one, the probability is LLVM's static guess.
    pub weight: Option<u32>,
    /// Over 2^31.
    pub probability: u32,
}

#[derive(Serialize)]
pub struct Order {
    /// Whether these are the program's machine blocks. If not, they are the IR's, in a simple order.
    pub is_real: bool,
    pub blocks: Vec<Placed>,
    /// How many branches are taken in this order, by the profile.
    pub taken: u64,
    /// The same if each block were followed by its likeliest successor.
    pub taken_in_our_placement: u64,
}

#[derive(Serialize)]
pub struct Placed {
    pub id: u64,
    pub address: Option<u64>,
    pub bytes: u64,
    pub count: u64,
    pub is_estimate: bool,
    pub place: Option<Place>,
    pub jumps: Vec<Jump>,
    /// Of its last instruction.
    #[serde(skip)]
    pub end_place: Option<Place>,
    /// In the order of its code.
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
    /// The slot of the likeliest successor, if the profile gave one.
    pub fn hot_slot(&self) -> Option<usize> {
        let most = self.edges.iter().filter_map(|edge| edge.weight).max()?;
        self.edges.iter().position(|edge| edge.weight == Some(most))
    }

    /// Each edge's part of the branch, in any unit.
    pub fn parts(&self) -> Vec<u64> {
        let is_counted = self.edges.iter().any(|edge| edge.weight.is_some() && edge.count > 0);
        let part = |edge: &Edge| if is_counted { edge.count } else { edge.probability.into() };
        self.edges.iter().map(part).collect()
    }
}

impl Order {
    /// The jumps that ran and do not fall through, each with the block that it leaves.
    pub fn taken_jumps(&self) -> impl Iterator<Item = (&Placed, &Jump)> {
        let jumps =
            self.blocks.iter().flat_map(|block| block.jumps.iter().map(move |jump| (block, jump)));
        jumps.filter(|(_, jump)| !jump.falls_through && jump.count > 0)
    }

    pub fn is_taken_estimated(&self) -> bool {
        self.taken_jumps().any(|(_, jump)| jump.is_estimate)
    }
}

impl Explained {
    /// How often its own code is entered, if other calls of it were inlined.
    pub fn entries_left_by_inlining(&self) -> Option<u64> {
        let order = self.order.as_ref().filter(|order| order.is_real)?;
        let entries = order.blocks.iter().find(|block| block.id == 0)?.count;
        (entries < self.entry_count?).then_some(entries)
    }

    /// Machine blocks have only numbers.
    pub fn name_in_order(&self, id: u64) -> String {
        let is_real = self.order.as_ref().is_some_and(|order| order.is_real);
        match self.blocks.get(id as usize) {
            Some(block) if !is_real => block.name.clone(),
            _ => format!("#{id}"),
        }
    }

    /// How often its blocks ran in all.
    pub fn heat(&self) -> f64 {
        // An empty `sum` is minus zero, whose bits would sort above all others.
        self.blocks.iter().fold(0.0, |sum, block| sum + block.count as f64)
    }

    pub fn branch_at(&self, block: u32) -> Option<&Branch> {
        let index = self.branches.binary_search_by_key(&block, |branch| branch.block).ok()?;
        Some(&self.branches[index])
    }
}
