//! Interns the names in sample profiles, so that samples compare and copy integers.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use pgokit_names::symbols;
use pgokit_profdata::name_hash;
use std::hash::BuildHasher;

/// A hash of a symbol that stays the same when a build changes its suffix or its Rust hash.
pub fn loose_hash(symbol: &[u8]) -> u64 {
    let path = symbols::rust_path(symbol);
    name_hash(path.as_ref().map_or(symbols::stem(symbol), String::as_bytes))
}

/// An index into [`Names`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(u32);

impl Name {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct NameEntry {
    /// Set if only the name's MD5 hash is known. The text is then that hash in decimal.
    only_hash: Option<u64>,
    text: Box<[u8]>,
}

#[derive(Clone, Default)]
pub struct Names {
    entries: Vec<NameEntry>,
    by_text: HashTable<Name>,
    by_hash: HashMap<u64, Name>,
    hasher: RandomState,
}

impl Names {
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Name> + use<> {
        (0..self.len() as u32).map(Name)
    }

    pub(crate) fn add_text(&mut self, text: &[u8]) -> Name {
        let Self { entries, by_text, hasher, .. } = self;
        let text_of = |name: &Name| &*entries[name.index()].text;
        let next = Name(entries.len() as u32);
        let entry = by_text.entry(
            hasher.hash_one(text),
            |name| text_of(name) == text,
            |name| hasher.hash_one(text_of(name)),
        );
        let name = *entry.or_insert(next).get();
        if name == next {
            entries.push(NameEntry { only_hash: None, text: text.into() });
        }
        name
    }

    pub(crate) fn add_hash(&mut self, hash: u64) -> Name {
        *self.by_hash.entry(hash).or_insert_with(|| {
            let text = itoa::Buffer::new().format(hash).as_bytes().into();
            self.entries.push(NameEntry { only_hash: Some(hash), text });
            Name(self.entries.len() as u32 - 1)
        })
    }

    pub fn text(&self, name: Name) -> &[u8] {
        &self.entries[name.index()].text
    }

    pub(crate) fn hash(&self, name: Name) -> u64 {
        let entry = &self.entries[name.index()];
        entry.only_hash.unwrap_or_else(|| name_hash(&entry.text))
    }

    /// The hash of the name without the suffix that makes a local symbol unique.
    pub(crate) fn stem_hash(&self, name: Name) -> u64 {
        let entry = &self.entries[name.index()];
        entry.only_hash.unwrap_or_else(|| name_hash(symbols::stem(&entry.text)))
    }

    pub(crate) fn loose_hash(&self, name: Name) -> u64 {
        let entry = &self.entries[name.index()];
        entry.only_hash.unwrap_or_else(|| loose_hash(&entry.text))
    }

    pub(crate) fn is_only_hash(&self, name: Name) -> bool {
        self.entries[name.index()].only_hash.is_some()
    }

    /// Whether a user who writes `text` means this name.
    pub fn is_called(&self, name: Name, text: &[u8]) -> bool {
        self.text(name) == text || self.is_only_hash(name) && self.hash(name) == name_hash(text)
    }

    /// Renumbers the names in sorted order, and returns the new number for each old one.
    ///
    /// The old name of each pair in `renames` maps to the new one. A name that is known only by its
    /// hash maps to the text with that hash, if there is one.
    pub(crate) fn sort<'a>(
        &mut self,
        renames: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    ) -> Vec<Name> {
        let renames: HashMap<Name, Name> =
            renames.map(|(old, new)| (self.add_text(old), self.add_text(new))).collect();
        let mut resolved: Vec<Name> = self.all().collect();
        if !self.by_hash.is_empty() {
            for name in self.all().filter(|&name| !self.is_only_hash(name)) {
                if let Some(bare) = self.by_hash.get(&self.hash(name)) {
                    resolved[bare.index()] = name;
                }
            }
        }

        let mut sorted: Vec<_> =
            std::mem::take(&mut self.entries).into_iter().zip((0..).map(Name)).collect();
        sorted.sort();
        let mut numbers = vec![Name::default(); sorted.len()];
        for (new, (entry, old)) in (0..).map(Name).zip(sorted) {
            numbers[old.index()] = new;
            self.entries.push(entry);
        }
        for name in self.by_text.iter_mut().chain(self.by_hash.values_mut()) {
            *name = numbers[name.index()];
        }
        resolved.iter().map(|name| numbers[renames.get(name).unwrap_or(name).index()]).collect()
    }
}
