//! An index of a profile's names by their bare symbols, without source paths and Rust hashes. It is
//! built only when a lookup by the exact name has failed.

use crate::cxx_index::{Counterparts, CxxIndex};
use crate::symbols;
use foldhash::HashMap;
use std::sync::OnceLock;

type BySpelling = HashMap<String, Vec<Box<[u8]>>>;

pub struct Entry {
    pub name_hash: u64,
    /// An index into the paths.
    path: Option<usize>,
}

#[derive(Default)]
pub struct NameIndex {
    by_symbol: HashMap<Box<[u8]>, Vec<Entry>>,
    paths: Vec<Box<[u8]>>,
    /// Each path's index, and its number of functions.
    by_path: HashMap<Box<[u8]>, (usize, usize)>,
    /// Rust symbols by their demangled path, and by the form of that path that both manglings
    /// share.
    by_rust_path: OnceLock<[BySpelling; 2]>,
    cxx: OnceLock<CxxIndex>,
    /// Whether any symbol shows each of libc++ and libstdc++.
    cxx_libraries: OnceLock<[bool; 2]>,
}

impl NameIndex {
    /// Takes each name with its hash.
    pub fn of<'a>(names: impl IntoIterator<Item = (&'a [u8], u64)>) -> Self {
        let mut index = Self::default();
        for (name, name_hash) in names {
            let (path, symbol) = symbols::split(name);
            let path = path.map(|path| {
                let (number, functions) = index.by_path.entry(path.into()).or_insert_with(|| {
                    index.paths.push(path.into());
                    (index.paths.len() - 1, 0)
                });
                *functions += 1;
                *number
            });
            let entries = index.by_symbol.entry(symbols::stem(symbol).into()).or_default();
            entries.push(Entry { name_hash, path });
        }
        index
    }

    pub fn path_of(&self, entry: &Entry) -> Option<&[u8]> {
        entry.path.map(|index| &*self.paths[index])
    }

    pub fn functions_at(&self, path: &[u8]) -> usize {
        self.by_path.get(path).map_or(0, |&(_, functions)| functions)
    }

    /// The entries with this symbol, under any source path. If there are none and it is a Rust
    /// symbol, the entries with the same demangled path.
    pub fn with_same_symbol(&self, symbol: &[u8]) -> Vec<&Entry> {
        if let Some(entries) = self.by_symbol.get(symbols::stem(symbol)) {
            return entries.iter().collect();
        }
        let Some(path) = symbols::rust_path(symbol) else { return Vec::new() };
        let [precise, loose] = self.by_rust_path.get_or_init(|| self.demangle_all());
        // The loose path is only for matching across manglings. Within one mangling, a function
        // whose precise path is missing is a new function.
        let is_new_style = symbol.starts_with(b"_R");
        let found: Vec<&Box<[u8]>> = match precise.get(&path) {
            Some(same) => same.iter().collect(),
            None => {
                let similar = loose.get(&symbols::loose_path(&path)).into_iter().flatten();
                similar.filter(|old| old.starts_with(b"_R") != is_new_style).collect()
            }
        };
        let mut entries: Vec<&Entry> =
            found.into_iter().flat_map(|symbol| &self.by_symbol[symbol]).collect();
        entries.sort_unstable_by_key(|entry| entry.name_hash);
        entries
    }

    /// The entries with this symbol under any source path, or with its Rust path under any hash.
    pub fn in_any_version(&self, symbol: &[u8]) -> Vec<&Entry> {
        let Some(path) = symbols::rust_path(symbol) else { return self.with_same_symbol(symbol) };
        let [precise, _] = self.by_rust_path.get_or_init(|| self.demangle_all());
        let found = precise.get(&path).into_iter().flatten();
        let mut entries = Vec::from_iter(found.flat_map(|symbol| &self.by_symbol[symbol]));
        entries.sort_unstable_by_key(|entry| entry.name_hash);
        entries
    }

    /// Whether a module with these symbols uses another C++ library than the trained program did.
    pub fn has_other_cxx_library<'a>(&self, own: impl Iterator<Item = &'a [u8]> + Clone) -> bool {
        let old = self
            .cxx_libraries
            .get_or_init(|| symbols::cxx_libraries(self.by_symbol.keys().map(|symbol| &**symbol)));
        let ([had_libcxx, had_libstdcxx], [has_libcxx, has_libstdcxx]) =
            (*old, symbols::cxx_libraries(own));
        has_libcxx && !had_libcxx || had_libcxx && !had_libstdcxx && has_libstdcxx
    }

    /// The symbols that a C++ function may have had under another ABI or library.
    pub fn cxx_counterparts(&self, symbol: &[u8]) -> Counterparts<'_> {
        let index = self.cxx.get_or_init(|| CxxIndex::of(self.by_symbol.keys().cloned()));
        index.counterparts(symbols::stem(symbol))
    }

    fn demangle_all(&self) -> [BySpelling; 2] {
        let [mut precise, mut loose]: [HashMap<_, Vec<_>>; 2] = Default::default();
        for symbol in self.by_symbol.keys() {
            let Some(path) = symbols::rust_path(symbol) else { continue };
            loose.entry(symbols::loose_path(&path)).or_default().push(symbol.clone());
            precise.entry(path).or_default().push(symbol.clone());
        }
        [precise, loose]
    }
}
