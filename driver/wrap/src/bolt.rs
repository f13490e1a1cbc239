//! Runs BOLT on a program as soon as it is linked, so that the build's later steps, such as
//! installing, stripping or splitting off debug information, get BOLT's output.

use crate::config::StageConfig;
use anyhow::{Result, ensure};
use pgokit_bolt::Linked;
use pgokit_objfile::names::program_name;
use pgokit_plan::BoltStep;
use pgokit_protocol::build_log::Event;
use pgokit_toolchain::{llvm, stage};
use std::path::Path;

/// A file that BOLT cannot process stays as it was linked, and the reason is logged.
pub fn apply(config: &StageConfig, output: &Path, has_dwp: bool) -> Result<()> {
    let name = program_name(output);
    let Some(step) = config.stage.bolt.as_ref().filter(|step| step.programs.contains(&name)) else {
        return Ok(());
    };
    match run_bolt(config, step, output, has_dwp) {
        Ok(None) => {}
        Ok(Some(fitting)) => config.log(&Event::Remark(format!(
            "{name} has changed since training; {fitting:.1}% of BOLT's counts for its functions still fit"
        )))?,
        Err(cause) => {
            return config.log(&Event::Bolt(Err(format!("BOLT leaves {name} alone: {cause:#}"))));
        }
    }
    config.log(&Event::Bolt(Ok(())))
}

/// If the program has changed since it was profiled, returns the percentage of the counts that
/// still match.
fn run_bolt(
    config: &StageConfig,
    step: &BoltStep,
    output: &Path,
    has_dwp: bool,
) -> Result<Option<f64>> {
    ensure!(
        !has_dwp,
        "rustc packs its .dwp before BOLT can update it; set split-debuginfo to `unpacked` or `off`"
    );
    let linked = Linked::open(output, step.programs.len() > 1)?;
    let bolt = llvm::bolt()?;
    match &step.counts_folder {
        Some(folder) => bolt.instrument(&linked, folder).map(|()| None),
        None => bolt.optimize(&linked, &stage::layouts(&config.stage)?),
    }
}
