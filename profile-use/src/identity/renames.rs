//! Finds functions that were renamed, among those that the module had in training and has no more.

use super::names::Candidates;
use crate::reader::ProfileReader;
use crate::stale::likeness;
use pgokit_counter_plan::{Plan, symbols};
use pgokit_llvm::{Linkage, Module};
use pgokit_shapes::{Shape, Store};
use std::collections::{BTreeSet, HashSet};

/// With no name to go by, this share of the blocks must be alike.
const MIN_LIKENESS: f64 = 0.7;
/// Beyond this many pairs of old and new functions, the module is another one.
const MAX_PAIRS: usize = 40_000;

pub fn find_renamed(
    profile: &ProfileReader,
    store: &Store,
    module: Module,
    plans: &[Plan],
    shapes: &[Shape],
    candidates: &mut [Candidates],
) -> Result<(), String> {
    let nameless: Vec<usize> =
        (0..plans.len()).filter(|&index| candidates[index].records.is_empty()).collect();
    if nameless.is_empty() {
        return Ok(());
    }
    // An inline function's shape may have come from any module.
    let own = plans.iter().zip(&*candidates).filter(|(plan, found)| {
        matches!(plan.function.linkage(), Linkage::External | Linkage::Local)
            && found.records.len() == 1
    });
    let mut modules: BTreeSet<u32> = own
        .filter_map(|(_, found)| {
            store.module_of(found.records[0].name_hash(), found.records[0].hash)
        })
        .collect();
    if modules.is_empty() {
        modules.insert(pgokit_shapes::module_key(&module.source_name()));
    }
    let mut still_here: HashSet<u64> = candidates
        .iter()
        .flat_map(|found| &found.records)
        .map(|record| record.name_hash())
        .collect();
    still_here.extend(
        module
            .functions()
            .iter()
            .filter(|function| function.is_declaration())
            .map(|function| pgokit_profdata::name_hash(&function.name())),
    );
    let gone: Vec<_> = modules
        .into_iter()
        .flat_map(|key| store.module(key))
        .filter(|(name, _)| !still_here.contains(name))
        .collect();
    if gone.len() * nameless.len() > MAX_PAIRS {
        return Ok(());
    }
    let scores: Vec<Vec<f64>> = nameless
        .iter()
        .map(|&index| gone.iter().map(|(_, old)| likeness(old, &shapes[index])).collect())
        .collect();
    for (&index, own_scores) in nameless.iter().zip(&scores) {
        let best = own_scores.iter().copied().fold(MIN_LIKENESS, f64::max);
        for (old, (name, shape)) in
            gone.iter().enumerate().filter(|&(old, _)| own_scores[old] == best)
        {
            let rivals = scores.iter().filter(|others| others[old] >= best).count();
            // Rust has many small functions that are alike, and keeps no module from release to release.
            let is_too_common = shape.sketch.cfg.block_count() < 4
                && symbols::rust_path(symbols::split(&plans[index].name).1).is_some();
            if rivals == 1 && !is_too_common {
                candidates[index].records.extend(
                    profile
                        .records_by_hash(*name)?
                        .into_iter()
                        .filter(|record| record.hash == shape.cfg_hash),
                );
            }
        }
    }
    Ok(())
}
