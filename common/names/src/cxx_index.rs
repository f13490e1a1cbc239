//! Finds the C++ symbols of a profile that stand for the same declaration as a given one.
//!
//! Demangling a large profile's symbols would take seconds in each compile. But Itanium's mangling
//! spells each identifier out, so only the symbols that contain the function's rarest one are demangled.

use crate::cxx_name::CxxName;
use crate::symbols;
use foldhash::HashMap;
use std::sync::OnceLock;

struct Symbol {
    text: Box<[u8]>,
    name: OnceLock<Option<CxxName>>,
}

impl Symbol {
    fn name(&self) -> Option<&CxxName> {
        self.name.get_or_init(|| CxxName::of(&self.text)).as_ref()
    }
}

pub struct CxxIndex {
    symbols: Vec<Symbol>,
    /// The indices of the symbols that contain each identifier.
    by_identifier: HashMap<Box<[u8]>, Vec<usize>>,
}

/// The closest symbols with the same path and number of parameters.
#[derive(Default)]
pub struct Counterparts<'a> {
    pub symbols: Vec<&'a [u8]>,
    /// Whether their types are the same too, apart from those that depend on the data model.
    pub is_same_declaration: bool,
}

/// What follows each number in an Itanium symbol, for as many bytes as that number says. Some of these
/// are not identifiers, which does no harm.
fn identifiers(symbol: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..symbol.len()).filter_map(|start| {
        let digits = symbol[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let length = str::from_utf8(&symbol[start..][..digits]).ok()?.parse().ok()?;
        symbol[start + digits..].get(..length)
    })
}

impl CxxIndex {
    pub fn of(symbols: impl Iterator<Item = Box<[u8]>>) -> Self {
        let mut texts = Vec::from_iter(symbols.filter(|symbol| symbols::is_cxx(symbol)));
        texts.sort_unstable();
        let symbols =
            Vec::from_iter(texts.into_iter().map(|text| Symbol { text, name: OnceLock::new() }));
        let mut by_identifier: HashMap<Box<[u8]>, Vec<usize>> = HashMap::default();
        for (index, symbol) in symbols.iter().enumerate() {
            let mut contained = Vec::from_iter(identifiers(&symbol.text));
            if symbol.text.starts_with(b"?") {
                let path = symbol.name().into_iter().flat_map(|name| &name.path);
                contained = path.map(String::as_bytes).collect();
            }
            for identifier in contained {
                match by_identifier.get_mut(identifier) {
                    Some(list) if list.last() == Some(&index) => {}
                    Some(list) => list.push(index),
                    None => drop(by_identifier.insert(identifier.into(), vec![index])),
                }
            }
        }
        Self { symbols, by_identifier }
    }

    pub fn counterparts(&self, symbol: &[u8]) -> Counterparts<'_> {
        let Some(name) = CxxName::of(symbol) else { return Counterparts::default() };
        // The mangling has abbreviations for these words, and codes for operators.
        let is_spelled_out = |word: &&String| {
            !["std", "anonymous", "lambda", "allocator", "basic_string"].contains(&word.as_str())
                && word.starts_with(|first: char| first.is_alphabetic() || first == '_')
        };
        let words = name.path.iter().take_while(|word| !word.starts_with("operator"));
        let lists =
            words.filter(is_spelled_out).map(|word| self.by_identifier.get(word.as_bytes()));
        let searched: Vec<&Symbol> = match lists.min_by_key(|list| list.map(Vec::len)) {
            Some(list) => list.into_iter().flatten().map(|&index| &self.symbols[index]).collect(),
            None => self.symbols.iter().filter(|it| may_lack_identifiers(&it.text)).collect(),
        };
        let scored = Vec::from_iter(searched.into_iter().filter_map(|old| {
            let same = old.name().filter(|it| it.path == name.path && it.arity == name.arity)?;
            Some((name.likeness(same), &*old.text))
        }));
        let best = scored.iter().map(|it| it.0).reduce(|a, b| if a < b { b } else { a });
        Counterparts {
            symbols: scored.iter().filter(|it| Some(it.0) == best).map(|it| it.1).collect(),
            is_same_declaration: best.is_some_and(|best| best.is_same_declaration()),
        }
    }
}

/// Whether the symbol may be that of an operator outside any class and named namespace.
fn may_lack_identifiers(symbol: &[u8]) -> bool {
    let scopes = [&b"_ZN12_GLOBAL__N_1"[..], b"_ZL", b"_Z", b"??"];
    let rest = scopes.iter().find_map(|scope| symbol.strip_prefix(*scope));
    rest.is_some_and(|rest| symbol[0] == b'?' || rest.first().is_some_and(u8::is_ascii_lowercase))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    /// As clang mangles them for x86-64 Linux with libstdc++.
    const TRAINED: &[&str] = &[
        "_ZN2ns3Box3putEm",
        "_ZN2ns3Box3putEd",
        "_ZN2ns3Box3putEmm",
        "_ZNK2ns3Box4nameB5cxx11Ev",
        "_ZN2ns3BoxC2El",
        "_ZNK2ns3BoxltERKS0_",
        "_ZN2ns3BoxclEi",
        "_Z4readRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
        "_Z4readPKc",
        "_Z5twiceIlET_S0_",
        "_Z5twiceIdET_S0_",
        "_ZN12_GLOBAL__N_14stepEi",
        "_ZZ3runiENK3$_0clEm",
        "_ZplRKN2ns3BoxEm",
    ];

    #[rstest]
    #[case::size_t_on_32_bits("_ZN2ns3Box3putEj", 0)]
    #[case::size_t_on_mingw("_ZN2ns3Box3putEy", 0)]
    #[case::size_t_on_msvc("?put@Box@ns@@QEAAX_K@Z", 0)]
    #[case::overload("?put@Box@ns@@QEAAXN@Z", 1)]
    #[case::two_parameters("?put@Box@ns@@QAEXII@Z", 2)]
    #[case::abi_tag("_ZNK2ns3Box4nameEv", 3)]
    #[case::constructor("??0Box@ns@@QEAA@_J@Z", 4)]
    #[case::operator("??MBox@ns@@QEBA_NAEBU01@@Z", 5)]
    #[case::call_operator("??RBox@ns@@QEAAHH@Z", 6)]
    #[case::libcxx("_Z4readRKNSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEEE", 7)]
    #[case::msvc_library(
        "?read@@YAHAEBV?$basic_string@DU?$char_traits@D@std@@V?$allocator@D@2@@std@@@Z",
        7
    )]
    #[case::template("??$twice@_J@@YA_J_J@Z", 9)]
    #[case::anonymous_namespace("?step@?A0x1234ABCD@@YAHH@Z", 11)]
    #[case::lambda("??R<lambda_1>@?0??run@@YAHH@Z@QEBA?A?<auto>@@_K@Z", 12)]
    #[case::free_operator("_ZplRKN2ns3BoxEj", 13)]
    fn the_same_declaration_is_found(#[case] symbol: &str, #[case] trained: usize) {
        let index = CxxIndex::of(TRAINED.iter().map(|symbol| symbol.as_bytes().into()));
        let found = index.counterparts(symbol.as_bytes());
        assert_eq!(
            found.symbols,
            [TRAINED[trained].as_bytes()],
            "{:?}",
            CxxName::of(symbol.as_bytes())
        );
        assert!(found.is_same_declaration, "{:?}", CxxName::of(symbol.as_bytes()));
    }

    #[rstest]
    #[case::other_class("_ZN2ns3Bag3putEj")]
    #[case::other_arity("_ZN2ns3Box3putEjjj")]
    #[case::damaged("?put@Box@ns@@QEA")]
    fn another_function_is_not(#[case] symbol: &str) {
        let index = CxxIndex::of(TRAINED.iter().map(|symbol| symbol.as_bytes().into()));
        assert!(index.counterparts(symbol.as_bytes()).symbols.is_empty());
    }
}
