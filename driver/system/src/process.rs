//! Starts tools.

use crate::{files, text};
use anyhow::{Context, Result, ensure};
use pgokit_protocol::log;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, Output, Stdio};

pub use pgokit_intercept::BUILD_VARIABLE;

/// Keeps `command` and its children from being wrapped a second time. The variable stays, since a
/// wrapper without it looks for a build among its ancestors.
pub fn leave_wrapped_build(command: &mut Command) {
    if std::env::var_os(BUILD_VARIABLE).is_some() {
        command.env(BUILD_VARIABLE, "");
        command.envs(std::env::join_paths(files::search_path()).map(|path| ("PATH", path)));
    }
}

/// The variable with one more item in its list, which colons separate.
pub fn extended(name: &str, item: impl AsRef<OsStr>) -> (OsString, OsString) {
    let mut value = std::env::var_os(name).unwrap_or_default();
    if !value.is_empty() {
        value.push(":");
    }
    value.push(item);
    (name.into(), value)
}

/// Runs a tool outside any wrapped build. If it fails, the error has the end of its standard error.
pub fn run(command: &mut Command) -> Result<Output> {
    leave_wrapped_build(command);
    log_command(command);
    let name = command.get_program().display().to_string();
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot start {name}"))?;
    let (status, stderr) = (output.status, text::last_lines(&output.stderr, 12));
    ensure!(status.success(), "{name} failed ({status}): {stderr}");
    Ok(output)
}

/// Clones a command's program, arguments and environment, which are all that a wrapper sets.
pub fn copy_of(command: &Command) -> Command {
    let mut copy = Command::new(command.get_program());
    copy.args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => copy.env(name, value),
            None => copy.env_remove(name),
        };
    }
    copy
}

/// Logs the command to `PGOKIT_LOG`, as a line that can be pasted into a shell.
pub fn log_command(command: &Command) {
    log::line(|| {
        let preload = command.get_envs().find(|(name, _)| *name == "LD_PRELOAD");
        let preload =
            preload.and_then(|(_, list)| Some(format!("LD_PRELOAD={}", text::shell_word(list?))));
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let line: Vec<String> = preload.into_iter().chain(words.map(text::shell_word)).collect();
        format!("running {}", line.join(" "))
    });
}

/// A flag and its value as one argument.
pub fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut joined = OsString::from(flag);
    joined.push(value);
    joined
}

/// Changes an ELF file or an archive in place, by LLVM's `objcopy` or else by GNU's.
pub fn objcopy(file: &Path, options: impl IntoIterator<Item = String>) -> Result<()> {
    let program = files::which_newest("llvm-objcopy").or_else(|| files::which("objcopy"));
    let mut command = Command::new(program.context("objcopy was not found; install binutils")?);
    run(command.args(options).arg(Path::new(".").join(file))).map(drop)
}
