//! Whose LTO a clang call takes part in: ours, which `pgokit-link` does, or the build's own.

use super::call::{Call, within_build_script};
use super::clang_call::{ClangCall, Goal};
use super::optional::Optional;
use super::{backend_flags, clang_tuning};
use crate::c_interface;
use crate::compiler::Compiler;
use crate::kit::PLUGIN_FILE;
use crate::recipe::Tuning;
use anyhow::Result;
use pgokit_protocol::settings::{LtoPhase, Settings};
use pgokit_system::process::joined;
use std::ffi::OsString;

/// Whether the recipe has LTO, and the call leaves the choice to us. rustc links what a build script
/// compiles, so its bitcode would never be used.
pub fn is_ours(call: &Call, parsed: &ClangCall) -> bool {
    call.brief.stage.recipe.lto().is_some()
        && parsed.lto.is_none()
        && (parsed.goal == Goal::Object || parsed.links())
        && !within_build_script()
}

/// Whether the call's objects are to keep their bitcode for our LTO.
pub fn keeps_bitcode(call: &Call, parsed: &ClangCall) -> bool {
    is_ours(call, parsed)
        && parsed.compiles()
        && parsed.optimizes
        && !parsed.needs_its_own_output
        && backend_flags::can_be_repeated(parsed)
}

/// A link of a build that asks for LTO itself. Inlining ends in the linker, so that is where fast
/// paths, context-sensitive PGO and block maps have to be made.
pub struct LinkerLto<'a> {
    call: &'a Call<'a>,
    compiler: &'a Compiler,
    parsed: &'a ClangCall,
}

impl<'a> LinkerLto<'a> {
    pub fn of(call: &'a Call, compiler: &'a Compiler, parsed: &'a ClangCall) -> Option<Self> {
        (parsed.links() && parsed.lto == Some(true)).then_some(Self { call, compiler, parsed })
    }

    /// Only lld loads pass plugins.
    pub fn keeps_our_passes_out(&self) -> bool {
        !self.parsed.uses_linker("lld")
    }

    /// `own_passes` are the settings of a call that takes our passes.
    pub fn flags(&self, own_passes: Option<&Settings>) -> Result<Vec<OsString>> {
        let stage = &self.call.brief.stage;
        let mut flags = Vec::from_iter(clang_tuning::tunings_in_linker(self.call));
        if own_passes.is_some() && self.call.wants_block_maps(self.compiler) {
            match self.keeps_our_passes_out() {
                true => self.call.remark("under -flto only lld keeps the block maps for `pgokit explain`; link with -fuse-ld=lld, or leave LTO to pgokit"),
                false => flags.extend(clang_tuning::block_maps_in_lld()),
            }
        }
        if !self.is_context_sensitive() {
            return Ok(flags);
        }
        if !self.counts_again() {
            flags.push(joined("-fprofile-use=", stage.profile_for(self.compiler.llvm)?));
        }
        if let Some(settings) = own_passes {
            flags.extend(
                self.plugin(settings, "context-sensitive PGO is done by LLVM's own passes")?,
            );
        }
        Ok(flags)
    }

    /// Has the linker make fast paths, where context-sensitive PGO does not load our plugin anyway.
    pub fn fast_paths(&self, settings: &Settings) -> Result<Option<Optional>> {
        if !self.call.brief.stage.recipe.has(Tuning::FastPaths)
            || self.is_context_sensitive()
            || self.parsed.needs_its_own_output
        {
            return Ok(None);
        }
        let arguments = self.plugin(settings, "there are no fast paths")?;
        // Only the linker can tell: it need not be of the compiler's version, nor share its LLVM.
        Ok((!arguments.is_empty()).then_some(Optional {
            arguments,
            named_in_errors: Some(PLUGIN_FILE),
            without: "a link has no fast paths, since its linker cannot run our passes",
        }))
    }

    fn is_context_sensitive(&self) -> bool {
        self.counts_again() || self.call.brief.stage.has_second_round()
    }

    fn counts_again(&self) -> bool {
        self.call.brief.stage.counts_again() || self.parsed.second_round.is_some()
    }

    /// The flags that load our plugin into the linker. If there are none, the `loss` is said.
    fn plugin(&self, settings: &Settings, loss: &str) -> Result<Vec<OsString>> {
        let cause = if self.keeps_our_passes_out() {
            "only lld loads our passes; link with -fuse-ld=lld, or leave LTO to pgokit"
        } else if c_interface::library(self.call.kit, self.compiler).is_some() {
            // The lld of such a clang lacks LLVM's C interface too, and loads only pass plugins.
            "this LLVM is linked statically; leave LTO to pgokit"
        } else {
            let settings = settings.in_phase(LtoPhase::Linker);
            let folder = self.call.brief.stage.plugin_folder(self.call.kit, &settings)?;
            let plugin = joined("--load-pass-plugin=", folder.join(PLUGIN_FILE));
            return Ok(vec!["-Xlinker".into(), plugin]);
        };
        self.call.remark(&format!("under -flto {loss}, since {cause}"));
        Ok(Vec::new())
    }
}
