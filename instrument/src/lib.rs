//! The passes that insert counters.
//!
//! [`Probe`] decides what to count and leaves markers, which get in the optimizer's way far less
//! than loads and stores. [`Hoist`] moves them out of loops, and [`Lower`] turns them into code once
//! the optimizer is done.

#![forbid(unsafe_code)]

mod announce;
mod arch;
mod data;
mod hoist;
mod lower;
mod marker;
mod reach;
mod selects;
mod structs;
mod values;
mod vtables;

pub use hoist::Hoist;
pub use lower::Lower;

use marker::Marker;
use pgokit_counter_plan::{Plan, Round, Rules, Sketcher};
use pgokit_llvm::build::Builder;
use pgokit_llvm::{Analyses, Block, Function, Module, ModulePass, Preserved, Value};
use pgokit_protocol::log;
use pgokit_protocol::settings::{COUNTED_MARK, InstrumentSettings};
use pgokit_raw_format::values::Kind;
use pgokit_runtime::abi;

/// Every module with counters defines this, whoever placed them.
const NAMES: &std::ffi::CStr = c"__llvm_prf_nm";

pub struct Probe(pub InstrumentSettings);

impl ModulePass for Probe {
    const NAME: &'static str = "pgokit-probe";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let settings = &self.0;
        // IR that was saved after instrumentation may be compiled again.
        let sign = if settings.after_inlining { NAMES } else { announce::VERSION };
        if module.defines_variable(sign) {
            return Ok(Preserved::All);
        }
        check_module(module)?;
        module.leave_mark(COUNTED_MARK);
        announce::add(module, settings);
        let round =
            if settings.after_inlining { Round::AfterInlining } else { Round::BeforeInlining };
        let rules = Rules { options: settings.plan, placement: settings.options.placement, round };
        let (mut plans, mut shapes, mut sketcher) = (Vec::new(), Vec::new(), Sketcher::default());
        for function in
            module.functions().into_iter().filter(|&function| wants_probes(function, settings))
        {
            let Some(mut plan) = Plan::new(function, analyses, &rules) else { continue };
            // What is left of a function after inlining is not worth matching once it has changed.
            if round == Round::BeforeInlining {
                shapes.push((pgokit_profdata::name_hash(&plan.name), sketcher.shape(&plan)));
            }
            // Sites that are not profiled still count in the hash.
            if !settings.plan.values {
                plan.sites.calls.clear();
            }
            if !settings.plan.values || !settings.options.sizes {
                plan.sites.sizes.clear();
            }
            if settings.options.vtables {
                plan.sites.vtables = plan.sites.find_vtables();
            }
            log::line(|| {
                let (name, counters) = (plan.name.escape_ascii(), plan.counter_count());
                format!("counting {name}: hash {:#x}, {counters} counters", plan.cfg_hash)
            });
            plans.push((plan.split_counted_edges()?, plan));
        }
        if !shapes.is_empty() {
            let source = module.source_name();
            let for_tests =
                pgokit_shapes::test_build_key(&source).filter(|_| settings.is_test_build);
            let key = for_tests.unwrap_or(pgokit_shapes::module_key(&source));
            module.append_unloaded(
                pgokit_shapes::SECTION,
                &pgokit_shapes::encode_module(key, &shapes),
            );
        }
        if settings.options.vtables {
            vtables::add(module, &settings.plan);
        }
        let storages = data::add(module, plans.iter().map(|(_, plan)| plan), &self.0);
        for ((counted, plan), storage) in plans.iter().zip(storages) {
            add_markers(plan, counted, &storage, analyses);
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

fn wants_probes(function: Function, settings: &InstrumentSettings) -> bool {
    let least = settings.options.least_instructions.try_into().unwrap_or(usize::MAX);
    let is_large_enough = || {
        let instructions = function.blocks().into_iter().flat_map(Block::instructions);
        instructions.take(least).count() == least
    };
    !["naked", "noprofile", "skipprofile"].iter().any(|attribute| function.has_attribute(attribute))
        && (least == 0 || is_large_enough())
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
        let observed = match kind {
            Kind::CallTarget => &plan.sites.calls,
            Kind::MemorySize => &plan.sites.sizes,
            Kind::VTable => &plan.sites.vtables,
        };
        for (index, observed) in (0..count).zip(observed) {
            let builder = Builder::before(observed.instruction);
            let offset = abi::site_offset(storage.site_counts, kind, index);
            let site = builder.offset(sites, builder.word(offset as u64));
            let (record, value) = (storage.record, builder.to_word(observed.value));
            match kind {
                Kind::MemorySize => Marker::Size { site, record, size: value },
                Kind::CallTarget | Kind::VTable => Marker::Target { site, record, target: value },
            }
            .insert(&builder);
        }
    }
}
