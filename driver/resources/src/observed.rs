//! Restricts the call graph to the calls that were observed in training.

use crate::graph::{Call, Callee, Function};
use pgokit_objfile::names::{AVX2_VERSION_SUFFIX, SLOW_PATH_SUFFIX, unpromoted};
use pgokit_profdata::{Record, ValueKind};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

pub struct Training<'a> {
    pub records: &'a [Record],
    /// The address ranges of code that never ran, if the executable's block map records them.
    pub never_run: Vec<Range<u64>>,
}

fn symbol_of(record: &Record) -> &[u8] {
    record.name().rsplit(|&byte| byte == b';').next().unwrap_or_default()
}

/// Removes the suffixes that ThinLTO, function splitting, multiversioning and slow-path outlining
/// add to a symbol.
fn original(symbol: &str) -> &[u8] {
    let symbol = &symbol[..unpromoted(symbol.as_bytes()).len()];
    let suffixes = [".cold", AVX2_VERSION_SUFFIX, SLOW_PATH_SUFFIX];
    suffixes.iter().fold(symbol, |symbol, suffix| symbol.trim_end_matches(suffix)).as_bytes()
}

impl Training<'_> {
    /// The same functions, with only the calls that training made.
    pub(crate) fn restrict(&self, functions: &[Function]) -> Vec<Function> {
        let mut indices: HashMap<&[u8], Vec<usize>> = HashMap::new();
        for (index, function) in functions.iter().enumerate() {
            indices.entry(original(&function.symbol)).or_default().push(index);
        }
        let copies_of =
            |record: &Record| Some((record.name_hash(), indices.get(symbol_of(record))?));
        let by_hash: HashMap<u64, &Vec<usize>> =
            self.records.iter().filter_map(copies_of).collect();
        // For each function: whether it ran, the number of its indirect call sites before inlining,
        // and their targets.
        let mut seen: HashMap<&[u8], (bool, usize, BTreeSet<usize>)> = HashMap::new();
        for record in self.records {
            let (ran, sites, targets) = seen.entry(symbol_of(record)).or_default();
            let own = record.sites(ValueKind::CallTarget);
            (*ran, *sites) = (*ran || record.ran(), own.len().max(*sites));
            let callees = own.iter().flatten().filter_map(|target| by_hash.get(&target.value));
            targets.extend(callees.copied().flatten());
        }
        let all_targets: BTreeSet<usize> =
            seen.values().flat_map(|(.., targets)| targets).copied().collect();
        let mut never_run = self.never_run.clone();
        never_run.sort_unstable_by_key(|range| range.start);
        let was_reached = |call: &&Call| {
            let after = never_run.partition_point(|range| range.start <= call.address);
            never_run[..after].last().is_none_or(|range| !range.contains(&call.address))
        };
        let ran =
            |function: &Function| seen.get(original(&function.symbol)).is_none_or(|&(ran, ..)| ran);
        let restricted = |function: &Function| {
            let has_run = ran(function);
            let reached = || function.calls.iter().filter(|call| has_run && was_reached(call));
            let callee_ran = |call: &&Call| matches!(call.callee, Callee::Function(index) if ran(&functions[index]));
            let mut calls: Vec<Call> = reached().filter(callee_ran).cloned().collect();
            if let Some(deepest) = reached().filter(|it| it.is_indirect()).max_by_key(|it| it.depth)
            {
                // If the code has more indirect calls than the function's record, some were inlined
                // from other functions or have no profile, and may go to any observed target.
                let sites = function.calls.iter().filter(|call| call.is_indirect()).count();
                let targets = match seen.get(original(&function.symbol)) {
                    Some((_, own_sites, targets)) if *own_sites >= sites => targets,
                    _ => &all_targets,
                };
                let call = |&target| Call { callee: Callee::Function(target), ..deepest.clone() };
                calls.extend(targets.iter().map(call));
            }
            Function { stack: function.stack, calls, ..Function::default() }
        };
        functions.iter().map(restricted).collect()
    }
}
