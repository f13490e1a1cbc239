//! Reads what rustc's arguments do not show from Cargo's build profiles, and marks the crates that
//! are built for the host.

use super::tables::{Table, look_up};
use crate::config::Environment;
use pgokit_cmdline::CargoCall;
use pgokit_plan::HOST_CODEGEN_UNITS;
use std::path::PathBuf;

/// In a release build, the dependencies of build scripts and procedural macros can be recognized by
/// having neither optimization nor debug assertions, unless a profile has one of these keys.
const HIDING_KEYS: [&str; 3] = ["build-override", "package", "debug-assertions"];

pub struct Profiles<'a> {
    /// The profile that `--profile` names.
    named: Option<&'a str>,
    /// The profile that the call builds with.
    chosen: &'a str,
    tables: Vec<toml::Value>,
}

impl<'a> Profiles<'a> {
    pub fn read(call: &'a CargoCall) -> Self {
        let named = call.values("--profile").pop();
        Self { named, chosen: named.unwrap_or_else(|| implied(call)), tables: tables(call) }
    }

    fn look_up(&self, key: &[&str]) -> Option<&toml::Value> {
        self.tables.iter().find_map(|table| look_up(table, key))
    }

    /// The variables that mark host crates with [`HOST_CODEGEN_UNITS`] in the `dev` and `release`
    /// profiles, from which all others inherit. The mark changes symbol names, so `release` gets it
    /// only where host crates cannot be recognized without it.
    pub fn host_marks(&self) -> Environment {
        let marked = ["DEV"].into_iter().chain(self.hides_host_code().then_some("RELEASE"));
        let mark = |profile| format!("CARGO_PROFILE_{profile}_BUILD_OVERRIDE_CODEGEN_UNITS");
        marked.map(|profile| (mark(profile).into(), HOST_CODEGEN_UNITS.into())).collect()
    }

    /// The `--config` value that marks host crates in a profile whose own `codegen-units` would
    /// override the inherited mark. A variable will not do, since Cargo misreads it for a profile
    /// name such as `release-lto`.
    pub fn host_mark_as_argument(&self) -> Option<String> {
        let key = ["profile", self.named?, "build-override", "codegen-units"];
        self.look_up(&key).map(|_| format!("{}={HOST_CODEGEN_UNITS}", key.join(".")))
    }

    fn hides_host_code(&self) -> bool {
        let hides = |table: &toml::Value| {
            let mut profiles =
                table.get("profile").and_then(toml::Value::as_table).into_iter().flatten();
            profiles.any(|(name, keys)| {
                !["dev", "test"].contains(&&**name)
                    && HIDING_KEYS.iter().any(|key| keys.get(key).is_some())
            })
        };
        let mut variables = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let is_hiding = |name: &str| {
            name.ends_with("_BUILD_OVERRIDE_OPT_LEVEL") || name.ends_with("_DEBUG_ASSERTIONS")
        };
        self.tables.iter().any(hides)
            || variables.any(|name| name.starts_with("CARGO_PROFILE_") && is_hiding(&name))
    }

    /// Whether the profile, or one that it inherits from, sets `lto`. The value is not needed: any
    /// but `false` shows in rustc's arguments.
    pub fn sets_lto(&self) -> bool {
        let own = |profile, key| self.look_up(&["profile", profile, key]);
        let parent = |profile: &_| match *profile {
            "bench" => Some("release"),
            "test" => Some("dev"),
            custom => own(custom, "inherits")?.as_str(),
        };
        // The limit only guards against a cycle, which Cargo itself will report.
        std::iter::successors(Some(self.chosen), parent).take(100).any(|profile| {
            let name = profile.to_uppercase().replace('-', "_");
            std::env::var_os(format!("CARGO_PROFILE_{name}_LTO")).is_some()
                || own(profile, "lto").is_some()
        })
    }
}

/// The profile of a call that names none, by "Profile selection" in the Cargo book. Other
/// subcommands, and a Cargo whose arguments we do not see, are taken to build for release.
fn implied(call: &CargoCall) -> &'static str {
    match call.subcommand() {
        _ if call.has("--release") || call.has_short('r') => "release",
        Some("bench") => "bench",
        Some("test" | "t") => "test",
        Some("build" | "b" | "run" | "r" | "rustc") => "dev",
        Some("install") if call.has("--debug") => "dev",
        _ => "release",
    }
}

/// The TOML tables that may define profiles: `--config` arguments, configuration files and
/// manifests.
fn tables(call: &CargoCall) -> Vec<toml::Value> {
    let here = std::env::current_dir().unwrap_or_default();
    let package = here.join(call.values("--manifest-path").pop().unwrap_or("Cargo.toml"));
    let read = |path: PathBuf| toml::from_str(&std::fs::read_to_string(path).ok()?).ok();
    let folders = package.ancestors().skip(1);
    let manifests: Vec<toml::Value> =
        folders.filter_map(|folder| read(folder.join("Cargo.toml"))).collect();
    // Only the package's manifest and its workspace root's count, not those of enclosing projects.
    let root = manifests.iter().find(|manifest| manifest.get("workspace").is_some());
    let configured = Table::of_arguments(call).into_iter().chain(Table::of_files());
    configured
        .map(|it| it.table)
        .chain(root.into_iter().chain(manifests.first()).cloned())
        .collect()
}
