//! Raw profiles: what instrumented programs write. A file holds one or more, end to end.

mod accumulator;
mod binary;
mod correlated;
mod header;
mod layout;
mod read;
mod snapshot;

pub(crate) use accumulator::{Accumulator, Timestamps};
pub(crate) use binary::Binary;
pub use correlated::{CorrelatedFunctions, ProgramLookup};
pub(crate) use header::for_each_profile;
pub use header::{Correlation, FunctionData, RawProfile};
pub(crate) use read::read;
pub use snapshot::{Reset, reset};
pub(crate) use snapshot::{Snapshot, has_segments};
