//! The description of a module's annotated IR that the plugin writes for `pgokit explain`.

use crate::section::Payload;
use pgokit_objfile::names;
use serde::{Deserialize, Serialize};

/// Names the output file, when the plugin is to describe a single IR file.
pub const FILE_VARIABLE: &str = "PGOKIT_EXPLAIN_DATA_FILE";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExplainData {
    /// A hash of the counts of the profile that was applied.
    pub profile_id: u64,
    pub files: Vec<Vec<u8>>,
    pub functions: Vec<Function>,
    pub promotions: Vec<Promotion>,
}

impl Payload for ExplainData {
    const SECTION: &'static str = names::EXPLAIN;
    const VERSION: u32 = 2;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    /// An index into the files.
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// The function's name as a profile spells it.
    pub name: Vec<u8>,
    /// The entry count in the IR. It may have been scaled so that the block counts which LLVM
    /// derives from it match the profile.
    pub entry_count: Option<u64>,
    pub location: Option<Location>,
    /// In data that is embedded in an object file, this is empty for a function that never ran.
    pub blocks: Vec<Block>,
    pub counts: Option<Counts>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// Empty for an unnamed block.
    pub name: Vec<u8>,
    pub successors: Vec<u32>,
    pub odds: BranchProbabilities,
    /// How often LLVM expects it to run: normally (0), rarely (1) or never (2).
    pub rarity: u8,
    /// The location of its terminator.
    pub location: Option<Location>,
    pub choice: Choice,
    /// The source lines of its instructions, sorted by [`Origin::own_line`].
    pub origins: Vec<Origin>,
}

/// Where the probabilities of a block's successors come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum BranchProbabilities {
    /// It has at most one successor.
    Plain,
    Weights(Vec<u32>),
    /// LLVM's static probabilities, as numerators over 2^31.
    Guessed(Vec<u32>),
}

/// An indirect call that now tests for one target and calls it directly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Promotion {
    pub caller: Vec<u8>,
    pub target: Vec<u8>,
    /// The branch weights of the direct call and of the remaining indirect call.
    pub weights: [u32; 2],
    pub location: Option<Location>,
}

/// What the profile holds for a function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub blocks: Vec<u64>,
    /// The counts of each block's outgoing edges in successor order, one block after another.
    pub edges: Vec<u64>,
    /// Whether they were inferred by stale profile matching, or summed from several records.
    pub are_inferred: bool,
}

/// A source line that some of a block's instructions come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    /// The line within the enclosing function. For inlined code, that is the line of the call.
    pub own_line: u32,
    /// An index into the files.
    pub file: u32,
    pub line: u32,
}

/// How a block's terminator selects a successor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Choice {
    /// The block has at most one successor.
    None,
    /// A conditional branch. It takes the first successor if all of the tests hold (`needs_all`),
    /// or else if any of them does.
    Tests { tests: Vec<Test>, needs_all: bool },
    /// A switch on an integer of `bits` bits. The first successor is the default, and `values` has
    /// the case value of each other one.
    Cases { values: Vec<Option<i64>>, bits: u32 },
    /// An `invoke`. It takes the first successor if the call returns, and the second if it throws.
    Call,
    /// A computed `goto`, or `asm goto`.
    Goto,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Test {
    pub left: Operand,
    /// Without a comparison, the left operand is itself the boolean condition.
    pub comparison: Option<(Relation, Operand)>,
    pub location: Option<Location>,
}

/// A comparison predicate, as the set of orderings for which it is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relation {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Operand {
    Number(i64),
    /// Such as a null pointer.
    OtherConstant,
    /// The result of the function with this symbol.
    Call(Vec<u8>),
    Other,
}
