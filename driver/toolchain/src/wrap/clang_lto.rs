//! LTO in a clang call: adds it to a build that does not speak of it, and gives the linker its
//! share of our work.
//!
//! Objects keep their machine code beside the bitcode that we add. So archives, `nm` and other
//! compilers work on them as before, and a link that fails with LTO can be made again without.

use super::call::{Call, within_build_script};
use super::clang_call::{ClangCall, Goal};
use super::{clang_tuning, fat_objects};
use crate::brief::Event;
use crate::compiler::Compiler;
use crate::kit::PLUGIN_FILE;
use crate::recipe::Tuning;
use crate::{c_interface, llvm};
use anyhow::Result;
use pgokit_protocol::settings::Settings;
use pgokit_system::process::joined;
use std::ffi::OsString;
use std::path::PathBuf;

/// Undoes what lld does otherwise than GNU ld, which the project was written for.
const LIKE_GNU_LD: &str = "-Wl,-z,nostart-stop-gc,--undefined-version";

pub struct Lto<'a> {
    call: &'a Call<'a>,
    compiler: &'a Compiler,
    parsed: &'a ClangCall,
    added: Option<Added>,
}

struct Added {
    kind: Tuning,
    /// To link with, where the call names no linker.
    lld: Option<PathBuf>,
}

impl<'a> Lto<'a> {
    pub fn of(call: &'a Call, compiler: &'a Compiler, parsed: &'a ClangCall) -> Self {
        let mut lto = Self { call, compiler, parsed, added: None };
        let Some(kind) = call.brief.stage.recipe.lto().filter(|_| lto.may_be_added()) else {
            return lto;
        };
        let lld = llvm::tool("ld.lld", compiler.llvm);
        match (lld, lto.obstacle()) {
            (Err(missing), _) if !compiler.has_linker_plugin() => {
                call.log_if_possible(&Event::LacksLto(missing.to_string()))
            }
            (_, Some(obstacle)) => {
                call.remark(&format!("a link was made without LTO, since {obstacle}"))
            }
            (lld, None) => {
                lto.added = Some(Added { kind, lld: lld.ok().filter(|_| parsed.linker.is_none()) })
            }
        }
        lto
    }

    pub fn is_added(&self) -> bool {
        self.added.is_some()
    }

    /// rustc links what a build script compiles, and takes no bitcode.
    fn may_be_added(&self) -> bool {
        let parsed = self.parsed;
        let makes_object = parsed.goal == Goal::Object && parsed.compiles() && parsed.optimizes;
        (makes_object || self.joins_objects())
            && parsed.lto.is_none()
            && !parsed.needs_its_own_output
            && !within_build_script()
    }

    fn joins_objects(&self) -> bool {
        self.parsed.goal >= Goal::Relocatable
    }

    /// `thin-lto` is as plain as the flag, and so compiles nothing twice.
    fn has_fat_objects(&self) -> bool {
        self.compiler.llvm >= fat_objects::SINCE_LLVM
            && !self.call.brief.stage.recipe.has(Tuning::ThinLto)
    }

    fn obstacle(&self) -> Option<String> {
        if !self.has_fat_objects() || !self.joins_objects() {
            return None;
        }
        if self.parsed.uses_linker("mold") {
            return Some("mold takes only the machine code of our objects; link with lld".into());
        }
        let altered =
            self.parsed.static_inputs().into_iter().find(|it| fat_objects::was_altered(it))?;
        Some(format!("{} was changed after it was compiled", altered.display()))
    }

    /// Whether the call also works without [`Self::flags`], and is to be repeated so if it fails.
    pub fn is_optional(&self) -> bool {
        let is_one_step = self.parsed.compiles() && self.parsed.link_inputs.is_empty();
        self.added.is_some() && self.joins_objects() && (self.has_fat_objects() || is_one_step)
    }

    fn is_done_by_linker(&self) -> bool {
        self.parsed.links() && (self.added.is_some() || self.parsed.lto == Some(true))
    }

    /// Only lld loads plugins.
    pub fn keeps_our_passes_out(&self) -> bool {
        let adds_lld = self.added.as_ref().is_some_and(|added| added.lld.is_some());
        self.is_done_by_linker() && !adds_lld && !self.parsed.uses_linker("lld")
    }

    /// `own_passes` are the settings of a call that takes our passes.
    pub fn flags(&self, own_passes: Option<&Settings>) -> Result<Vec<OsString>> {
        let mut flags = self.added.as_ref().map_or(Vec::new(), |added| self.turn_on(added));
        if !self.is_done_by_linker() {
            return Ok(flags);
        }
        flags.extend(clang_tuning::tunings_in_linker(self.call));
        if own_passes.is_some() && self.call.wants_block_maps(self.compiler) {
            match self.keeps_our_passes_out() {
                true => self.call.remark("only lld keeps the block maps for `pgokit explain` under LTO; link with -fuse-ld=lld to have them"),
                false => flags.extend(clang_tuning::block_maps_in_lld()),
            }
        }
        flags.extend(self.second_round(own_passes)?);
        Ok(flags)
    }

    fn turn_on(&self, added: &Added) -> Vec<OsString> {
        let kind = if added.kind == Tuning::FullLto { "-flto=full" } else { "-flto=thin" };
        let mut flags = vec![kind.into()];
        flags.extend(self.has_fat_objects().then(|| "-ffat-lto-objects".into()));
        if !self.joins_objects() {
            return flags;
        }
        if let Some(lld) = &added.lld {
            flags.extend(["-fuse-ld=lld".into(), joined("--ld-path=", lld), LIKE_GNU_LD.into()]);
        }
        let is_lld = added.lld.is_some() || self.parsed.uses_linker("lld");
        // Older drivers do not know lld by a name with a version, and would leave this out.
        flags.extend((is_lld && self.has_fat_objects()).then(|| "-Wl,--fat-lto-objects".into()));
        // Programs that link the same objects share the work, for the length of this build.
        let option = if is_lld { "--thinlto-cache-dir=" } else { "-plugin-opt=cache-dir=" };
        let cache = joined(option, self.call.brief.folder.join("thin-lto"));
        flags.extend(["-Xlinker".into(), cache]);
        flags
    }

    /// Inlining ends in the linker, so that is where the second round is counted and applied.
    fn second_round(&self, own_passes: Option<&Settings>) -> Result<Vec<OsString>> {
        let (stage, mut flags) = (&self.call.brief.stage, Vec::new());
        if !self.has_second_round() {
            return Ok(flags);
        }
        if !self.counts_again() {
            flags.push(joined("-fprofile-use=", stage.profile_for(self.compiler.llvm)?));
        }
        match own_passes {
            Some(_) if self.keeps_our_passes_out() => self.call.remark(
                "under LTO this linker does the context-sensitive round with LLVM's own passes; \
                 link with lld to have ours",
            ),
            Some(_) if self.has_static_llvm() => self.call.remark(
                "under LTO the context-sensitive round is done with LLVM's own passes, since \
                 this LLVM is linked statically",
            ),
            Some(settings) => flags.extend(self.load_plugin(settings)?),
            None => {}
        }
        Ok(flags)
    }

    fn has_second_round(&self) -> bool {
        self.counts_again() || self.call.brief.stage.has_second_round()
    }

    fn counts_again(&self) -> bool {
        self.call.brief.stage.counts_again() || self.parsed.second_round.is_some()
    }

    /// Has the linker make fast paths, where no second round brings our plugin there anyway.
    /// The link works without these flags.
    pub fn fast_paths(&self, own_passes: Option<&Settings>) -> Result<Vec<OsString>> {
        let is_wanted = self.call.brief.stage.recipe.has(Tuning::FastPaths)
            && self.is_done_by_linker()
            && !self.has_second_round()
            && !self.parsed.needs_its_own_output;
        let Some(settings) = own_passes.filter(|_| is_wanted) else { return Ok(Vec::new()) };
        if self.keeps_our_passes_out() {
            self.call
                .remark("only lld makes fast paths under LTO; link with -fuse-ld=lld to have them");
        } else if self.has_static_llvm() {
            self.call
                .remark("there are no fast paths under LTO, since this LLVM is linked statically");
        } else {
            return self.load_plugin(settings);
        }
        Ok(Vec::new())
    }

    /// The lld of such a clang lacks LLVM's C interface too, and loads nothing but pass plugins.
    fn has_static_llvm(&self) -> bool {
        c_interface::library(self.call.kit, self.compiler).is_some()
    }

    fn load_plugin(&self, settings: &Settings) -> Result<Vec<OsString>> {
        let folder =
            self.call.brief.stage.plugin_folder(self.call.kit, &settings.after_a_link())?;
        Ok(vec!["-Xlinker".into(), joined("--load-pass-plugin=", folder.join(PLUGIN_FILE))])
    }
}
