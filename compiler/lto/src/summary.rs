//! Describes a module for the thin link, as LLVM's `ModuleSummaryAnalysis.cpp` does for its own.

use crate::eligibility::{Eligibility, may_be_internalized};
use pgokit_llvm::{Analyses, Function, Global, Linkage, Module};
use pgokit_profdata::{ValueKind, name_hash};
use pgokit_protocol::lto::{self, Call, Callee, FunctionSummary, GlobalIndex, GlobalKind, Summary};
use std::collections::{BTreeMap, HashMap, HashSet};

type Indexes<'ir> = HashMap<Global<'ir>, GlobalIndex>;

pub fn summarize<'ir>(module: Module<'ir>, analyses: &Analyses<'ir>) -> Summary {
    let mut globals = module.globals();
    globals.retain(|global| !global.symbol().starts_with(b"llvm."));
    let indexes: Indexes = globals.iter().copied().zip(0..).collect();
    let (used, eligibility) = (HashSet::from_iter(module.used_globals()), Eligibility::of(module));
    let describe = |&global: &Global<'ir>| lto::Global {
        name: global.symbol(),
        kind: kind_of(global, &indexes, &used),
    };
    let summarize = |function: Function<'ir>| {
        let references = function.references();
        Some(FunctionSummary {
            global: *indexes.get(&function.global())?,
            name_hash: name_hash(&function.recorded_profile_name()),
            instructions: function.instructions().filter(|it| !it.is_only_a_hint()).count(),
            may_be_internalized: may_be_internalized(function)
                && !used.contains(&function.global()),
            calls: calls_of(function, &indexes, analyses),
            references: (eligibility.allows_import(function, &references))
                .then(|| references.iter().filter_map(|it| indexes.get(it).copied()).collect()),
        })
    };
    let ran = |function: &Function| function.is_emitted() && function.entry_count() > Some(0);
    Summary {
        globals: globals.iter().map(describe).collect(),
        functions: module.functions().into_iter().filter(ran).filter_map(summarize).collect(),
        has_debug_info: module.has_debug_info(),
    }
}

fn kind_of<'ir>(
    global: Global<'ir>,
    indexes: &Indexes<'ir>,
    used: &HashSet<Global<'ir>>,
) -> GlobalKind {
    let is_pinned = || {
        used.contains(&global)
            || global.symbol().is_empty()
            || global.has_comdat()
            || global.has_section()
            || !global.is_variable() && global.as_function().is_none()
    };
    let aliased = global.aliasee().and_then(|aliasee| indexes.get(&aliasee));
    match (global.linkage(), aliased) {
        _ if global.is_declaration() => GlobalKind::Declared,
        (Linkage::AvailableExternally, _) => GlobalKind::AvailableExternally,
        (Linkage::Local, _) if is_pinned() => GlobalKind::PinnedLocal,
        (Linkage::Local, _) => GlobalKind::Local,
        (_, Some(&aliasee)) if global.has_unnamed_address() && !global.is_interposable() => {
            GlobalKind::Alias(aliasee)
        }
        _ => GlobalKind::Defined,
    }
}

fn calls_of<'ir>(
    function: Function<'ir>,
    indexes: &Indexes<'ir>,
    analyses: &Analyses<'ir>,
) -> Vec<Call> {
    let mut hottest: BTreeMap<Callee, u64> = BTreeMap::new();
    let mut note = |callee, count: u64| {
        let known = hottest.entry(callee).or_default();
        *known = count.max(*known);
    };
    for call in function.instructions() {
        let Some(callee) = call.called_value() else { continue };
        if let Some(&index) = callee.as_global().and_then(|global| indexes.get(&global)) {
            note(Callee::Direct(index), analyses.block_profile_count(call.block()).unwrap_or(0));
        } else if call.indirect_callee().is_some() {
            for [target, count] in call.profiled_values("prof", ValueKind::CallTarget as u32) {
                note(Callee::Profiled(target), count);
            }
        }
    }
    let is_worthwhile =
        |count: u64| analyses.is_hot_count(count) || count > 0 && !analyses.is_cold_count(count);
    let calls = hottest.into_iter().filter(|&(_, count)| is_worthwhile(count));
    calls.map(|(callee, count)| Call { callee, is_hot: analyses.is_hot_count(count) }).collect()
}
