//! Adds the records of other versions of a function, in a profile that was merged over several releases.
//!
//! A merge keeps those records apart, as LLVM's does, and does not know which is the newest. They are told
//! from the other records of one version by their module: an inline function may have another CFG hash in
//! each source file, but only one in any single file.

use super::resolver::{Resolution, Resolver, as_matched};
use crate::function_profile::FunctionProfile;
use pgokit_counter_plan::{PgoVariant, Plan};
use pgokit_llvm::Module;
use pgokit_names::symbols;
use pgokit_profdata::{Record, name_hash};
use pgokit_protocol::applied::Outcome;
use pgokit_shapes::{is_same_crate, module_key, test_build_key};
use std::collections::{HashMap, HashSet};

/// A new Rust hash or a new folder renames all functions of a module at once. So records under other names
/// are taken for another version only if at least this share of the functions has one.
const MIN_SHARE_RENAMED: f64 = 0.5;

impl Resolver<'_, '_> {
    pub(super) fn add_other_versions(&mut self, module: Module) -> Result<(), String> {
        let source = module.source_name();
        let applied =
            self.record_uses.iter().filter(|it| !matches!(it.outcome, Outcome::Dropped(_)));
        let mut used = HashSet::from_iter(applied.map(|it| (it.name_hash, it.cfg_hash)));
        let renamed = self.renamed_versions(&source, &used)?;
        for (index, plan) in self.plans.iter().enumerate() {
            let mut records = self.profile.records_of(&plan.name, PgoVariant::Regular)?;
            let home = self.store.module_of(name_hash(&plan.name), plan.cfg_hash);
            let is_own = |unit| is_same_crate(unit, home.unwrap_or(module_key(&source)));
            records.retain(|it| self.store.module_of(it.name_hash(), it.hash).is_some_and(is_own));
            if let Some((others, is_generic)) = renamed.get(&index) {
                let others = others.iter().filter(|it| !used.contains(&(it.name_hash(), it.hash)));
                match is_generic {
                    true => records.extend(self.most_alike(index, others)),
                    false => records.extend(others.cloned()),
                }
            }
            for record in records.iter().filter(|it| used.insert((it.name_hash(), it.hash))) {
                self.add_version(index, record);
            }
        }
        Ok(())
    }

    fn add_version(&mut self, index: usize, record: &Record) {
        let Ok((Resolution::Ran(more), outcome)) = self.fit(index, record) else { return };
        let mut sum = match &self.resolutions[index] {
            Resolution::Ran(own) => own.clone().plus(more),
            _ => more,
        };
        sum.make_exportable(&self.plans[index]);
        self.resolutions[index] = Resolution::Ran(sum);
        if record.name() != self.plans[index].name {
            self.renamed.insert(record.name_hash(), name_hash(&self.plans[index].name));
        }
        self.report(record, as_matched(outcome));
    }

    /// By the index of a function, its unused records under other names, and whether the module has other
    /// instances of it.
    fn renamed_versions(
        &self,
        source: &[u8],
        used: &HashSet<(u64, u64)>,
    ) -> Result<HashMap<usize, (Vec<Record>, bool)>, String> {
        let (unit, test_unit) = (module_key(source), test_build_key(source));
        let own = HashSet::<u64>::from_iter(self.plans.iter().map(|plan| name_hash(&plan.name)));
        let mut strangers = self.store.module(unit);
        strangers.retain(|(name, shape)| {
            !own.contains(name) && !used.contains(&(*name, shape.cfg_hash))
        });
        let mut found = HashMap::new();
        if strangers.is_empty() {
            return Ok(found);
        }
        let path_of = |plan: &Plan| symbols::rust_path(symbols::split(&plan.name).1);
        let mut instances = HashMap::<String, usize>::new();
        self.plans.iter().filter_map(path_of).for_each(|it| *instances.entry(it).or_default() += 1);
        let is_version = |record: &Record| {
            let home = self.store.module_of(record.name_hash(), record.hash);
            !own.contains(&record.name_hash())
                && !used.contains(&(record.name_hash(), record.hash))
                && home.is_some_and(|home| is_same_crate(home, unit) && Some(home) != test_unit)
        };
        for (index, plan) in self.plans.iter().enumerate() {
            let mut records = Vec::new();
            for entry in self.profile.name_index()?.in_any_version(symbols::split(&plan.name).1) {
                records.extend(
                    self.profile.records_by_hash(entry.name_hash)?.into_iter().filter(is_version),
                );
            }
            if !records.is_empty() {
                found.insert(index, (records, path_of(plan).is_some_and(|it| instances[&it] > 1)));
            }
        }
        // rustc moves functions between codegen units, so for Rust the functions that ran are the measure.
        let ran = self.resolutions.iter().filter(|it| matches!(it, Resolution::Ran(_))).count();
        let (renamed, all) = match test_unit {
            Some(_) => (found.len(), ran),
            None => (found.values().map(|(records, _)| records.len()).sum(), strangers.len() + 1),
        };
        if (renamed as f64) < MIN_SHARE_RENAMED * all as f64 {
            found.clear();
        }
        Ok(found)
    }

    /// Of the old instances of a generic function, the one whose counts are spread most like its own.
    fn most_alike<'r>(
        &self,
        index: usize,
        records: impl Iterator<Item = &'r Record>,
    ) -> Option<Record> {
        let Resolution::Ran(own) = &self.resolutions[index] else { return None };
        let likeness = |record: &'r Record| match self.fit(index, record) {
            Ok((Resolution::Ran(other), _)) => Some((overlap(own, &other), record)),
            _ => None,
        };
        records.filter_map(likeness).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, it)| it.clone())
    }
}

/// From 0 to 1, how alike two profiles of one function spread their counts over its blocks.
fn overlap(a: &FunctionProfile, b: &FunctionProfile) -> f64 {
    let [a, b] = [a, b].map(|profile| {
        let total = profile.counts.blocks.iter().map(|&count| count as f64).sum::<f64>().max(1.0);
        profile.counts.blocks.iter().map(move |&count| count as f64 / total)
    });
    a.zip(b).map(|(a, b)| a.min(b)).sum()
}
