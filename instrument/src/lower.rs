//! Lowers marker calls to the loads and stores that update the counters.
//!
//! Every access is volatile. Callers were optimized on the assumption that markers touch no visible
//! memory, so a counter must never be held in a register across a call.

use crate::addressing::CounterAddressing;
use crate::check_places::CheckPlaces;
use crate::marker::{Marker, Markers, may_leave};
use crate::{arch, runtime_config, thread_checks, values};
use pgokit_llvm::build::Builder;
use pgokit_llvm::{Analyses, Block, Function, Instruction, Module, ModulePass, Preserved};
use pgokit_protocol::settings::InstrumentSettings;
use std::collections::HashMap;

pub struct LowerMarkers(pub InstrumentSettings);

impl ModulePass for LowerMarkers {
    const NAME: &'static str = "pgokit-lower";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let Some(markers) = Markers::of(module) else { return Ok(Preserved::All) };
        let with_markers = |function: Function<'ir>| {
            let blocks = function.blocks().into_iter();
            (function, Vec::from_iter(blocks.flat_map(|block| combined(block, &markers, analyses))))
        };
        let (uncounted, counted): (Vec<_>, Vec<_>) =
            module.functions().into_iter().map(with_markers).partition(|(_, it)| it.is_empty());
        if counted.is_empty() {
            return Ok(Preserved::All);
        }
        match CounterAddressing::of(&self.0, module) {
            CounterAddressing::Directory(arch) => {
                let places = CheckPlaces::new(module, markers);
                for (function, found) in counted {
                    let biases =
                        thread_checks::insert_lookups(function, arch, &places.of(function));
                    // Lowering splits blocks, so all biases are read first.
                    let own = Vec::from_iter(found.iter().map(|(call, _)| biases[&call.block()]));
                    for ((call, marker), bias) in found.into_iter().zip(own) {
                        lower(call, marker, CounterAddressing::Biased(bias));
                    }
                }
            }
            addressing => {
                let places = || {
                    let mut places = CheckPlaces::new(module, markers);
                    places.leave_entry_checks_to_callers(uncounted.iter().map(|&(it, _)| it));
                    counted.iter().flat_map(move |&(function, _)| places.of(function))
                };
                match (addressing, arch::of(module)) {
                    (CounterAddressing::Register(_), _) => {
                        places().for_each(thread_checks::insert_adoption_check);
                        runtime_config::mark_uses_register(module);
                    }
                    (CounterAddressing::Atomic, Some(arch)) => {
                        places().for_each(|place| thread_checks::insert_start_check(arch, place))
                    }
                    _ => {}
                }
                for (call, marker) in counted.into_iter().flat_map(|(_, found)| found) {
                    lower(call, marker, addressing);
                }
            }
        }
        Ok(Preserved::Nothing)
    }
}

/// The markers of a block. Increments of the same counter with no call between them, which
/// unrolling produces, are combined into one.
fn combined<'ir>(
    block: Block<'ir>,
    markers: &Markers<'ir>,
    analyses: &Analyses<'ir>,
) -> Vec<(Instruction<'ir>, Marker<'ir>)> {
    let mut found: Vec<Option<(Instruction, Marker)>> = Vec::new();
    let mut latest = HashMap::new();
    for call in block.instructions() {
        let Some(mut marker) = markers.read(call) else {
            if !latest.is_empty() && may_leave(call) {
                latest.clear();
            }
            continue;
        };
        analyses.remove_later(call);
        if let Marker::Count { counter, step } = &mut marker {
            if step.as_integer() == Some(0) {
                continue;
            }
            let earlier =
                latest.insert(*counter, found.len()).and_then(|index: usize| found[index].take());
            if let Some((_, Marker::Count { step: earlier, .. })) = earlier {
                *step = Builder::before(call).add(earlier, *step);
            }
        }
        found.push(Some((call, marker)));
    }
    found.into_iter().flatten().collect()
}

fn lower<'ir>(call: Instruction<'ir>, marker: Marker<'ir>, addressing: CounterAddressing<'ir>) {
    match marker {
        Marker::Count { counter, step } => {
            let builder = Builder::before(call);
            addressing.add(&builder, addressing.thread_copy(&builder, counter), step)
        }
        Marker::Size { site, record, size } => {
            values::count_size(call, addressing, site, record, size)
        }
        Marker::Target { site, record, target } => {
            values::count_address(call, addressing, site, record, target)
        }
    }
}
