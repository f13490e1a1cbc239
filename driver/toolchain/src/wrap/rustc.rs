//! Adds a stage's flags to a rustc call.

use super::rustc_call::{self, RustcCall};
use super::{
    ANALYSIS_MAP, Call, EXT_TSP, OTHER_TARGET, SPLIT_FUNCTIONS, absolute, gold, joined, response,
};
use crate::compiler::Compiler;
use crate::record::Event;
use crate::{Passes, Tuning, cargo, files};
use anyhow::Result;
use pgokit_protocol::settings::{Counters, Destination, Settings};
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
    if !parsed.generates_code() || super::within_build_script() {
        return Ok(());
    }
    let stage = &call.brief.stage;
    if parsed.values("--target").any(|triple| !super::is_our_target(triple)) {
        call.remark(OTHER_TARGET);
        return Ok(());
    }
    if parsed.serves_the_build() {
        if stage.instruments() && stage.passes != Passes::Compiler && parsed.links() {
            add_runtime(command, &call.kit.runtime_archive()?, &parsed);
        }
        return Ok(());
    }
    let stock = ["profile-generate", "profile-use", "instrument-coverage"];
    let stock = stock.iter().find(|key| parsed.setting("-C", key).is_some());
    call.refuse_stock_flag(stock.map(|key| format!("-C{key}")).as_ref())?;
    let mut own_passes = true;
    if let Some(settings) = &stage.settings {
        let compiler = call.identify(program)?;
        match call.plugin(&compiler)? {
            Some(plugin) => add_own_passes(call, command, &compiler, &plugin, &parsed)?,
            None => {
                own_passes = false;
                add_compiler_passes(command, settings);
            }
        }
        add_tuning(call, command, &parsed);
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
    plugin: &Path,
    parsed: &RustcCall,
) -> Result<()> {
    let stage = &call.brief.stage;
    let is_library = parsed.crate_types().iter().any(|kind| kind.ends_with("dylib"));
    let only_programs =
        std::env::var_os(cargo::ONLY_PROGRAMS).is_some_and(|value| !value.is_empty());
    let destination =
        if only_programs && !is_library { Destination::Executable } else { Destination::ByFlags };
    // Without these settings, the only ThinLTO is that among the crate's own codegen units.
    let links_itself =
        ["lto", "linker-plugin-lto"].iter().all(|key| parsed.setting("-C", key).is_none())
            && !parsed.has("-Z");
    let mut plugins =
        joined("-Zllvm-plugins=", stage.adopt_without_spaces(plugin, destination, links_itself)?);
    if let Some(others) = parsed.setting("-Z", "llvm-plugins") {
        plugins.push(format!(" {others}"));
    }
    allow_unstable_flags(command.arg(plugins), compiler, parsed);
    call.collect_reports(command);
    if stage.instruments() && parsed.links() {
        add_runtime(command, &call.kit.runtime_for(!is_library)?, parsed);
        // As with rustc's own instrumentation, so that both profiles have the same functions.
        command.arg("-Clink-arg=-Wl,--no-gc-sections");
    }
    if stage.explains() {
        // rustc always has its linker collect unused sections.
        if parsed.values("-C").any(|value| value.starts_with("link") && value.contains("gold")) {
            call.remark(gold::REMARK);
        } else {
            command.arg(format!("-Cllvm-args=-basic-block-address-map {ANALYSIS_MAP}"));
        }
    }
    Ok(())
}

/// `RUSTC_BOOTSTRAP` lets a stable rustc take `-Z` flags. It would also let crates use unstable
/// features, and changes the default mangling; both are put back.
fn allow_unstable_flags(command: &mut Command, compiler: &Compiler, parsed: &RustcCall) {
    let is_nightly = compiler.version.contains("-nightly") || compiler.version.contains("-dev");
    let allowed = std::env::var("RUSTC_BOOTSTRAP").unwrap_or_default();
    let names_this_crate =
        parsed.values("--crate-name").any(|name| allowed.split(',').any(|listed| listed == name));
    if allowed == "1" || names_this_crate || (is_nightly && allowed != "-1") {
        return;
    }
    command.env("RUSTC_BOOTSTRAP", "1").arg("-Zallow-features=");
    if parsed.setting("-C", "symbol-mangling-version").is_none() && !compiler.mangles_as_v0 {
        command.args(["-Zunstable-options", "-Csymbol-mangling-version=legacy"]);
    }
}

fn add_runtime(command: &mut Command, runtime: &Path, parsed: &RustcCall) {
    command.arg(joined("-Clink-arg=", runtime));
    // A static C library has been searched by now, for what the program needed of it.
    if parsed.values("-C").any(|value| value.contains("+crt-static")) {
        command.arg("-Clink-arg=-lc");
    }
}

fn add_compiler_passes(command: &mut Command, settings: &Settings) {
    match settings {
        Settings::Instrument(settings) => {
            command.arg(match &settings.raw_dir {
                Some(folder) => joined("-Cprofile-generate=", folder),
                None => "-Cprofile-generate".into(),
            });
            if settings.counters == Counters::Atomic {
                command.arg("-Cllvm-args=-instrprof-atomic-counter-update-all");
            }
        }
        Settings::ProfileUse(settings) => {
            command.arg(joined("-Cprofile-use=", &settings.profile));
        }
    }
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
    let mut outputs = Vec::new();
    for (kind, output) in parsed.outputs() {
        let output = absolute(output)?;
        if parsed.links() && rustc_call::is_linked(kind) {
            call.brief.log(&Event::Linked {
                output,
                inputs: Vec::new(),
                is_program: kind == "bin",
            })?;
        } else {
            outputs.push(output);
        }
    }
    call.brief.log(&Event::Compiled {
        sources: parsed.input.iter().map(absolute).collect::<Result<_>>()?,
        outputs,
        own_passes,
    })
}
