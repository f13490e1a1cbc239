//! Queries `cargo metadata`.

use anyhow::{Context, Result};
use pgokit_cmdline::CargoCall;
use pgokit_system::files::{self, AnyPath};
use pgokit_system::process;
use pgokit_toolchain::compiler;
use serde_json::Value;
use std::ffi::OsString;
use std::process::Command;

/// Runs `cargo metadata` with the manifest and the settings of `call`.
fn metadata(call: &CargoCall, arguments: &[&str]) -> Result<Value> {
    let cargo = files::which("cargo").ok_or_else(|| compiler::not_found("cargo".as_ref()))?;
    let mut command = Command::new(cargo);
    command.args(["metadata", "--format-version=1"]).args(arguments);
    for flag in ["--manifest-path", "--config"] {
        command.args(call.values(flag).into_iter().flat_map(|value| [flag, value]));
    }
    command.args(["--locked", "--offline", "--frozen"].iter().filter(|switch| call.has(switch)));
    Ok(serde_json::from_slice(&process::run(&mut command)?.stdout)?)
}

/// Where Cargo builds the workspace around the current folder.
pub fn target_folder() -> Result<std::path::PathBuf> {
    let described = metadata(&CargoCall::new(&[]), &["--no-deps"])?;
    Ok(described["target_directory"].as_str().context("cargo named no target folder")?.into())
}

/// The build folder and the target folder of this Cargo call, if `build-dir` sets them apart.
pub fn separate_folders(arguments: &[OsString]) -> Option<[AnyPath; 2]> {
    let call = CargoCall::new(arguments);
    let described = metadata(&call, &["--no-deps"]).ok()?;
    let [build, usual] = ["build_directory", "target_directory"].map(|key| described[key].as_str());
    let (build, usual) = build.zip(usual).filter(|(build, usual)| build != usual)?;
    let target = std::path::absolute(call.values("--target-dir").pop().unwrap_or(usual));
    Some([build.into(), target.ok()?].map(AnyPath))
}

/// Whether this call builds, and no package in its graph is a shared or static library.
pub fn makes_only_programs(call: &CargoCall, triples: &[String]) -> bool {
    if !matches!(call.subcommand(), Some("build" | "b" | "run" | "r" | "test" | "t" | "bench")) {
        return false;
    }
    let mut query = vec!["--all-features"];
    query.extend(triples.iter().flat_map(|triple| ["--filter-platform", triple]));
    let is_library = |kind: &Value| {
        kind.as_str().is_some_and(|kind| kind.ends_with("dylib") || kind == "staticlib")
    };
    metadata(call, &query).is_ok_and(|graph| {
        let targets = items(&graph["packages"]).flat_map(|package| items(&package["targets"]));
        !targets.flat_map(|target| items(&target["crate_types"])).any(is_library)
    })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
