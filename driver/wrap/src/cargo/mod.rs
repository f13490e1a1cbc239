//! Makes Cargo use our rustc wrapper, without changing rustflags, `--target` or output paths.

mod linker;
mod metadata;
mod profiles;
mod settings;
mod tables;

use crate::config::{Environment, RUSTC_WRAPPER_LINK, StageConfig};
use anyhow::Result;
use metadata::Graph;
use pgokit_cmdline::CargoCall;
use pgokit_objfile::{Arch, Target};
use pgokit_system::{files, process};
use pgokit_toolchain::Cache;
use profiles::Profiles;
use settings::UserSettings;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::Path;

pub(crate) use linker::with_users_linker;
pub(crate) use metadata::separate_folders;
pub use metadata::target_folder;

const WRAPPER: &str = "RUSTC_WRAPPER";
/// The user's own wrapper of rustc, which ours calls. Empty where there is none.
pub(crate) const USER_WRAPPER: &str = "PGOKIT_USER_RUSTC_WRAPPER";
/// Not empty where every crate that is compiled ends up in an executable.
pub(crate) const ONLY_PROGRAMS: &str = "PGOKIT_ONLY_PROGRAMS";
/// Lists [`Graph::host_packages`].
const HOST_PACKAGES: &str = "PGOKIT_HOST_PACKAGES";
/// Not empty where the workspace sets `lto = false`, which Cargo does not pass on to rustc.
pub(crate) const DECLINES_LTO: &str = "PGOKIT_DECLINES_LTO";
/// The prefix of the variables that keep the original values of those that we replace.
const SAVED: &str = "PGOKIT_SAVED_";

/// These triples always get a proxy linker, since we do not see the `--target` of a Cargo that is
/// called by its full path.
const USUAL_TRIPLES: [&str; 4] = [
    "x86_64-unknown-linux-gnu",
    "x86_64-unknown-linux-musl",
    "aarch64-unknown-linux-gnu",
    "aarch64-unknown-linux-musl",
];

/// The variables and the arguments for a Cargo that starts in the current folder. The variables are
/// set when a build starts, and again by the wrapper of `cargo`, since a script may have changed
/// the folder or the variables in between.
pub(crate) fn redirect(
    cache: &Cache,
    config: &StageConfig,
    arguments: Vec<OsString>,
) -> Result<(Environment, Vec<OsString>)> {
    let (call, variables) = (CargoCall::new(&arguments), users_variables());
    let (settings, profiles) = (UserSettings::read(&call, &variables), Profiles::read(&call));
    let graph = config.stage.has_counters().then(|| Graph::of(&call, &settings.triples()));
    let graph = graph.flatten().unwrap_or_default();
    let flag = |is_set: bool| OsString::from(if is_set { "yes" } else { "" });
    let mut environment: Environment = vec![
        (ONLY_PROGRAMS.into(), flag(graph.makes_only_programs)),
        (HOST_PACKAGES.into(), graph.host_packages.join(" ").into()),
        (DECLINES_LTO.into(), flag(profiles.sets_lto())),
        (USER_WRAPPER.into(), settings.rustc_wrapper().unwrap_or_default()),
    ];
    let mut replace = |name: &str, ours: &Path| {
        if let Some(original) = variables.get(OsStr::new(name)) {
            environment.push((format!("{SAVED}{name}").into(), original.clone()));
        }
        environment.push((name.into(), ours.into()));
    };
    replace(WRAPPER, &config.folder.join(RUSTC_WRAPPER_LINK));
    let mut overrides = Vec::from_iter(profiles.host_mark_as_argument());
    let triples: BTreeSet<String> =
        settings.triples().into_iter().chain(USUAL_TRIPLES.map(String::from)).collect();
    for triple in triples {
        let users = settings.linker(&triple);
        let proxy = linker::proxy(cache, &config.stage, &triple, users, &graph)?;
        replace(&linker::variable(&triple), &proxy);
        // The user's `--config` overrides the variable, so it takes a later `--config` to win.
        if settings.has_linker_argument(&triple) {
            overrides.push(linker::setting(&triple, &proxy));
        }
    }
    environment.extend(profiles.host_marks());
    Ok((environment, call.with_settings(overrides)))
}

/// The `other_name` of each target of this call that has one.
pub(crate) fn other_targets(arguments: &[OsString]) -> Vec<String> {
    let (call, variables) = (CargoCall::new(arguments), users_variables());
    let triples = UserSettings::read(&call, &variables).triples();
    triples.iter().filter_map(|triple| Target::parse(triple).other_name()).collect()
}

/// Whether Cargo is building a package that only runs during the build.
pub(crate) fn is_host_package() -> bool {
    let (list, folder) = (std::env::var(HOST_PACKAGES), std::env::var_os("CARGO_MANIFEST_DIR"));
    folder
        .is_some_and(|it| list.is_ok_and(|list| list.contains(&metadata::package_key(it.as_ref()))))
}

/// The environment as it was before an earlier [`redirect`].
fn users_variables() -> BTreeMap<OsString, OsString> {
    let is_ours = |value: &OsString| {
        files::file_name(value) == RUSTC_WRAPPER_LINK || linker::is_proxy(value.as_ref())
    };
    let original = |(name, value): (OsString, OsString)| match is_ours(&value) && name != "_" {
        true => std::env::var_os(process::joined(SAVED, &name)).map(|saved| (name, saved)),
        false => Some((name, value)),
    };
    std::env::vars_os().filter_map(original).collect()
}

/// The `runner` command that Cargo would use for this architecture, in a build with these
/// arguments.
pub fn runner(arguments: &[OsString], arch: Arch) -> Option<Vec<OsString>> {
    let (call, variables) = (CargoCall::new(arguments), users_variables());
    let settings = UserSettings::read(&call, &variables);
    let triples = settings.triples().into_iter().chain(USUAL_TRIPLES.map(String::from));
    triples
        .filter(|triple| Target::parse(triple).runtime_arch() == Some(arch))
        .find_map(|triple| settings.runner(&triple))
}
