//! Estimates how often the blocks of a machine function ran, from the time that was spent in them.
//!
//! A timer interrupt lets the oldest instruction finish, so a sample shows the instruction after the one
//! that took the time. An instruction's *exposure*, the samples that it gets for one execution, thus
//! depends on what precedes it. The figures here are from comparing samples with exact counts.

use crate::program::{Flow, MachineFunction};
use pgokit_cfg::{BlockId, EdgeId, Flows, Observation, PerBlock, Prior, fit};

const AFTER_LOAD: f64 = 1.7;
/// A branch that is not taken mostly retires together with what follows.
const AFTER_FALL_THROUGH: f64 = 0.4;
const AT_TARGET: f64 = 1.5;
/// A long block is the better witness, since its slow and fast instructions even out.
pub(super) const TRUST_PER_EXPOSURE: f64 = 2.0;

/// The compiler lets the likelier side of a branch fall through, unless the other closes a loop. It has
/// often guessed, so this says little.
const LIKELIER_SIDE: f64 = 0.55;
const PRIOR_WEIGHT: f64 = 0.15;

/// `samples` has a figure for each instruction.
pub(super) fn observe(function: &MachineFunction, samples: &[f64]) -> PerBlock<Observation> {
    let (cfg, code) = (&function.cfg, &function.instructions);
    let after = |index: usize| match code[index].flow {
        Flow::Branch(_) => AFTER_FALL_THROUGH,
        Flow::Next if code[index].reads_memory => AFTER_LOAD,
        _ => 1.0,
    };
    let observe = |block: BlockId| {
        let own = function.blocks[block].clone();
        if own.is_empty() {
            return Observation::default();
        }
        let arrival = |&edge: &EdgeId| {
            let source = &function.blocks[cfg.source(edge)];
            if source.end == own.start && !source.is_empty() {
                after(source.end - 1)
            } else {
                AT_TARGET
            }
        };
        let arrivals = cfg.incoming(block);
        let first = match arrivals.len() {
            0 => AT_TARGET,
            ways => arrivals.iter().map(arrival).sum::<f64>() / ways as f64,
        };
        let exposure = first + (own.start..own.end - 1).map(after).sum::<f64>();
        Observation {
            samples: samples[own].iter().sum(),
            exposure,
            trust: TRUST_PER_EXPOSURE * exposure,
        }
    };
    cfg.blocks().map(observe).collect()
}

/// The flows are in samples for each unit of exposure.
pub(super) fn estimate(
    function: &MachineFunction,
    observed: &PerBlock<Observation>,
) -> Option<Flows> {
    let cfg = &function.cfg;
    let probability = |edge: EdgeId| {
        let (source, ways) = (cfg.source(edge), cfg.outgoing(cfg.source(edge)).len());
        let closes_loop = cfg.successors(source).any(|target| target <= source);
        match (ways, (cfg.slot(edge) == 0) != closes_loop) {
            (2, true) => LIKELIER_SIDE,
            (2, false) => 1.0 - LIKELIER_SIDE,
            _ => 1.0 / ways as f64,
        }
    };
    fit(
        cfg,
        observed,
        &Prior { probabilities: &cfg.edges().map(probability).collect(), weight: PRIOR_WEIGHT },
    )
}
