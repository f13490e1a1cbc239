//! Keeps code from looking cold only because the trained target had no use for it.
//!
//! A function that never ran on Linux may be just what the Windows branch of an `#ifdef` calls. Its
//! zero counts then say nothing, and it is treated as if the profile did not have it.

use crate::resolve::Resolution;
use pgokit_counter_plan::Plan;
use std::collections::HashMap;

/// Forgets that a function never ran, if the module calls it from a block that did run or from a
/// function without a profile.
pub fn spread(plans: &[Plan], resolutions: &mut [Resolution]) {
    let indices = HashMap::<_, _>::from_iter(plans.iter().map(|plan| plan.function).zip(0..));
    let mut pending = Vec::from_iter(0..plans.len());
    while let Some(caller) = pending.pop() {
        let plan = &plans[caller];
        let may_run = plan.calls().filter(|&(block, _)| match &resolutions[caller] {
            Resolution::Ran(profile) => profile.counts.blocks[block] > 0,
            Resolution::Unknown | Resolution::Marked(_) => true,
            Resolution::NeverRan => false,
        });
        let callees = may_run.filter_map(|(_, callee)| indices.get(&callee).copied());
        for callee in Vec::<usize>::from_iter(callees) {
            if matches!(resolutions[callee], Resolution::NeverRan) {
                resolutions[callee] = Resolution::Unknown;
                pending.push(callee);
            }
        }
    }
}
