//! Has a compiler's driver call pgokit in the place of its linker.
//!
//! The driver still does all else: it compiles the sources of the same call, chooses the linker, and
//! turns its flags into that one's. So `linker` gets the very command that the build would run.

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

/// In the folder of the link, beside the symbolic link by which pgokit is called.
pub const JOB_FILE: &str = "link.json";

/// What is to be done at one link.
#[derive(Serialize, Deserialize)]
pub struct LinkJob {
    pub hook: LinkHook,
    /// How the same call compiles its sources, if they keep their bitcode.
    pub compile: Option<Compile>,
    /// `None` under gcc, which gives each of its tools as the first argument.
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
    files::store(&folder.join(JOB_FILE), &job)?;
    files::link_once(
        &std::env::current_exe().context("cannot find the pgokit program")?,
        &as_linker,
    )?;
    // That is how the hook knows the objects that this call has compiled.
    launch.command.env("TMPDIR", &folder);
    Ok(if is_gcc {
        vec!["-wrapper".into(), as_linker.into()]
    } else {
        vec![joined("--ld-path=", as_linker)]
    })
}
