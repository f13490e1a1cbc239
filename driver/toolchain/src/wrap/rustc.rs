//! Adds a stage's flags to a rustc call.

use super::call::{
    ANALYSIS_MAP, Call, EXT_TSP, OTHER_TARGET, SPLIT_FUNCTIONS, absolute, log_left_alone,
    within_build_script,
};
use super::rustc_call::{self, RustcCall};
use super::{gold, response, strippable};
use crate::brief::Event;
use crate::compiler::Compiler;
use crate::process::joined;
use crate::stage::{Passes, Tuning};
use crate::{cargo, files, target, way_in};
use anyhow::Result;
use pgokit_protocol::settings::{Destination, Settings};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

pub(super) fn complete(
    call: &Call,
    command: &mut Command,
    program: &Path,
    arguments: &[OsString],
) -> Result<()> {
    let parsed = RustcCall::parse(&response::expand_for_rustc(arguments));
    command.args(with_users_linker(arguments, &parsed));
    if !parsed.generates_code() || within_build_script() {
        return Ok(());
    }
    let stage = &call.brief.stage;
    if parsed.values("--target").any(|triple| !target::is_ours(triple)) {
        call.remark(OTHER_TARGET);
        let sources = parsed.input.iter().map(absolute).collect::<Result<_>>()?;
        return call.brief.log(&Event::OtherTarget { sources, links: parsed.links() });
    }
    if parsed.serves_the_build() {
        log_left_alone("it only serves the build");
        if stage.instruments() && stage.passes != Passes::Compiler && parsed.links() {
            add_runtime(command, &call.kit.runtime_archive()?);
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
            add_own_passes(call, command, &compiler, settings.clone(), &parsed)?;
        } else {
            command.args(way_in::compiler_passes(stage, &compiler, settings)?);
        }
        add_tuning(call, command, &parsed);
    }
    let linked = parsed.outputs().into_iter().find(|(kind, _)| rustc_call::is_linked(kind));
    if let Some((_, output)) = linked.filter(|_| stage.explains() && parsed.links()) {
        strippable::mark(command, &output);
    }
    log(call, &parsed, own_passes)
}

/// Takes out the linker that only stood for the stage. One from rustflags comes later, and stays.
fn with_users_linker(arguments: &[OsString], parsed: &RustcCall) -> Vec<OsString> {
    let stands_in = |word: &str| {
        word.starts_with("linker=") && files::file_name(word) == cargo::STAGE_LINKER_NAME
    };
    let Some(stand_in) = parsed.values("-C").find(|word| stands_in(word)) else {
        return arguments.to_vec();
    };
    let users = std::env::var_os(cargo::USER_LINKER).filter(|linker| !linker.is_empty());
    let mut arguments = arguments.to_vec();
    match (arguments.iter().position(|word| word == stand_in), users) {
        (Some(index), Some(linker)) => arguments[index] = joined("linker=", linker),
        (Some(index), None) => drop(arguments.drain(index.saturating_sub(1)..=index)),
        // It lies in a response file, where it can only be overruled.
        (None, users)
            if parsed.setting("-C", "linker").is_some_and(|last| stand_in.ends_with(last)) =>
        {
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
) -> Result<()> {
    let stage = &call.brief.stage;
    let is_library = parsed.crate_types().iter().any(|kind| kind.ends_with("dylib"));
    let only_programs =
        std::env::var_os(cargo::ONLY_PROGRAMS).is_some_and(|value| !value.is_empty());
    if let Settings::Instrument(settings) = &mut settings {
        settings.destination = if only_programs && !is_library {
            Destination::Executable
        } else {
            Destination::ByFlags
        };
        settings.links_itself = parsed.optimizes_to_the_end();
    }
    parsed.llvm_options().apply_to(&mut settings);
    let flags = way_in::own_passes(call.kit, stage, compiler, &settings, command)?;
    call.collect_reports(command.args(flags));
    if stage.instruments() && (parsed.links() || parsed.crate_types().contains(&"staticlib")) {
        command.args(way_in::without_rustcs_runtime(call.kit)?);
    }
    if stage.instruments() && parsed.links() {
        add_runtime(command, &call.kit.runtime_for(!is_library)?);
        // As with rustc's own instrumentation, so that both profiles have the same functions.
        command.arg("-Clink-arg=-Wl,--no-gc-sections");
    }
    if call.wants_block_maps(compiler) {
        // rustc always has its linker collect unused sections.
        if parsed.values("-C").any(|value| value.starts_with("link") && value.contains("gold")) {
            call.remark(gold::REMARK);
        } else {
            command.arg(format!("-Cllvm-args=-basic-block-address-map {ANALYSIS_MAP}"));
        }
    }
    Ok(())
}

/// The C library has been searched by now, so what is static in it must be searched again.
fn add_runtime(command: &mut Command, runtime: &Path) {
    command.arg(joined("-Clink-arg=", runtime)).arg("-Clink-arg=-lc");
}

fn add_tuning(call: &Call, command: &mut Command, parsed: &RustcCall) {
    let stage = &call.brief.stage;
    for tuning in &stage.tuning {
        match tuning {
            // Cargo's own setting for this would change symbol names, and so lose the profile.
            Tuning::ThinLto => {
                command.arg("-Cembed-bitcode=yes");
                let is_final = parsed
                    .crate_types()
                    .iter()
                    .all(|kind| matches!(*kind, "bin" | "cdylib" | "staticlib"));
                if is_final
                    && parsed.setting("-C", "lto").is_none()
                    && parsed.setting("-C", "prefer-dynamic").is_none()
                {
                    command.arg("-Clto=thin");
                }
            }
            Tuning::ExtTsp => drop(command.arg(joined("-Cllvm-args=", EXT_TSP))),
            Tuning::SplitFunctions => drop(command.arg(joined("-Cllvm-args=", SPLIT_FUNCTIONS))),
            Tuning::OrderFunctions if parsed.links() => {
                command.args([
                    "-Clink-arg=-fuse-ld=lld",
                    "-Clink-arg=-Wl,--no-warn-symbol-ordering",
                    "-Clink-arg=-Xlinker",
                ]);
                command.arg(joined("-Clink-arg=--symbol-ordering-file=", stage.order_file()));
            }
            Tuning::OrderFunctions => {}
        }
    }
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
