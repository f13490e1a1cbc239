//! Looks up what the plan for a compiler call depends on. Costly facts are gathered only for the
//! calls that they can affect.

use crate::cargo;
use crate::config::{Prepared, StageConfig};
use anyhow::{Context, Result};
use pgokit_cmdline::ClangCall;
use pgokit_objfile::{Os, Target, marks};
use pgokit_plan::{CargoFacts, Compiler, Facts, Passes};
use pgokit_system::files::{self, AnyPath};
use pgokit_system::process::joined;
use pgokit_toolchain::{Cache, c_interface, compiler, trial};
use std::path::{Path, PathBuf};

/// The facts that any compiler's plan needs.
pub fn gather(
    cache: &Cache,
    config: &StageConfig,
    compiler: Option<&Compiler>,
    target: &Target,
) -> Result<Facts> {
    let stage = &config.stage;
    let mut facts = Facts {
        current_folder: std::env::current_dir().context("cannot find the current folder")?,
        has_our_runtime: cache.runtime_for(target).is_some(),
        cargo: of_cargo(config),
        ..Facts::default()
    };
    let (Some(compiler), Some(_)) = (compiler, &stage.settings) else { return Ok(facts) };
    if !facts.has_our_runtime && !stage.needs_no_runtime_for(target) {
        facts.has_stock_runtime = stage.has_counters()
            && target.os != Os::None
            && compiler::has_profile_runtime(compiler, target, &config.folder)?;
    } else if stage.passes != Passes::Compiler {
        let library = c_interface::library(cache, compiler);
        match config.prepared_for(compiler) {
            Some(Prepared { c_interface: Some(sealed), .. }) => {
                files::create_folder(library.parent().unwrap_or(&library))?;
                files::link_once(sealed, &library)?;
            }
            Some(_) => {}
            None => {
                facts.trial_failure =
                    trial::check(cache, compiler).err().map(|it| format!("{it:#}"));
            }
        }
        facts.needs_c_api = library.exists();
    }
    Ok(facts)
}

/// Adds the facts that depend on the inputs of a clang call.
pub fn add_inputs(facts: &mut Facts, config: &StageConfig, call: &ClangCall) {
    facts.project = project_of(config, call).map(AnyPath);
    if call.links() {
        facts.static_inputs = static_inputs(call);
        let any = |test: fn(&[u8]) -> bool| {
            facts.static_inputs.iter().any(|it| files::satisfies(it, test))
        };
        facts.inputs_need_stock_runtime = config.stage.instruments()
            && !call.compiles()
            && !any(marks::has_our_counters)
            && any(marks::needs_profile_runtime);
    }
}

/// Cargo sets these for a build script, and so for the compilers that it starts.
pub fn in_build_script() -> bool {
    let names = ["OUT_DIR", "NUM_JOBS", "OPT_LEVEL", "CARGO_CFG_TARGET_ARCH"];
    names.iter().all(|name| std::env::var_os(name).is_some())
}

fn of_cargo(config: &StageConfig) -> CargoFacts {
    let value = |name| std::env::var_os(name).unwrap_or_default();
    let in_build_script = in_build_script();
    CargoFacts {
        rustc_llvm: config.rustc_llvm,
        in_build_script,
        builds_for_host: cargo::is_host_package()
            || in_build_script && value("PROFILE") == "release" && value("OPT_LEVEL") == "0",
        only_programs: !value(cargo::ONLY_PROGRAMS).is_empty(),
        disables_lto: !value(cargo::DECLINES_LTO).is_empty(),
    }
}

/// The project's folder, as the call's first absolute source path spells it. A build may run in a
/// subfolder of the project, so the parent of the build's folder is tried too.
fn project_of(config: &StageConfig, call: &ClangCall) -> Option<PathBuf> {
    let here = config.stage.names_relative_to.as_ref()?;
    let source = call.sources.iter().find(|source| source.is_absolute())?;
    let mut folders = here.ancestors().take(2).filter(|folder| folder.parent().is_some());
    let spelled =
        |folder| source.ancestors().find(|it| it.canonicalize().is_ok_and(|it| it == folder));
    folders.find_map(spelled).map(Path::to_owned)
}

/// The objects and static libraries that a link names. The system's library folders are not
/// searched.
fn static_inputs(call: &ClangCall) -> Vec<PathBuf> {
    let libraries = call.libraries.iter().filter_map(|library| {
        let mut name = joined("lib", library);
        name.push(".a");
        call.library_folders.iter().map(|folder| folder.join(&name)).find(|path| path.is_file())
    });
    let is_static = |path: &&PathBuf| {
        path.extension()
            .is_some_and(|end| ["o", "a", "lo", "obj", "lib"].iter().any(|it| end == *it))
    };
    call.link_inputs.iter().filter(is_static).cloned().chain(libraries).collect()
}
