//! The pass that inserts counters. It decides what to probe; [`lower`] writes the code and data.

#![forbid(unsafe_code)]

mod lower;

use pgokit_exchange::settings::InstrumentSettings;
use pgokit_llvm::{Analyses, Block, Function, Module, ModulePass, Preserved};
use pgokit_plan::{Placement, Plan, Sites};

pub struct Instrument(pub InstrumentSettings);

/// A function whose counted edges each have a block, ready for its probes.
struct Probed<'ir> {
    function: Function<'ir>,
    name: Vec<u8>,
    name_hash: u64,
    cfg_hash: u64,
    /// The first counters count entries to these blocks. One for each select follows.
    counted_blocks: Vec<Block<'ir>>,
    sites: Sites<'ir>,
}

impl ModulePass for Instrument {
    const NAME: &'static str = "pgokit-instrument";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        // IR that was saved after instrumentation may be compiled again.
        if module.defines_variable(c"__llvm_profile_raw_version") {
            return Ok(Preserved::All);
        }
        if module.defines_variable(c"__llvm_prf_nm") {
            return Err(format!(
                "{} already has the compiler's coverage counters, which cannot share a profile with ours; \
                 remove -fprofile-instr-generate or -Cinstrument-coverage",
                String::from_utf8_lossy(&module.source_name()).escape_debug()
            ));
        }
        let mut probed = Vec::new();
        for function in module.functions().into_iter().filter(|&function| wants_probes(function)) {
            let Some(plan) = Plan::new(function, analyses, Placement::default()) else { continue };
            probed.push(Probed {
                function,
                counted_blocks: plan.split_counted_edges()?,
                name_hash: pgokit_profdata::name_hash(&plan.name),
                name: plan.name,
                cfg_hash: plan.cfg_hash,
                sites: plan.sites,
            });
        }
        lower::module(module, &probed, &self.0)?;
        Ok(Preserved::Nothing)
    }
}

fn wants_probes(function: Function) -> bool {
    !["naked", "noprofile", "skipprofile"].iter().any(|attribute| function.has_attribute(attribute))
}
