//! Makes up for rustc dividing a crate into other codegen units than in training.
//!
//! rustc balances the units by size, so any edit, and any other target, moves functions between them.
//! LLVM inlines small functions within a unit before it counts or applies anything. A function that has
//! joined its caller's unit would thus be gone before it got its counts, and one that has left that
//! unit has no counts of its own. With a fresh profile, neither pass here does anything.

use crate::reader::{ProfileReader, SharedProfile};
use crate::summary;
use pgokit_counter_plan::PgoVariant;
use pgokit_llvm::{Analyses, Function, Linkage, Metadata, Module, ModulePass, Preserved};
use pgokit_names::symbols;
use pgokit_profdata::summary::HOT_CUTOFF;
use pgokit_profdata::{Record, name_hash};
use pgokit_shapes::{is_codegen_unit, is_same_crate, module_key};
use std::collections::{BTreeSet, HashMap};

/// The kind of metadata on a function that is `noinline` only until the profile is applied.
const KEPT: &str = "pgokit.kept";

/// The records that ran under the function's path with another hash, and that other units could call.
fn earlier_instances(profile: &ProfileReader, function: Function) -> Result<Vec<Record>, String> {
    let symbol = function.name();
    if !symbols::is_rust(&symbol) || !profile.records_of(&symbol, PgoVariant::Regular)?.is_empty() {
        return Ok(Vec::new());
    }
    let (index, mut records) = (profile.name_index()?, Vec::new());
    for entry in
        index.with_same_symbol(&symbol).into_iter().filter(|it| index.path_of(it).is_none())
    {
        records.extend(profile.records_by_hash(entry.name_hash)?.into_iter().filter(Record::ran));
    }
    Ok(records)
}

/// Whether the module is a codegen unit in which no function has the name that it had in training.
fn has_new_hashes(profile: &ProfileReader, module: Module) -> bool {
    let is_known = |function: &Function| {
        let name = function.profile_name();
        let records = profile.records_of(&name, PgoVariant::Regular);
        symbols::is_rust(&name) && records.is_ok_and(|records| !records.is_empty())
    };
    is_codegen_unit(&module.source_name()) && !module.definitions().iter().any(is_known)
}

/// Runs before the inliner that precedes PGO, and keeps that from inlining the functions which training
/// saw called from another unit.
pub struct KeepTrainedCalls(pub SharedProfile);

impl ModulePass for KeepTrainedCalls {
    const NAME: &'static str = "pgokit-keep-trained-calls";

    fn run<'ir>(&self, module: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        let profile = self.0.get()?;
        let source = module.source_name();
        if !is_codegen_unit(&source) || module.has_flag(summary::flag(PgoVariant::Regular)) {
            return Ok(Preserved::All);
        }
        let (store, has_new_hashes) = (profile.shapes(), has_new_hashes(profile, module));
        let ran_in_this_crate = |record: &&Record| {
            let old = store.module_of(record.name_hash(), record.hash);
            old.is_some_and(|old| is_same_crate(old, module_key(&source)))
        };
        // With new hashes, the instances of a generic function cannot be told apart yet.
        let mut groups: HashMap<Vec<u8>, Vec<Function>> = HashMap::new();
        for function in module.definitions() {
            let symbol = function.name();
            let path = if has_new_hashes { symbols::rust_path(&symbol) } else { None };
            groups.entry(path.map_or(symbol, String::into_bytes)).or_default().push(function);
        }
        for group in groups.into_values() {
            let (local, shared): (Vec<Function>, _) =
                group.iter().partition(|function| function.linkage() == Linkage::Local);
            let Some(&first) = local.first() else { continue };
            let records = match has_new_hashes {
                true => earlier_instances(profile, first)?,
                false => profile.records_of(&first.name(), PgoVariant::Regular)?,
            };
            // The instances that other units still call account for some of the records.
            if records.iter().filter(ran_in_this_crate).count() > shared.len() {
                local.into_iter().for_each(keep);
            }
        }
        Ok(Preserved::All)
    }
}

fn keep(function: Function) {
    if !function.has_attribute("noinline") && !function.has_attribute("alwaysinline") {
        function.add_attribute("noinline");
        function.set_metadata(KEPT, &Metadata::text(""));
    }
}

/// Lets the functions of [`KeepTrainedCalls`] be inlined again.
pub fn release_kept(module: Module) {
    for function in module.definitions().into_iter().filter(|it| it.has_metadata(KEPT)) {
        function.remove_attribute("noinline");
        function.remove_metadata(KEPT);
    }
}

/// Has ThinLTO import the hot callees of functions without counts.
///
/// ThinLTO imports a large function only along a hot call. If a function without counts is inlined into
/// a hot one, its calls turn out to be hot too late for that.
pub struct ImportHotCallees(pub SharedProfile);

impl ModulePass for ImportHotCallees {
    const NAME: &'static str = "pgokit-import-hot-callees";

    fn run<'ir>(&self, module: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        let profile = self.0.get()?;
        if !has_new_hashes(profile, module) {
            return Ok(Preserved::All);
        }
        let threshold = profile.indexed().summary().threshold(HOT_CUTOFF);
        let mut hot = HashMap::new();
        for callee in module.functions().into_iter().filter(|it| it.is_declaration()) {
            let counts = earlier_instances(profile, callee)?.into_iter().flat_map(|it| it.counters);
            if counts.max().is_some_and(|count| count >= threshold) {
                hot.insert(callee, name_hash(&callee.name()));
            }
        }
        for function in module.definitions().into_iter().filter(|it| !it.has_metadata("prof")) {
            let callees =
                function.instructions().filter_map(|call| hot.get(&call.called_function()?));
            let imports = BTreeSet::from_iter(callees.copied());
            if !imports.is_empty() {
                // Sample PGO lists its imports in this way, after an entry count that means "unknown".
                let items = [u64::MAX].into_iter().chain(imports).map(Metadata::I64);
                function.set_metadata("prof", &Metadata::tagged("function_entry_count", items));
            }
        }
        Ok(Preserved::All)
    }
}
