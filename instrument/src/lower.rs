//! Lowers marker calls to the loads and stores that update the counters.
//!
//! Every access is volatile. Callers were optimized on the assumption that markers touch no visible
//! memory, so a counter must never be held in a register across a call.

use crate::addressing::{CounterAddressing, load_bias};
use crate::marker::{Marker, Markers, may_leave};
use crate::{check_places, thread_checks, values};
use pgokit_llvm::build::{Builder, Comdat, Constant, Variable};
use pgokit_llvm::{Analyses, Block, Function, Instruction, Module, ModulePass, Preserved};
use pgokit_protocol::settings::InstrumentSettings;
use pgokit_runtime::abi::symbol;
use std::collections::{HashMap, HashSet};

const USES_REGISTER: &std::ffi::CStr = c"__pgokit_uses_register";

pub struct LowerMarkers(pub InstrumentSettings);

impl ModulePass for LowerMarkers {
    const NAME: &'static str = "pgokit-lower";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let Some(markers) = Markers::of(module) else { return Ok(Preserved::All) };
        let addressing = CounterAddressing::of(&self.0, module);
        let mut preserved = Preserved::All;
        let with_markers = |function: Function<'ir>| {
            let blocks = function.blocks().into_iter();
            (function, Vec::from_iter(blocks.flat_map(|block| combined(block, &markers, analyses))))
        };
        let (uncounted, counted): (Vec<_>, Vec<_>) =
            module.functions().into_iter().map(with_markers).partition(|(_, it)| it.is_empty());
        let uncounted_code = uncounted.iter().flat_map(|(function, _)| function.instructions());
        let their_callees: HashSet<_> =
            uncounted_code.flat_map(Instruction::called_function).collect();
        for (function, found) in counted {
            let is_entry_point =
                check_places::is_exposed(function) || their_callees.contains(&function);
            let own = thread_checks::add(function, is_entry_point, addressing, &markers, analyses);
            lower_markers(&found, own);
            preserved = Preserved::Nothing;
        }
        if addressing.needs_executable()
            && preserved == Preserved::Nothing
            && !module.defines_variable(USES_REGISTER)
        {
            mark_uses_register(module);
        }
        Ok(preserved)
    }
}

/// Tells the runtime that this module needs the bias in a register. The reference to
/// `ONLY_IN_EXECUTABLES` makes linking the module into a shared library fail.
fn mark_uses_register(module: Module) {
    let variable = module.add_variable(&Variable {
        name: USES_REGISTER.to_bytes(),
        initializer: Constant::Address(module.hidden_variable(symbol::ONLY_IN_EXECUTABLES)),
        read_only: false,
        shared: false,
        section: Some(symbol::REGISTER_SECTION),
        alignment: 8,
        group: Comdat::None,
    });
    module.mark_used(&[variable], true);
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

fn lower_markers<'ir>(
    markers: &[(Instruction<'ir>, Marker<'ir>)],
    addressing: CounterAddressing<'ir>,
) {
    for &(call, marker) in markers {
        let addressing = match addressing {
            CounterAddressing::Directory(arch) => CounterAddressing::Biased(load_bias(arch, call)),
            settled => settled,
        };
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
}
