//! Queries `cargo metadata`.

use anyhow::{Context, Result};
use pgokit_cmdline::CargoCall;
use pgokit_system::files::{self, AnyPath};
use pgokit_system::process;
use pgokit_toolchain::compiler;
use serde_json::Value;
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::Path;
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

/// What the dependency graph tells of a call.
#[derive(Debug, Default)]
pub struct Graph {
    /// Whether no package is a shared or static library.
    pub makes_only_programs: bool,
    /// The [`package_key`] of each package that only build scripts and procedural macros use.
    pub host_packages: Vec<String>,
}

impl Graph {
    /// `None` unless the call builds.
    pub fn of(call: &CargoCall, triples: &[String]) -> Option<Self> {
        if !matches!(call.subcommand(), Some("build" | "b" | "run" | "r" | "test" | "t" | "bench"))
        {
            return None;
        }
        let mut query = vec!["--all-features"];
        query.extend(triples.iter().flat_map(|triple| ["--filter-platform", triple]));
        let graph = metadata(call, &query).ok()?;
        let is_library = |kind: &str| kind.ends_with("dylib") || kind == "staticlib";
        let for_target = used_on_target(&graph);
        let others = items(&graph["packages"]).filter(|it| !for_target.contains(&it["id"]));
        let folders = others.filter_map(|it| Path::new(it["manifest_path"].as_str()?).parent());
        Some(Self {
            makes_only_programs: !items(&graph["packages"]).flat_map(crate_types).any(is_library),
            host_packages: folders.map(package_key).collect(),
        })
    }
}

pub fn package_key(folder: &Path) -> String {
    files::digest([folder.as_os_str().as_encoded_bytes()])
}

/// The IDs of the packages that the workspace's members reach other than through a build dependency
/// or a procedural macro.
fn used_on_target(graph: &Value) -> HashSet<&Value> {
    let is_macro = |package: &&Value| crate_types(package).any(|kind| kind == "proc-macro");
    let macros: HashSet<_> =
        items(&graph["packages"]).filter(is_macro).map(|it| &it["id"]).collect();
    let nodes: HashMap<_, _> =
        items(&graph["resolve"]["nodes"]).map(|it| (&it["id"], it)).collect();
    let (mut reached, mut pending) =
        (HashSet::new(), Vec::from_iter(items(&graph["workspace_members"])));
    while let Some(id) = pending.pop() {
        if !macros.contains(id) && reached.insert(id) {
            let is_linked = |it: &&Value| items(&it["dep_kinds"]).any(|it| it["kind"] != "build");
            let dependencies = nodes.get(id).into_iter().flat_map(|node| items(&node["deps"]));
            pending.extend(dependencies.filter(is_linked).map(|it| &it["pkg"]));
        }
    }
    reached
}

fn crate_types(package: &Value) -> impl Iterator<Item = &str> {
    items(&package["targets"])
        .flat_map(|target| items(&target["crate_types"]))
        .filter_map(Value::as_str)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
