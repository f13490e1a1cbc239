//! Adds a stage's flags to a rustc call.

use super::call::{ANALYSIS_MAP, Call, absolute, log_left_alone, within_build_script};
use super::launch::Launch;
use super::output::{Kind, Unfinished};
use super::rustc_call::{self, RustcCall};
use super::{function_order, gold, layout, other_targets, rustc_tuning};
use crate::brief::Event;
use crate::compiler::Compiler;
use crate::passes::Passes;
use crate::runtime::Runtime;
use crate::{cargo, way_in};
use anyhow::Result;
use pgokit_protocol::settings::{Destination, Settings};
use pgokit_protocol::target::Processor;
use pgokit_system::process::joined;
use pgokit_system::response;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

pub(super) fn complete(
    call: &Call,
    launch: &mut Launch,
    program: &Path,
    arguments: &[OsString],
) -> Result<()> {
    let parsed = RustcCall::parse(&response::expand_for_rustc(arguments));
    let command = launch.command.args(with_users_linker(arguments, &parsed));
    if !parsed.generates_code() || within_build_script() {
        return Ok(());
    }
    let stage = &call.brief.stage;
    let triple = parsed.values("--target").last().unwrap_or(Processor::HOST.triple());
    let Some(runtime) = &call.kit.runtime_for_triple(triple) else {
        return for_other_target(call, command, program, triple, &parsed);
    };
    if parsed.serves_the_build() {
        log_left_alone("it only serves the build");
        if stage.counts() && stage.passes != Passes::Compiler && parsed.links() {
            add_runtime(command, runtime, &runtime.archive()?)?;
        }
        return Ok(());
    }
    let stock = ["profile-generate", "profile-use", "instrument-coverage"];
    let stock = stock.iter().find(|key| parsed.setting("-C", key).is_some());
    call.refuse_stock_flag(stock.map(|key| format!("-C{key}")).as_deref())?;
    let mut own_passes = true;
    if let Some(settings) = &stage.settings {
        let compiler = call.identify(program)?;
        own_passes =
            call.takes_own_passes(&compiler, parsed.llvm_options().only_theirs(settings))?;
        if own_passes {
            add_own_passes(call, command, &compiler, settings.clone(), &parsed, runtime)?;
        } else {
            command.args(way_in::compiler_passes(stage, &compiler, settings)?);
        }
        command.args(rustc_tuning::tunings(call, &parsed));
        if parsed.links() && parsed.can_be_repeated() {
            let order = function_order::arguments(stage, |it| joined("-Clink-arg=", it));
            launch
                .optional
                .extend(order.into_iter().chain(rustc_tuning::lto_at_the_end(call, &parsed)));
        }
    }
    if stage.applies_a_profile() {
        plan_outputs(call, launch, &parsed);
    }
    log(call, &parsed, own_passes)
}

fn plan_outputs(call: &Call, launch: &mut Launch, parsed: &RustcCall) {
    for (kind, path) in parsed.outputs() {
        let kind = if rustc_call::is_linked(kind) && parsed.links() {
            if parsed.can_be_repeated() && parsed.setting("-C", "strip") != Some("symbols") {
                let for_driver = |flag: &str| parsed.for_linker(flag).into();
                // First, so that a linker that refuses them is not taken for a failure of LTO.
                let flags = layout::arguments(call.brief, &path, uses_gold(parsed), for_driver);
                launch.optional.splice(..0, flags);
            }
            let has_debug_info = parsed.setting("-C", "debuginfo").is_some_and(|it| it != "0");
            Kind::Linked {
                has_dwp: has_debug_info
                    && parsed.setting("-C", "split-debuginfo") == Some("packed"),
            }
        } else if kind == "staticlib" && parsed.makes_static_library() {
            Kind::StaticLibrary { has_our_bitcode: rustc_tuning::added_lto(call, parsed).is_some() }
        } else {
            continue;
        };
        launch.outputs.push(Unfinished { path, kind });
    }
}

fn uses_gold(parsed: &RustcCall) -> bool {
    parsed.values("-C").any(|value| value.starts_with("link") && value.contains("gold"))
}

fn for_other_target(
    call: &Call,
    command: &mut Command,
    program: &Path,
    triple: &str,
    parsed: &RustcCall,
) -> Result<()> {
    let sources = parsed.input.iter().map(absolute).collect::<Result<_>>()?;
    call.brief.log(&Event::OtherTarget { sources, links: parsed.links() })?;
    let (stage, compiler) = (&call.brief.stage, call.identify(program)?);
    match &stage.settings {
        Some(settings) if other_targets::falls_back(call, Some(&compiler), triple)? => {
            command.args(way_in::compiler_passes(stage, &compiler, settings)?);
            log(call, parsed, false)
        }
        _ => Ok(()),
    }
}

/// Takes out the linker that only stood for the stage. One from rustflags comes later, and stays.
fn with_users_linker(arguments: &[OsString], parsed: &RustcCall) -> Vec<OsString> {
    let mut arguments = arguments.to_vec();
    let mut linkers = parsed.values("-C").filter_map(|setting| setting.strip_prefix("linker="));
    let Some((stand_in, users)) =
        linkers.find_map(|path| Some((path, cargo::linker_behind(path.as_ref())?)))
    else {
        return arguments;
    };
    match (arguments.iter().position(|word| *word == joined("linker=", stand_in)), users) {
        (Some(index), Some(linker)) => arguments[index] = joined("linker=", linker),
        (Some(index), None) => drop(arguments.drain(index.saturating_sub(1)..=index)),
        // It lies in a response file, where it can only be overruled.
        (None, users) if parsed.setting("-C", "linker") == Some(stand_in) => {
            arguments.push(joined("-Clinker=", users.unwrap_or_else(|| "cc".into())));
        }
        (None, _) => {}
    }
    arguments
}

fn add_own_passes(
    call: &Call,
    command: &mut Command,
    compiler: &Compiler,
    mut settings: Settings,
    parsed: &RustcCall,
    runtime: &Runtime,
) -> Result<()> {
    let stage = &call.brief.stage;
    let is_library = parsed.crate_types().iter().any(|kind| kind.ends_with("dylib"));
    let only_programs =
        std::env::var_os(cargo::ONLY_PROGRAMS).is_some_and(|value| !value.is_empty());
    if let Some(settings) = settings.counting_mut() {
        settings.destination = if only_programs && !is_library {
            Destination::Executable
        } else {
            Destination::ByFlags
        };
        settings.is_test_build = parsed.has("--test");
        settings.links_itself = parsed.optimizes_to_the_end();
    }
    if let Settings::ProfileUse(settings) = &mut settings {
        let has_second_round = stage.counts_again() || stage.has_second_round();
        settings.adds_second_round =
            has_second_round && !rustc_tuning::is_for_our_lto(call, parsed);
        settings.trained_without_lto = rustc_tuning::has_lto_only_by_us(call, parsed);
    }
    parsed.llvm_options().apply_to(&mut settings);
    let flags = way_in::own_passes(call.kit, stage, compiler, &settings, command)?;
    call.collect_reports(command.args(flags));
    if stage.instruments() && (parsed.links() || parsed.crate_types().contains(&"staticlib")) {
        command.args(way_in::without_rustcs_runtime(runtime)?);
    }
    if stage.counts() && parsed.links() {
        add_runtime(command, runtime, &runtime.object(!is_library)?)?;
    }
    if call.wants_block_maps(compiler) {
        // rustc always has its linker collect unused sections.
        if uses_gold(parsed) {
            call.remark(gold::REMARK);
        } else {
            command.arg(format!("-Cllvm-args=-basic-block-address-map {ANALYSIS_MAP}"));
        }
    }
    Ok(())
}

fn add_runtime(command: &mut Command, runtime: &Runtime, file: &Path) -> Result<()> {
    command.arg(joined("-Clink-arg=", file));
    command.args(runtime.asking_for_its_needs()?.iter().map(|flag| joined("-Clink-arg=", flag)));
    Ok(())
}

fn log(call: &Call, parsed: &RustcCall, own_passes: bool) -> Result<()> {
    let (mut objects, mut linked) = (Vec::new(), Vec::new());
    for (kind, output) in parsed.outputs() {
        let output = absolute(output)?;
        if parsed.links() && rustc_call::is_linked(kind) {
            linked.push(output.clone());
            call.brief.log(&Event::Linked {
                output,
                inputs: Vec::new(),
                is_program: kind == "bin",
            })?;
        } else {
            objects.push(output);
        }
    }
    call.brief.log(&Event::Compiled {
        sources: parsed.input.iter().map(absolute).collect::<Result<_>>()?,
        objects,
        linked,
        own_passes,
    })
}
