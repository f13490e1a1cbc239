//! Learns from the callers of samples how often each call ran, and where an indirect one went.
//!
//! The samples in a function tell which calls led there, so its entries are shared among those calls in the
//! same proportion. That often says more about a call's block than the block's own few instructions do.

use super::counts::{self, TRUST_PER_EXPOSURE};
use super::sampled::{SampledFunction, SampledProgram};
use crate::program::Flow;
use crate::recording::{Place, Recording};
use std::collections::BTreeMap;

/// Stands for all functions without counts, such as the C library's.
const UNKNOWN: Place = Place { program: usize::MAX, address: 0 };
const EXPOSURE_OF_UNKNOWN: f64 = 30.0;
/// The entries of a function that runs for long are a poor estimate, so it counts no more than this.
const MAX_EXPOSURE: f64 = 20.0;

#[derive(Default)]
pub(super) struct Calls {
    /// For each call, the samples in each function that it led to.
    samples: BTreeMap<Place, BTreeMap<Place, f64>>,
    /// For each function, its samples with a known caller for each unit of its entry flow.
    exposures: BTreeMap<Place, f64>,
}

impl Calls {
    pub fn of(recording: &Recording, programs: &[SampledProgram]) -> Self {
        let mut calls = Self::default();
        // Sums of floating-point numbers depend on their order.
        for (&(at, returns_to), time) in BTreeMap::from_iter(&recording.callers) {
            let (samples, mut function) = (time / recording.period(), UNKNOWN);
            if let Some(callee) = programs[at.program].function_at(at.address) {
                function = Place { address: callee.code.instructions[0].address, ..at };
                *calls.exposures.entry(function).or_default() += samples / callee.counts.entry;
            }
            if let Some(call) = call_before(returns_to, programs) {
                *calls.samples.entry(call).or_default().entry(function).or_default() += samples;
            }
        }
        calls.exposures.insert(UNKNOWN, EXPOSURE_OF_UNKNOWN);
        calls
    }

    /// The functions that a call led to, each with its flow from there.
    pub fn targets(&self, call: Place) -> impl Iterator<Item = (Place, f64)> {
        let callees = self.samples.get(&call).into_iter().flatten();
        callees.map(|(&callee, samples)| (callee, samples / self.exposures[&callee]))
    }

    /// The flow through a call, and the exposure of the code that this was learned from.
    fn evidence(&self, call: Place, target: Option<u64>) -> Option<(f64, f64)> {
        let callee = target.map(|address| Place { address, ..call });
        if let Some((callee, &exposure)) = callee.and_then(|it| self.exposures.get_key_value(&it)) {
            let flow = self.targets(call).find(|(target, _)| target == callee);
            return Some((flow.map_or(0.0, |(_, flow)| flow), exposure));
        }
        let samples: f64 = self.samples.get(&call)?.values().sum();
        let flow: f64 = self.targets(call).map(|(_, flow)| flow).sum();
        Some((flow, samples / flow))
    }

    /// Estimates the function's counts again, with what is known of its calls.
    pub fn refine(&self, function: &mut SampledFunction, program: usize) {
        let (code, mut observed) = (&function.code, function.observed.clone());
        let mut has_evidence = false;
        for block in code.cfg.blocks() {
            for instruction in &code.instructions[code.blocks[block].clone()] {
                let Flow::Call(target) = instruction.flow else { continue };
                let call = Place { program, address: instruction.address };
                let Some((flow, exposure)) = self.evidence(call, target) else { continue };
                let (exposure, seen) = (exposure.min(MAX_EXPOSURE), &mut observed[block]);
                seen.samples += flow * exposure;
                seen.exposure += exposure;
                seen.trust += TRUST_PER_EXPOSURE * exposure;
                has_evidence = true;
            }
        }
        if has_evidence && let Some(counts) = counts::estimate(code, &observed) {
            function.counts = counts;
        }
    }
}

/// Some profilers subtract one from each return address, and that finds the same call.
fn call_before(returns_to: Place, programs: &[SampledProgram]) -> Option<Place> {
    let caller = programs[returns_to.program].function_at(returns_to.address.checked_sub(1)?)?;
    let code = &caller.code.instructions;
    let call = code[..code.partition_point(|it| it.address < returns_to.address)].last()?;
    matches!(call.flow, Flow::Call(_)).then_some(Place { address: call.address, ..returns_to })
}
