//! The passes that insert counters.
//!
//! [`Probe`] decides what to count and leaves markers, which get in the optimizer's way far less
//! than loads and stores. [`Hoist`] moves them out of loops, and [`Lower`] turns them into code once
//! the optimizer is done.

#![forbid(unsafe_code)]

mod data;
mod hoist;
mod lower;
mod marker;

pub use hoist::Hoist;
pub use lower::Lower;

use marker::Marker;
use pgokit_counter_plan::{Placement, Plan, Sketcher};
use pgokit_llvm::build::Builder;
use pgokit_llvm::{Analyses, Block, Function, Module, ModulePass, Preserved, Value};
use pgokit_protocol::settings::InstrumentSettings;
use pgokit_runtime::abi;

/// [`Probe`] and [`Lower`] at once, for IR that no pipeline of ours will see again.
pub struct Instrument(pub InstrumentSettings);

impl ModulePass for Instrument {
    const NAME: &'static str = "pgokit-instrument";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        Probe(self.0.clone()).run(module, analyses)?;
        Lower(self.0.clone()).run(module, analyses)?;
        Ok(Preserved::Nothing)
    }
}

pub struct Probe(pub InstrumentSettings);

impl ModulePass for Probe {
    const NAME: &'static str = "pgokit-probe";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        // IR that was saved after instrumentation may be compiled again.
        if module.defines_variable(c"__llvm_profile_raw_version") {
            return Ok(Preserved::All);
        }
        check_module(module)?;
        let (mut plans, mut shapes, mut sketcher) = (Vec::new(), Vec::new(), Sketcher::default());
        for function in module.functions().into_iter().filter(|&function| wants_probes(function)) {
            let Some(plan) = Plan::new(function, analyses, Placement::default()) else { continue };
            shapes.push((pgokit_profdata::name_hash(&plan.name), sketcher.shape(&plan)));
            plans.push((plan.split_counted_edges()?, plan));
        }
        if !shapes.is_empty() {
            module.append_unloaded(
                pgokit_shapes::SECTION,
                &pgokit_shapes::encode_module(&module.source_name(), &shapes),
            );
        }
        let storages = data::add(module, plans.iter().map(|(_, plan)| plan), &self.0);
        for ((counted, plan), storage) in plans.iter().zip(storages) {
            add_markers(plan, counted, &storage);
        }
        Ok(Preserved::Nothing)
    }
}

fn check_module(module: Module) -> Result<(), String> {
    let target = module.target();
    let fault = if module.defines_variable(c"__llvm_prf_nm") {
        "already has the compiler's coverage counters, which cannot share a profile with ours; \
         remove -fprofile-instr-generate or -Cinstrument-coverage"
    } else if !(target.is_empty() || target.starts_with("x86_64-") && target.contains("linux")) {
        "is not for x86-64 Linux, the only target with a runtime; use the compiler's own passes"
    } else {
        return Ok(());
    };
    Err(format!("{} {fault}", String::from_utf8_lossy(&module.source_name()).escape_debug()))
}

fn wants_probes(function: Function) -> bool {
    !["naked", "noprofile", "skipprofile"].iter().any(|attribute| function.has_attribute(attribute))
}

/// `counted` has the block of each counted arc.
fn add_markers<'ir>(plan: &Plan<'ir>, counted: &[Block<'ir>], storage: &data::Storage<'ir>) {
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
        Marker::Count { counter, step: builder.to_word(select.value) }.insert(&builder);
    }
    let Some(table) = storage.table else { return };
    let site_of =
        |builder: &_, kind, index| word_of(builder, table, storage.sites.site_offset(kind, index));
    for (index, call) in (0..storage.sites.of_kind(abi::CALLS)).zip(&plan.sites.calls) {
        let (builder, Some(caches)) = (Builder::before(call.instruction), storage.caches) else {
            break;
        };
        let (site, target) = (site_of(&builder, abi::CALLS, index), builder.to_word(call.value));
        Marker::Target { site, cache: word_of(&builder, caches, abi::CACHE_WORDS * index), target }
            .insert(&builder);
    }
    for (index, operation) in (0..storage.sites.of_kind(abi::SIZES)).zip(&plan.sites.sizes) {
        let builder = Builder::before(operation.instruction);
        let (site, size) = (site_of(&builder, abi::SIZES, index), builder.to_word(operation.value));
        Marker::Size { site, size }.insert(&builder);
    }
}
