//! One wrapped build: a temporary folder through which wrappers learn the stage and report back.

use crate::compiler::Role;
use crate::files::{self, AnyPath, Stamp};
use crate::record::{BuildRecord, Event};
use crate::{Kit, Stage, Toolchain, cargo, shims, wrap};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub(crate) const SESSION_VARIABLE: &str = "PGOKIT_SESSION";
/// Links to the running pgokit, in the session's folder.
pub(crate) const PROGRAM_LINK: &str = "pgokit";
pub(crate) const RUSTC_WRAPPER_LINK: &str = "pgokit-rustc";
const BRIEF_FILE: &str = "brief.json";
const EVENTS_FILE: &str = "events";

pub(crate) type Environment = Vec<(OsString, OsString)>;

/// All that a wrapper needs to know.
#[derive(Serialize, Deserialize)]
pub(crate) struct Brief {
    pub folder: AnyPath,
    pub cache: AnyPath,
    pub stage: Stage,
    /// The LLVM version of rustc, in a build that is known to use it.
    pub rustc_llvm: Option<u32>,
}

impl Brief {
    pub fn of_this_process() -> Option<Self> {
        files::recall(&Path::new(&std::env::var_os(SESSION_VARIABLE)?).join(BRIEF_FILE))
    }

    /// One appending write, which other wrappers cannot cut into.
    pub fn log(&self, event: &Event) -> Result<()> {
        let mut line = serde_json::to_vec(event)?;
        line.push(b'\n');
        let path = self.folder.join(EVENTS_FILE);
        let log = std::fs::File::options().append(true).create(true).open(&path);
        log.and_then(|mut log| log.write_all(&line))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn reports_folder(&self) -> PathBuf {
        self.folder.join("reports")
    }
}

/// Keeps `command` and its children from being wrapped a second time.
pub(crate) fn leave(command: &mut Command) {
    if std::env::var_os(SESSION_VARIABLE).is_some() {
        command.env_remove(SESSION_VARIABLE);
        command.envs(std::env::join_paths(files::search_path()).map(|path| ("PATH", path)));
    }
}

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
        let temporary = tempfile::Builder::new().prefix("pgokit-").tempdir();
        let temporary = temporary.context("cannot create a temporary folder; check TMPDIR")?;
        let folder = std::path::absolute(temporary.path())?;
        let brief = Brief {
            folder: AnyPath(folder.clone()),
            cache: AnyPath(kit.cache.clone()),
            stage: stage.clone(),
            rustc_llvm: toolchain.rustc.as_ref().map(|rustc| rustc.llvm),
        };
        files::create_folder(&brief.reports_folder())?;
        files::store(&folder.join(BRIEF_FILE), &brief)?;
        let started = Stamp::of(&folder.join(BRIEF_FILE)).map_or(0, |stamp| stamp.modified);
        let mut environment = Environment::new();
        if !toolchain.programs.is_empty() {
            let program = std::env::current_exe().context("cannot find the pgokit program")?;
            for name in [PROGRAM_LINK, RUSTC_WRAPPER_LINK] {
                files::link_once(&program, &folder.join(name))?;
            }
            environment.extend(shims::install(kit, toolchain)?);
            environment.extend(cargo::redirect(&folder, stage, &[]));
            environment.extend(cache_keys(stage));
            environment.push((SESSION_VARIABLE.into(), folder.into()));
        }
        Ok(Self { _folder: temporary, kit: kit.clone(), brief, environment, started })
    }

    /// Makes `command`, which may be any build, run its compilers through this session.
    pub fn enter(&self, command: &mut Command) {
        command.envs(self.environment.iter().map(|(name, value)| (name, value)));
    }

    /// What to run for `program` and its arguments, be it a compiler or a whole build.
    pub fn command(&self, program: &OsStr, arguments: &[OsString]) -> Result<Command> {
        let path = files::which(program).ok_or_else(|| crate::compiler::not_found(program))?;
        let is_compiler = wrap::compiler_called(program, arguments).is_some();
        if is_compiler {
            return wrap::rewrite(&self.kit, &self.brief, path, arguments.to_vec());
        }
        let mut command = Command::new(program);
        if Role::of(program) == Some(Role::Cargo) {
            command = wrap::rewrite(&self.kit, &self.brief, path, arguments.to_vec())?;
            let chosen: Vec<OsString> =
                command.get_envs().map(|(name, _)| name.to_owned()).collect();
            command
                .envs(self.environment.iter().filter(|(name, _)| !chosen.contains(name)).cloned());
        } else {
            self.enter(command.args(arguments));
        }
        Ok(command)
    }

    /// What the wrappers saw, once the build has ended.
    pub fn finish(self) -> Result<BuildRecord> {
        let log = std::fs::read(self.brief.folder.join(EVENTS_FILE)).unwrap_or_default();
        let events =
            log.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        BuildRecord::gather(&self.brief, events, self.started, !self.environment.is_empty())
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
