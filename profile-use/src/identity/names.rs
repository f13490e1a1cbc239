//! Finds each function's record: by its name, or by what is left of that after a move.

use crate::name_index::{Entry, NameIndex};
use crate::reader::ProfileReader;
use pgokit_counter_plan::{PgoVariant, Plan, symbols};
use pgokit_llvm::Linkage;
use pgokit_profdata::Record;
use std::collections::{BTreeMap, HashMap, HashSet};

/// The records that may be a function's. Several are left only if their names differ.
#[derive(Default)]
pub struct Candidates {
    pub records: Vec<Record>,
    /// Whether the function goes by the name that it had.
    pub is_same_name: bool,
}

pub struct Identities {
    pub candidates: Vec<Candidates>,
    /// The folder that this module's source was in and the one that it is in, where they differ.
    pub moved: Option<(Vec<u8>, Vec<u8>)>,
}

/// `remapped` has the old names that the user has told us of.
pub fn identify(
    profile: &ProfileReader,
    plans: &[Plan],
    remapped: &HashMap<Vec<u8>, Vec<u8>>,
) -> Result<Identities, String> {
    let mut candidates = Vec::new();
    for plan in plans {
        let mut records = profile.records_of(&plan.name, PgoVariant::Regular)?;
        if let (true, Some(old)) = (records.is_empty(), remapped.get(&plan.name)) {
            records = profile.records_of(old, PgoVariant::Regular)?;
        }
        candidates.push(Candidates { is_same_name: !records.is_empty(), records });
    }
    let is_missing = |index: &usize| !candidates[*index].is_same_name;
    // Only a path or a Rust hash can have changed in a name.
    let can_move = |plan: &Plan| {
        symbols::split(&plan.name).0.is_some() || symbols::rust_path(&plan.name).is_some()
    };
    let missing: Vec<usize> = (0..plans.len()).filter(is_missing).collect();
    if !missing.iter().any(|&index| can_move(&plans[index])) {
        return Ok(Identities { candidates, moved: None });
    }
    let search = Search::new(profile, plans, &candidates)?;
    let old_path = search.old_path(&missing);
    for index in missing {
        for entry in search.same_named(&plans[index], old_path) {
            candidates[index].records.extend(profile.records_by_hash(entry.name_hash)?);
        }
    }
    let moved = old_path.zip(search.own_path).map(|(old, new)| {
        let common = common_ending(old, new);
        (old[..old.len() - common].to_vec(), new[..new.len() - common].to_vec())
    });
    Ok(Identities { candidates, moved })
}

/// The bytes of the whole path components that both end in.
fn common_ending(a: &[u8], b: &[u8]) -> usize {
    let [a, b] = [a, b].map(|path| path.rsplit(|&byte| byte == b'/'));
    a.zip(b)
        .take_while(|(a, b)| a == b)
        .map(|(part, _)| part.len() + 1)
        .sum::<usize>()
        .saturating_sub(1)
}

struct Search<'a> {
    profile: &'a ProfileReader,
    index: &'a NameIndex,
    plans: &'a [Plan<'a>],
    own_path: Option<&'a [u8]>,
    /// The names that functions of this module have.
    own_names: HashSet<u64>,
    /// Whether the module seems to have been part of the trained program.
    was_trained: bool,
    has_known_local: bool,
    has_known_rust: bool,
}

impl<'a> Search<'a> {
    fn new(
        profile: &'a ProfileReader,
        plans: &'a [Plan<'a>],
        found: &[Candidates],
    ) -> Result<Self, String> {
        let known = || {
            plans.iter().zip(found).filter(|(_, found)| found.is_same_name).map(|(plan, _)| plan)
        };
        let is_exported = |plan: &&Plan| plan.function.linkage() == Linkage::External;
        Ok(Self {
            profile,
            index: profile.name_index()?,
            plans,
            own_path: plans.iter().find_map(|plan| symbols::split(&plan.name).0),
            own_names: found
                .iter()
                .flat_map(|found| &found.records)
                .map(Record::name_hash)
                .collect(),
            was_trained: known().any(|plan| is_exported(&plan))
                || !plans.iter().any(|plan| is_exported(&plan)),
            has_known_local: known().any(|plan| plan.function.linkage() == Linkage::Local),
            has_known_rust: known()
                .any(|plan| symbols::rust_path(symbols::split(&plan.name).1).is_some()),
        })
    }

    /// The path that the module's local functions had in training, if one fits better than all others.
    fn old_path(&self, missing: &[usize]) -> Option<&'a [u8]> {
        let own = self.own_path.filter(|_| !self.has_known_local)?;
        let mut votes: BTreeMap<&[u8], (usize, usize)> = BTreeMap::new();
        let mut is_rust = false;
        for plan in missing
            .iter()
            .map(|&index| &self.plans[index])
            .filter(|plan| plan.function.linkage() == Linkage::Local)
        {
            let symbol = symbols::split(&plan.name).1;
            is_rust |= symbols::rust_path(symbol).is_some();
            let mut seen = BTreeMap::new();
            for entry in self.index.same_named(symbol) {
                let fits = self
                    .profile
                    .records_by_hash(entry.name_hash)
                    .is_ok_and(|records| records.iter().any(|record| record.hash == plan.cfg_hash));
                self.index
                    .path_of(entry)
                    .into_iter()
                    .for_each(|path| *seen.entry(path).or_insert(false) |= fits);
            }
            for (path, fits) in seen {
                let (names, hashes) = votes.entry(path).or_default();
                (*names, *hashes) = (*names + 1, *hashes + usize::from(fits));
            }
        }
        let mut ranked: Vec<_> = (votes.into_iter())
            .map(|(path, (names, hashes))| {
                let ending = common_ending(
                    &symbols::unit_without_hash(path),
                    &symbols::unit_without_hash(own),
                );
                // A file of another name must have been mostly these functions.
                let is_plausible = ending > 0 || 2 * names > self.index.functions_at(path);
                let score =
                    if is_rust { (names + hashes, ending) } else { (ending, names + hashes) };
                (is_plausible.then_some(score), path)
            })
            .collect();
        ranked.sort_unstable();
        let (best, path) = ranked.pop().filter(|_| self.was_trained || is_rust)?;
        (best > ranked.pop().and_then(|(second, _)| second)).then_some(path)
    }

    /// The old names that a function may have had. A sparse profile lacks the functions that never
    /// ran, so there a missing name says nothing by itself.
    fn same_named(&self, plan: &Plan, old_path: Option<&[u8]>) -> Vec<&'a Entry> {
        let (path, symbol) = symbols::split(&plan.name);
        let mut entries = self.index.same_named(symbol);
        entries.retain(|entry| !self.own_names.contains(&entry.name_hash));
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
