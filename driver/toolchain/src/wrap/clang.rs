//! Adds a stage's flags to a clang call. Each flag goes only on calls that use it, since clang
//! warns of unused ones, and that is an error under `-Werror`.

use super::call::{Call, OTHER_TARGET, absolute, log_left_alone, within_build_script};
use super::clang_call::{ClangCall, Goal};
use super::{clang_tuning, gold, response, strippable};
use crate::brief::Event;
use crate::compiler::{Compiler, OLDEST_LLVM, Role};
use crate::llvm::RAW_10_VERSIONS;
use crate::process::joined;
use crate::stage::Passes;
use crate::{files, way_in};
use anyhow::Result;
use pgokit_protocol::settings::{COUNTED_MARK, Destination, InstrumentSettings, Settings};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

const SECOND_ROUND_UNDER_LTO: &str =
    "under LTO the linker does the context-sensitive round, with LLVM's own passes";

#[derive(Default)]
struct Additions {
    options: Vec<OsString>,
    /// Goes to the linker after every other input.
    runtime: Option<PathBuf>,
}

pub fn complete(
    call: &Call,
    command: &mut Command,
    program: &Path,
    arguments: &[OsString],
) -> Result<()> {
    let expanded = response::expand_for_clang(arguments);
    let parsed = ClangCall::parse(&expanded);
    let additions = plan(call, command, program, &parsed)?;
    if call.brief.stage.explains() && parsed.links() {
        strippable::mark(command, &parsed.outputs()[0]);
    }
    let rewritten =
        if call.brief.stage.explains() && parsed.links() && gold::rejects_block_maps(&parsed) {
            Some(gold::without_block_maps(call, &parsed, &expanded)?)
        } else {
            // Options cannot follow a `--`, so one inside a response file has to come out.
            expanded.iter().any(|word| word == "--").then_some(expanded)
        };
    let arguments = rewritten.as_deref().unwrap_or(arguments);
    let (options, inputs) = arguments
        .split_at(arguments.iter().position(|word| word == "--").unwrap_or(arguments.len()));
    command.args(options).args(additions.options).args(inputs);
    if let Some(runtime) = additions.runtime {
        // As a linker argument it is safe from an earlier `-x c`.
        command.args(inputs.is_empty().then_some("-Xlinker")).arg(runtime);
    }
    Ok(())
}

fn plan(
    call: &Call,
    command: &mut Command,
    program: &Path,
    parsed: &ClangCall,
) -> Result<Additions> {
    if parsed.goal == Goal::NoCode {
        return Ok(Additions { options: for_preprocessing(call, program, parsed)?, runtime: None });
    }
    if parsed.other_target {
        call.remark(OTHER_TARGET);
        if !parsed.is_probe() {
            let sources = parsed.sources.iter().map(absolute).collect::<Result<_>>()?;
            call.brief.log(&Event::OtherTarget { sources, links: parsed.links() })?;
        }
        return Ok(Additions::default());
    }
    if parsed.is_probe() || serves_build_scripts() {
        log_left_alone("it only serves the build");
        call.brief.log(&Event::Probed)?;
        return uncounted(call, parsed);
    }
    let Some(compiler) = usable_clang(call, program) else {
        return plan_foreign(call, program, parsed);
    };
    let stage = &call.brief.stage;
    let second_round = parsed.second_round.as_ref().filter(|_| stage.instruments());
    call.refuse_stock_flag(
        parsed.stock_flag.as_deref().or(second_round.map(|_| "-fcs-profile-generate")),
    )?;
    let Some(settings) = settings_for(call, parsed)? else {
        log(call, parsed, true)?;
        return Ok(Additions::default());
    };
    if declines(call, parsed) {
        log_left_alone("it turns profiling off");
        log_outputs(call, parsed)?;
        return uncounted(call, parsed);
    }
    let own_passes =
        call.takes_own_passes(&compiler, parsed.llvm_options.only_theirs(&settings))?;
    let mut additions = match own_passes {
        true => with_own_passes(call, command, &compiler, &settings, parsed)?,
        false if clashes_with_rustc(call, &compiler) => return plan_foreign(call, program, parsed),
        false => with_compiler_passes(call, &compiler, &settings, parsed)?,
    };
    if stage.has_second_round() && parsed.links() && clang_tuning::has_lto(call, parsed) {
        call.remark(SECOND_ROUND_UNDER_LTO);
        additions.options.push(joined("-fprofile-use=", stage.profile_for(compiler.llvm)?));
    }
    additions.options.extend(clang_tuning::tunings(call, &compiler, parsed)?);
    log(call, parsed, own_passes)?;
    Ok(additions)
}

fn declines(call: &Call, parsed: &ClangCall) -> bool {
    if call.brief.stage.instruments() { parsed.declines_counting } else { parsed.declines_profile }
}

fn usable_clang(call: &Call, program: &Path) -> Option<Compiler> {
    if Role::of(program) == Some(Role::Gcc) {
        return None;
    }
    call.identify(program).ok().filter(|compiler| compiler.llvm >= OLDEST_LLVM)
}

/// PGO flags define macros. So preprocessed source, lists of dependencies, precompiled headers and
/// modules must be made with them too.
fn for_preprocessing(call: &Call, program: &Path, parsed: &ClangCall) -> Result<Vec<OsString>> {
    let stage = &call.brief.stage;
    let is_exempt = declines(call, parsed)
        || parsed.other_target
        || parsed.is_probe()
        || serves_build_scripts();
    let settings = stage.settings.as_ref();
    let Some(settings) =
        settings.filter(|_| parsed.preprocesses() && !is_exempt && parsed.stock_flag.is_none())
    else {
        return Ok(Vec::new());
    };
    let Some(compiler) = usable_clang(call, program) else { return Ok(Vec::new()) };
    Ok(vec![match settings {
        Settings::Instrument(_) => "-fprofile-generate".into(),
        Settings::ProfileUse(_) => joined("-fprofile-use=", stage.profile_for(compiler.llvm)?),
    }])
}

/// The stage's settings, with what this call's own flags say.
fn settings_for(call: &Call, parsed: &ClangCall) -> Result<Option<Settings>> {
    let Some(mut settings) = call.brief.stage.settings.clone() else { return Ok(None) };
    let destination = match parsed.goal {
        Goal::Program => Destination::Executable,
        Goal::SharedLibrary => Destination::Library,
        _ => Destination::ByFlags,
    };
    match &mut settings {
        Settings::Instrument(settings) => settings.destination = destination,
        Settings::ProfileUse(settings) => {
            settings.remapping = parsed.remapping.as_ref().map(std::path::absolute).transpose()?;
            match &parsed.second_round {
                Some(_) if clang_tuning::has_lto(call, parsed) => {
                    call.remark(SECOND_ROUND_UNDER_LTO)
                }
                Some(folder) => {
                    settings.second_round = Some(InstrumentSettings {
                        raw_dir: Some(folder.clone()),
                        destination,
                        after_inlining: true,
                        ..Default::default()
                    })
                }
                None => {}
            }
        }
    }
    parsed.llvm_options.apply_to(&mut settings);
    Ok(Some(settings))
}

/// A link that gets no flags may still take in objects that need the runtime.
fn uncounted(call: &Call, parsed: &ClangCall) -> Result<Additions> {
    let stage = &call.brief.stage;
    let may_need_runtime =
        parsed.links() && stage.instruments() && stage.passes != Passes::Compiler;
    let runtime = may_need_runtime.then(|| call.kit.runtime_archive()).transpose()?;
    Ok(Additions { options: Vec::new(), runtime })
}

fn plan_foreign(call: &Call, program: &Path, parsed: &ClangCall) -> Result<Additions> {
    log_left_alone("its compiler is not a clang that this build can use");
    for _ in &parsed.sources {
        call.brief.log(&Event::Bypassed { compiler: files::file_name(program).to_owned() })?;
    }
    if !parsed.links() || parsed.static_inputs().is_empty() {
        return Ok(Additions::default());
    }
    log_link(call, parsed)?;
    uncounted(call, parsed)
}

/// C that a build script compiles for another build script or a procedural macro.
fn serves_build_scripts() -> bool {
    let is = |name, value: &str| std::env::var_os(name).is_some_and(|found| found == value);
    within_build_script() && is("PROFILE", "release") && is("OPT_LEVEL", "0")
}

/// C in a Rust program shares its runtime, which reads the counters of some versions' passes only.
fn clashes_with_rustc(call: &Call, clang: &Compiler) -> bool {
    let fits = |rustc: u32| {
        rustc == clang.llvm || [rustc, clang.llvm].iter().all(|llvm| RAW_10_VERSIONS.contains(llvm))
    };
    within_build_script() && !call.brief.rustc_llvm.is_none_or(fits)
}

fn with_own_passes(
    call: &Call,
    command: &mut Command,
    compiler: &Compiler,
    settings: &Settings,
    parsed: &ClangCall,
) -> Result<Additions> {
    let mut additions = Additions::default();
    if parsed.compiles() {
        call.collect_reports(command);
        additions.options =
            way_in::own_passes(call.kit, &call.brief.stage, compiler, settings, command)?;
    }
    let counts = match settings {
        Settings::Instrument(_) => true,
        Settings::ProfileUse(settings) => settings.second_round.is_some(),
    };
    if counts && parsed.links() && links_only_stock_counters(parsed) {
        call.remark(
            "objects that the compiler's own passes instrumented were linked with its runtime",
        );
        return with_compiler_passes(call, compiler, settings, parsed);
    }
    if counts && parsed.goal >= Goal::Relocatable {
        // gcov's runtime is in compiler-rt too. Ours comes first, so only that part is taken.
        let driver_adds_runtime = parsed.compiles() || parsed.second_round.is_some();
        if driver_adds_runtime && !parsed.uses_gcov {
            additions.options.push("-noprofilelib".into());
        }
    }
    if counts && parsed.links() {
        additions.runtime = Some(call.kit.runtime_for(parsed.goal == Goal::Program)?);
    }
    if call.wants_block_maps(compiler) {
        additions.options.extend(clang_tuning::block_maps(call, parsed));
    }
    Ok(additions)
}

/// A flag that sent the compiles to the compiler's own passes need not be on their link, which
/// then needs that compiler's runtime all the same.
fn links_only_stock_counters(parsed: &ClangCall) -> bool {
    let inputs = parsed.static_inputs();
    let any_mentions = |name| inputs.iter().any(|input| files::mentions(input, name));
    !parsed.compiles() && !any_mentions(COUNTED_MARK) && any_mentions("__llvm_profile_raw_version")
}

fn with_compiler_passes(
    call: &Call,
    compiler: &Compiler,
    settings: &Settings,
    parsed: &ClangCall,
) -> Result<Additions> {
    let stage = &call.brief.stage;
    let mut additions = Additions::default();
    if parsed.compiles() {
        additions.options = way_in::compiler_passes(stage, compiler, settings)?;
    } else if stage.instruments() && parsed.links() {
        additions.options.push("-fprofile-generate".into());
    }
    if stage.instruments() && parsed.compiles() && parsed.goal == Goal::Relocatable {
        additions.options.push("-noprofilelib".into());
    }
    Ok(additions)
}

fn log(call: &Call, parsed: &ClangCall, own_passes: bool) -> Result<()> {
    if !parsed.compiles() {
        return log_outputs(call, parsed);
    }
    if parsed.links() {
        log_link(call, parsed)?;
    }
    let sources = parsed.sources.iter().map(absolute).collect::<Result<_>>()?;
    let outputs = parsed.outputs().iter().map(absolute).collect::<Result<_>>()?;
    let (objects, linked) =
        if parsed.links() { (Vec::new(), outputs) } else { (outputs, Vec::new()) };
    call.brief.log(&Event::Compiled { sources, objects, linked, own_passes })
}

/// For a call in which no pass is to run.
fn log_outputs(call: &Call, parsed: &ClangCall) -> Result<()> {
    if parsed.links() {
        return log_link(call, parsed);
    }
    let outputs = parsed.outputs().iter().map(absolute).collect::<Result<_>>()?;
    call.brief.log(&Event::Passed { outputs })
}

fn log_link(call: &Call, parsed: &ClangCall) -> Result<()> {
    let inputs = parsed.static_inputs().iter().map(absolute).collect::<Result<_>>()?;
    let output = absolute(&parsed.outputs()[0])?;
    call.brief.log(&Event::Linked { output, inputs, is_program: parsed.goal == Goal::Program })
}
