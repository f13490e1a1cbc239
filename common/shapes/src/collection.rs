//! Gathers shapes from programs and profiles, to store them anew.

use crate::error::Error;
use crate::store::{self, Store};
use crate::wire::Function;
use pgokit_objfile::{contents, names};
use std::collections::BTreeMap;

/// Of two shapes of one function, the least of these is kept, so the order of adding does not matter.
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

    /// Adds what follows an indexed profile: all of it, or nothing.
    pub fn add_trailer(&mut self, trailer: &[u8]) -> Result<(), Error> {
        Store::open(trailer)?.all()?.into_iter().for_each(|(module, function)| {
            self.add(Entry { is_from_profile: true, module, function })
        });
        Ok(())
    }

    /// Adds the shapes in an ELF file, where the linker has put one store after another.
    pub fn add_program(&mut self, file: &[u8]) -> Result<(), Error> {
        if !contents::is_elf(file) {
            return Err(Error::NotElf);
        }
        let section = contents::section(file, names::SHAPES).map_err(|_| Error::Damaged)?;
        let mut rest = Some(&section[..]).filter(|it| !it.is_empty()).ok_or(Error::Missing)?;
        while let Some(start) = rest.iter().position(|&byte| byte != 0) {
            let store;
            (store, rest) = Store::split_first(&rest[start..])?;
            store.all()?.into_iter().for_each(|(module, function)| {
                self.add(Entry { is_from_profile: false, module, function })
            });
        }
        Ok(())
    }

    pub fn join(&mut self, other: Self) {
        other.0.into_values().for_each(|entry| self.add(entry));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The trailer with the shapes that `wanted` takes by name hash and hash. Without any, it is empty.
    pub fn encode(self, wanted: impl Fn(u64, u64) -> bool) -> Vec<u8> {
        let kept: Vec<_> = self
            .0
            .into_iter()
            .filter(|&((name, hash), _)| wanted(name, hash))
            .map(|(_, entry)| (entry.module, entry.function))
            .collect();
        if kept.is_empty() {
            Vec::new()
        } else {
            store::encode(kept, flate2::Compression::default())
        }
    }
}
