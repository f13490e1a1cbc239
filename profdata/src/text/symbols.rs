//! Maps name hashes back to names, for text output.

use crate::profile::Profile;
use crate::record::name_hash;
use foldhash::HashMap;

/// Stands for a call target or a vtable whose name is not known.
pub(super) const UNKNOWN_SYMBOL: &[u8] = b"** External Symbol **";

/// The names that a profile knows, by their hashes.
pub struct Symbols<'a>(HashMap<u64, &'a [u8]>);

impl<'a> Symbols<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let functions = profile.records.iter().map(|record| (record.name_hash(), record.name()));
        let others = profile.vtable_names.iter().chain(&profile.other_names);
        Self(functions.chain(others.map(|name| (name_hash(name), &name[..]))).collect())
    }

    pub fn get(&self, name_hash: u64) -> Option<&'a [u8]> {
        self.0.get(&name_hash).copied()
    }
}
