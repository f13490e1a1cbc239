//! Estimates counts for the functions that a stale profile lacks, where hot code calls them.
//!
//! A new release often moves a hot loop into a new helper. Without counts, LLVM would inline little
//! into that helper, and would not know what it is worth to inline the helper itself. Its callers do
//! tell how often it is entered, and static probabilities give the rest.

use crate::function_profile::FunctionProfile;
use crate::priors;
use crate::resolve::Resolution;
use pgokit_cfg::{BlockId, Cfg, Counts};
use pgokit_counter_plan::Plan;
use pgokit_llvm::Analyses;
use std::collections::HashMap;

pub fn from_callers<'ir>(
    plans: &[Plan<'ir>],
    resolutions: &mut [Resolution],
    analyses: &Analyses<'ir>,
) {
    let unknown =
        plans.iter().zip(0..).filter(|it| matches!(resolutions[it.1], Resolution::Unknown));
    let unknown =
        HashMap::<_, usize>::from_iter(unknown.map(|(plan, index)| (plan.function, index)));
    if unknown.is_empty() {
        return;
    }
    // For each function, its calls to those without counts.
    let calls = Vec::from_iter(plans.iter().map(|plan| {
        Vec::from_iter(plan.calls().filter_map(|(block, to)| Some((block, *unknown.get(&to)?))))
    }));
    let mut entries = vec![0_u64; plans.len()];
    for index in callers_first(&calls, resolutions) {
        let plan = &plans[index];
        // The sum lacks the calls from other modules. A low one might make a hot function cold.
        if matches!(resolutions[index], Resolution::Unknown)
            && analyses.is_hot_count(entries[index])
        {
            let priors = priors::of(plan, analyses);
            let counts = Counts::estimated(&plan.cfg, entries[index], &priors);
            resolutions[index] = Resolution::Ran(FunctionProfile::estimated(plan, counts));
        }
        if let Resolution::Ran(profile) = &resolutions[index] {
            for &(block, callee) in &calls[index] {
                entries[callee] = entries[callee].saturating_add(profile.counts.blocks[block]);
            }
        }
    }
}

/// The functions that ran and those that they lead to, in reverse post-order of the call graph.
fn callers_first(calls: &[Vec<(BlockId, usize)>], resolutions: &[Resolution]) -> Vec<usize> {
    // Node 0 stands for the outside, and calls every function that ran.
    let node = |index: usize| BlockId(index as u32 + 1);
    let ran = (0..calls.len()).filter(|&index| matches!(resolutions[index], Resolution::Ran(_)));
    let callees = calls.iter().map(|own| Vec::from_iter(own.iter().map(|&(_, to)| node(to))));
    let graph = Cfg::new([Vec::from_iter(ran.map(node))].into_iter().chain(callees));
    let order = graph.expect("every callee is a node").post_order();
    order.into_iter().rev().filter_map(|node| node.index().checked_sub(1)).collect()
}
