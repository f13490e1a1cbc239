//! Collects shapes from instrumented binaries and from profiles, to write them to a merged profile.

use crate::error::Error;
use crate::store::{self, Store};
use crate::wire::Function;
use pgokit_objfile::{contents, names};
use std::collections::BTreeMap;

/// If a function has two shapes, the entry that sorts first is kept. So the result does not depend
/// on the order of the inputs.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    is_from_profile: bool,
    module: u32,
    function: Function,
}

#[derive(Default)]
pub struct Collection(BTreeMap<(u64, u64), Entry>);

impl Collection {
    fn add(&mut self, entry: Entry) {
        let key = entry.function.key();
        if self.0.get(&key).is_none_or(|known| entry < *known) {
            self.0.insert(key, entry);
        }
    }

    fn add_store(&mut self, store: &Store, is_from_profile: bool) -> Result<(), Error> {
        for (module, function) in store.all()? {
            self.add(Entry { is_from_profile, module, function });
        }
        Ok(())
    }

    /// Adds the shapes that are appended to an indexed profile. On an error, it adds none.
    pub fn add_trailer(&mut self, trailer: &[u8]) -> Result<(), Error> {
        self.add_store(&Store::open(trailer)?, true)
    }

    /// Adds the shapes in an ELF file, where the linker has concatenated the stores of all modules.
    pub fn add_program(&mut self, file: &[u8]) -> Result<(), Error> {
        if !contents::is_elf(file) {
            return Err(Error::NotElf);
        }
        let section = contents::section(file, names::SHAPES).map_err(|_| Error::Damaged)?;
        let mut rest = Some(&section[..]).filter(|it| !it.is_empty()).ok_or(Error::Missing)?;
        while let Some(start) = rest.iter().position(|&byte| byte != 0) {
            let store;
            (store, rest) = Store::split_first(&rest[start..])?;
            self.add_store(&store, false)?;
        }
        Ok(())
    }

    pub fn join(&mut self, other: Self) {
        other.0.into_values().for_each(|entry| self.add(entry));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Encodes the shapes for which `wanted(name_hash, cfg_hash)` holds, as a profile's trailer.
    /// The result is empty if there are none.
    pub fn encode(mut self, wanted: impl Fn(u64, u64) -> bool) -> Vec<u8> {
        self.0.retain(|&(name_hash, cfg_hash), _| wanted(name_hash, cfg_hash));
        if self.is_empty() {
            return Vec::new();
        }
        let kept = self.0.into_values().map(|entry| (entry.module, entry.function));
        store::encode(kept.collect(), flate2::Compression::default())
    }
}
