//! The instrumentation passes, which replace LLVM's `PGOInstrumentationGen` and
//! `InstrProfilingLoweringPass`.
//!
//! [`Instrument`] decides what to count and leaves marker calls, which hinder the optimizer far
//! less than loads and stores. [`PromoteCounters`] moves them out of loops, and [`LowerMarkers`]
//! turns them into code once the optimizer is done.

#![forbid(unsafe_code)]

mod addressing;
mod arch;
mod atomic_fallback;
mod check_places;
mod clones;
mod counter_promotion;
mod data;
mod escapes;
mod lower;
mod marker;
mod runtime_config;
mod selects;
mod structs;
mod thread_checks;
mod values;
mod vtables;

pub use counter_promotion::{PromoteCounters, PromoteInShortLoops};
pub use lower::LowerMarkers;

use marker::Marker;
use pgokit_counter_plan::{Fingerprinter, PgoVariant, Plan, Rules, must_split_edges_first};
use pgokit_llvm::build::Builder;
use pgokit_llvm::{Analyses, Block, Function, Module, ModulePass, Preserved, Value};
use pgokit_objfile::{marks, names};
use pgokit_protocol::log;
use pgokit_protocol::settings::{Counters, InstrumentSettings};
use pgokit_raw_format::values::ValueKind;
use pgokit_runtime::abi;

/// Every module with counters defines this variable, whether our pass or LLVM's added them.
const NAMES: &std::ffi::CStr = c"__llvm_prf_nm";

pub struct Instrument(pub InstrumentSettings);

impl ModulePass for Instrument {
    const NAME: &'static str = "pgokit-instrument";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let settings = &self.0;
        // IR that was saved after instrumentation may be compiled again.
        let evidence = if settings.context_sensitive { NAMES } else { runtime_config::VERSION };
        if module.defines_variable(evidence) {
            return Ok(Preserved::All);
        }
        check_module(module)?;
        let mut functions = module.functions();
        functions.retain(|&function| should_instrument(function, settings));
        if must_split_edges_first(&functions, analyses, &settings.plan) {
            return Ok(Preserved::Nothing);
        }
        module.leave_mark(marks::INSTRUMENTED);
        if settings.counters == Counters::PerThread {
            atomic_fallback::mark_if_needed(module);
        }
        runtime_config::add(module, settings);
        let variant = if settings.context_sensitive {
            PgoVariant::ContextSensitive
        } else {
            PgoVariant::Regular
        };
        let rules =
            Rules { options: settings.plan, placement: settings.options.placement, variant };
        let (mut plans, mut shapes, mut fingerprinter) =
            (Vec::new(), Vec::new(), Fingerprinter::default());
        for function in functions {
            let Some(mut plan) = Plan::new(function, analyses, &rules) else { continue };
            // Context-sensitive profiles get no stale matching, since an edit changes too much of
            // the code after inlining.
            if variant == PgoVariant::Regular {
                shapes.push((pgokit_profdata::name_hash(&plan.name), fingerprinter.shape(&plan)));
            }
            // Sites that are not profiled still go into the CFG hash, so they are cleared only now.
            if !settings.plan.values {
                plan.sites.values[ValueKind::CallTarget].clear();
            }
            if !settings.plan.values || !settings.options.sizes {
                plan.sites.values[ValueKind::MemorySize].clear();
            }
            if settings.options.vtables {
                plan.sites.values[ValueKind::VTable] = plan.sites.find_vtables();
            }
            log::line(|| {
                let (name, counters) = (plan.name.escape_ascii(), plan.counter_count());
                format!("counting {name}: hash {:#x}, {counters} counters", plan.cfg_hash)
            });
            plans.push((plan.split_counted_edges()?, plan));
        }
        if !shapes.is_empty() {
            let source = module.source_name();
            let key = match pgokit_shapes::test_build_key(&source) {
                Some(key) if settings.is_test_build => key,
                _ => pgokit_shapes::module_key(&source),
            };
            module.append_unloaded(names::SHAPES, &pgokit_shapes::encode_module(key, &shapes));
        }
        if settings.options.vtables {
            vtables::add(module, &settings.plan);
        }
        let storages = data::add(module, plans.iter().map(|(_, plan)| plan), &self.0);
        for ((counted, plan), storage) in plans.iter().zip(storages) {
            add_markers(plan, counted, &storage, analyses);
        }
        // These calls come last, so that they are not among the call sites of a shape.
        if let (Counters::PerThread, Some(arch)) = (settings.counters, arch::of(module)) {
            clones::announce_all(module, arch);
        }
        Ok(Preserved::Nothing)
    }
}

fn check_module(module: Module) -> Result<(), String> {
    let fault = if module.defines_variable(NAMES) {
        "already has the compiler's coverage counters, which cannot share a profile with ours; \
         remove -fprofile-instr-generate or -Cinstrument-coverage"
    } else if arch::of(module).is_none() {
        "is not for Linux on x86-64 or AArch64, so it has no runtime; use the compiler's own passes"
    } else {
        return Ok(());
    };
    Err(format!("{} {fault}", String::from_utf8_lossy(&module.source_name()).escape_debug()))
}

fn should_instrument(function: Function, settings: &InstrumentSettings) -> bool {
    let min_size = settings.options.min_instructions.try_into().unwrap_or(usize::MAX);
    !["naked", "noprofile", "skipprofile"].iter().any(|attribute| function.has_attribute(attribute))
        && (min_size == 0 || function.instructions().take(min_size).count() == min_size)
}

/// `counted` has the block of each counted arc.
fn add_markers<'ir>(
    plan: &Plan<'ir>,
    counted: &[Block<'ir>],
    storage: &data::Storage<'ir>,
    analyses: &Analyses<'ir>,
) {
    let word_of = |builder: &Builder<'ir>, array: Value<'ir>, index: usize| {
        builder.offset(array, builder.word(8 * index as u64))
    };
    for (index, block) in counted.iter().enumerate() {
        let Some(builder) = block.first_insertion_point().map(Builder::before) else { continue };
        let counter = word_of(&builder, storage.counters, index);
        Marker::Count { counter, step: builder.word(1) }.insert(&builder);
    }
    for (index, select) in (counted.len()..).zip(&plan.sites.selects) {
        let builder = Builder::before(select.instruction);
        let counter = word_of(&builder, storage.counters, index);
        selects::count(select.instruction, select.value, counter, analyses);
    }
    let Some(sites) = storage.sites else { return };
    for (kind, count) in storage.site_counts.kinds() {
        for (index, observed) in (0..count).zip(&plan.sites.values[kind]) {
            let builder = Builder::before(observed.instruction);
            let offset = abi::site_offset(storage.site_counts, kind, index);
            let site = builder.offset(sites, builder.word(offset as u64));
            let (record, value) = (storage.record, builder.to_word(observed.value));
            match kind {
                ValueKind::MemorySize => Marker::Size { site, record, size: value },
                _ => Marker::Target { site, record, target: value },
            }
            .insert(&builder);
        }
    }
}
