//! What the wrappers of clang and rustc share.

use crate::brief::{Brief, Event};
use crate::compiler::Compiler;
use crate::kit::Kit;
use crate::passes::Passes;
use crate::recipe::Tuning;
use crate::{llvm, toolchain};
use anyhow::{Context, Result, bail};
use pgokit_protocol::{applied, log};
use pgokit_system::files::AnyPath;
use std::path::Path;
use std::process::Command;

/// The flag that has LLVM record the final blocks and their probabilities, for `pgokit explain`.
pub const ANALYSIS_MAP: &str = "-pgo-analysis-map=func-entry-count,bb-freq,br-prob";

/// A call within a session.
pub struct Call<'a> {
    pub kit: &'a Kit,
    pub brief: &'a Brief,
}

impl Call<'_> {
    pub fn identify(&self, program: &Path) -> Result<Compiler> {
        Compiler::recall(program.as_os_str(), &self.kit.cache, &self.brief.folder)
    }

    /// Kept for the end of the build: output from a compiler can change a probe's answer.
    pub fn remark(&self, remark: &str) {
        self.log_if_possible(&Event::Remark(remark.to_owned()));
    }

    /// A log that cannot be written fails the call at its next entry.
    pub fn log_if_possible(&self, event: &Event) {
        let _ = self.brief.log(event);
    }

    /// Whether this call gets our passes. `only_theirs` is a flag of it that ours cannot follow.
    pub fn takes_own_passes(
        &self,
        compiler: &Compiler,
        only_theirs: Option<String>,
    ) -> Result<bool> {
        let (passes, name) = (self.brief.stage.passes, compiler.name());
        let takes =
            toolchain::takes_own_passes(self.kit, compiler, passes, &|why| self.remark(why))?;
        match only_theirs.filter(|_| takes) {
            None => Ok(takes),
            Some(flag) if passes == Passes::Own => {
                bail!(
                    "only {name}'s own passes can follow {flag}; take it out, or pass --passes auto"
                )
            }
            Some(flag) => {
                self.remark(&format!("using {name}'s own passes where the build asks for {flag}, which only they have"));
                Ok(false)
            }
        }
    }

    pub fn collect_reports(&self, command: &mut Command) {
        command.env(applied::FOLDER_VARIABLE, self.brief.reports_folder());
    }

    /// Whether this call is to record block maps for `pgokit explain`. BOLT would make them wrong.
    pub fn wants_block_maps(&self, compiler: &Compiler) -> bool {
        let stage = &self.brief.stage;
        stage.explains()
            && !stage.recipe.has(Tuning::Bolt)
            && llvm::BLOCK_MAP_VERSIONS.contains(&compiler.llvm)
    }

    pub fn refuse_stock_flag(&self, flag: Option<&str>) -> Result<()> {
        match flag {
            Some(flag) if self.brief.stage.settings.is_some() => {
                bail!(
                    "the build passes {flag}, which clashes with pgokit's own profiling; take it out"
                )
            }
            _ => Ok(()),
        }
    }
}

/// Says in the log why a call gets no PGO flags.
pub fn log_left_alone(reason: &str) {
    log::line(|| format!("no PGO flags for the next call: {reason}"));
}

pub fn absolute(path: impl AsRef<Path>) -> Result<AnyPath> {
    std::path::absolute(path).map(AnyPath).context("cannot find the current folder")
}

/// Cargo sets these for a build script, and so for the compilers that it starts.
pub fn within_build_script() -> bool {
    ["OUT_DIR", "NUM_JOBS", "OPT_LEVEL", "CARGO_CFG_TARGET_ARCH"]
        .iter()
        .all(|name| std::env::var_os(name).is_some())
}
