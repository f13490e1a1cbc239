//! Decides, for each function of a module, which record it gets and how.

mod instances;
mod resolver;
mod test_builds;
mod versions;

pub use resolver::Resolution;

use crate::reader::ProfileReader;
use crate::{identity, remapping};
use pgokit_counter_plan::{Fingerprinter, PgoVariant, Plan};
use pgokit_llvm::{Analyses, Module};
use pgokit_names::symbols;
use pgokit_protocol::applied::{DropReason, Outcome, RecordUse};
use pgokit_protocol::settings::ProfileUseSettings;
use pgokit_shapes::{Shape, Store, module_key};
use resolver::Resolver;
use std::cell::Cell;
use std::collections::HashMap;
use test_builds::TestCopies;

#[derive(Default)]
pub struct Resolved {
    /// One for each plan.
    pub resolutions: Vec<Resolution>,
    pub record_uses: Vec<RecordUse>,
    /// Maps the old name hash of each renamed function to its current one.
    pub renamed: HashMap<u64, u64>,
    pub has_other_cxx_library: bool,
    /// Whether the module is known not to be the very one that was trained.
    pub is_stale: bool,
}

/// Resolves the regular profile, whose records are matched even after moves and edits.
pub fn resolve<'ir>(
    profile: &ProfileReader,
    module: Module<'ir>,
    plans: &[Plan<'ir>],
    analyses: &Analyses<'ir>,
    settings: &ProfileUseSettings,
) -> Result<Resolved, String> {
    let exact = settings.exact;
    let names = plans.iter().map(|plan| plan.name.clone());
    let remapped = match &settings.remapping {
        Some(file) => remapping::old_names(file, profile.indexed(), names)?,
        None => HashMap::new(),
    };
    let store = if exact { Store::default() } else { profile.shapes() };
    let is_other_target = settings.other_target.is_some();
    let identity::Identities { mut candidates, old_symbols, moved } =
        identity::identify(profile, module, plans, &remapped, is_other_target)?;
    let renamed = old_symbols.iter().map(|(function, old)| (function.value(), old.clone()));
    let mut fingerprinter = Fingerprinter::with_old_symbols(renamed.collect());
    let compared = if store.is_empty() { &[] } else { plans };
    let shapes: Vec<Shape> = compared.iter().map(|plan| fingerprinter.shape(plan)).collect();
    if !store.is_empty() {
        identity::find_renamed(profile, &store, module, plans, &shapes, &mut candidates)?;
    }
    let test_copies = TestCopies::of(module, profile, &store)?;
    let resolutions = plans.iter().map(|_| Resolution::Unknown).collect();
    let paths = Vec::from_iter(plans.iter().zip(&candidates).map(|(plan, found)| {
        if found.records.len() > 1 {
            symbols::rust_path(symbols::split(&plan.name).1)
        } else {
            None
        }
    }));
    let mut instances: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, path) in paths.iter().enumerate() {
        path.iter().for_each(|path| instances.entry(path.clone()).or_default().push(index));
    }
    let mut resolver = Resolver {
        unit: module_key(&module.source_name()),
        paths,
        instances,
        profile,
        store,
        plans,
        shapes,
        analyses,
        resolutions,
        has_edits: Cell::new(false),
        record_uses: Vec::new(),
        renamed: HashMap::new(),
    };
    let (mut undecided, mut with_test_copies) = (Vec::new(), Vec::new());
    for (index, mut found) in candidates.into_iter().enumerate() {
        if exact && !found.is_same_name {
            resolver.drop_all(&found.records, DropReason::Moved);
            continue;
        }
        with_test_copies.extend(test_copies.separate(&plans[index], &mut found).then_some(index));
        if !found.is_same_name {
            resolver.narrow_instances(index, &mut found.records);
        }
        resolver.narrow(index, &mut found.records);
        match &found.records[..] {
            [] => {}
            [record] => resolver.assign(index, record, found.is_same_name),
            several if found.is_same_name => {
                resolver.drop_all(several, DropReason::ControlFlowChanged)
            }
            _ => undecided.push((index, found.records)),
        }
    }
    resolver.assign_instances(undecided);
    with_test_copies.into_iter().for_each(|index| resolver.add_test_copy(index, &test_copies));
    if !resolver.store.is_empty() {
        resolver.add_other_versions(module)?;
    }
    if !exact {
        resolver.rename_declarations(module, &old_symbols)?;
    }
    resolver.rename_call_targets(if exact { None } else { moved });
    let Resolver { resolutions, record_uses, renamed, has_edits, .. } = resolver;
    let is_stale = has_edits.get() || record_uses.iter().any(|used| used.outcome != Outcome::Exact);
    let has_other_cxx_library = old_symbols.has_other_cxx_library;
    Ok(Resolved { resolutions, record_uses, renamed, has_other_cxx_library, is_stale })
}

/// Resolves a context-sensitive profile. It has no shapes, so the name and the CFG hash must both
/// match.
pub fn resolve_exactly(
    profile: &ProfileReader,
    plans: &[Plan],
    variant: PgoVariant,
) -> Result<Resolved, String> {
    let resolve = |plan: &Plan| {
        let records = profile.records_of(&plan.name, variant)?;
        let fitting = records.iter().find_map(|record| Resolution::of_unchanged(plan, record).ok());
        Ok(fitting.unwrap_or(Resolution::Unknown))
    };
    let resolutions = plans.iter().map(resolve).collect::<Result<_, String>>()?;
    Ok(Resolved { resolutions, ..Resolved::default() })
}
