//! How a compiler is told to make a PGO build, with our passes or with its own.
//!
//! Either way it gets its own PGO flag, so that it builds its PGO pipeline. For ours, the plugin
//! is loaded too, from a folder that holds its settings. That folder's path is always among the
//! arguments, where compiler caches and incremental builds see it.

use crate::c_interface;
use crate::compiler::{Compiler, Role};
use crate::kit::{Kit, PLUGIN_FILE, PRELOAD_FILE};
use crate::runtime::{PLACEHOLDERS_LIBRARY, Runtime};
use crate::stage::Stage;
use anyhow::{Result, ensure};
use pgokit_protocol::settings::{Counters, Settings};
use pgokit_system::files;
use pgokit_system::process::joined;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;

/// For people, and for `pgokit doctor --json`.
pub fn name(compiler: &Compiler) -> &'static str {
    if compiler.role == Role::Rustc { "preload" } else { "plugin" }
}

/// The arguments for a call that compiles with our passes. What must go into the environment is
/// set on `command`.
pub fn own_passes(
    kit: &Kit,
    stage: &Stage,
    compiler: &Compiler,
    settings: &Settings,
    command: &mut Command,
) -> Result<Vec<OsString>> {
    let folder = stage.plugin_folder(kit, settings)?;
    let profile = || stage.profile_for(compiler.llvm);
    if compiler.role == Role::Rustc {
        let mut preloads = fit_for_preloading(&folder)?.join(PRELOAD_FILE).into_os_string();
        if let Some(others) = std::env::var_os("LD_PRELOAD") {
            preloads.push(joined(":", others));
        }
        command.env("LD_PRELOAD", preloads);
        return Ok(vec![match settings {
            // Our pass goes by its settings, and ignores this folder.
            Settings::Instrument(_) => joined("-Cprofile-generate=", folder),
            Settings::ProfileUse(_) => joined("-Cprofile-use=", profile()?),
        }]);
    }
    let flag = match settings {
        Settings::Instrument(_) => "-fprofile-generate".into(),
        Settings::ProfileUse(_) => joined("-fprofile-use=", profile()?),
    };
    let mut arguments = vec![flag, joined("-fpass-plugin=", folder.join(PLUGIN_FILE))];
    arguments.extend(c_interface::library(kit, compiler).map(|it| joined("-fplugin=", it)));
    Ok(arguments)
}

/// The arguments for a call that compiles with the compiler's own passes. Those for instrumenting
/// serve its link too.
pub fn compiler_passes(
    stage: &Stage,
    compiler: &Compiler,
    settings: &Settings,
) -> Result<Vec<OsString>> {
    let is_rustc = compiler.role == Role::Rustc;
    let prefix = if is_rustc { "-C" } else { "-f" };
    let mut arguments = Vec::new();
    match settings {
        Settings::Instrument(settings) => {
            arguments.push(match &settings.raw_dir {
                Some(folder) => joined(&format!("{prefix}profile-generate="), folder),
                None => format!("{prefix}profile-generate").into(),
            });
            if settings.counters == Counters::Atomic {
                let for_rustc = "-Cllvm-args=-instrprof-atomic-counter-update-all";
                arguments.push(if is_rustc { for_rustc } else { "-fprofile-update=atomic" }.into());
            }
        }
        Settings::ProfileUse(_) => {
            arguments
                .push(joined(&format!("{prefix}profile-use="), stage.profile_for(compiler.llvm)?));
            if !is_rustc {
                let quiet = ["-Wno-error=backend-plugin", "-Wno-profile-instr-unprofiled"];
                arguments.extend(quiet.map(OsString::from));
            }
        }
    }
    Ok(arguments)
}

/// The arguments that keep compiler-rt's runtime out of what rustc links or archives.
pub fn without_rustcs_runtime(runtime: &Runtime) -> Result<[OsString; 2]> {
    Ok([
        joined("-Lnative=", runtime.placeholders_folder()?),
        joined("-lstatic=", PLACEHOLDERS_LIBRARY),
    ])
}

/// The loader splits `LD_PRELOAD` at spaces and colons and expands `$`, so a folder with one of
/// those needs another name.
fn fit_for_preloading(folder: &Path) -> Result<PathBuf> {
    let path = folder.as_os_str().as_bytes();
    if !path.iter().any(|byte| b" :$".contains(byte)) {
        return Ok(folder.to_owned());
    }
    let user = rustix::process::geteuid().as_raw();
    let aliases = PathBuf::from(format!("/tmp/pgokit-{user}"));
    std::fs::DirBuilder::new().mode(0o700).recursive(true).create(&aliases)?;
    let found = std::fs::symlink_metadata(&aliases)?;
    ensure!(
        found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0,
        "rustc cannot load our passes from {}, and {} is not yours alone; \
         set PGOKIT_CACHE_DIR to a path without spaces, `:` or `$`",
        folder.display(),
        aliases.display()
    );
    let alias = aliases.join(files::digest([path]));
    files::link_once(folder, &alias)?;
    Ok(alias)
}
