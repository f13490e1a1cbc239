//! Finds each function's records by name. If the exact name is not in the profile, it tries the
//! name without the parts that change between builds: the source path of a local function, the hash
//! of a Rust symbol, and what the ABI adds to a C++ symbol.

use super::other_abi::OldSymbols;
use crate::reader::ProfileReader;
use pgokit_counter_plan::{PgoVariant, Plan};
use pgokit_llvm::{Linkage, Module};
use pgokit_names::{Entry, NameIndex, symbols};
use pgokit_profdata::Record;
use pgokit_shapes::{is_same_crate, module_key};
use std::collections::{BTreeMap, HashMap, HashSet};

/// The records that may belong to a function.
#[derive(Default)]
pub struct Candidates {
    pub records: Vec<Record>,
    /// Whether the records were found under the function's own name, or under a remapped one.
    pub is_same_name: bool,
}

pub struct Identities<'ir> {
    pub candidates: Vec<Candidates>,
    pub old_symbols: OldSymbols<'ir>,
    /// The old and the new directory of this module's source, if it has moved since training.
    pub moved: Option<(Vec<u8>, Vec<u8>)>,
}

/// `remapped` maps current names to old ones, according to the user's remapping file.
pub fn identify<'ir>(
    profile: &ProfileReader,
    module: Module<'ir>,
    plans: &[Plan<'ir>],
    remapped: &HashMap<Vec<u8>, Vec<u8>>,
    is_other_target: bool,
) -> Result<Identities<'ir>, String> {
    let mut candidates = Vec::new();
    for plan in plans {
        let mut records = profile.records_of(&plan.name, PgoVariant::Regular)?;
        if records.is_empty()
            && let Some(old) = remapped.get(&plan.name)
        {
            records = profile.records_of(old, PgoVariant::Regular)?;
        }
        candidates.push(Candidates { is_same_name: !records.is_empty(), records });
    }
    let is_missing = |index: &usize| !candidates[*index].is_same_name;
    let missing: Vec<usize> = (0..plans.len()).filter(is_missing).collect();
    let lacks_cxx = missing.iter().any(|&index| symbols::is_cxx(&plans[index].function.name()));
    let old_symbols = OldSymbols::of(module, profile, is_other_target, lacks_cxx)?;
    // Only a path, a Rust hash or the ABI can have changed a name.
    let can_move = |plan: &Plan<'ir>| {
        symbols::split(&plan.name).0.is_some()
            || symbols::rust_path(&plan.name).is_some()
            || old_symbols.get(plan.function).is_some()
    };
    if !missing.iter().any(|&index| can_move(&plans[index])) {
        return Ok(Identities { candidates, old_symbols, moved: None });
    }
    let search = Search::new(profile, plans, &candidates, &old_symbols)?;
    let old_path = search.old_path(&missing);
    for index in missing {
        let plan = &plans[index];
        let mut records = search.records(search.with_same_symbol(plan, old_path))?;
        // rustc moves functions between units, and from one that many units call into its only caller's.
        if !records.is_empty() && !records.iter().any(Record::ran) && symbols::is_rust(&plan.name) {
            records = search.records(search.unclaimed_entries(plan))?;
        }
        candidates[index].records = records;
        // Matching its blocks shows whether a record with other types is of this function. One that
        // never ran has no blocks to match.
        if old_symbols.get(plans[index].function).is_some_and(|old| !old.is_same_declaration) {
            candidates[index].records.retain(Record::ran);
        }
    }
    let moved = old_path.zip(search.own_path).map(|(old, new)| {
        let common = symbols::common_suffix(old, new);
        (old[..old.len() - common].to_vec(), new[..new.len() - common].to_vec())
    });
    Ok(Identities { candidates, old_symbols, moved })
}

struct Search<'a, 'ir> {
    profile: &'a ProfileReader,
    index: &'a NameIndex,
    plans: &'a [Plan<'ir>],
    old_symbols: &'a OldSymbols<'ir>,
    own_path: Option<&'a [u8]>,
    /// The name hashes of the records that functions of this module have already claimed.
    own_names: HashSet<u64>,
    /// Whether the module seems to have been part of the trained program.
    was_trained: bool,
    /// Whether a local function was found under its exact name, so that the source has not moved.
    has_known_local: bool,
    /// Whether a Rust function was found under its exact name, so that the hashes have not changed.
    has_known_rust: bool,
}

impl<'a, 'ir> Search<'a, 'ir> {
    fn new(
        profile: &'a ProfileReader,
        plans: &'a [Plan<'ir>],
        found: &[Candidates],
        old_symbols: &'a OldSymbols<'ir>,
    ) -> Result<Self, String> {
        let known = || {
            plans.iter().zip(found).filter(|(_, found)| found.is_same_name).map(|(plan, _)| plan)
        };
        let is_exported = |plan: &Plan| plan.function.linkage() == Linkage::External;
        let has_other_symbol = |plan: &Plan<'ir>| old_symbols.get(plan.function).is_some();
        Ok(Self {
            profile,
            index: profile.name_index()?,
            plans,
            old_symbols,
            own_path: plans.iter().find_map(|plan| symbols::split(&plan.name).0),
            own_names: found.iter().flat_map(|it| &it.records).map(Record::name_hash).collect(),
            was_trained: known().any(is_exported)
                || plans.iter().any(|plan| is_exported(plan) && has_other_symbol(plan))
                || !plans.iter().any(is_exported),
            has_known_local: known().any(|plan| plan.function.linkage() == Linkage::Local),
            has_known_rust: known().any(|plan| symbols::is_rust(&plan.name)),
        })
    }

    /// The entries of a function's symbol, or of those that it had under another ABI.
    fn entries(&self, plan: &Plan<'ir>) -> Vec<&'a Entry> {
        match self.old_symbols.get(plan.function) {
            Some(old) => {
                old.symbols.iter().flat_map(|it| self.index.with_same_symbol(it)).collect()
            }
            None => self.index.with_same_symbol(symbols::split(&plan.name).1),
        }
    }

    fn unclaimed_entries(&self, plan: &Plan<'ir>) -> Vec<&'a Entry> {
        let mut entries = self.entries(plan);
        entries.retain(|entry| !self.own_names.contains(&entry.name_hash));
        entries
    }

    fn records(&self, entries: Vec<&Entry>) -> Result<Vec<Record>, String> {
        let records = entries.iter().map(|entry| self.profile.records_by_hash(entry.name_hash));
        Ok(records.collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// The source path that this module had in training. Each missing local function votes for the
    /// paths under which the profile has its symbol. Returns `None` unless there is a single
    /// winner.
    fn old_path(&self, missing: &[usize]) -> Option<&'a [u8]> {
        if self.has_known_local {
            return None;
        }
        let own = self.own_path?;
        // For each path, how many symbols match, and how many of those also match by CFG hash.
        let mut votes: BTreeMap<&[u8], (usize, usize)> = BTreeMap::new();
        let mut is_rust = false;
        let missing = missing.iter().map(|&index| &self.plans[index]);
        for plan in missing.filter(|plan| plan.function.linkage() == Linkage::Local) {
            let symbol = symbols::split(&plan.name).1;
            is_rust |= symbols::rust_path(symbol).is_some();
            let mut seen = BTreeMap::new();
            for entry in self.entries(plan) {
                let Some(path) = self.index.path_of(entry) else { continue };
                let records = self.profile.records_by_hash(entry.name_hash).unwrap_or_default();
                *seen.entry(path).or_insert(false) |=
                    records.iter().any(|it| it.hash == plan.cfg_hash);
            }
            for (path, fits) in seen {
                let (names, hashes) = votes.entry(path).or_default();
                (*names, *hashes) = (*names + 1, *hashes + usize::from(fits));
            }
        }
        // Every crate has a unit with the same few generic functions of the standard library.
        let is_own_crate = |path: &[u8]| is_same_crate(module_key(path), module_key(own));
        if is_rust && votes.keys().any(|path| is_own_crate(path)) {
            votes.retain(|path, _| is_own_crate(path));
        }
        let (own, mut ranked) = (symbols::unit_without_hash(own), Vec::new());
        for (path, (names, hashes)) in votes {
            let ending = symbols::common_suffix(&symbols::unit_without_hash(path), &own);
            // A file with another name is plausible only if most of its functions are ours.
            let is_plausible = ending > 0 || 2 * names > self.index.functions_at(path);
            let score = if is_rust { (names + hashes, ending) } else { (ending, names + hashes) };
            ranked.push((is_plausible.then_some(score), path));
        }
        ranked.sort_unstable();
        let (best, path) = ranked.pop()?;
        let is_single_winner = best > ranked.pop().and_then(|(second, _)| second);
        (is_single_winner && (self.was_trained || is_rust)).then_some(path)
    }

    /// The old names that a function may have had. A sparse profile omits the functions that never
    /// ran, so there a missing name is not enough evidence that the function has moved.
    fn with_same_symbol(&self, plan: &Plan<'ir>, old_path: Option<&[u8]>) -> Vec<&'a Entry> {
        let (path, symbol) = symbols::split(&plan.name);
        let mut entries = self.unclaimed_entries(plan);
        // A function under another ABI has a new symbol even if its source has not moved.
        let has_new_symbol = self.old_symbols.get(plan.function).is_some();
        let old_path = old_path.or(if has_new_symbol { path } else { None });
        let is_at_old_path = |entry: &&Entry| self.index.path_of(entry) == path.and(old_path);
        if (path.is_none() || old_path.is_some()) && entries.iter().any(is_at_old_path) {
            entries.retain(is_at_old_path);
            let is_stale = path.is_some() || !self.has_known_rust || !self.profile.is_sparse();
            return if is_stale { entries } else { Vec::new() };
        }
        let is_stale = match symbols::rust_path(symbol) {
            Some(_) => !self.has_known_rust || !self.profile.is_sparse(),
            None => {
                self.was_trained
                    && (!self.profile.is_sparse()
                        || !self.has_known_local
                            && old_path.is_none()
                            && path.is_some()
                            && entries.len() > 1)
            }
        };
        if is_stale { entries } else { Vec::new() }
    }
}
