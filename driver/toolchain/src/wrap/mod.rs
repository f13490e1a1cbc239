//! What happens to one compiler call on its way through a session.

mod call;
mod clang;
mod clang_call;
mod clang_tuning;
mod gold;
mod options;
mod response;
mod rustc;
mod rustc_call;
mod strippable;

use crate::brief::{Brief, ENTRY_ARGUMENT, Event, RUSTC_WRAPPER_LINK};
use crate::compiler::Role;
use crate::kit::{Embedded, Kit};
use crate::toolchain::Notify;
use crate::{cargo, files, process, shims};
use anyhow::{Context, Result};
use call::Call;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::Command;

/// If this process was started as a wrapper, the command that it is to become.
pub fn intercept(embedded: Embedded) -> Option<Result<Command>> {
    let mut arguments = std::env::args_os();
    let for_cargo = files::file_name(&arguments.next()?) == RUSTC_WRAPPER_LINK;
    if !for_cargo && arguments.next()? != ENTRY_ARGUMENT {
        return None;
    }
    let program = PathBuf::from(arguments.next()?);
    let Some(brief) = Brief::of_this_process() else {
        let mut command = Command::new(program);
        command.args(arguments);
        return Some(Ok(command));
    };
    let kit = Kit { embedded, cache: brief.cache.0.clone() };
    let call = Call { kit: &kit, brief: &brief };
    Some(match for_cargo {
        true => call.for_cargo(program, arguments.collect()),
        false => rewrite(&kit, &brief, program, arguments.collect()),
    })
}

/// Ends a wrapper: becomes `command`, or else runs it and returns its exit code.
pub fn hand_over(mut command: Command, notify: Notify) -> Result<u8> {
    if strippable::marked_output(&command).is_some() {
        return run(&mut command, notify);
    }
    Err(command.exec()).with_context(|| format!("cannot start {}", command.get_program().display()))
}

/// Runs a wrapped command with what has to follow it, and returns its exit code.
pub fn run(command: &mut Command, notify: Notify) -> Result<u8> {
    let started = command.status();
    let status =
        started.with_context(|| format!("cannot start {}", command.get_program().display()))?;
    if let Some(output) = strippable::marked_output(command).filter(|_| status.success())
        && let Err(error) = strippable::finish(&output)
    {
        notify(&format!(
            "{} keeps the data for `pgokit explain` even when stripped: {error:#}; pass --no-explain",
            output.display()
        ));
    }
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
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
    kit: &Kit,
    brief: &Brief,
    program: PathBuf,
    arguments: Vec<OsString>,
) -> Result<Command> {
    let call = Call { kit, brief };
    let program = shims::unwrapped(program);
    let mut command = Command::new(&program);
    match Role::of(&program) {
        Some(Role::Cargo) => {
            brief.log(&Event::RanCargo)?;
            if let Some([build, target]) = cargo::separate_folders(&arguments) {
                brief.log(&Event::CargoFolders { build, target })?;
            }
            command.envs(cargo::redirect(&brief.folder, &brief.stage, &arguments)).args(arguments);
            return Ok(command);
        }
        // The cache is to see the real compiler and all its arguments, so it goes after us.
        Some(Role::Launcher) => match arguments.first().and_then(|first| launched(first)) {
            Some(compiler) => call.complete(command.arg(&compiler), &compiler, &arguments[1..])?,
            None => drop(command.args(arguments)),
        },
        _ => call.complete(&mut command, &program, &arguments)?,
    }
    process::leave_session(&mut command);
    process::log_command(&command);
    Ok(command)
}

/// The compiler that a launcher's first argument stands for, our own `cc` included.
fn launched(first: &OsStr) -> Option<PathBuf> {
    let wrappers = std::env::var_os("PATH").and_then(|path| std::env::split_paths(&path).next());
    let wrapper =
        wrappers.map(|folder| folder.join(first)).filter(|path| files::is_executable(path));
    wrapper.or_else(|| files::which(first)).map(shims::unwrapped)
}

impl Call<'_> {
    /// Cargo calls `RUSTC_WRAPPER [WORKSPACE_WRAPPER] RUSTC ARGUMENTS`.
    fn for_cargo(&self, program: PathBuf, mut arguments: Vec<OsString>) -> Result<Command> {
        let mut chain: Vec<OsString> = Vec::new();
        chain.extend(std::env::var_os(cargo::USER_WRAPPER).filter(|name| !name.is_empty()));
        let mut rustc = program;
        if arguments.first().is_some_and(|first| Role::of(first) == Some(Role::Rustc)) {
            chain.push(std::mem::replace(&mut rustc, arguments.remove(0).into()).into());
        }
        chain.push(rustc.clone().into());
        let mut command = Command::new(&chain[0]);
        rustc::complete(self, command.args(&chain[1..]), &rustc, &arguments)?;
        process::leave_session(&mut command);
        process::log_command(&command);
        Ok(command)
    }

    /// Gives `command` the arguments for `compiler`, with what the stage adds to them.
    fn complete(
        &self,
        command: &mut Command,
        compiler: &Path,
        arguments: &[OsString],
    ) -> Result<()> {
        match Role::of(compiler) {
            Some(Role::Rustc) => rustc::complete(self, command, compiler, arguments),
            _ => clang::complete(self, command, compiler, arguments),
        }
    }
}
