//! Plans a call of rustc.

use crate::compiler::Compiler;
use crate::context::Context;
use crate::pgo_flags::ANALYSIS_MAP;
use crate::plan::{Argument, CacheFile, Output, OutputKind, Plan, RuntimeFile};
use crate::{allocator, line_tables, link_flags, rustc_lto};
use anyhow::Result;
use pgokit_cmdline::{CrateType, RustcCall};
use pgokit_protocol::build_log::Event;
use pgokit_protocol::settings::{Destination, Settings};
use pgokit_transforms::Phase;

/// A `codegen-units` value that marks a crate as a dependency of build scripts and procedural
/// macros, where nothing else distinguishes it from a dependency of the program. An unusual number
/// of codegen units is harmless.
pub const HOST_CODEGEN_UNITS: &str = "251";

/// For a call that generates code, outside a build script.
pub fn plan_rustc(call: &RustcCall, cx: &Context, compiler: &Compiler) -> Result<Plan> {
    let (stage, mut plan) = (cx.stage, Plan::default());
    if !cx.supports_target() {
        let sources = cx.all_absolute(&call.input);
        plan.events.push(Event::OtherTarget { sources, links: call.links() });
        if let (Some(_), Some(settings)) =
            (cx.fallback_for_other_target(&mut plan), &stage.settings)
        {
            plan.add_stock_passes(compiler, settings);
            log(&mut plan, call, cx, false);
        }
        return Ok(plan);
    }
    if is_build_tool(call) || cx.facts.cargo.builds_for_host {
        plan.exemption = Some("it is a configure check or runs only during the build");
        if stage.needs_our_runtime() && call.links() {
            add_runtime(&mut plan, RuntimeFile::Archive);
        }
        return Ok(plan);
    }
    let stock = ["-Cprofile-generate", "-Cprofile-use", "-Cinstrument-coverage"];
    cx.refuse_stock_pgo(stock.into_iter().find(|flag| call.codegen(&flag[2..]).is_some()))?;
    plan.add(line_tables::for_rustc(call, stage));
    let Some(settings) = &stage.settings else {
        log(&mut plan, call, cx, true);
        return Ok(plan);
    };
    let stock_option = call.llvm_options().needing_stock_passes(settings);
    let own_passes = cx.takes_own_passes(&mut plan, compiler, stock_option)?;
    match own_passes {
        true => add_own_passes(&mut plan, call, cx, compiler, settings.clone()),
        false => plan.add_stock_passes(compiler, settings),
    }
    if call.can_run_twice() {
        allocator::add_to_rustc(&mut plan, call, cx);
    }
    // A failed link drops its optional arguments in order. BOLT's come before LTO's, so that LTO is
    // not blamed when the linker rejects them.
    add_outputs(&mut plan, call, cx, own_passes);
    add_recipe(&mut plan, call, cx);
    cx.note_other_target(&mut plan, compiler);
    log(&mut plan, call, cx, own_passes);
    Ok(plan)
}

/// Whether this crate runs during the build, and never as part of the program.
fn is_build_tool(call: &RustcCall) -> bool {
    // What Cargo passes for the libraries of build scripts in a release build.
    let is_unoptimized_release = call.codegen("opt-level").is_none()
        && call.codegen("debug-assertions") == Some("off")
        && call.codegen("metadata").is_some()
        && call.explicit_target().is_none()
        && call.crate_types() == [CrateType::Rlib];
    is_unoptimized_release
        || call.crate_name().is_some_and(|name| name.starts_with("build_script_"))
        || call.crate_types().contains(&CrateType::ProcMacro)
        || call.codegen("codegen-units") == Some(HOST_CODEGEN_UNITS)
}

fn add_own_passes(
    plan: &mut Plan,
    call: &RustcCall,
    cx: &Context,
    compiler: &Compiler,
    mut settings: Settings,
) {
    let (stage, types) = (cx.stage, call.crate_types());
    let is_library = types.iter().any(|kind| matches!(kind, CrateType::Cdylib | CrateType::Dylib));
    if let Some(settings) = settings.instrumentation_mut() {
        if cx.facts.cargo.only_programs && !is_library {
            settings.destination = Destination::Executable;
        }
        settings.is_test_build = call.is_test();
        settings.runs_thinlto_backend = call.has_no_later_lto();
    }
    if let Settings::ProfileUse(settings) = &mut settings {
        settings.adds_cspgo = (stage.instruments_cspgo() || stage.has_cs_counts)
            && !rustc_lto::is_optimized_again(call, cx);
        settings.trained_without_lto = rustc_lto::is_only_ours(call, cx);
    }
    stage.adjust(&mut settings, &call.llvm_options(), cx.target);
    plan.add_own_passes(compiler, settings, false);
    if stage.instruments() && (call.links() || types.contains(&CrateType::Staticlib)) {
        plan.replace_rustcs_runtime();
    }
    if stage.has_counters() && call.links() {
        let file = if is_library { RuntimeFile::ForLibraries } else { RuntimeFile::ForPrograms };
        add_runtime(plan, file);
    }
    if cx.wants_block_maps(compiler) {
        // rustc always links with `--gc-sections`, under which gold fails on the maps.
        if call.uses_gold() {
            plan.remark(
                "gold cannot link rustc's block maps for `pgokit explain`, so they were left out; \
                 link with lld or bfd to have them",
            );
        } else {
            plan.add([format!("-Cllvm-args=-basic-block-address-map {ANALYSIS_MAP}")]);
        }
    }
}

fn add_runtime(plan: &mut Plan, file: RuntimeFile) {
    plan.add_file("-Clink-arg=", CacheFile::Runtime(file));
    plan.arguments.push(Argument::RuntimeImports("-Clink-arg="));
}

fn add_recipe(plan: &mut Plan, call: &RustcCall, cx: &Context) {
    let recipe = &cx.stage.recipe;
    plan.add(
        cx.stage
            .llvm_options(&call.llvm_options(), cx.target)
            .iter()
            .map(|option| format!("-Cllvm-args={option}")),
    );
    plan.add(recipe.in_phase(Phase::Compile).flat_map(|it| it.row().rustc_flags));
    plan.add(rustc_lto::added(call, cx).and(Some("-Cembed-bitcode=yes")));
    if call.links() && call.can_run_twice() {
        if !cx.is_other_target() {
            plan.optional.extend(link_flags::function_order(cx.stage, "-Clink-arg="));
        }
        plan.optional.extend(rustc_lto::at_link(call, cx));
    }
}

fn add_outputs(plan: &mut Plan, call: &RustcCall, cx: &Context, expects_mark: bool) {
    for (crate_type, path) in call.outputs() {
        let kind = if crate_type.is_linked() && call.links() {
            let is_stripped = call.codegen("strip") == Some("symbols");
            if call.can_run_twice() && !is_stripped && !cx.is_other_target() {
                let for_driver = |flag: &str| call.for_linker(flag);
                let flags = link_flags::for_bolt(cx.stage, &path, call.uses_gold(), for_driver);
                plan.optional.extend(flags);
            }
            let has_dwp =
                call.has_debug_info() && call.codegen("split-debuginfo") == Some("packed");
            OutputKind::Linked { has_dwp }
        } else if crate_type == CrateType::Staticlib && call.makes_static_library() {
            OutputKind::StaticLibrary { has_our_bitcode: rustc_lto::added(call, cx).is_some() }
        } else {
            OutputKind::Intermediate
        };
        if expects_mark || cx.stage.applies_a_profile() {
            plan.outputs.push(Output { path: cx.absolute(path), kind, expects_mark });
        }
    }
}

fn log(plan: &mut Plan, call: &RustcCall, cx: &Context, own_passes: bool) {
    let mut objects = Vec::new();
    for (crate_type, path) in call.outputs() {
        match call.links() && crate_type.is_linked() {
            true => plan.events.push(Event::Link { output: cx.absolute(path), inputs: Vec::new() }),
            false => objects.push(cx.absolute(path)),
        }
    }
    plan.events.push(Event::Compile { sources: cx.all_absolute(&call.input), objects, own_passes });
}
