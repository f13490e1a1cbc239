//! A proxy linker, whose path tells Cargo which stage it is building.
//!
//! Cargo does not see the flags that a rustc wrapper adds, so it would not rebuild for a new stage.
//! It does rebuild when the linker changes, and unlike other settings the linker does not affect
//! symbol names. So Cargo is given a script in the stage's folder as its linker, and the rustc
//! wrapper replaces that with the user's linker again. Only rustdoc, which is not wrapped, runs the
//! script, which links the runtime into its doctests.

use super::metadata::Graph;
use anyhow::Result;
use pgokit_cmdline::RustcCall;
use pgokit_objfile::Target;
use pgokit_plan::{RuntimeFile, Stage};
use pgokit_system::files::{self, AnyPath};
use pgokit_system::process::{BUILD_VARIABLE, joined};
use pgokit_system::text::shell_word_bytes;
use pgokit_toolchain::Cache;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const FOLDER: &str = "pgokit-linker";
/// A file beside the script with the path of the user's linker, or null for rustc's default.
const USERS_LINKER_FILE: &str = "linker.json";

pub fn variable(triple: &str) -> String {
    format!("CARGO_TARGET_{}_LINKER", triple.to_uppercase().replace(['-', '.'], "_"))
}

/// The `--config` value that sets the linker for this triple.
pub fn setting(triple: &str, linker: &Path) -> String {
    let [triple, linker] = [triple, &linker.to_string_lossy()].map(toml::Value::from);
    format!("target.{triple}.linker={linker}")
}

/// Creates the proxy script and returns its path. The `graph` changes how crates are compiled, so it
/// is part of the path too.
pub fn proxy(
    cache: &Cache,
    stage: &Stage,
    triple: &str,
    users: Option<PathBuf>,
    graph: &Graph,
) -> Result<PathBuf> {
    let key = files::digest([format!("{triple} {users:?} {graph:?}")]);
    let real = users.clone().unwrap_or_else(|| "cc".into());
    // The script has the real linker's file name, from which rustc infers the linker flavor.
    let path = stage.folder.join(key).join(FOLDER).join(real.file_name().unwrap_or_default());
    if !path.exists() {
        let mut words =
            vec![shell_word_bytes(files::which(&real).unwrap_or(real).as_ref()), b"\"$@\"".into()];
        if stage.needs_our_runtime()
            && let Some(runtime) = cache.runtime_for(&Target::parse(triple))
        {
            words.push(shell_word_bytes(runtime.file(RuntimeFile::Archive)?.as_ref()));
            words.extend(runtime.import_flags()?.into_iter().map(String::into_bytes));
        }
        let head = format!("#!/bin/sh\nexport {BUILD_VARIABLE}=\nexec ");
        let script = [head.as_bytes(), &words.join(&b' '), b"\n"].concat();
        files::store_json(&path.with_file_name(USERS_LINKER_FILE), &users.map(AnyPath))?;
        files::write_with_mode(&path, &script, 0o777)?;
    }
    Ok(path)
}

pub fn is_proxy(linker: &Path) -> bool {
    linker.parent().is_some_and(|folder| folder.ends_with(FOLDER))
}

/// If `linker` is a proxy, returns the user's linker, which is `None` for rustc's default.
fn proxied_linker(linker: &Path) -> Option<Option<PathBuf>> {
    let users = || {
        files::load_json::<AnyPath>(&linker.with_file_name(USERS_LINKER_FILE)).map(|path| path.0)
    };
    is_proxy(linker).then(users)
}

/// Replaces the proxy in rustc's arguments with the user's linker. A linker from rustflags comes
/// later on the command line, and still wins.
pub fn with_users_linker(arguments: &[OsString], call: &RustcCall) -> Vec<OsString> {
    let mut arguments = arguments.to_vec();
    let mut linkers = call.codegen_values("linker");
    let Some((proxy, users)) =
        linkers.find_map(|path| Some((path, proxied_linker(path.as_ref())?)))
    else {
        return arguments;
    };
    match (arguments.iter().position(|word| *word == joined("linker=", proxy)), users) {
        (Some(index), Some(linker)) => arguments[index] = joined("linker=", linker),
        (Some(index), None) => drop(arguments.drain(index.saturating_sub(1)..=index)),
        // The proxy is named in a response file, so it can only be overridden.
        (None, users) if call.codegen("linker") == Some(proxy) => {
            arguments.push(joined("-Clinker=", users.unwrap_or_else(|| "cc".into())));
        }
        (None, _) => {}
    }
    arguments
}
