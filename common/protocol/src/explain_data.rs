//! What `pgokit explain` knows of a module's IR.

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
    /// As in a profile.
    pub name: Vec<u8>,
    /// As the IR has it: scaled, where LLVM would otherwise misjudge the function's blocks.
    pub entry_count: Option<u64>,
    pub location: Option<Location>,
    /// In a program, empty for a function that never ran.
    pub blocks: Vec<Block>,
    pub counts: Option<Counts>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// Empty where the IR gives it only a number.
    pub name: Vec<u8>,
    pub successors: Vec<u32>,
    pub odds: Odds,
    /// Whether it is expected to run rarely (1) or never (2).
    pub rarity: u8,
    /// Of its terminator.
    pub location: Option<Location>,
    pub choice: Choice,
    /// Sorted by the function's own lines.
    pub origins: Vec<Origin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Odds {
    /// It has at most one successor.
    Plain,
    Weights(Vec<u32>),
    /// LLVM's static probabilities, over 2^31.
    Guessed(Vec<u32>),
}

/// An indirect call that now tests for one target and calls it directly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Promotion {
    pub caller: Vec<u8>,
    pub target: Vec<u8>,
    /// For this target, and for all others.
    pub weights: [u32; 2],
    pub location: Option<Location>,
}

/// What the profile holds for a function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub blocks: Vec<u64>,
    /// Block by block, in the order of their successors.
    pub edges: Vec<u64>,
    /// Whether they were worked out from those of other code, as after an edit.
    pub are_inferred: bool,
}

/// Where some of a block's code was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    /// The function's line that it belongs to: for inlined code, that of the call.
    pub own_line: u32,
    /// An index into the files.
    pub file: u32,
    pub line: u32,
}

/// How a block picks its successor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Choice {
    /// It has at most one.
    None,
    /// The first if all of the tests hold, or any of them.
    Tests { tests: Vec<Test>, needs_all: bool },
    /// The first is the default, and each other has a value of this many bits.
    Cases { values: Vec<Option<i64>>, bits: u32 },
    /// The first if a call returns, and the second if it throws.
    Call,
    /// A computed `goto`, or `asm goto`.
    Goto,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Test {
    pub left: Operand,
    /// Without one, the left operand is the outcome.
    pub comparison: Option<(Relation, Operand)>,
    pub location: Option<Location>,
}

/// The outcomes for which a comparison holds.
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
