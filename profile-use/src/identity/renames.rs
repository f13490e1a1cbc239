//! Finds the records of renamed functions. Each function without a record is compared, by its
//! shape, with the functions that the module had in training and no longer has.

use super::names::Candidates;
use crate::reader::ProfileReader;
use crate::stale::similarity;
use pgokit_counter_plan::Plan;
use pgokit_llvm::{Linkage, Module};
use pgokit_names::symbols;
use pgokit_profdata::{Record, name_hash};
use pgokit_shapes::{Shape, Store};
use std::collections::{BTreeSet, HashSet};

/// Since the names differ, at least this share of the blocks must be the same.
const MIN_SIMILARITY: f64 = 0.7;
/// With more pairs of old and new functions than this, the module has changed too much to search.
const MAX_PAIRS: usize = 40_000;

pub fn find_renamed(
    profile: &ProfileReader,
    store: &Store,
    module: Module,
    plans: &[Plan],
    shapes: &[Shape],
    candidates: &mut [Candidates],
) -> Result<(), String> {
    let without_record: Vec<usize> =
        (0..plans.len()).filter(|&index| candidates[index].records.is_empty()).collect();
    if without_record.is_empty() {
        return Ok(());
    }
    // Find the old modules by our functions that have a record. Inline functions do not count,
    // since their shapes may have come from any module.
    let own = plans.iter().zip(&*candidates).filter(|(plan, found)| {
        matches!(plan.function.linkage(), Linkage::External | Linkage::Local)
            && found.records.len() == 1
    });
    let records = own.map(|(_, found)| &found.records[0]);
    let mut modules: BTreeSet<u32> =
        records.filter_map(|it| store.module_of(it.name_hash(), it.hash)).collect();
    if modules.is_empty() {
        modules.insert(pgokit_shapes::module_key(&module.source_name()));
    }
    let claimed = candidates.iter().flat_map(|found| &found.records).map(Record::name_hash);
    let declared = module.functions().into_iter().filter(|function| function.is_declaration());
    let still_here: HashSet<u64> =
        claimed.chain(declared.map(|it| name_hash(&it.name()))).collect();
    let mut gone: Vec<_> = modules.into_iter().flat_map(|key| store.module(key)).collect();
    gone.retain(|(name, _)| !still_here.contains(name));
    if gone.len() * without_record.len() > MAX_PAIRS {
        return Ok(());
    }
    let scores: Vec<Vec<f64>> = without_record
        .iter()
        .map(|&index| gone.iter().map(|(_, old)| similarity(old, &shapes[index])).collect())
        .collect();
    for (&index, own_scores) in without_record.iter().zip(&scores) {
        let best = own_scores.iter().copied().fold(MIN_SIMILARITY, f64::max);
        for (old, (name, shape)) in
            gone.iter().enumerate().filter(|&(old, _)| own_scores[old] == best)
        {
            let rivals = scores.iter().filter(|others| others[old] >= best).count();
            // Rust has many small functions that look alike, and functions move between codegen
            // units from one release to the next.
            let is_too_common =
                shape.graph.cfg.block_count() < 4 && symbols::is_rust(&plans[index].name);
            if rivals == 1 && !is_too_common {
                let records = profile.records_by_hash(*name)?.into_iter();
                candidates[index].records.extend(records.filter(|it| it.hash == shape.cfg_hash));
            }
        }
    }
    Ok(())
}
