//! Runs BOLT on a program as soon as it is linked. So whatever the build then does with it, such as
//! installing it, stripping it or splitting off its debug information, is done with BOLT's result.

use super::optional::Optional;
use crate::brief::{Brief, Event};
use crate::llvm;
use crate::stage::LayoutStep;
use anyhow::{Result, ensure};
use pgokit_bolt::{Linked, program_name};
use std::ffi::OsString;
use std::path::Path;

/// The flags that BOLT needs in the link of `output`, if it is to work on that.
/// `for_driver` turns an argument of the linker into one of this call.
pub fn arguments(
    brief: &Brief,
    output: &Path,
    uses_gold: bool,
    for_driver: impl Fn(&str) -> OsString,
) -> Option<Optional> {
    // gold crashes if it is to keep relocations while it drops or folds sections.
    let for_gold = uses_gold.then_some(["--no-gc-sections", "--icf=none"]).into_iter().flatten();
    brief.stage.layout.as_ref()?.programs.contains(&program_name(output)).then(|| Optional {
        arguments: for_gold.chain(["--emit-relocs"]).map(for_driver).collect(),
        named_in_errors: None,
        without: "a link cannot keep its relocations for BOLT",
    })
}

/// A file that BOLT cannot take stays as it was linked.
pub fn apply(brief: &Brief, output: &Path, has_dwp: bool) -> Result<()> {
    let name = program_name(output);
    let Some(step) = brief.stage.layout.as_ref().filter(|step| step.programs.contains(&name))
    else {
        return Ok(());
    };
    match run_bolt(brief, step, output, has_dwp) {
        Ok(None) => {}
        Ok(Some(fitting)) => brief.log(&Event::Remark(format!(
            "{name} has changed since training; {fitting:.1}% of BOLT's counts for its functions still fit"
        )))?,
        Err(cause) => {
            return brief.log(&Event::NotLaidOut(format!("BOLT leaves {name} alone: {cause:#}")));
        }
    }
    brief.log(&Event::LaidOut)
}

/// Gives the percentage of the counts that fit, if the program is not the one that they are from.
fn run_bolt(brief: &Brief, step: &LayoutStep, output: &Path, has_dwp: bool) -> Result<Option<f64>> {
    ensure!(
        !has_dwp,
        "rustc packs its .dwp before BOLT can update it; set split-debuginfo to `unpacked` or `off`"
    );
    let linked = Linked::open(output, step.programs.len() > 1)?;
    let bolt = llvm::bolt()?;
    match &step.counts_folder {
        Some(folder) => bolt.instrument(&linked, folder).map(|()| None),
        None => bolt.lay_out(&linked, &brief.stage.layouts()?),
    }
}
