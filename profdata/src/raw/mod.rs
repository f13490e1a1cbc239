//! Raw profiles: what instrumented programs write. A file holds one or more, end to end.

mod binary;
mod correlated;
mod header;
mod layout;
mod read;
mod snapshot;
mod tally;

pub(crate) use binary::Binary;
pub use correlated::Programs;
pub use header::{RawProfile, for_each_profile};
pub(crate) use read::read;
pub use snapshot::{Reset, reset};
pub(crate) use snapshot::{Snapshot, has_segments};
pub(crate) use tally::{Tally, Timestamps};
pub use {
    correlated::Supplied,
    header::{Correlation, Stored},
};
