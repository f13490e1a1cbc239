//! What the profile-use pass did with the profile in one module.

use crate::section::Payload;
use pgokit_objfile::names;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModuleReport {
    /// A hash of the profile's summary.
    pub profile_id: u64,
    /// A hash of the profile's records under [`Self::name_hashes`]. Together with the summary, those
    /// are the module's part of the profile.
    pub records_digest: u64,
    /// How many functions the module defines that could have a profile.
    pub functions: u64,
    /// One for each profile record that was considered for a function. The record of an inline
    /// function appears in the report of every module that defines it, and the driver takes the
    /// best of those outcomes.
    pub records: Vec<RecordUse>,
    /// The name hashes of the functions that have no record under their own name.
    pub missing: Vec<u64>,
    /// One for each function that ran in training.
    pub instruction_mixes: Vec<InstructionMix>,
    /// As in the pass's settings.
    pub other_target: Option<String>,
    /// Whether the module uses libc++ and training used libstdc++, or the reverse.
    pub has_other_cxx_library: bool,
    /// Present if the settings ask for it.
    pub export: Option<Export>,
}

/// A module's part of the profile that LLVM's own pass needs to arrive at the same weights.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Export {
    pub records: Vec<ExportedRecord>,
    /// The old and the new name hash of each renamed function, for calls from other modules.
    pub renamed: Vec<(u64, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ExportedRecord {
    pub name: Vec<u8>,
    pub cfg_hash: u64,
    pub counters: Vec<u64>,
    /// For each kind of value and each of its sites, the values with their counts.
    pub sites: Vec<Vec<Vec<(u64, u64)>>>,
}

impl ModuleReport {
    /// The names whose records the module depends on, or would if there were any.
    pub fn name_hashes(&self) -> impl Iterator<Item = u64> {
        self.records.iter().map(|record| record.name_hash).chain(self.missing.iter().copied())
    }
}

impl Payload for ModuleReport {
    const SECTION: &'static str = names::APPLIED;
    const VERSION: u32 = 5;
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordUse {
    /// The MD5 key of the record's name in the profile.
    pub name_hash: u64,
    /// The record's control-flow hash.
    pub cfg_hash: u64,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// The name and the CFG hash both match.
    Exact,
    /// The function moved, was renamed or changed. This share (0 to 1) of its counts belongs to
    /// blocks that stale profile matching could match.
    Matched {
        share: f64,
    },
    Dropped(DropReason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DropReason {
    /// The control flow changed, and the profile has no shape to match it with.
    ControlFlowChanged,
    /// The CFG hash matches, but the number of counters does not.
    CounterMismatch,
    /// Too few of the old counts belong to blocks that could be matched.
    LowConfidence,
    /// Two records fit the function equally well.
    Ambiguous,
    /// The function's name has changed, and `--exact` allows only exact matches.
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

/// How many IR instructions of each kind a function executed in training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InstructionMix {
    /// The same in every copy of an inline function.
    pub name_hash: u64,
    pub instructions: f64,
    /// Calls of `malloc`, `free` and the like.
    pub allocator_calls: f64,
    /// Instructions that are faster on x86-64-v3: floating-point arithmetic, variable shifts and
    /// bit counts.
    pub faster_with_avx2: f64,
}
