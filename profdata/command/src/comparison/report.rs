//! The result of a comparison. It is also the JSON that `diff --json` prints.

use serde::Serialize;

#[derive(Default, Serialize)]
pub(crate) struct Diff {
    pub old_hot_functions: usize,
    pub new_hot_functions: usize,
    /// The share of the new counts in hot functions that came or changed.
    pub stale_share: f64,
    /// Hot now, and absent or far colder before. Each list has the hottest first.
    pub came: Vec<Function>,
    pub went: Vec<Function>,
    pub changed: Vec<Function>,
    pub flipped: Vec<Flip>,
    /// The number of hot functions whose branch counts could not be recovered from their counters.
    pub functions_without_shapes: usize,
}

#[derive(Serialize)]
pub(crate) struct Function {
    pub name: String,
    /// Its share of all counts; none if the profile does not have it.
    pub old_share: Option<f64>,
    pub new_share: Option<f64>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    /// It has another symbol, which demangles to the same name.
    Symbol,
    /// Its control flow has another hash.
    Code,
    /// It runs much more or less often, relative to the other hot functions.
    Heat,
    /// Its counts are spread differently within it.
    Counts,
    Branches,
}

/// A hot branch, select or indirect call whose most frequent outcome has changed.
#[derive(Serialize)]
pub(crate) struct Flip {
    pub function: String,
    #[serde(flatten)]
    pub place: Place,
    /// How often the decision was made.
    pub old_count: u64,
    pub new_count: u64,
    /// The probability of the outcome that used to be the most frequent.
    pub old_probability: f64,
    pub new_probability: f64,
}

/// Blocks and lines are those of the new code. A line is where the block starts, counted from its
/// function's first.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Place {
    Branch {
        block: u32,
        line: Option<u32>,
        old_target: u32,
        new_target: u32,
    },
    Select {
        block: u32,
        line: Option<u32>,
    },
    Call {
        site: usize,
        old_target: Option<String>,
        new_target: Option<String>,
    },
    /// Without a shape, all that can be seen is that two counters traded places.
    Counters {
        old_counter: usize,
        new_counter: usize,
    },
}
