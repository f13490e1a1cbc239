//! The model of page faults by which orders are judged.

use foldhash::{HashMap, HashSet};
use pgokit_profdata::Trace;

/// Profiles do not tell the sizes of functions. LLVM assumes the same number.
pub(super) const FUNCTIONS_PER_PAGE: usize = 32;

/// The area under one trace's curve of page faults: the sum, over its steps, of the pages touched
/// so far. Each trace's area is multiplied by what `weigh` says.
pub(crate) fn fault_area(order: &[u64], traces: &[Trace], weigh: fn(&Trace) -> f64) -> f64 {
    let placed = order.iter().enumerate();
    let pages: HashMap<u64, usize> =
        placed.map(|(place, &function)| (function, place / FUNCTIONS_PER_PAGE)).collect();
    let area = |trace: &Trace| {
        let mut touched = HashSet::default();
        let steps = trace.functions.iter().filter_map(|function| pages.get(function));
        let faults = steps.map(|page| {
            touched.insert(page);
            touched.len() as f64
        });
        weigh(trace) * faults.sum::<f64>()
    };
    traces.iter().map(area).sum()
}
