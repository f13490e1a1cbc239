//! Adds a stage's flags to a clang call. Each flag goes only on calls that use it, since clang
//! warns of unused ones, and that is an error under `-Werror`.

use super::call::{Call, absolute, log_left_alone, within_build_script};
use super::clang_call::{ClangCall, Goal};
use super::clang_lto::{self, LinkerLto};
use super::launch::Launch;
use super::link_hook::LinkHook;
use super::optional::Optional;
use super::output::{Kind, Unfinished};
use super::{
    backend_flags, clang_tuning, function_order, gold, layout, other_targets, recorded_flags,
};
use crate::brief::Event;
use crate::compiler::{self, Compiler, OLDEST_LLVM, Role};
use crate::llvm::RAW_10_VERSIONS;
use crate::passes::Passes;
use crate::runtime::{FORKS_IN_MUSL, Runtime};
use crate::{way_in, wrapper_paths};
use anyhow::{Context, Result};
use pgokit_link::Compile;
use pgokit_protocol::settings::{
    COUNTED_MARK, Destination, InstrumentSettings, LtoPhase, Settings,
};
use pgokit_system::files;
use pgokit_system::process::joined;
use pgokit_system::response;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Default)]
struct Additions {
    options: Vec<OsString>,
    optional: Vec<Optional>,
    /// The compiler, if its objects keep their bitcode for our LTO.
    keeps_bitcode: Option<Compiler>,
    /// Whether the driver can be made to call pgokit as its linker.
    takes_link_hook: bool,
    /// Goes to the linker after every other input.
    runtime: Option<PathBuf>,
}

pub fn complete(
    call: &Call,
    launch: &mut Launch,
    program: &Path,
    arguments: &[OsString],
) -> Result<()> {
    let expanded = response::expand_for_gnu(arguments);
    let parsed = ClangCall::parse(&expanded);
    let command = &mut launch.command;
    let mut additions = plan(call, command, program, &parsed)?;
    let compile_for = |output: &Path| {
        let compiler = additions.keeps_bitcode.as_ref();
        compiler.map(|it| backend_flags::compile(call, it, &parsed, output)).transpose()
    };
    let (brief, stage) = (call.brief, &call.brief.stage);
    for path in parsed.outputs() {
        let compile = compile_for(&path)?;
        let kind = if parsed.links() {
            let has_lto = clang_lto::is_ours(call, &parsed);
            let renames_block_maps = stage.explains() && gold::rejects_block_maps(&parsed);
            if additions.takes_link_hook && (has_lto || renames_block_maps) {
                let hook = LinkHook { has_lto, compile, renames_block_maps, linker: None };
                additions.options.extend(hook.install(call, command, program, arguments)?);
            }
            if !parsed.strips && !parsed.needs_its_own_output {
                let (is_gold, for_driver) =
                    (parsed.uses_linker("gold"), |it: &str| joined("-Wl,", it));
                additions.optional.extend(layout::arguments(brief, &path, is_gold, for_driver));
            }
            Kind::Linked { has_dwp: false }
        } else if parsed.goal >= Goal::Object && !within_build_script() {
            // In a build script's objects, rustc's link would drop the renamed sections.
            Kind::Object(compile)
        } else {
            continue;
        };
        if stage.applies_a_profile() && !parsed.is_probe() {
            launch.outputs.push(Unfinished { path, kind });
        }
    }
    if parsed.links() && !parsed.is_probe() {
        wrapper_paths::remove_at_first_link(brief);
    }
    if !additions.options.is_empty() {
        additions.options.extend(recorded_flags::as_in_plain_call(program, arguments, &parsed));
    }
    launch.optional = additions.optional;
    // Options cannot follow a `--`, so one inside a response file has to come out.
    let arguments = if expanded.iter().any(|word| word == "--") { &expanded } else { arguments };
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
        let options = for_preprocessing(call, program, parsed)?;
        return Ok(Additions { options, ..Additions::default() });
    }
    let compiler = usable_clang(call, program);
    let triple = triple_of(program, compiler.as_ref(), parsed);
    let runtime = call.kit.runtime_for_triple(&triple);
    if parsed.is_probe() || serves_build_scripts() {
        log_left_alone("it only serves the build");
        call.brief.log(&Event::Probed)?;
        // libtool and CMake keep the libraries that they see in a verbose link, for all later ones.
        return uncounted(call, parsed, runtime.as_ref().filter(|_| !parsed.is_verbose));
    }
    let Some(runtime) = &runtime else {
        return plan_other_target(call, compiler.as_ref(), &triple, parsed);
    };
    let Some(compiler) = compiler else {
        return plan_foreign(call, program, parsed, runtime);
    };
    let stage = &call.brief.stage;
    let second_round = parsed.second_round.as_ref().filter(|_| stage.counts());
    call.refuse_stock_flag(
        parsed.stock_flag.as_deref().or(second_round.map(|_| "-fcs-profile-generate")),
    )?;
    let Some(mut settings) = settings_for(call, parsed)? else {
        log(call, parsed, true)?;
        return Ok(Additions::default());
    };
    if declines(call, parsed) {
        log_left_alone("it turns profiling off");
        log_outputs(call, parsed)?;
        return uncounted(call, parsed, Some(runtime));
    }
    let own_passes =
        call.takes_own_passes(&compiler, parsed.llvm_options.only_theirs(&settings))?;
    let keeps_bitcode = clang_lto::keeps_bitcode(call, parsed);
    if keeps_bitcode && !own_passes {
        let cause = format!("it takes pgokit's passes, and {} runs its own", compiler.name());
        call.brief.log(&Event::LacksLto(cause))?;
    }
    let linker_lto = LinkerLto::of(call, &compiler, parsed);
    if let Settings::ProfileUse(settings) = &mut settings {
        if keeps_bitcode {
            settings.lto_phase = LtoPhase::PreLink;
        }
        if linker_lto.as_ref().is_some_and(LinkerLto::keeps_our_passes_out) {
            // LLVM's own counters need its own runtime.
            settings.second_round = None;
        }
    }
    let mut additions = match own_passes {
        true => with_own_passes(call, command, &compiler, &settings, parsed, runtime)?,
        false if clashes_with_rustc(call, &compiler) => {
            return plan_foreign(call, program, parsed, runtime);
        }
        false => with_compiler_passes(call, &compiler, &settings, parsed)?,
    };
    additions.options.extend(clang_tuning::tunings(call, parsed));
    if parsed.links() && !parsed.needs_its_own_output {
        additions.optional.extend(function_order::arguments(stage, |argument| argument));
    }
    if let Some(lto) = linker_lto {
        additions.options.extend(lto.flags(own_passes.then_some(&settings))?);
        if own_passes {
            additions.optional.extend(lto.fast_paths(&settings)?);
        }
    }
    additions.takes_link_hook = true;
    additions.keeps_bitcode = (keeps_bitcode && own_passes).then_some(compiler);
    log(call, parsed, own_passes)?;
    Ok(additions)
}

/// The compiler with its flags, for a backend of a module that was compiled so.
pub fn backend(call: &Call, compile: &Compile) -> Result<Command> {
    let flags = compile.flags.iter().map(|flag| flag.as_os_str());
    let as_a_compile = flags.clone().chain(["-c", "module.bc"].map(AsRef::as_ref));
    let parsed = ClangCall::parse(&Vec::from_iter(as_a_compile.map(OsString::from)));
    let compiler = call.identify(&compile.compiler)?;
    let mut settings = settings_for(call, &parsed)?.context("the build applies no profile")?;
    if let Settings::ProfileUse(settings) = &mut settings {
        // It has been followed, and its path is relative to another folder.
        settings.remapping = None;
    }
    let settings = settings.in_phase(LtoPhase::Backend);
    let mut command = Command::new(&*compiler.path);
    let ours = compile_flags(call, &mut command, &compiler, &settings, &parsed)?;
    command.args(flags).args(ours).args(clang_tuning::tunings(call, &parsed));
    Ok(command)
}

fn triple_of(program: &Path, compiler: Option<&Compiler>, parsed: &ClangCall) -> String {
    parsed.triple(compiler.map_or(compiler::triple_by_name(program), |compiler| &compiler.triple))
}

fn plan_other_target(
    call: &Call,
    compiler: Option<&Compiler>,
    triple: &str,
    parsed: &ClangCall,
) -> Result<Additions> {
    let sources = parsed.sources.iter().map(absolute).collect::<Result<_>>()?;
    call.brief.log(&Event::OtherTarget { sources, links: parsed.links() })?;
    let is_exempt = declines(call, parsed) || parsed.stock_flag.is_some();
    let falls_back = !is_exempt && other_targets::falls_back(call, compiler, triple)?;
    match (compiler, &call.brief.stage.settings) {
        (Some(compiler), Some(settings)) if falls_back => {
            log(call, parsed, false)?;
            with_compiler_passes(call, compiler, settings, parsed)
        }
        _ => log_outputs(call, parsed).map(|()| Additions::default()),
    }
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
    let is_exempt = declines(call, parsed) || parsed.is_probe() || serves_build_scripts();
    let settings = stage.settings.as_ref();
    let Some(settings) =
        settings.filter(|_| parsed.preprocesses() && !is_exempt && parsed.stock_flag.is_none())
    else {
        return Ok(Vec::new());
    };
    let Some(compiler) = usable_clang(call, program) else { return Ok(Vec::new()) };
    let triple = parsed.triple(&compiler.triple);
    if call.kit.runtime_for_triple(&triple).is_none()
        && !other_targets::falls_back(call, Some(&compiler), &triple)?
    {
        return Ok(Vec::new());
    }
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
    if let Settings::ProfileUse(settings) = &mut settings {
        settings.remapping = parsed.remapping.as_ref().map(std::path::absolute).transpose()?;
        if let Some(folder) = &parsed.second_round {
            let raw_dir = Some(folder.clone());
            settings.second_round =
                Some(InstrumentSettings { raw_dir, after_inlining: true, ..Default::default() });
        }
    }
    settings.counting_mut().into_iter().for_each(|counting| counting.destination = destination);
    *settings.project_mut() = project_of(call, parsed);
    parsed.llvm_options.apply_to(&mut settings);
    Ok(Some(settings))
}

/// The project's folder as a source's absolute path spells it. A build may run in a folder of its
/// own within the project, so the one above counts too.
fn project_of(call: &Call, parsed: &ClangCall) -> Option<PathBuf> {
    let here = call.brief.stage.names_from.as_ref()?;
    let source = parsed.sources.iter().find(|source| source.is_absolute())?;
    let mut folders = here.ancestors().take(2).filter(|folder| folder.parent().is_some());
    let spelled =
        |folder| source.ancestors().find(|it| it.canonicalize().is_ok_and(|it| it == folder));
    folders.find_map(spelled).map(Path::to_owned)
}

/// A link that gets no flags may still take in objects that need the runtime.
fn uncounted(call: &Call, parsed: &ClangCall, runtime: Option<&Runtime>) -> Result<Additions> {
    let stage = &call.brief.stage;
    let may_need_runtime = parsed.links() && stage.counts() && stage.passes != Passes::Compiler;
    let runtime = runtime.filter(|_| may_need_runtime).map(Runtime::archive).transpose()?;
    Ok(Additions { runtime, ..Additions::default() })
}

fn plan_foreign(
    call: &Call,
    program: &Path,
    parsed: &ClangCall,
    runtime: &Runtime,
) -> Result<Additions> {
    log_left_alone("its compiler is not a clang that this build can use");
    for _ in &parsed.sources {
        call.brief.log(&Event::Bypassed { compiler: files::file_name(program).to_owned() })?;
    }
    if !parsed.links() || parsed.static_inputs().is_empty() {
        return Ok(Additions::default());
    }
    log_link(call, parsed)?;
    let takes_link_hook = Role::of(program) == Some(Role::Gcc);
    Ok(Additions { takes_link_hook, ..uncounted(call, parsed, Some(runtime))? })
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
    runtime: &Runtime,
) -> Result<Additions> {
    let mut additions = Additions::default();
    if parsed.compiles() {
        call.collect_reports(command);
        additions.options = compile_flags(call, command, compiler, settings, parsed)?;
    }
    let counts = settings.counting().is_some();
    if call.brief.stage.instruments() && parsed.links() && links_only_stock_counters(parsed) {
        call.remark(
            "objects that the compiler's own passes instrumented were linked with its runtime",
        );
        return with_compiler_passes(call, compiler, settings, parsed);
    }
    if counts && parsed.goal >= Goal::Relocatable {
        // gcov's runtime is in compiler-rt too. Ours comes first, so only that part is taken.
        let driver_adds_runtime = parsed.compiles()
            || parsed.second_round.is_some()
            || call.brief.stage.counts_again() && parsed.links();
        if parsed.uses_gcov && parsed.links() {
            // That part has two functions of the public interface, for the mode of folders.
            additions.options.push("-Wl,-z,muldefs".into());
        } else if driver_adds_runtime && !parsed.uses_gcov {
            additions.options.push("-noprofilelib".into());
        }
    }
    if counts && parsed.links() {
        additions.runtime = Some(runtime.object(parsed.goal == Goal::Program)?);
        // Some set musl up through a sysroot alone.
        additions
            .options
            .extend((runtime.has_musl || parsed.is_static).then(|| FORKS_IN_MUSL.into()));
    }
    Ok(additions)
}

fn compile_flags(
    call: &Call,
    command: &mut Command,
    compiler: &Compiler,
    settings: &Settings,
    parsed: &ClangCall,
) -> Result<Vec<OsString>> {
    let mut flags = way_in::own_passes(call.kit, &call.brief.stage, compiler, settings, command)?;
    if call.wants_block_maps(compiler) {
        flags.extend(clang_tuning::block_maps(parsed));
    }
    Ok(flags)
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
