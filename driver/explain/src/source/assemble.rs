//! Adds up the instances of a function to its calls, lines and blocks.

use super::blocks::blocks;
use super::files::SourceFiles;
use super::lines::{is_jump_statement, lines};
use super::merge::merged;
use super::view::{Instance, View};
use crate::function_report::Source;
use crate::place::Place;
use crate::tally::Tally;
use std::collections::BTreeMap;

/// Returns how often the function was called, and its source. `head` is where it is declared.
pub fn describe(
    instances: &[Instance],
    head: Option<&Place>,
    files: &SourceFiles,
) -> (Tally, Source) {
    let (mut calls, mut graphs, mut instance_count) = (Tally::default(), Vec::new(), 0);
    let (mut places, mut is_trivial) = (BTreeMap::<Place, (Tally, usize)>::new(), true);
    for view in instances.iter().copied().filter_map(View::of) {
        let own_calls = view.calls();
        is_trivial &= view.is_trivial();
        if !own_calls.may_have_run() && instances.iter().any(|it| it.frame.is_some()) {
            continue;
        }
        calls += own_calls;
        instance_count += 1;
        let own_places = view
            .place_counts(|place| !view.instance.is_optimized && is_jump_statement(place, files));
        graphs.push(blocks(&view, &own_places, files));
        for (place, count) in own_places {
            let (total, seen) = places.entry(place).or_default();
            *total += count;
            *seen += 1;
        }
    }

    // Without a branch or a call, rustc may have replaced a whole instance by a value that it knew.
    if is_trivial && head.is_some_and(Place::is_rust) && !instances.iter().all(is_whole_closure) {
        calls.most = u64::MAX;
        places.values_mut().for_each(|(count, _)| count.most = u64::MAX);
        graphs.iter_mut().flatten().for_each(|block| block.count.most = u64::MAX);
    }
    // rustc simplifies what it has inlined, so code that one instance lacks may still have run
    // there.
    let total = |(place, (count, seen)): (Place, (Tally, usize))| {
        (place, count.approximate_if(seen < instance_count))
    };
    let places = places.into_iter().map(total).collect();
    let mut source =
        Source { blocks: merged(graphs, calls), lines: lines(places, head, calls, files) };
    // Only its variables show that a function was inlined where none of its code is left.
    if instances.iter().any(|it| it.frame.is_some() && !it.module.has_variables()) {
        source.mark_as_approximate();
        calls.is_approximate = true;
    }
    (calls, source)
}

/// rustc cannot inline a closure into the generic code that calls it.
fn is_whole_closure(Instance { module, body, frame, .. }: &Instance) -> bool {
    frame.is_none() && body.subprogram.is_some_and(|it| module.name_of(it).starts_with("{closure"))
}
