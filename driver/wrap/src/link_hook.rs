//! Makes a compiler driver call pgokit instead of its linker.
//!
//! The driver still does everything else: it compiles the sources of the same call, chooses the
//! linker, and translates its flags. So the `linker` module receives exactly the command that the
//! build would have run.

use crate::config::{LINKER_LINK, StageConfig};
use crate::launch::Launch;
use anyhow::{Context, Result};
use pgokit_cmdline::Role;
use pgokit_link::Compile;
use pgokit_plan::LinkHook;
use pgokit_system::files::{self, AnyPath};
use pgokit_system::process::joined;
use pgokit_toolchain::compiler::driver_commands;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::Path;

/// A file in the link's temporary folder, beside the symbolic link through which pgokit is called.
pub const JOB_FILE: &str = "link.json";

/// What is to be done at one link.
#[derive(Serialize, Deserialize)]
pub struct LinkJob {
    pub hook: LinkHook,
    /// How the same call compiles its sources, if they keep their bitcode.
    pub compile: Option<Compile>,
    /// The real linker. `None` under gcc, whose `-wrapper` passes each tool as the first argument.
    pub linker: Option<AnyPath>,
}

/// The flags that put the hook into this call of `driver`. There are none if it runs no linker.
pub fn install(
    hook: LinkHook,
    config: &StageConfig,
    launch: &mut Launch,
    driver: &Path,
    arguments: &[OsString],
) -> Result<Vec<OsString>> {
    let mut job = LinkJob { hook, compile: launch.compiles.pop(), linker: None };
    let is_gcc = Role::of(driver) == Some(Role::Gcc);
    if !is_gcc {
        let link = driver_commands(driver, arguments).pop().unwrap_or_default();
        let Some(linker) = link.first().and_then(files::which) else { return Ok(Vec::new()) };
        job.linker = Some(AnyPath(linker));
    }
    let folder = tempfile::Builder::new().prefix("link-").tempdir_in(&config.folder);
    let folder = folder.context("cannot create a temporary folder")?.keep();
    let as_linker = folder.join(LINKER_LINK);
    files::store_json(&folder.join(JOB_FILE), &job)?;
    let pgokit = std::env::current_exe().context("cannot find the pgokit program")?;
    files::link_once(&pgokit, &as_linker)?;
    // The driver puts its temporary objects there, which is how the hook recognizes them.
    launch.command.env("TMPDIR", &folder);
    Ok(match is_gcc {
        true => vec!["-wrapper".into(), as_linker.into()],
        false => vec![joined("--ld-path=", as_linker)],
    })
}
