//! All that a plan depends on besides the call's arguments, and the decisions that clang and rustc
//! share.

use crate::compiler::Compiler;
use crate::plan::{AllocatorFiles, Plan};
use crate::stage::{Passes, Stage};
use anyhow::{Result, bail};
use pgokit_objfile::{Os, Target};
use pgokit_protocol::build_log::Event;
use pgokit_system::files::AnyPath;
use std::path::{Path, PathBuf};

pub struct Context<'a> {
    pub stage: &'a Stage,
    /// The program that was called.
    pub program: &'a Path,
    /// `None` if that is not a clang or rustc that pgokit can use.
    pub compiler: Option<&'a Compiler>,
    pub target: &'a Target,
    pub facts: &'a Facts,
}

/// What the wrapper has looked up on the machine.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub current_folder: PathBuf,
    /// Why our passes failed their trial in this compiler.
    pub trial_failure: Option<String>,
    /// Whether the compiler is a statically linked clang that lacks LLVM's C API.
    pub needs_c_api: bool,
    pub has_our_runtime: bool,
    /// Whether the compiler has a profile runtime for a target that we have none for.
    pub has_stock_runtime: bool,
    /// The project's folder, spelled as in the absolute path of a source, which may go through
    /// symbolic links.
    pub project: Option<AnyPath>,
    /// The bitcode of the extern templates in the C++ library that the call compiles with, if the
    /// stage has use for it.
    pub standard_library: Option<AnyPath>,
    /// For the link of a program, if the recipe has the allocator: its files, or why there are none.
    pub allocator: Option<Result<AllocatorFiles, String>>,
    /// The objects and static libraries that a link reads.
    pub static_inputs: Vec<PathBuf>,
    /// Whether LLVM's own pass instrumented some of the static inputs, and ours instrumented none.
    pub inputs_need_stock_runtime: bool,
    pub cargo: CargoFacts,
}

#[derive(Clone, Debug, Default)]
pub struct CargoFacts {
    /// The LLVM version of rustc, in a build that is known to use it.
    pub rustc_llvm: Option<u32>,
    pub in_build_script: bool,
    /// Whether the call compiles for a build script or for a procedural macro, as far as Cargo's
    /// variables show.
    pub builds_for_host: bool,
    /// Whether every crate that is compiled ends up in an executable.
    pub only_programs: bool,
    /// Whether the workspace says `lto = false`, which does not show in rustc's arguments.
    pub disables_lto: bool,
}

/// Whether `compiler` gets our passes. The text is a warning if it has to fall back on its own.
pub fn choose_passes(
    compiler: &Compiler,
    passes: Passes,
    trial_failure: Option<&str>,
) -> Result<(bool, Option<String>)> {
    let name = compiler.name();
    match (passes, trial_failure) {
        (Passes::Compiler, _) => Ok((false, None)),
        (_, None) => Ok((true, None)),
        (Passes::Own, Some(cause)) => bail!("{name} cannot run pgokit's passes: {cause}"),
        (Passes::Auto, Some(cause)) => {
            let warning =
                format!("using {name}'s own passes, since it cannot run pgokit's: {cause}");
            Ok((false, Some(warning)))
        }
    }
}

impl Context<'_> {
    pub(crate) fn absolute(&self, path: impl AsRef<Path>) -> AnyPath {
        AnyPath(self.facts.current_folder.join(path).components().collect())
    }

    pub(crate) fn all_absolute<P: AsRef<Path>>(
        &self,
        paths: impl IntoIterator<Item = P>,
    ) -> Vec<AnyPath> {
        paths.into_iter().map(|path| self.absolute(path)).collect()
    }

    /// Whether the call gets our passes. `stock_option` is an option of the call that only LLVM's
    /// passes implement.
    pub(crate) fn takes_own_passes(
        &self,
        plan: &mut Plan,
        compiler: &Compiler,
        stock_option: Option<&str>,
    ) -> Result<bool> {
        let (passes, name) = (self.stage.passes, compiler.name());
        let (takes, warning) =
            choose_passes(compiler, passes, self.facts.trial_failure.as_deref())?;
        if self.stage.applies_samples() && (!takes || stock_option.is_some()) {
            bail!(
                "only pgokit's passes apply a sample profile, and this call of {name} would use its own; \
                 run `pgokit doctor`, or pass the profile to clang's -fprofile-sample-use"
            );
        }
        warning.into_iter().for_each(|warning| plan.remark(warning));
        let (true, Some(option)) = (takes, stock_option) else { return Ok(takes) };
        if passes == Passes::Own {
            bail!(
                "only {name}'s own passes can follow -{option}; take it out, or pass --passes auto"
            );
        }
        plan.remark(format!(
            "using {name}'s own passes where the build asks for -{option}, which only they have"
        ));
        Ok(false)
    }

    /// Whether our passes can do the stage's work for this target.
    pub fn supports_target(&self) -> bool {
        self.facts.has_our_runtime || self.stage.needs_no_runtime_for(self.target)
    }

    /// Whether the target is not one of those that all our transforms and tools are made for.
    pub fn is_other_target(&self) -> bool {
        self.target.runtime_arch().is_none()
    }

    /// Logs that the call is for another target, if it is, and which transforms are left out there.
    pub(crate) fn note_other_target(&self, plan: &mut Plan, compiler: &Compiler) {
        let Some(name) = self.target.other_name() else { return };
        // LTO in rustc is the compiler's own, which works on every target.
        let left_out = self.stage.recipe.transforms().filter(|transform| {
            !(transform.row().is_portable || transform.is_lto() && compiler.is_rustc())
        });
        let left_out = Vec::from_iter(left_out.map(|transform| transform.name())).join(", ");
        if !left_out.is_empty() && !self.facts.cargo.in_build_script {
            plan.remark(format!("left out for {name}, which they do not suit: {left_out}"));
        }
        plan.events.push(Event::ForTarget(name));
    }

    /// For a target that our passes do not support in this stage. Returns the compiler if its own
    /// passes are to be used, or `None` if the call is to be left unchanged. A remark tells the user which.
    pub(crate) fn fallback_for_other_target(&self, plan: &mut Plan) -> Option<&Compiler> {
        self.stage.settings.as_ref()?;
        let triple = &self.target.triple;
        let obstacle = match (self.compiler, self.target.os) {
            (None, _) | (_, Os::None) => "",
            _ if self.stage.passes == Passes::Own => {
                ", since pgokit's passes do not support it and --passes is own"
            }
            _ if self.stage.has_counters() && !self.facts.has_stock_runtime => {
                ", since neither pgokit nor the compiler has a profile runtime for it; install the compiler's"
            }
            (Some(compiler), _) => {
                let name = compiler.name();
                plan.remark(format!(
                    "using {name}'s own passes for {triple}, a target that pgokit's do not support"
                ));
                return Some(compiler);
            }
        };
        plan.remark(format!("code for the target {triple} was left as it is{obstacle}"));
        None
    }

    /// Whether to record block address maps for `pgokit explain`.
    pub(crate) fn wants_block_maps(&self, compiler: &Compiler) -> bool {
        self.stage.keeps_explain_data() && compiler.has_block_maps() && !self.is_other_target()
    }

    pub(crate) fn refuse_stock_pgo(&self, flag: Option<&str>) -> Result<()> {
        if let (Some(flag), Some(_)) = (flag, &self.stage.settings) {
            bail!(
                "the build passes {flag}, which clashes with pgokit's own profiling; take it out"
            );
        }
        Ok(())
    }
}
