//! Has a compiler's driver call pgokit in the place of its linker.
//!
//! The driver still does all else: it compiles the sources of the same call, chooses the linker, and
//! turns its flags into that one's. So `linker` gets the very command that the build would run.

use super::call::Call;
use crate::brief::LINKER_LINK;
use crate::compiler::Role;
use anyhow::{Context, Result};
use pgokit_link::Compile;
use pgokit_system::files::{self, AnyPath};
use pgokit_system::process::{self, joined};
use pgokit_system::response;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

const FILE_NAME: &str = "link.json";

/// What is to be done at one link.
#[derive(Default, Serialize, Deserialize)]
pub struct LinkHook {
    pub has_lto: bool,
    /// How the same call compiles its sources, if they keep their bitcode.
    pub compile: Option<Compile>,
    pub renames_block_maps: bool,
    /// `None` under gcc, which gives each of its tools as the first argument.
    pub linker: Option<AnyPath>,
}

impl LinkHook {
    /// The flags that put the hook into this call of `driver`. There are none if it runs no linker.
    pub fn install(
        mut self,
        call: &Call,
        command: &mut Command,
        driver: &Path,
        arguments: &[OsString],
    ) -> Result<Vec<OsString>> {
        let is_gcc = Role::of(driver) == Some(Role::Gcc);
        if !is_gcc {
            let Some(linker) = linker_of(driver, arguments) else { return Ok(Vec::new()) };
            self.linker = Some(linker);
        }
        let folder = tempfile::Builder::new().prefix("link-").tempdir_in(&call.brief.folder);
        let folder = folder.context("cannot create a temporary folder")?.keep();
        let hook = folder.join(LINKER_LINK);
        files::store(&folder.join(FILE_NAME), &self)?;
        files::link_once(
            &std::env::current_exe().context("cannot find the pgokit program")?,
            &hook,
        )?;
        // That is how the hook knows the objects that this call has compiled.
        command.env("TMPDIR", &folder);
        Ok(if is_gcc {
            vec!["-wrapper".into(), hook.into()]
        } else {
            vec![joined("--ld-path=", hook)]
        })
    }

    /// `folder` is the one that holds the link by which pgokit was called.
    pub fn read(folder: &Path) -> Option<Self> {
        files::recall(&folder.join(FILE_NAME))
    }
}

/// `-###` prints each command in quotes, and the link comes last. If it fails, so will the call.
fn linker_of(clang: &Path, arguments: &[OsString]) -> Option<AnyPath> {
    let printed = process::run(Command::new(clang).arg("-###").args(arguments)).ok()?.stderr;
    let last = printed.split(|&byte| byte == b'\n').rfind(|line| line.starts_with(b" \""))?;
    let linker = response::split(last).into_iter().next()?;
    files::which(linker).map(AnyPath)
}
