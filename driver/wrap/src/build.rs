//! One wrapped build, from installing its compiler wrappers to reporting what they logged.

use crate::config::{Environment, RUSTC_WRAPPER_LINK, StageConfig};
use crate::launch::Launch;
use crate::running::Listing;
use crate::{cargo, intercept, shims, wrapper_paths};
use anyhow::{Context, Result};
use pgokit_cmdline::Role;
use pgokit_intercept::PROGRAM_FILE;
use pgokit_plan::Stage;
use pgokit_protocol::log;
use pgokit_report::BuildReport;
use pgokit_system::files::{self, AnyPath, Stamp};
use pgokit_system::process::{BUILD_VARIABLE, extended};
use pgokit_toolchain::{Cache, HOOK_FILE, Notify, Toolchain, compiler, preloadable_path, stage};
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

pub struct WrappedBuild {
    _listing: Option<Listing>,
    _folder: TempDir,
    cache: Cache,
    config: StageConfig,
    environment: Environment,
    /// The further variables that load the hook.
    hook: Environment,
    /// The start time by the file system's clock, which lags slightly behind the system clock.
    started: i64,
}

#[derive(Clone, Copy)]
pub struct KeptFiles<'a> {
    /// The build log, which [`BuildReport::outputs_in`] can read if this process is killed.
    pub log: &'a Path,
    /// A folder for objects and ThinLTO backends, each of which is touched when it is used again.
    /// Stages with the same `results_key` may share it.
    pub results: &'a Path,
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
        let (temporary, mut config) = StageConfig::temporary()?;
        let (folder, is_build) = (config.folder.0.clone(), !toolchain.programs.is_empty());
        if let Some(KeptFiles { log, results }) = kept {
            files::create_folder(results)?;
            pgokit_link::forget_failures(results);
            (config.build_log, config.backends) = (AnyPath(log.into()), AnyPath(results.into()));
            config.objects = Some(config.backends.clone());
        }
        let config = StageConfig {
            cache: AnyPath(cache.folder.clone()),
            stage: stage.clone(),
            project: is_build.then(std::env::current_dir).and_then(Result::ok).map(AnyPath),
            clang: toolchain.clang.clone(),
            rustc_llvm: toolchain.rustc.as_ref().map(|rustc| rustc.llvm),
            ..config
        };
        config.store()?;
        let started = Stamp::of(&config.file()).map_or(0, |stamp| stamp.modified);
        let (mut environment, mut hook, mut listing) = (Vec::new(), Vec::new(), None);
        if is_build {
            let program = std::env::current_exe().context("cannot find the pgokit program")?;
            for name in [PROGRAM_FILE, RUSTC_WRAPPER_LINK] {
                files::link_once(&program, &folder.join(name))?;
            }
            environment.extend(shims::install(cache, toolchain)?);
            environment.extend(cargo::redirect(cache, &config, Vec::new())?.0);
            environment.extend(cache_keys(stage));
            // The path must be absolute, since compilers run in other folders.
            let log_file = log::file().map(std::path::absolute).transpose()?;
            environment.extend(log_file.map(|file| (log::VARIABLE.into(), file.into())));
            hook = hook_variables(cache)?;
            listing = Listing::add(&shims::folder_in(&cache.folder), &folder)?;
            environment.push((BUILD_VARIABLE.into(), folder.into()));
        }
        let cache = cache.clone();
        Ok(Self {
            _listing: listing,
            _folder: temporary,
            cache,
            config,
            environment,
            hook,
            started,
        })
    }

    /// Makes `command`, which may be any build, run its compilers through the wrappers. `with_hook`
    /// includes those that it calls by their full path, for which a library is loaded into every process.
    pub fn enter(&self, command: &mut Command, with_hook: bool) {
        let hook = if with_hook { &self.hook[..] } else { &[] };
        command.envs(self.environment.iter().chain(hook).map(|(name, value)| (name, value)));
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
            self.enter(launch.command.args(arguments), true);
            return Ok(launch);
        }
        let mut launch = intercept::rewrite(&self.cache, &self.config, path, arguments.to_vec())?;
        if !is_compiler {
            let chosen: Vec<OsString> =
                launch.command.get_envs().map(|(name, _)| name.to_owned()).collect();
            let others = self
                .environment
                .iter()
                .chain(&self.hook)
                .filter(|(name, _)| !chosen.contains(name));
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

fn hook_variables(cache: &Cache) -> Result<Environment> {
    let hook = preloadable_path(&cache.hook_folder()?)?.join(HOOK_FILE);
    let mut variables = vec![
        extended("LD_PRELOAD", hook),
        // A shared AddressSanitizer otherwise refuses to start after another library.
        extended("ASAN_OPTIONS", "verify_asan_link_order=0"),
    ];
    // The loader of an emulated program would complain of a library for another CPU.
    if std::env::var_os("QEMU_UNSET_ENV").is_none() {
        variables.push(("QEMU_UNSET_ENV".into(), "LD_PRELOAD".into()));
    }
    Ok(variables)
}

/// A static compiler cache that is called by its full path runs before our wrapper, and never sees the
/// stage in the arguments. These variables put the stage in its keys.
fn cache_keys(stage: &Stage) -> Environment {
    vec![
        extended("CCACHE_EXTRAFILES", stage.folder.join(stage::DESCRIPTION_FILE)),
        extended("SCCACHE_C_CUSTOM_CACHE_BUSTER", stage.key()),
    ]
}
