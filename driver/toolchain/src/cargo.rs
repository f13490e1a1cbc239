//! Leads Cargo to the rustc wrapper, without touching rustflags, `--target` or output paths.
//!
//! Cargo does not see what a wrapper adds, but it does rebuild when the linker changes, and keeps
//! the linker out of symbol names. So it is told of a linker in the stage's folder, which the
//! wrapper replaces with the user's own.

use crate::brief::{Environment, RUSTC_WRAPPER_LINK};
use crate::files::AnyPath;
use crate::stage::Stage;
use crate::target::TARGET;
use crate::{files, process};
use anyhow::{Context, Result};
use cargo_config2::{Config, ResolveOptions};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

const WRAPPER: &str = "RUSTC_WRAPPER";
const LINKER: &str = "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER";
/// What the user's settings come to, for the wrapper. Empty where there is none.
pub(crate) const USER_WRAPPER: &str = "PGOKIT_USER_RUSTC_WRAPPER";
pub(crate) const USER_LINKER: &str = "PGOKIT_USER_LINKER";
/// Not empty where every crate that is compiled ends up in an executable.
pub(crate) const ONLY_PROGRAMS: &str = "PGOKIT_ONLY_PROGRAMS";
pub(crate) const STAGE_LINKER_NAME: &str = "pgokit-linker";

/// In development builds nothing else tells a library for build scripts and procedural macros from
/// one for the program. An unusual number of codegen units does, and is harmless.
pub(crate) const HOST_CODEGEN_UNITS: &str = "251";

/// The variables for a Cargo that starts in the current folder with these arguments. They are set
/// when a build starts, and again by the wrapper of `cargo`, since a script may have changed the
/// folder or the variables in between.
pub(crate) fn redirect(session: &Path, stage: &Stage, arguments: &[OsString]) -> Environment {
    let only_programs =
        if stage.instruments() && makes_only_programs(arguments) { "only-programs" } else { "" };
    let mut variables: BTreeMap<OsString, OsString> = std::env::vars_os().collect();
    let mut environment: Environment = vec![(ONLY_PROGRAMS.into(), only_programs.into())];
    for (name, ours) in [
        (WRAPPER, session.join(RUSTC_WRAPPER_LINK)),
        (LINKER, stage.folder.join(only_programs).join(STAGE_LINKER_NAME)),
    ] {
        let saved_name = OsString::from(format!("PGOKIT_SAVED_{name}"));
        let is_ours = |value: &OsString| files::file_name(value) == files::file_name(&ours);
        let original = match variables.remove(OsStr::new(name)) {
            Some(value) if is_ours(&value) => variables.remove(&saved_name),
            value => value,
        };
        if let Some(original) = original {
            environment.push((saved_name, original.clone()));
            variables.insert(name.into(), original);
        }
        environment.push((name.into(), ours.into()));
    }
    let wrapper_is_set = variables.contains_key(OsStr::new(WRAPPER));
    // Cargo itself reports a configuration that cannot be read.
    let options = ResolveOptions::default().env(variables).host_triple(TARGET);
    let config =
        Config::load_with_options(std::env::current_dir().unwrap_or_default(), options).ok();
    let wrapper = setting_in(arguments, &["build", "rustc-wrapper"])
        .filter(|_| !wrapper_is_set)
        .or_else(|| Some(config.as_ref()?.build.rustc_wrapper.clone()?.into()));
    let linker = config.and_then(|config| config.linker(TARGET).ok()?);
    environment.push((USER_WRAPPER.into(), wrapper.unwrap_or_default()));
    environment.push((USER_LINKER.into(), linker.unwrap_or_default().into()));
    let mut marked = vec!["DEV"];
    marked.extend(optimizes_build_scripts().then_some("RELEASE"));
    for profile in marked {
        let name = format!("CARGO_PROFILE_{profile}_BUILD_OVERRIDE_CODEGEN_UNITS");
        environment.push((name.into(), HOST_CODEGEN_UNITS.into()));
    }
    environment
}

fn metadata(arguments: &[&str]) -> Result<serde_json::Value> {
    let mut command = Command::new(
        files::which("cargo").ok_or_else(|| crate::compiler::not_found("cargo".as_ref()))?,
    );
    let output = process::run(command.args(["metadata", "--format-version=1"]).args(arguments))?;
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// Where Cargo builds the workspace around the current folder.
pub fn target_folder() -> Result<PathBuf> {
    Ok(metadata(&["--no-deps"])?["target_directory"]
        .as_str()
        .context("cargo named no target folder")?
        .into())
}

/// The build folder and the target folder of this Cargo call, if `build-dir` sets them apart.
pub(crate) fn separate_folders(arguments: &[OsString]) -> Option<[AnyPath; 2]> {
    let mut query = vec!["--no-deps"];
    for flag in ["--manifest-path", "--config"] {
        query.extend(values_of(flag, arguments).into_iter().flat_map(|value| [flag, value]));
    }
    let described = metadata(&query).ok()?;
    let [build, usual] = ["build_directory", "target_directory"].map(|key| described[key].as_str());
    let (build, usual) = build.zip(usual).filter(|(build, usual)| build != usual)?;
    let target = std::path::absolute(values_of("--target-dir", arguments).pop().unwrap_or(usual));
    Some([build.into(), target.ok()?].map(AnyPath))
}

/// Whether this Cargo call builds, and no package in its graph is a shared or static library.
fn makes_only_programs(arguments: &[OsString]) -> bool {
    let words: Vec<&str> = arguments
        .iter()
        .filter_map(|word| word.to_str())
        .take_while(|&word| word != "--")
        .collect();
    let builds = words
        .first()
        .is_some_and(|verb| ["build", "b", "run", "r", "test", "t", "bench"].contains(verb));
    if !builds || words.iter().any(|word| word.starts_with("--manifest-path")) {
        return false;
    }
    let mut query = vec!["--all-features", "--filter-platform", TARGET];
    query.extend(words.iter().filter(|word| ["--locked", "--offline", "--frozen"].contains(word)));
    let is_library = |kind: &serde_json::Value| {
        kind.as_str().is_some_and(|kind| kind.ends_with("dylib") || kind == "staticlib")
    };
    fn items(list: &serde_json::Value) -> impl Iterator<Item = &serde_json::Value> {
        list.as_array().into_iter().flatten()
    }
    metadata(&query).is_ok_and(|graph| {
        let targets = items(&graph["packages"]).flat_map(|package| items(&package["targets"]));
        !targets.flat_map(|target| items(&target["crate_types"])).any(is_library)
    })
}

/// In release builds the libraries of build scripts stand out by not being optimized, unless the
/// workspace says otherwise. Marking them changes symbol names, so it is done only then.
fn optimizes_build_scripts() -> bool {
    let here = std::env::current_dir().unwrap_or_default();
    let manifests =
        here.ancestors().map(|folder| std::fs::read_to_string(folder.join("Cargo.toml")));
    let mut tables =
        manifests.flatten().filter_map(|text| toml::from_str::<toml::Value>(&text).ok());
    tables.any(|manifest| {
        look_up(&manifest, &["profile", "release", "build-override", "opt-level"]).is_some()
    })
}

/// What each `FLAG VALUE` and `FLAG=VALUE` among Cargo's own arguments gives.
fn values_of<'a>(flag: &str, arguments: &'a [OsString]) -> Vec<&'a str> {
    let mut words = arguments.iter().filter_map(|word| word.to_str());
    let mut values = Vec::new();
    while let Some(word) = words.next().filter(|&word| word != "--") {
        match word.strip_prefix(flag) {
            Some("") => values.extend(words.next()),
            rest => values.extend(rest.and_then(|rest| rest.strip_prefix('='))),
        }
    }
    values
}

/// The last value that a `--config KEY=VALUE` argument gives to `key`.
fn setting_in(arguments: &[OsString], key: &[&str]) -> Option<OsString> {
    let mut settings = values_of("--config", arguments).into_iter().rev();
    settings
        .find_map(|setting| Some(look_up(&toml::from_str(setting).ok()?, key)?.as_str()?.into()))
}

fn look_up<'a>(table: &'a toml::Value, key: &[&str]) -> Option<&'a toml::Value> {
    key.iter().try_fold(table, |table, part| table.get(part))
}
