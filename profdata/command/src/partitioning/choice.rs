//! Builds several candidate orders from the traces, and picks the one with the fewest page faults.

use super::pages::fault_area;
use super::partition::{Member, partition};
use foldhash::HashMap;
use pgokit_profdata::Trace;
use std::cmp::Reverse;

/// A function, with a (trace index, position in that trace) pair for each trace that contains it.
struct Use {
    function: u64,
    steps: Vec<(usize, usize)>,
}

/// The name hashes of the functions in `traces`, each once.
pub(crate) fn best_order(traces: &[Trace]) -> Vec<u64> {
    let mut uses = uses(traces);
    let mut orders = Vec::new();
    let mut start_from =
        |uses: &[Use]| orders.extend([unpartitioned(uses), partitioned(uses, traces)]);
    // Partitioning only finds a local optimum, so it is run from three initial orders: by earliest
    // position, by how long the traces continue after the function, and by which traces contain it.
    uses.sort_by_cached_key(|used| used.steps.iter().map(|&(trace, step)| (step, trace)).min());
    start_from(&uses);
    uses.sort_by_cached_key(|used| {
        let remaining = |&(trace, step): &(usize, usize)| {
            u128::from(traces[trace].weight) * (traces[trace].functions.len() - step) as u128
        };
        Reverse(used.steps.iter().map(remaining).fold(0, u128::saturating_add))
    });
    start_from(&uses);
    uses.sort_by_cached_key(|used| {
        let users = Vec::from_iter(used.steps.iter().map(|&(trace, _)| trace));
        (Reverse(users.iter().map(|&trace| u128::from(traces[trace].weight)).sum::<u128>()), users)
    });
    start_from(&uses);
    // If the traces have the same functions in different orders, following one of them is best.
    uses.sort_by_key(|used| used.steps[0]);
    orders.push(unpartitioned(&uses));
    let judged = orders
        .into_iter()
        .map(|order| (fault_area(&order, traces, |trace| trace.weight as f64), order));
    judged.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, order)| order).unwrap_or_default()
}

fn uses(traces: &[Trace]) -> Vec<Use> {
    let mut steps: HashMap<u64, Vec<(usize, usize)>> = HashMap::default();
    for (index, trace) in traces.iter().enumerate() {
        for (step, &function) in trace.functions.iter().enumerate() {
            let known = steps.entry(function).or_default();
            if known.last().is_none_or(|&(last, _)| last != index) {
                known.push((index, step));
            }
        }
    }
    steps.into_iter().map(|(function, steps)| Use { function, steps }).collect()
}

fn unpartitioned(uses: &[Use]) -> Vec<u64> {
    uses.iter().map(|used| used.function).collect()
}

fn partitioned(uses: &[Use], traces: &[Trace]) -> Vec<u64> {
    // A trace's group N has the functions of its first 2^N steps.
    let first_group = |step: usize| (step + 1).next_power_of_two().ilog2();
    let heaviest = traces.iter().map(|trace| trace.weight).max().unwrap_or(0).max(1);
    let (mut groups, mut weights) = (Vec::new(), Vec::new());
    for trace in traces {
        let start = weights.len() as u32;
        let count = 1 + first_group(trace.functions.len().saturating_sub(1));
        weights.extend((0..count).map(|_| trace.weight as f64 / heaviest as f64));
        groups.push(start..start + count);
    }
    let member = |(rank, used): (usize, &Use)| {
        let of_step = |&(trace, step): &(usize, usize)| {
            groups[trace].clone().skip(first_group(step) as usize)
        };
        Member { rank, groups: used.steps.iter().flat_map(of_step).collect() }
    };
    let mut members: Vec<Member> = uses.iter().enumerate().map(member).collect();
    partition(&mut members, &weights);
    members.iter().map(|member| uses[member.rank].function).collect()
}
