//! The names in sample profiles. Each is stored once, so that samples compare and copy numbers.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use pgokit_profdata::record::name_hash;

/// A place in [`Names`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(u32);

impl Name {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Spelling {
    /// Set if only the name's MD5 hash is known. The text is then that hash in decimal.
    only_hash: Option<u64>,
    text: Box<[u8]>,
}

#[derive(Clone, Default)]
pub struct Names {
    spellings: Vec<Spelling>,
    by_text: HashTable<Name>,
    by_hash: HashMap<u64, Name>,
    hasher: RandomState,
}

impl Names {
    pub fn len(&self) -> usize {
        self.spellings.len()
    }

    pub fn all(&self) -> impl Iterator<Item = Name> + use<> {
        (0..self.len() as u32).map(Name)
    }

    pub fn add_text(&mut self, text: &[u8]) -> Name {
        let Self { spellings, by_text, hasher, .. } = self;
        let text_of = |name: &Name| &*spellings[name.index()].text;
        let next = Name(spellings.len() as u32);
        let entry = by_text.entry(
            hasher.hash_one(text),
            |name| text_of(name) == text,
            |name| hasher.hash_one(text_of(name)),
        );
        let name = *entry.or_insert(next).get();
        if name == next {
            spellings.push(Spelling { only_hash: None, text: text.into() });
        }
        name
    }

    pub fn add_hash(&mut self, hash: u64) -> Name {
        *self.by_hash.entry(hash).or_insert_with(|| {
            let text = itoa::Buffer::new().format(hash).as_bytes().into();
            self.spellings.push(Spelling { only_hash: Some(hash), text });
            Name(self.spellings.len() as u32 - 1)
        })
    }

    pub fn text(&self, name: Name) -> &[u8] {
        &self.spellings[name.index()].text
    }

    pub fn hash(&self, name: Name) -> u64 {
        let spelling = &self.spellings[name.index()];
        spelling.only_hash.unwrap_or_else(|| name_hash(&spelling.text))
    }

    pub fn is_only_hash(&self, name: Name) -> bool {
        self.spellings[name.index()].only_hash.is_some()
    }

    /// Whether a user who writes `text` means this name.
    pub fn is_called(&self, name: Name, text: &[u8]) -> bool {
        self.text(name) == text || self.is_only_hash(name) && self.hash(name) == name_hash(text)
    }

    /// Numbers the names anew in their sorted order, and returns the new number of each old one.
    ///
    /// Each of `renames` gives way to its partner, and a bare hash to the text that has it.
    pub fn sort<'a>(&mut self, renames: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Vec<Name> {
        let renames: HashMap<Name, Name> =
            renames.map(|(old, new)| (self.add_text(old), self.add_text(new))).collect();
        let mut meant: Vec<Name> = self.all().collect();
        if !self.by_hash.is_empty() {
            for name in self.all().filter(|&name| !self.is_only_hash(name)) {
                if let Some(bare) = self.by_hash.get(&self.hash(name)) {
                    meant[bare.index()] = name;
                }
            }
        }

        let mut sorted: Vec<_> =
            std::mem::take(&mut self.spellings).into_iter().zip((0..).map(Name)).collect();
        sorted.sort();
        let mut numbers = vec![Name::default(); sorted.len()];
        for (new, (spelling, old)) in (0..).map(Name).zip(sorted) {
            numbers[old.index()] = new;
            self.spellings.push(spelling);
        }
        for name in self.by_text.iter_mut().chain(self.by_hash.values_mut()) {
            *name = numbers[name.index()];
        }
        meant.iter().map(|name| numbers[renames.get(name).unwrap_or(name).index()]).collect()
    }
}
