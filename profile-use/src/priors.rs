//! Guesses the branch probabilities of code about which training tells next to nothing.
//!
//! LLVM's static probabilities are made to be harmless, so most branches get even odds. Counts that
//! follow from those halve at every check for an error, and the end of a hot function looks cold. This
//! adds the call and return heuristics of Wu and Larus, "Static Branch Frequency and Program Profile
//! Analysis" (MICRO 1994).

use pgokit_cfg::{BlockId, PerBlock, PerEdge};
use pgokit_counter_plan::{Plan, edge_probabilities};
use pgokit_llvm::Analyses;

/// LLVM's guesses from comparisons with zero and null go no further. They are made for C, and are
/// often wrong for the niche of a Rust enum.
const WEAK_PROBABILITY: f64 = 0.63;

// The odds of an edge against the other one of its branch.
const TO_RETURN: f64 = 28.0 / 72.0;
const TO_CALL: f64 = 22.0 / 78.0;
/// A return that depends on a call in the same block is nearly always for an error.
const TO_RETURN_AFTER_CALL: f64 = 1.0 / 19.0;

pub fn of<'ir>(plan: &Plan<'ir>, analyses: &Analyses<'ir>) -> PerEdge<f64> {
    let cfg = &plan.cfg;
    let mut priors = edge_probabilities(cfg, &plan.blocks, analyses);
    let has_call = PerBlock::from_iter(plan.blocks.iter().map(|block| {
        block.instructions().any(|it| {
            it.called_value().is_some() && !it.called_function().is_some_and(|it| it.is_intrinsic())
        })
    }));
    let returns_at_once = |block: BlockId| {
        !has_call[block]
            && cfg.successors(block).all(|next| cfg.is_exit(next) && !has_call[next])
            && cfg.outgoing(block).len() < 2
    };
    for block in cfg.blocks() {
        let [first, second] = Vec::from_iter(cfg.outgoing(block))[..] else { continue };
        if priors[first].max(priors[second]) > WEAK_PROBABILITY {
            continue;
        }
        let [a, b] = [first, second].map(|edge| match cfg.target(edge) {
            to if returns_at_once(to) && has_call[block] => TO_RETURN_AFTER_CALL,
            to if returns_at_once(to) => TO_RETURN,
            // Where the other edge returns, the call is the function's work.
            to if has_call[to] && !cfg.successors(block).any(returns_at_once) => TO_CALL,
            _ => 1.0,
        });
        if a != b {
            (priors[first], priors[second]) = (a / (a + b), b / (a + b));
        }
    }
    priors
}
