//! Decides which LTO a clang call takes part in: ours, which `pgokit-link` does, or the build's own
//! `-flto`.

use crate::compiler::Compiler;
use crate::context::Context;
use crate::pgo_flags::ANALYSIS_MAP;
use crate::plan::{Argument, CacheFile, Optional, Plan};
use pgokit_cmdline::{ClangCall, Goal, backend_flags};
use pgokit_objfile::Target;
use pgokit_protocol::settings::{PLUGIN_FILE, Settings};
use pgokit_transforms::Phase;

/// Whether the recipe has LTO, and the call has neither `-flto` nor `-fno-lto`. What a Cargo build
/// script compiles is left out: rustc links it, so its bitcode would never be used.
pub fn is_ours(call: &ClangCall, cx: &Context) -> bool {
    cx.stage.recipe.lto().is_some()
        && call.lto.is_none()
        && (call.goal == Goal::Object || call.links())
        && !cx.facts.cargo.in_build_script
        && !cx.is_other_target()
}

/// Whether the call's objects are to keep their bitcode for our LTO.
pub fn keeps_bitcode(call: &ClangCall, cx: &Context) -> bool {
    is_ours(call, cx)
        && call.compiles()
        && call.optimizes
        && !call.has_special_output
        && backend_flags::can_be_repeated(call)
}

/// Passes LLVM `options` to the LTO of another system's linker. Only running that shows whether it
/// takes them.
fn for_other_linker(options: &[&str], target: &Target) -> Option<Optional> {
    let flag = match target {
        _ if target.is_elf() => "-Wl,-plugin-opt=",
        _ if target.is_msvc() => "-Wl,-mllvm:",
        _ => "-Wl,-mllvm,",
    };
    (!options.is_empty()).then(|| Optional {
        arguments: options.iter().map(|it| Argument::Text(format!("{flag}{it}").into())).collect(),
        named_in_errors: None,
        loss: "a link under -flto refused the recipe's LLVM options, and was made without".into(),
    })
}

/// A link with the build's own `-flto`. Inlining ends in the linker, so that is where slow-path
/// outlining, context-sensitive PGO and block address maps have to happen.
pub struct LinkerLto<'a> {
    call: &'a ClangCall,
    cx: &'a Context<'a>,
    compiler: &'a Compiler,
}

impl<'a> LinkerLto<'a> {
    pub fn of(call: &'a ClangCall, cx: &'a Context, compiler: &'a Compiler) -> Option<Self> {
        (call.links() && call.lto == Some(true)).then_some(Self { call, cx, compiler })
    }

    pub fn loads_plugins(&self) -> bool {
        self.call.uses_linker("lld")
    }

    /// `own_passes` are the settings of a call that takes our passes.
    pub fn add_to(&self, plan: &mut Plan, own_passes: Option<Settings>) {
        let stage = self.cx.stage;
        let options = stage.llvm_options(&self.call.llvm_options, self.cx.target);
        if self.cx.is_other_target() {
            return plan.optional.extend(for_other_linker(&options, self.cx.target));
        }
        plan.add(options.iter().map(|option| format!("-Wl,-plugin-opt={option}")));
        if own_passes.is_some() && self.cx.wants_block_maps(self.compiler) {
            if self.loads_plugins() {
                // `-Wl,` would split the second option at its commas.
                let analyses = format!("-plugin-opt={ANALYSIS_MAP}");
                plan.add(["-Wl,--lto-basic-block-address-map", "-Xlinker", &analyses]);
            } else {
                plan.remark("under -flto only lld keeps the block maps for `pgokit explain`; link with -fuse-ld=lld, or leave LTO to pgokit");
            }
        }
        let instruments = stage.instruments_cspgo() || self.call.cs_profile_generate.is_some();
        if stage.has_cs_counts && !instruments {
            plan.add_profile(self.compiler);
        }
        let Some(settings) = own_passes else { return };
        plan.settings = Some(settings);
        let passes = stage.recipe.in_phase(Phase::Ir { in_linker: true }).map(|it| it.name());
        let passes = Vec::from_iter(passes).join(", ");
        if instruments || stage.has_cs_counts {
            let arguments = self.plugin(plan, "context-sensitive PGO is done by LLVM's own passes");
            plan.arguments.extend(arguments.into_iter().flatten());
        } else if !passes.is_empty()
            && !self.call.has_special_output
            && let Some(arguments) = self.plugin(plan, &format!("the link lacks {passes}"))
        {
            // The linker may be built on another LLVM than the compiler, so only running it shows
            // whether it can load the plugin.
            let loss = format!("the link lacks {passes}, since its linker cannot run our passes");
            plan.optional.push(Optional { arguments, named_in_errors: Some(PLUGIN_FILE), loss });
        }
    }

    /// The flags that load our plugin into the linker. If it cannot be loaded, adds a remark that
    /// starts with `loss`.
    fn plugin(&self, plan: &mut Plan, loss: &str) -> Option<Vec<Argument>> {
        let cause = if !self.loads_plugins() {
            "only lld loads our passes; link with -fuse-ld=lld, or leave LTO to pgokit"
        } else if self.cx.facts.needs_c_api {
            // The lld of such a clang lacks LLVM's C API too, and loads only pass plugins.
            "this LLVM is linked statically; leave LTO to pgokit"
        } else {
            let plugin = Argument::File("--load-pass-plugin=", CacheFile::LinkerPlugin);
            return Some(vec![Argument::Text("-Xlinker".into()), plugin]);
        };
        plan.remark(format!("under -flto {loss}, since {cause}"));
        None
    }
}
