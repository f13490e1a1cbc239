//! The entry point of a wrapper: finds out which tool the build has called, and with which
//! launchers.

use crate::call::Call;
use crate::config::{ENTRY_ARGUMENT, LINKER_LINK, RUSTC_WRAPPER_LINK, StageConfig};
use crate::launch::Launch;
use crate::{cargo, linker, shims};
use anyhow::Result;
use pgokit_cmdline::Role;
use pgokit_protocol::build_log::Event;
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
    let for_cargo = files::file_name(&called) == RUSTC_WRAPPER_LINK;
    if !for_cargo && arguments.next()? != ENTRY_ARGUMENT {
        return None;
    }
    let program = PathBuf::from(arguments.next()?);
    let Some(config) = StageConfig::of_this_process() else {
        let mut launch = Launch::new(program);
        launch.command.args(arguments);
        return Some(launch.exec_or_run(None, notify));
    };
    let cache = Cache::at(embedded, config.cache.0.clone());
    let call = Call { cache: &cache, config: &config };
    let launch = match for_cargo {
        true => call.for_cargo(program, arguments.collect()),
        false => rewrite(&cache, &config, program, arguments.collect()),
    };
    Some(launch.and_then(|launch| launch.exec_or_run(Some(&config), notify)))
}

/// The compiler, if this command is a single call of one, with or without a compiler cache.
pub fn compiler_called<'a>(program: &'a OsStr, arguments: &'a [OsString]) -> Option<&'a OsStr> {
    match Role::of(program)? {
        Role::Clang | Role::Rustc | Role::Gcc => Some(program),
        Role::Launcher => compiler_called(arguments.first()?, &arguments[1..]),
        Role::Cargo | Role::SystemCompiler => None,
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
            config.log(&Event::RanCargo)?;
            if let Some([build, target]) = cargo::separate_folders(&arguments) {
                config.log(&Event::CargoFolders { build, target })?;
            }
            let (environment, arguments) = cargo::redirect(cache, config, arguments)?;
            launch.command.envs(environment).args(arguments);
            return Ok(launch);
        }
        // A compiler cache must see the real compiler and all its arguments, so it runs after us.
        Some(Role::Launcher) => match arguments.first().and_then(|first| launched(first)) {
            Some(compiler) => {
                launch.command.arg(&compiler);
                call.complete(&mut launch, &compiler, &arguments[1..])?;
            }
            None => drop(launch.command.args(arguments)),
        },
        _ => call.complete(&mut launch, &program, &arguments)?,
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
        process::leave_wrapped_build(&mut launch.command);
        Ok(launch)
    }
}
