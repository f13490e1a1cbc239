//! Adds a stage's flags to a clang call. Each flag goes only on calls that use it, since clang
//! warns of unused ones, and that is an error under `-Werror`.

use super::clang_call::{ClangCall, Goal};
use super::{
    ANALYSIS_MAP, Call, EXT_TSP, OTHER_TARGET, SPLIT_FUNCTIONS, absolute, gold, joined, response,
};
use crate::compiler::{Compiler, OLDEST_LLVM, Role};
use crate::llvm::{self, PLUGIN_VERSIONS};
use crate::record::Event;
use crate::{Passes, Tuning, files};
use anyhow::Result;
use pgokit_protocol::settings::{Counters, Destination, Settings};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Default)]
struct Additions {
    options: Vec<OsString>,
    /// Goes to the linker after every other input.
    runtime: Option<PathBuf>,
}

impl Additions {
    fn add(&mut self, options: &[&str]) {
        self.options.extend(options.iter().map(OsString::from));
    }
}

pub(super) fn complete(
    call: &Call,
    command: &mut Command,
    program: &Path,
    arguments: &[OsString],
) -> Result<()> {
    let expanded = response::expand_for_clang(arguments);
    let parsed = ClangCall::parse(&expanded);
    let additions = plan(call, command, program, &parsed)?;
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
    let mut additions = Additions::default();
    if parsed.goal == Goal::NoCode {
        return Ok(additions);
    }
    if parsed.other_target {
        call.remark(OTHER_TARGET);
        return Ok(additions);
    }
    let stage = &call.brief.stage;
    let is_probe = parsed.is_probe();
    if is_probe || serves_build_scripts() {
        call.brief.log(&Event::Probed)?;
        if parsed.links() && stage.instruments() && stage.passes != Passes::Compiler {
            additions.runtime = Some(call.kit.runtime_archive()?);
        }
        return Ok(additions);
    }
    let compiler =
        (Role::of(program) != Some(Role::Gcc)).then(|| call.identify(program).ok()).flatten();
    let Some(compiler) = compiler.filter(|compiler| compiler.llvm >= OLDEST_LLVM) else {
        return plan_foreign(call, program, parsed);
    };
    call.refuse_stock_flag(parsed.stock_flag.as_ref())?;
    let mut own_passes = true;
    if let Some(settings) = &stage.settings {
        match call.plugin(&compiler)? {
            Some(plugin) => {
                call.collect_reports(command);
                add_own_passes(call, &plugin, parsed, &mut additions)?;
            }
            None if clashes_with_rustc(call, &compiler) => {
                return plan_foreign(call, program, parsed);
            }
            None => {
                own_passes = false;
                add_compiler_passes(settings, parsed, &mut additions);
            }
        }
        add_tuning(call, &compiler, parsed, &mut additions)?;
    }
    log(call, parsed, own_passes)?;
    Ok(additions)
}

/// A compiler that gets no flags may still link objects that need the runtime.
fn plan_foreign(call: &Call, program: &Path, parsed: &ClangCall) -> Result<Additions> {
    let mut additions = Additions::default();
    for _ in &parsed.sources {
        call.brief.log(&Event::Bypassed { compiler: files::file_name(program).to_owned() })?;
    }
    if parsed.links() && !parsed.static_inputs().is_empty() {
        log_link(call, parsed)?;
        if call.brief.stage.instruments() && call.brief.stage.passes != Passes::Compiler {
            additions.runtime = Some(call.kit.runtime_archive()?);
        }
    }
    Ok(additions)
}

/// C that a build script compiles for another build script or a procedural macro.
fn serves_build_scripts() -> bool {
    let is = |name, value: &str| std::env::var_os(name).is_some_and(|found| found == value);
    super::within_build_script() && is("PROFILE", "release") && is("OPT_LEVEL", "0")
}

/// C in a Rust program shares its runtime, which reads the counters of some versions only.
fn clashes_with_rustc(call: &Call, clang: &Compiler) -> bool {
    let fits = |rustc: u32| {
        rustc == clang.llvm || [rustc, clang.llvm].iter().all(|llvm| PLUGIN_VERSIONS.contains(llvm))
    };
    super::within_build_script() && !call.brief.rustc_llvm.is_none_or(fits)
}

fn add_own_passes(
    call: &Call,
    plugin: &Path,
    parsed: &ClangCall,
    additions: &mut Additions,
) -> Result<()> {
    let stage = &call.brief.stage;
    if !parsed.sources.is_empty() {
        let destination = match parsed.goal {
            Goal::Program => Destination::Executable,
            Goal::SharedLibrary => Destination::Library,
            _ => Destination::ByFlags,
        };
        additions.options.push(joined("-fpass-plugin=", stage.adopt(plugin, destination, false)?));
    }
    if stage.instruments() && parsed.links() {
        additions.runtime = Some(call.kit.runtime_for(parsed.goal == Goal::Program)?);
    }
    if stage.explains() {
        add_block_maps(call, parsed, additions);
    }
    Ok(())
}

fn add_block_maps(call: &Call, parsed: &ClangCall, additions: &mut Additions) {
    if gold::rejects_block_maps(parsed) {
        return call.remark(gold::REMARK);
    }
    let thin_lto = call.brief.stage.tuning.contains(&Tuning::ThinLto);
    // GNU as, which may be given this assembly, does not know the section's type.
    if !parsed.sources.is_empty() && parsed.goal != Goal::Assembly && !parsed.external_assembler {
        additions.add(&["-fbasic-block-address-map", "-mllvm", ANALYSIS_MAP]);
    }
    if parsed.links() && (parsed.lto || thin_lto) {
        if parsed.uses_linker("lld") || thin_lto {
            additions.add(&["-Wl,--lto-basic-block-address-map"]);
            additions.add(&["-Xlinker", "-mllvm", "-Xlinker", ANALYSIS_MAP]);
        } else {
            call.remark("only lld keeps the block maps for `pgokit explain` under LTO; link with -fuse-ld=lld to have them");
        }
    }
}

fn add_compiler_passes(settings: &Settings, parsed: &ClangCall, additions: &mut Additions) {
    let compiles = !parsed.sources.is_empty();
    match settings {
        Settings::Instrument(settings) if compiles || parsed.links() => {
            additions.options.push(match &settings.raw_dir {
                Some(folder) => joined("-fprofile-generate=", folder),
                None => "-fprofile-generate".into(),
            });
            if compiles && settings.counters == Counters::Atomic {
                additions.add(&["-fprofile-update=atomic"]);
            }
            if parsed.goal == Goal::Relocatable {
                additions.add(&["-noprofilelib"]);
            }
        }
        Settings::ProfileUse(settings) if compiles => {
            additions.options.push(joined("-fprofile-use=", &settings.profile));
            additions.add(&["-Wno-error=backend-plugin", "-Wno-profile-instr-unprofiled"]);
        }
        _ => {}
    }
}

fn add_tuning(
    call: &Call,
    compiler: &Compiler,
    parsed: &ClangCall,
    additions: &mut Additions,
) -> Result<()> {
    let stage = &call.brief.stage;
    let has = |tuning| stage.tuning.contains(&tuning);
    // rustc links what a build script compiles, and would not know what to do with bitcode.
    let thin_lto =
        has(Tuning::ThinLto) && parsed.goal > Goal::Assembly && !super::within_build_script();
    let compiles = !parsed.sources.is_empty();
    let links = parsed.goal >= Goal::Relocatable;
    if thin_lto && !parsed.lto && (compiles || links) {
        additions.add(&["-flto=thin"]);
    }
    if links && (thin_lto || has(Tuning::OrderFunctions)) {
        additions.add(&["-fuse-ld=lld"]);
        additions.options.push(joined("--ld-path=", llvm::tool("ld.lld", compiler.llvm)?));
    }
    for (_, option) in [(Tuning::ExtTsp, EXT_TSP), (Tuning::SplitFunctions, SPLIT_FUNCTIONS)]
        .into_iter()
        .filter(|&(tuning, _)| has(tuning))
    {
        if compiles {
            additions.add(&["-mllvm", option]);
        }
        if links && (thin_lto || parsed.lto) {
            additions.options.push(joined("-Wl,-plugin-opt=", option));
        }
    }
    if has(Tuning::OrderFunctions) && compiles {
        additions.add(&["-ffunction-sections"]);
    }
    if has(Tuning::OrderFunctions) && parsed.links() {
        additions.add(&["-Wl,--no-warn-symbol-ordering", "-Xlinker"]);
        additions.options.push(joined("--symbol-ordering-file=", stage.order_file()));
    }
    Ok(())
}

fn log(call: &Call, parsed: &ClangCall, own_passes: bool) -> Result<()> {
    let mut outputs = Vec::new();
    if parsed.links() {
        log_link(call, parsed)?;
    } else {
        outputs = parsed.outputs().iter().map(absolute).collect::<Result<_>>()?;
    }
    let sources: Vec<_> = parsed.sources.iter().map(absolute).collect::<Result<_>>()?;
    call.brief.log(&match sources.is_empty() {
        true => Event::Passed { outputs },
        false => Event::Compiled { sources, outputs, own_passes },
    })
}

fn log_link(call: &Call, parsed: &ClangCall) -> Result<()> {
    let inputs = parsed.static_inputs().iter().map(absolute).collect::<Result<_>>()?;
    let output = absolute(&parsed.outputs()[0])?;
    call.brief.log(&Event::Linked { output, inputs, is_program: parsed.goal == Goal::Program })
}
