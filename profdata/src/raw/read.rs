//! Reads a single raw file, outside a merge.

use super::accumulator::{Accumulator, Timestamps};
use super::binary::Binary;
use super::header::for_each_profile;
use crate::error::{Error, ErrorKind, Result};
use crate::format::Format;
use crate::profile::Profile;

/// The records of every profile in the file, as they stand.
pub(crate) fn read(file: &[u8]) -> Result<Profile> {
    let mut profile = Profile::default();
    let mut timestamps = Timestamps::default();
    for_each_profile(file, |raw| {
        if profile.format.is_none() || profile.records.is_empty() && !raw.is_empty() {
            (profile.format, profile.kind) = (Some(Format::Raw(raw.version())), raw.kind);
        } else if !raw.is_empty() {
            if let Some([later, first]) = raw.kind.difference(profile.kind) {
                let cause = format!("the file holds both {first} and {later}");
                return Err(Error::new(ErrorKind::Incompatible, cause).fix(
                    "instrument the program and its libraries alike, or put %m in the file's name",
                ));
            }
            profile.kind = profile.kind.union(raw.kind);
        }
        profile.binary_ids.extend(raw.binary_ids()?);
        let binary = Binary::decode(raw, None)?;
        let mut accumulator = Accumulator::new(&binary);
        accumulator.stage(&binary, &binary.own_symbols(raw), raw, &mut timestamps)?;
        accumulator.commit(1.into());
        profile.records.extend(accumulator.into_records(&binary));
        profile.vtable_names.extend(binary.vtable_names());
        Ok(())
    })?;
    profile.traces.extend(if profile.kind.temporal { timestamps.into_trace(1) } else { None });
    profile.traces_seen = profile.traces.len() as u64;
    Ok(profile)
}
