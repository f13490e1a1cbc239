//! The description of a module that the plugin writes for `pgokit explain`.
//!
//! A profile counts the IR after LLVM has simplified it and inlined small functions. So a function
//! is described twice: as the front end emitted it (a [`SourceFunction`]), and as the profile found
//! it (a [`Function`]). [`Mark`]s tell which code of the first is still there in the second.

use crate::section::Payload;
use pgokit_objfile::names;
use serde::{Deserialize, Serialize};

/// Names the output file, when the plugin is to describe a single IR file.
pub const FILE_VARIABLE: &str = "PGOKIT_EXPLAIN_DATA_FILE";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExplainData {
    /// The path that starts the profile names of its local functions.
    pub source_name: Vec<u8>,
    /// Paths, symbols and names. Each [`Text`] is an index into them.
    pub texts: Vec<Vec<u8>>,
    pub subprograms: Vec<Subprogram>,
    pub functions: Vec<Function>,
    /// Empty without debug information. Only the functions that ran, or may have been inlined into
    /// one that did, have blocks.
    pub sources: Vec<SourceFunction>,
    pub promotions: Vec<Promotion>,
}

impl Payload for ExplainData {
    const SECTION: &'static str = names::EXPLAIN;
    const VERSION: u32 = 3;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Text(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub file: Text,
    /// Zero for code that belongs to no line.
    pub line: u32,
    pub column: u32,
}

/// What debug information says about a function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subprogram {
    pub symbol: Text,
    /// Without scopes, and with any generic arguments.
    pub name: Text,
    pub location: Location,
}

/// A debug location with its inline stack, as in LLVM's `DILocation`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// An index into [`ExplainData::subprograms`].
    pub subprogram: u32,
    pub location: Location,
    /// The call that this code was inlined at. It precedes this site in [`Body::sites`].
    pub inlined_at: Option<SiteId>,
}

/// An index into [`Body::sites`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SiteId(pub u32);

/// The control flow, calls and debug locations of a function.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Body {
    /// An index into [`ExplainData::subprograms`].
    pub subprogram: Option<u32>,
    pub sites: Vec<Site>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// Never empty. Each step but the last ends with a call, and the last with the terminator,
    /// which is a call too if it is an `invoke`.
    pub steps: Vec<Step>,
    pub successors: Vec<u32>,
    /// The site of its terminator.
    pub site: Option<SiteId>,
    pub choice: Choice,
}

/// Consecutive instructions, of which only the last may be a call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The distinct sites of those of its instructions that stand for code at their location.
    pub sites: Vec<SiteId>,
    pub call: Option<Call>,
    /// In instruction order. A [`SourceFunction`] has none.
    pub marks: Vec<Mark>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The callee's symbol, unless the call is indirect.
    pub callee: Option<Text>,
    /// A hash of the callee's type.
    pub signature: u32,
    pub site: Option<SiteId>,
    pub returns: Returns,
    pub may_unwind: bool,
    /// Whether LLVM knows the callee well enough to delete the call or expand it in place.
    pub is_removable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Returns {
    Never,
    Once,
    /// As `setjmp` does.
    Twice,
}

/// Says which step of a [`SourceFunction`] an instruction comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// An index into [`ExplainData::sources`].
    pub source: u32,
    /// Steps are numbered through all blocks of their function.
    pub step: u32,
    /// The call at which LLVM inlined the source function, if it did.
    pub inlined_at: Option<SiteId>,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// It has no side effect, so LLVM may have sunk it into a later block.
    Value,
    /// A store or the like, which runs exactly when its step does.
    Effect,
    Call,
    /// A terminator with several successors.
    Branch(Condition),
}

/// How the condition of a branch relates to the one that the front end gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Condition {
    Same,
    Inverted,
    /// It may be a rewritten form, or include the conditions of later branches.
    Replaced,
}

/// A function as the front end emitted it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceFunction {
    pub symbol: Text,
    pub is_local: bool,
    /// Whether this is a static initializer that LLVM has run at compile time.
    pub is_evaluated: bool,
    pub body: Body,
    /// Sites of variables, in functions that rustc inlined. Such a function may have left no code.
    pub variable_sites: Vec<SiteId>,
}

/// A function at the time when the profile was applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// The function's name as a profile spells it.
    pub name: Vec<u8>,
    /// The entry count in the IR. It may have been scaled so that the block counts which LLVM
    /// derives from it match the profile.
    pub entry_count: Option<u64>,
    /// A hash of its type, if its address may be taken.
    pub signature: Option<u32>,
    pub is_coroutine: bool,
    /// In data that is embedded in an object file, a function that never ran has no blocks.
    pub body: Body,
    /// One for each block.
    pub annotations: Vec<Annotation>,
    pub counts: Option<Counts>,
}

/// What LLVM knows about how often a block and its successors run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Annotation {
    /// The name of the block, which may be empty.
    pub name: Vec<u8>,
    pub odds: BranchProbabilities,
    /// How often LLVM expects it to run: normally (0), rarely (1) or never (2).
    pub rarity: u8,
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
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Counts {
    pub blocks: Vec<u64>,
    /// The counts of each block's outgoing edges in successor order, one block after another.
    pub edges: Vec<u64>,
    /// Whether they were inferred by stale profile matching, or summed from several records.
    pub are_inferred: bool,
}

/// How a block's terminator selects a successor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Choice {
    /// An unconditional branch, or `unreachable`.
    None,
    Return,
    /// Passes an exception on to the caller.
    Resume,
    /// A conditional branch. It takes the first successor if all of the tests hold (`needs_all`),
    /// or else if any of them does.
    Tests {
        tests: Vec<Test>,
        needs_all: bool,
    },
    /// A switch on an integer of `bits` bits. The first successor is the default, and `values` has
    /// the case value of each other one.
    Cases {
        values: Vec<Option<i64>>,
        bits: u32,
    },
    /// A branch on a Rust enum, with the variants that lead to each successor. If it is a switch,
    /// `values` is as in [`Choice::Cases`].
    Variants {
        names: Vec<Vec<Text>>,
        values: Vec<Option<i64>>,
    },
    /// The switch by which clang continues after the destructors of a scope.
    Cleanup,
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
    pub site: Option<SiteId>,
}

/// A comparison predicate, as the set of orderings for which it is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relation {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Operand {
    Number(i64),
    /// Such as a null pointer.
    OtherConstant,
    /// The result of the function with this symbol.
    Call(Text),
    /// The result of `__builtin_expect`.
    Expected,
    /// The result of `!`, `&&` or `||`, where the front end computes one instead of branching.
    Logical,
    Other,
}
