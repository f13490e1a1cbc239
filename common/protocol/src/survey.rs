//! What `pgokit explain` knows of a module's IR.

use crate::section::Record;
use serde::{Deserialize, Serialize};

/// Names the file that the survey of a single IR file goes to.
pub const FILE_VARIABLE: &str = "PGOKIT_SURVEY_FILE";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    /// Stands for the counts of the profile that was applied.
    pub profile_id: u64,
    pub files: Vec<Vec<u8>>,
    pub functions: Vec<Function>,
    pub promotions: Vec<Promotion>,
}

impl Record for Survey {
    const SECTION: &'static str = ".pgokit.explain";
    const VERSION: u32 = 1;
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
    pub entry_count: Option<u64>,
    pub location: Option<Location>,
    /// In a program, empty for a function that never ran.
    pub blocks: Vec<Block>,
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
    /// The lines of the function's own file that it has code of.
    pub lines: Vec<u32>,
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
