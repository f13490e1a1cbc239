//! What the profile-use pass did with the profile in one module.

use crate::section::Record;
use serde::{Deserialize, Serialize};

/// Names a folder in which the pass also leaves its encoded report, one file per module. This
/// covers outputs that have no sections to read: assembly, IR and bitcode.
pub const FOLDER_VARIABLE: &str = "PGOKIT_REPORT_DIR";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModuleReport {
    /// Stands for the profile's counts.
    pub profile_id: u64,
    /// How many functions the module defines that could have a profile.
    pub functions: u64,
    /// One entry for each profile record that a function laid claim to. The same record shows up
    /// in every module that defines an inline function; the best outcome counts.
    pub claims: Vec<Claim>,
}

impl Record for ModuleReport {
    const SECTION: &'static str = ".extra.pgokit.applied";
    const VERSION: u32 = 2;
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// The MD5 key of the record's name in the profile.
    pub name_hash: u64,
    /// The record's control-flow hash.
    pub cfg_hash: u64,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// Name and control flow both fit.
    Exact,
    /// The function moved, was renamed or changed, and this share (0 to 1) of its counts lies in
    /// blocks that were found again.
    Matched {
        share: f64,
    },
    Dropped(DropReason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DropReason {
    /// The control flow changed, and the profile has no shape to match it with.
    ControlFlowChanged,
    /// The hash fits but the number of counters does not.
    CounterMismatch,
    /// Too little of the old function was found again.
    LowConfidence,
    /// Two records fit the function equally well.
    Ambiguous,
    /// The function goes by another name now, and only exact matches were asked for.
    Moved,
}

impl DropReason {
    pub fn describe(self) -> &'static str {
        match self {
            Self::ControlFlowChanged => "its control flow changed since training",
            Self::CounterMismatch => "its number of counters differs from the profile's",
            Self::LowConfidence => "it changed too much since training to be matched",
            Self::Ambiguous => "several functions in the profile fit it equally well",
            Self::Moved => "it moved or was renamed since training, and --exact is set",
        }
    }
}
