//! What `pgokit explain` knows of a module's IR.

use crate::section::Record;
use serde::{Deserialize, Deserializer, Serialize};

/// Names the file that the survey of a single IR file goes to.
pub const FILE_VARIABLE: &str = "PGOKIT_SURVEY_FILE";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    /// Stands for the counts of the profile that was applied.
    pub profile_id: u64,
    pub files: Vec<Vec<u8>>,
    pub functions: Vec<Function>,
    pub promotions: Vec<Promotion>,
    /// One for each function. The surveys of pgokit 0.1 end before this, and it passes over it, so
    /// both are one version.
    #[serde(deserialize_with = "if_there")]
    pub details: Vec<Details>,
}

/// The record's checksum has ruled out damage, so a failure means that the record has ended.
fn if_there<'de, D: Deserializer<'de>>(rest: D) -> Result<Vec<Details>, D::Error> {
    Ok(Vec::deserialize(rest).unwrap_or_default())
}

impl Record for Survey {
    const SECTION: &'static str = ".extra.pgokit.explain";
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
    /// As the IR has it: scaled, where LLVM would otherwise misjudge the function's blocks.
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

/// More about a [`Function`]. The lists go with its blocks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    pub counts: Option<Counts>,
    pub choices: Vec<Choice>,
    pub origins: Vec<Vec<Origin>>,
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::section::{decode, encode};

    /// A survey's fields in pgokit 0.1.
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Released(u64, Vec<Vec<u8>>, Vec<Function>, Vec<Promotion>);

    impl Record for Released {
        const SECTION: &'static str = Survey::SECTION;
        const VERSION: u32 = 1;
    }

    #[test]
    fn surveys_with_and_without_details_lie_side_by_side() {
        let old = Survey { profile_id: 7, files: vec![b"a.c".to_vec()], ..Survey::default() };
        let new = Survey { details: vec![Details::default()], ..old.clone() };
        let released = Released(7, old.files.clone(), Vec::new(), Vec::new());
        assert_eq!(decode(&[encode(&released), encode(&new)].concat()), Ok(vec![old, new]));
    }
}
