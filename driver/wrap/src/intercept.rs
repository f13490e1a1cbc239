//! The entry point of a wrapper: finds out which tool the build has called, and with which
//! launchers.

use crate::call::Call;
use crate::config::{LINKER_LINK, RUSTC_WRAPPER_LINK, StageConfig};
use crate::launch::Launch;
use crate::remote::{Distcc, worker};
use crate::{bazel, cargo, linker, sealed, shims};
use anyhow::Result;
use pgokit_cmdline::Role;
use pgokit_intercept::{BUILD_VARIABLE, ENTRY_ARGUMENT, HOOK_ARGUMENT};
use pgokit_protocol::build_log::Event;
use pgokit_report::BuildReport;
use pgokit_system::{files, process};
use pgokit_toolchain::{Cache, Embedded, Notify};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

/// If this process was started as a wrapper, runs its compiler and returns the exit code.
pub fn intercept(embedded: Embedded, notify: Notify) -> Option<Result<u8>> {
    let mut arguments = std::env::args_os();
    let called = PathBuf::from(arguments.next()?);
    if files::file_name(&called) == LINKER_LINK {
        return Some(linker::run(embedded, &called, &Vec::from_iter(arguments), notify));
    }
    let entry = match files::file_name(&called) {
        RUSTC_WRAPPER_LINK => Entry::Cargo,
        _ => match arguments.next()?.to_str()? {
            ENTRY_ARGUMENT => Entry::Script,
            HOOK_ARGUMENT => Entry::Hook,
            worker::WORK_ARGUMENT => {
                return Some(worker::run(embedded, &Vec::from_iter(arguments)));
            }
            _ => return None,
        },
    };
    let program = PathBuf::from(arguments.next()?);
    Some(wrap(embedded, entry, program, arguments.collect(), notify))
}

/// What has started pgokit in the place of a tool.
#[derive(PartialEq)]
enum Entry {
    Script,
    Hook,
    Cargo,
}

fn wrap(
    embedded: Embedded,
    entry: Entry,
    program: PathBuf,
    arguments: Vec<OsString>,
    notify: Notify,
) -> Result<u8> {
    let folder = std::env::var_os(BUILD_VARIABLE).filter(|it| !it.is_empty()).map(PathBuf::from);
    let cache_of = |config: &StageConfig| Cache::at(embedded, config.cache.0.clone());
    if let Some(config) = folder.as_deref().and_then(StageConfig::in_folder) {
        let cache = cache_of(&config);
        if entry == Entry::Hook {
            config.log(&Event::CalledByPath)?;
        }
        let launch = match entry {
            Entry::Cargo => Call { cache: &cache, config: &config }.for_cargo(program, arguments),
            _ => rewrite(&cache, &config, program, arguments),
        };
        return launch?.exec_or_run(Some(&config), notify);
    }
    let sealed = folder.map(|folder| sealed::open(embedded, &folder)).transpose()?.flatten();
    let Some((_temporary, config)) = sealed else {
        let mut launch = Launch::new(program);
        process::leave_wrapped_build(launch.command.args(arguments));
        return launch.exec_or_run(None, notify);
    };
    let code = rewrite(&cache_of(&config), &config, program, arguments)?.run(&config, notify)?;
    // Nobody else reads the log of this call.
    BuildReport::of_log(&config.build_log).remarks.iter().for_each(|remark| notify(remark));
    Ok(code)
}

/// The compiler, if this command is a single call of one, with or without a compiler cache.
pub fn compiler_called<'a>(program: &'a OsStr, arguments: &'a [OsString]) -> Option<&'a OsStr> {
    match Role::of(program)? {
        Role::Clang | Role::Rustc | Role::Gcc => Some(program),
        Role::Launcher => compiler_called(arguments.first()?, &arguments[1..]),
        Role::Cargo | Role::Bazel | Role::SystemCompiler => None,
    }
}

pub(crate) fn rewrite(
    cache: &Cache,
    config: &StageConfig,
    program: PathBuf,
    arguments: Vec<OsString>,
) -> Result<Launch> {
    let call = Call { cache, config };
    let program = shims::unwrapped(program);
    let mut launch = Launch::new(&program);
    match Role::of(&program) {
        Some(Role::Cargo) => {
            config.log(&Event::TracksStage)?;
            for name in cargo::other_targets(&arguments) {
                config.log(&Event::ForTarget(name))?;
            }
            if let Some([build, target]) = cargo::separate_folders(&arguments) {
                config.log(&Event::CargoFolders { build, target })?;
            }
            let (environment, arguments) = cargo::redirect(cache, config, arguments)?;
            launch.command.envs(environment).args(arguments);
            return Ok(launch);
        }
        Some(Role::Bazel) => bazel::complete(&mut launch, cache, config, &arguments)?,
        _ => launch = call.through_launchers(program, &arguments)?,
    }
    process::leave_wrapped_build(&mut launch.command);
    Ok(launch)
}

/// The real compiler that a launcher's first argument names, even if that is one of our wrappers,
/// such as `cc`.
fn launched(first: &OsStr) -> Option<PathBuf> {
    let wrappers = std::env::var_os("PATH").and_then(|path| std::env::split_paths(&path).next());
    let wrapper =
        wrappers.map(|folder| folder.join(first)).filter(|path| files::is_executable(path));
    wrapper.or_else(|| files::which(first)).map(shims::unwrapped)
}

impl Call<'_> {
    /// For a call of a compiler, perhaps after launchers such as ccache.
    fn through_launchers(&self, program: PathBuf, mut arguments: &[OsString]) -> Result<Launch> {
        let (mut launchers, mut compiler) = (Vec::new(), program);
        while Role::of(&compiler) == Some(Role::Launcher)
            && let Some(next) = arguments.first().and_then(|first| launched(first))
        {
            launchers.push(std::mem::replace(&mut compiler, next));
            arguments = &arguments[1..];
        }
        let mut chain = [launchers, vec![compiler.clone()]].concat();
        let distcc = match self.config.stage.settings {
            Some(_) => chain.iter().find_map(|program| Distcc::behind(program, self.cache)),
            None => None,
        };
        // A compiler cache must see the real compiler and all its arguments, so it runs after us.
        // distcc cannot take those arguments to its workers, and gets whole tasks instead.
        if let Some(distcc) = &distcc {
            distcc.record(self.config)?;
            compiler = Distcc::unmasked(compiler);
            chain = vec![compiler.clone()];
        }
        let mut launch = Launch::new(&chain[0]);
        launch.command.args(&chain[1..]);
        match Role::of(&compiler) {
            Some(Role::Launcher) => drop(launch.command.args(arguments)),
            _ => self.complete(&mut launch, &compiler, arguments, distcc)?,
        }
        Ok(launch)
    }

    /// Cargo calls `RUSTC_WRAPPER [WORKSPACE_WRAPPER] RUSTC ARGUMENTS`.
    fn for_cargo(&self, program: PathBuf, mut arguments: Vec<OsString>) -> Result<Launch> {
        let users_wrapper = std::env::var_os(cargo::USER_WRAPPER).filter(|name| !name.is_empty());
        let mut chain = Vec::from_iter(users_wrapper);
        let mut rustc = program;
        if arguments.first().is_some_and(|first| Role::of(first) == Some(Role::Rustc)) {
            chain.push(std::mem::replace(&mut rustc, arguments.remove(0).into()).into());
        }
        chain.push(rustc.clone().into());
        let mut launch = Launch::new(&chain[0]);
        launch.command.args(&chain[1..]);
        self.complete_rustc(&mut launch, &rustc, &arguments)?;
        // A procedural macro may share an instrumented library with the program.
        if self.config.stage.has_counters() {
            launch.command.env("LLVM_PROFILE_FILE", "/dev/null");
        }
        process::leave_wrapped_build(&mut launch.command);
        Ok(launch)
    }
}
