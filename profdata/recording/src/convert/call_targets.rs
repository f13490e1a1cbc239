//! Estimates where indirect calls went. The samples in a function tell which calls led there, so its
//! entries are shared among those calls in the same proportion.

use super::sampled::SampledProgram;
use crate::program::Flow;
use crate::recording::{Place, Recording};
use std::collections::BTreeMap;

/// For each indirect call, the symbols of its targets with their counts.
pub(super) type CallTargets<'a> = BTreeMap<Place, Vec<(&'a [u8], f64)>>;

pub(super) fn estimate<'a>(recording: &Recording, programs: &'a [SampledProgram]) -> CallTargets<'a> {
    // For each function, its time by return address.
    let mut callers: BTreeMap<Place, BTreeMap<Place, f64>> = BTreeMap::new();
    // Sums of floating-point numbers depend on their order.
    for (&(at, caller), time) in BTreeMap::from_iter(&recording.callers) {
        if let Some(symbol) = programs[at.program].symbol_at(at.address) {
            let function = Place { address: symbol.addresses.start, ..at };
            *callers.entry(function).or_default().entry(caller).or_default() += time;
        }
    }
    let mut targets = CallTargets::new();
    for (function, times) in callers {
        let program = &programs[function.program];
        let Some(callee) = program.function_at(function.address) else { continue };
        let all: f64 = times.values().sum();
        for (returns_to, time) in times {
            let Some(call) = indirect_call_before(returns_to, programs) else { continue };
            let name = &program.symbols[callee.symbol].name[..];
            targets.entry(call).or_default().push((name, callee.counts.entry * time / all));
        }
    }
    targets
}

/// Some profilers subtract one from each return address, and that finds the same call.
fn indirect_call_before(returns_to: Place, programs: &[SampledProgram]) -> Option<Place> {
    let caller = programs[returns_to.program].function_at(returns_to.address.checked_sub(1)?)?;
    let code = &caller.code.instructions;
    let call = code[..code.partition_point(|it| it.address < returns_to.address)].last()?;
    (call.flow == Flow::Call(None)).then_some(Place { address: call.address, ..returns_to })
}
