//! The call graph as far as training saw it.

use crate::graph::{Call, Callee, Function};
use pgokit_objfile::names::{AVX2_VERSION_SUFFIX, SLOW_PATH_SUFFIX, unpromoted};
use pgokit_profdata::{Record, ValueKind};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

pub struct Training<'a> {
    pub records: &'a [Record],
    /// Code that never ran, where the program says so.
    pub never_run: Vec<Range<u64>>,
}

fn symbol_of(record: &Record) -> &[u8] {
    record.name().rsplit(|&byte| byte == b';').next().unwrap_or_default()
}

/// Without what ThinLTO, function splitting and our own copies add to it.
fn original(symbol: &str) -> &[u8] {
    let symbol = &symbol[..unpromoted(symbol.as_bytes()).len()];
    let suffixes = [".cold", AVX2_VERSION_SUFFIX, SLOW_PATH_SUFFIX];
    suffixes.iter().fold(symbol, |symbol, suffix| symbol.trim_end_matches(suffix)).as_bytes()
}

impl Training<'_> {
    /// The same functions, with only the calls that training made.
    pub(crate) fn restrict(&self, functions: &[Function]) -> Vec<Function> {
        let mut indices: HashMap<&[u8], Vec<usize>> = HashMap::new();
        functions.iter().enumerate().for_each(|(index, function)| {
            indices.entry(original(&function.symbol)).or_default().push(index)
        });
        let by_hash: HashMap<u64, &[usize]> = self
            .records
            .iter()
            .filter_map(|record| Some((record.name_hash(), &indices.get(symbol_of(record))?[..])))
            .collect();
        // Whether each function ran, how many indirect calls it had before inlining, and their targets.
        let mut seen: HashMap<&[u8], (bool, usize, BTreeSet<usize>)> = HashMap::new();
        for record in self.records {
            let ((ran, sites, targets), own) =
                (seen.entry(symbol_of(record)).or_default(), record.sites(ValueKind::CallTarget));
            (*ran, *sites) = (*ran || record.ran(), own.len().max(*sites));
            targets.extend(
                own.iter()
                    .flatten()
                    .filter_map(|target| by_hash.get(&target.value).copied())
                    .flatten(),
            );
        }
        let all_targets: BTreeSet<usize> =
            seen.values().flat_map(|(.., targets)| targets).copied().collect();
        let mut never_run = self.never_run.clone();
        never_run.sort_unstable_by_key(|range| range.start);
        let was_reached = |call: &&Call| {
            never_run[..never_run.partition_point(|range| range.start <= call.address)]
                .last()
                .is_none_or(|range| !range.contains(&call.address))
        };
        let ran =
            |function: &Function| seen.get(original(&function.symbol)).is_none_or(|&(ran, ..)| ran);
        let restricted = |function: &Function| {
            let reached = || function.calls.iter().filter(was_reached).filter(|_| ran(function));
            let mut calls: Vec<Call> = reached().filter(|call| matches!(call.callee, Callee::Function(callee) if ran(&functions[callee]))).cloned().collect();
            if let Some(deepest) = reached()
                .filter(|call| call.callee == Callee::Indirect)
                .max_by_key(|call| call.below)
            {
                // More calls than its own were inlined from other functions, or are in code without a profile.
                let sites =
                    function.calls.iter().filter(|call| call.callee == Callee::Indirect).count();
                let own = seen
                    .get(original(&function.symbol))
                    .filter(|&&(_, own_sites, _)| own_sites >= sites);
                let targets = own.map_or(&all_targets, |(.., targets)| targets);
                calls.extend(
                    targets.iter().map(|&target| Call {
                        callee: Callee::Function(target),
                        ..deepest.clone()
                    }),
                );
            }
            Function { stack: function.stack, calls, ..Function::default() }
        };
        functions.iter().map(restricted).collect()
    }
}
