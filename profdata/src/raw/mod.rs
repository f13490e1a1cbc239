//! Raw profiles: what instrumented programs write. A file holds one or more, end to end.

mod binary;
mod header;
mod snapshot;
mod tally;

pub(crate) use binary::Binary;
pub(crate) use header::{RawProfile, for_each_profile};
pub use snapshot::{Reset, reset};
pub(crate) use snapshot::{Snapshot, has_segments};
pub(crate) use tally::{Tally, Timestamps};

use crate::error::Result;
use crate::profile::{Format, Profile};

/// The records of every profile in the file, as they stand.
pub(crate) fn read(file: &[u8]) -> Result<Profile> {
    let mut profile = Profile::default();
    let mut timestamps = Timestamps::default();
    for_each_profile(file, |raw| {
        if profile.format.is_none() || profile.records.is_empty() && !raw.is_empty() {
            (profile.format, profile.kind) = (Some(Format::Raw(raw.version())), raw.kind);
        }
        profile.binary_ids.extend(raw.binary_ids()?);
        let binary = Binary::decode(raw)?;
        let mut tally = Tally::new(&binary);
        tally.stage(&binary, raw, &mut timestamps)?;
        tally.commit(1);
        profile.records.extend(tally.into_records(&binary));
        profile.vtable_names.extend(binary.vtable_names());
        Ok(())
    })?;
    profile.traces.extend(timestamps.into_trace(1).filter(|_| profile.kind.temporal));
    profile.traces_seen = profile.traces.len() as u64;
    Ok(profile)
}
