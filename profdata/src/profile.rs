//! A whole profile in memory, whatever its format.

use crate::format::Format;
use crate::kind::Kind;
use crate::record::Record;

/// The order in which functions first ran in one process.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trace {
    /// How much this trace matters beside the others.
    pub weight: u64,
    /// The [`name_hash`](crate::name_hash) of each function.
    pub functions: Vec<u64>,
}

/// A whole profile in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// The format that it was read from, if it was.
    pub format: Option<Format>,
    /// How the program was instrumented.
    pub kind: Kind,
    /// In file order after reading, where a function may come twice. After a merge each comes once,
    /// in no particular order.
    pub records: Vec<Record>,
    /// The build IDs of the binaries that were run.
    pub binary_ids: Vec<Vec<u8>>,
    /// The names behind the values of [`ValueKind::VTable`](crate::ValueKind::VTable).
    pub vtable_names: Vec<Vec<u8>>,
    /// A sample of the temporal traces. They are written only if the kind is temporal.
    pub traces: Vec<Trace>,
    /// The number of traces that the sample was drawn from.
    pub traces_seen: u64,
    /// The bytes after the end of an indexed profile, which LLVM's tools ignore. Text holds them
    /// in a comment.
    pub trailer: Vec<u8>,
    /// Call targets that a text profile names, whether or not they have records.
    pub(crate) other_names: Vec<Vec<u8>>,
}

impl Profile {
    /// A profile without records.
    pub fn new(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }
}
