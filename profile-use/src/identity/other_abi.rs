//! Finds the symbols that a module's functions had in training, where that was on another target or
//! with another C++ library.

use crate::reader::ProfileReader;
use pgokit_llvm::{Function, Module};
use pgokit_names::symbols;
use std::collections::HashMap;

/// Functions of the runtime libraries that take a `size_t`, and their symbols on 64-bit Linux. Only
/// profiles from there have shapes.
const ON_64_BIT_LINUX: &[(&[&str], &str)] = &[
    (&["llvm.memcpy.p0.p0.i32"], "llvm.memcpy.p0.p0.i64"),
    (&["llvm.memmove.p0.p0.i32"], "llvm.memmove.p0.p0.i64"),
    (&["llvm.memset.p0.i32"], "llvm.memset.p0.i64"),
    (&["_Znwj", "_Znwy", "??2@YAPEAX_K@Z", "??2@YAPAXI@Z"], "_Znwm"),
    (&["_Znaj", "_Znay", "??_U@YAPEAX_K@Z", "??_U@YAPAXI@Z"], "_Znam"),
    (&["_ZdlPvj", "_ZdlPvy", "??3@YAXPEAX_K@Z", "??3@YAXPAXI@Z"], "_ZdlPvm"),
];

#[derive(Default)]
pub struct OldSymbols<'ir> {
    found: HashMap<Function<'ir>, Found>,
    pub has_other_cxx_library: bool,
}

#[derive(Clone)]
pub struct Found {
    /// Those that fit equally well. There is at least one.
    pub symbols: Vec<Vec<u8>>,
    /// If not, the types differ in more than the data model explains.
    pub is_same_declaration: bool,
}

impl<'ir> OldSymbols<'ir> {
    /// It is empty on the trained target with the trained library. There, a C++ symbol that the profile
    /// lacks is another function than any that it has.
    pub fn of(
        module: Module<'ir>,
        profile: &ProfileReader,
        is_other_target: bool,
        lacks_cxx_records: bool,
    ) -> Result<Self, String> {
        if !is_other_target && !lacks_cxx_records {
            return Ok(Self::default());
        }
        let index = profile.name_index()?;
        let functions = Vec::from_iter(module.functions().into_iter().map(|it| (it, it.name())));
        let own = functions.iter().map(|(_, symbol)| &symbol[..]);
        let has_other_cxx_library = lacks_cxx_records && index.has_other_cxx_library(own);
        if !is_other_target && !has_other_cxx_library {
            return Ok(Self::default());
        }
        let find = |symbol: &[u8]| {
            let same =
                |old: &[u8]| Found { symbols: vec![old.to_vec()], is_same_declaration: true };
            let is_it = |name: &&str| name.as_bytes() == symbol;
            if let Some((_, old)) =
                ON_64_BIT_LINUX.iter().find(|(names, _)| names.iter().any(is_it))
            {
                return Some(same(old.as_bytes()));
            }
            if !symbols::is_cxx(symbol) {
                return symbols::undecorated(symbol).map(same);
            }
            if !index.with_same_symbol(symbol).is_empty() {
                return None;
            }
            let found = index.cxx_counterparts(symbol);
            (!found.symbols.is_empty()).then(|| Found {
                symbols: found.symbols.into_iter().map(<[u8]>::to_vec).collect(),
                is_same_declaration: found.is_same_declaration,
            })
        };
        let found =
            functions.iter().filter_map(|(it, symbol)| Some((*it, find(symbol)?))).collect();
        Ok(Self { found, has_other_cxx_library })
    }

    pub fn get(&self, function: Function<'ir>) -> Option<&Found> {
        self.found.get(&function)
    }

    /// Each function that had another symbol, with the first of those that fit.
    pub fn iter(&self) -> impl Iterator<Item = (Function<'ir>, &Vec<u8>)> {
        self.found.iter().map(|(function, found)| (*function, &found.symbols[0]))
    }
}
