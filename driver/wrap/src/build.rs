//! One wrapped build, from installing its compiler wrappers to reporting what they logged.

use crate::config::{CONFIG_FILE, Environment, PROGRAM_LINK, RUSTC_WRAPPER_LINK, StageConfig};
use crate::launch::Launch;
use crate::{cargo, intercept, shims, wrapper_paths};
use anyhow::{Context, Result};
use pgokit_cmdline::Role;
use pgokit_plan::Stage;
use pgokit_protocol::log;
use pgokit_report::BuildReport;
use pgokit_system::files::{self, AnyPath, Stamp};
use pgokit_system::process::BUILD_VARIABLE;
use pgokit_toolchain::{Cache, Notify, Toolchain, compiler, stage};
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

pub struct WrappedBuild {
    _folder: TempDir,
    cache: Cache,
    config: StageConfig,
    environment: Environment,
    /// The start time by the file system's clock, which lags slightly behind the system clock.
    started: i64,
}

#[derive(Clone, Copy)]
pub struct KeptFiles<'a> {
    /// The build log, which [`BuildReport::outputs_in`] can read if this process is killed.
    pub log: &'a Path,
    /// A folder for the ThinLTO backends. Stages with the same `objects_key` may share it.
    pub backends: &'a Path,
}

impl WrappedBuild {
    pub fn start(cache: &Cache, toolchain: &Toolchain, stage: &Stage) -> Result<Self> {
        Self::keeping(None, cache, toolchain, stage)
    }

    /// Like [`Self::start`], but the `kept` files outlive the build.
    pub fn keeping(
        kept: Option<KeptFiles>,
        cache: &Cache,
        toolchain: &Toolchain,
        stage: &Stage,
    ) -> Result<Self> {
        let temporary = tempfile::Builder::new().prefix("pgokit-").tempdir();
        let temporary = temporary.context("cannot create a temporary folder; check TMPDIR")?;
        let folder = std::path::absolute(temporary.path())?;
        let is_build = !toolchain.programs.is_empty();
        let config = StageConfig {
            folder: AnyPath(folder.clone()),
            cache: AnyPath(cache.folder.clone()),
            build_log: AnyPath(kept.map_or(folder.join("build-log"), |it| it.log.into())),
            backends: AnyPath(kept.map_or(folder.join("lto"), |it| it.backends.into())),
            stage: stage.clone(),
            project: is_build.then(std::env::current_dir).and_then(Result::ok).map(AnyPath),
            clang: toolchain.clang.clone(),
            rustc_llvm: toolchain.rustc.as_ref().map(|rustc| rustc.llvm),
        };
        files::write(&config.build_log, b"")?;
        files::store_json(&folder.join(CONFIG_FILE), &config)?;
        let started = Stamp::of(&folder.join(CONFIG_FILE)).map_or(0, |stamp| stamp.modified);
        let mut environment = Environment::new();
        if is_build {
            let program = std::env::current_exe().context("cannot find the pgokit program")?;
            for name in [PROGRAM_LINK, RUSTC_WRAPPER_LINK] {
                files::link_once(&program, &folder.join(name))?;
            }
            environment.extend(shims::install(cache, toolchain)?);
            environment.extend(cargo::redirect(cache, &config, Vec::new())?.0);
            environment.extend(cache_keys(stage));
            // The path must be absolute, since compilers run in other folders.
            let log_file = log::file().map(std::path::absolute).transpose()?;
            environment.extend(log_file.map(|file| (log::VARIABLE.into(), file.into())));
            environment.push((BUILD_VARIABLE.into(), folder.into()));
        }
        Ok(Self { _folder: temporary, cache: cache.clone(), config, environment, started })
    }

    /// Makes `command`, which may be any build, run its compilers through the wrappers.
    pub fn enter(&self, command: &mut Command) {
        command.envs(self.environment.iter().map(|(name, value)| (name, value)));
    }

    /// Runs `program`, which is a compiler or a whole build, and returns its exit code.
    pub fn run(
        &self,
        program: &OsStr,
        arguments: &[OsString],
        keeps_stdout: bool,
        notify: Notify,
    ) -> Result<u8> {
        let mut launch = self.launch(program, arguments)?;
        launch.stdout_to_stderr = !keeps_stdout;
        launch.run(&self.config, notify)
    }

    fn launch(&self, program: &OsStr, arguments: &[OsString]) -> Result<Launch> {
        let path = files::which(program).ok_or_else(|| compiler::not_found(program))?;
        let is_compiler = intercept::compiler_called(program, arguments).is_some();
        if !is_compiler && Role::of(program) != Some(Role::Cargo) {
            let mut launch = Launch::new(program);
            self.enter(launch.command.args(arguments));
            return Ok(launch);
        }
        let mut launch = intercept::rewrite(&self.cache, &self.config, path, arguments.to_vec())?;
        if !is_compiler {
            let chosen: Vec<OsString> =
                launch.command.get_envs().map(|(name, _)| name.to_owned()).collect();
            let others = self.environment.iter().filter(|(name, _)| !chosen.contains(name));
            launch.command.envs(others.cloned());
        }
        Ok(launch)
    }

    /// Reads the build log, once the build has ended.
    pub fn finish(self) -> Result<BuildReport> {
        let StageConfig { build_log, stage, project, .. } = &self.config;
        // A command that called no wrapper, like most training commands, cannot have recorded the
        // path of one. That saves a walk over the project.
        if Stamp::of(build_log).is_some_and(|log| log.bytes > 0) {
            wrapper_paths::remove(&self.config);
        }
        BuildReport::of_build(build_log, stage, project.as_deref(), self.started)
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
        extended("CCACHE_EXTRAFILES", stage.folder.join(stage::DESCRIPTION_FILE).as_os_str()),
        extended("SCCACHE_C_CUSTOM_CACHE_BUSTER", stage.key().as_ref()),
    ]
}
