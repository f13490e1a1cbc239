//! One wrapped build, from setting up its wrappers to the record of what they saw.

use crate::brief::{BRIEF_FILE, Brief, Environment, PROGRAM_LINK, RUSTC_WRAPPER_LINK};
use crate::compiler::Role;
use crate::kit::Kit;
use crate::record::BuildRecord;
use crate::stage::Stage;
use crate::toolchain::{Notify, Toolchain};
use crate::wrap::{self, Launch};
use crate::{cargo, shims, wrapper_paths};
use anyhow::{Context, Result};
use pgokit_protocol::log;
use pgokit_system::files::{self, AnyPath, Stamp};
use pgokit_system::process::SESSION_VARIABLE;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

pub struct Session {
    _folder: TempDir,
    kit: Kit,
    brief: Brief,
    environment: Environment,
    /// By the file system's clock, which runs a little behind the system's.
    started: i64,
}

impl Session {
    pub fn start(kit: &Kit, toolchain: &Toolchain, stage: &Stage) -> Result<Self> {
        Self::logging_to(None, kit, toolchain, stage)
    }

    /// `events` is a file that [`BuildRecord::outputs_in`] can read, should this process be killed.
    pub fn logging_to(
        events: Option<&Path>,
        kit: &Kit,
        toolchain: &Toolchain,
        stage: &Stage,
    ) -> Result<Self> {
        let temporary = tempfile::Builder::new().prefix("pgokit-").tempdir();
        let temporary = temporary.context("cannot create a temporary folder; check TMPDIR")?;
        let folder = std::path::absolute(temporary.path())?;
        let is_build = !toolchain.programs.is_empty();
        let brief = Brief {
            folder: AnyPath(folder.clone()),
            cache: AnyPath(kit.cache.clone()),
            events: AnyPath(events.map_or(folder.join("events"), Path::to_owned)),
            stage: stage.clone(),
            project: is_build.then(std::env::current_dir).and_then(Result::ok).map(AnyPath),
            rustc_llvm: toolchain.rustc.as_ref().map(|rustc| rustc.llvm),
        };
        files::write(&brief.events, b"")?;
        files::create_folder(&brief.reports_folder())?;
        files::store(&folder.join(BRIEF_FILE), &brief)?;
        let started = Stamp::of(&folder.join(BRIEF_FILE)).map_or(0, |stamp| stamp.modified);
        let mut environment = Environment::new();
        if is_build {
            let program = std::env::current_exe().context("cannot find the pgokit program")?;
            for name in [PROGRAM_LINK, RUSTC_WRAPPER_LINK] {
                files::link_once(&program, &folder.join(name))?;
            }
            environment.extend(shims::install(kit, toolchain)?);
            environment.extend(cargo::redirect(kit, &brief, Vec::new())?.0);
            environment.extend(cache_keys(stage));
            // Compilers run in other folders.
            let log_file = log::file().map(std::path::absolute).transpose()?;
            environment.extend(log_file.map(|file| (log::VARIABLE.into(), file.into())));
            environment.push((SESSION_VARIABLE.into(), folder.into()));
        }
        Ok(Self { _folder: temporary, kit: kit.clone(), brief, environment, started })
    }

    /// Makes `command`, which may be any build, run its compilers through this session.
    pub fn enter(&self, command: &mut Command) {
        command.envs(self.environment.iter().map(|(name, value)| (name, value)));
    }

    /// Runs `program`, be it a compiler or a whole build, and returns its exit code.
    pub fn run(
        &self,
        program: &OsStr,
        arguments: &[OsString],
        keeps_stdout: bool,
        notify: Notify,
    ) -> Result<u8> {
        let mut launch = self.launch(program, arguments)?;
        launch.is_diverted = !keeps_stdout;
        launch.run(&self.brief, notify)
    }

    fn launch(&self, program: &OsStr, arguments: &[OsString]) -> Result<Launch> {
        let path = files::which(program).ok_or_else(|| crate::compiler::not_found(program))?;
        let is_compiler = wrap::compiler_called(program, arguments).is_some();
        if !is_compiler && Role::of(program) != Some(Role::Cargo) {
            let mut launch = Launch::new(program);
            self.enter(launch.command.args(arguments));
            return Ok(launch);
        }
        let mut launch = wrap::rewrite(&self.kit, &self.brief, path, arguments.to_vec())?;
        if !is_compiler {
            let chosen: Vec<OsString> =
                launch.command.get_envs().map(|(name, _)| name.to_owned()).collect();
            let others = self.environment.iter().filter(|(name, _)| !chosen.contains(name));
            launch.command.envs(others.cloned());
        }
        Ok(launch)
    }

    /// What the wrappers saw, once the build has ended.
    pub fn finish(self) -> Result<BuildRecord> {
        wrapper_paths::remove(&self.brief);
        BuildRecord::gather(&self.brief, self.started)
    }
}

/// A compiler cache that is called by its full path runs before our wrapper, and never sees the
/// stage in the arguments. These variables put the stage in its keys.
fn cache_keys(stage: &Stage) -> Environment {
    let extended = |name: &str, addition: &OsStr| {
        let mut value = std::env::var_os(name).unwrap_or_default();
        if !value.is_empty() {
            value.push(":");
        }
        value.push(addition);
        (name.into(), value)
    };
    vec![
        extended("CCACHE_EXTRAFILES", stage.description_file().as_os_str()),
        extended("SCCACHE_C_CUSTOM_CACHE_BUSTER", stage.key().as_ref()),
    ]
}
