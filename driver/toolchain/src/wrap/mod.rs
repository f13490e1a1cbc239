//! What happens to one compiler call on its way through a session.

mod clang;
mod clang_call;
mod gold;
mod response;
mod rustc;
mod rustc_call;

use crate::compiler::{Compiler, Role};
use crate::files::{self, AnyPath};
use crate::record::Event;
use crate::session::{self, Brief, RUSTC_WRAPPER_LINK};
use crate::{Embedded, Kit, cargo, shims, toolchain};
use anyhow::{Context, Result};
use pgokit_protocol::applied;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The first argument with which a wrapper script calls pgokit. Scripts outlive the pgokit that
/// wrote them, so this never changes.
pub(crate) const ENTRY_ARGUMENT: &str = "__wrap";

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
    session::leave(&mut command);
    Ok(command)
}

/// The compiler that a launcher's first argument stands for, our own `cc` included.
fn launched(first: &OsStr) -> Option<PathBuf> {
    let wrappers = std::env::var_os("PATH").and_then(|path| std::env::split_paths(&path).next());
    let wrapper =
        wrappers.map(|folder| folder.join(first)).filter(|path| files::is_executable(path));
    wrapper.or_else(|| files::which(first)).map(shims::unwrapped)
}

/// A call within a session.
struct Call<'a> {
    kit: &'a Kit,
    brief: &'a Brief,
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
        session::leave(&mut command);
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

    fn identify(&self, program: &Path) -> Result<Compiler> {
        Compiler::recall(program.as_os_str(), &self.kit.cache, &self.brief.folder)
    }

    /// Kept for the end of the build: output from a compiler can change a probe's answer.
    fn remark(&self, remark: &str) {
        // A log that cannot be written fails the call at its next entry.
        let _ = self.brief.log(&Event::Remark(remark.to_owned()));
    }

    /// The plugin for `compiler`, or `None` if it is to use its own passes.
    fn plugin(&self, compiler: &Compiler) -> Result<Option<PathBuf>> {
        let refused = self.brief.folder.join(format!("refused-by-{}", compiler.identity()));
        if refused.exists() {
            return Ok(None);
        }
        let passes = self.brief.stage.passes;
        let plugin =
            toolchain::choose_plugin(self.kit, compiler, passes, &|_| {}, &|why| self.remark(why))?;
        if plugin.is_none() {
            files::write(&refused, b"")?;
        }
        Ok(plugin)
    }

    fn collect_reports(&self, command: &mut Command) {
        command.env(applied::FOLDER_VARIABLE, self.brief.reports_folder());
    }

    fn refuse_stock_flag(&self, flag: Option<&String>) -> Result<()> {
        match flag {
            Some(flag) if self.brief.stage.settings.is_some() => {
                anyhow::bail!(
                    "the build passes {flag}, which clashes with pgokit's own profiling; take it out"
                )
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut joined = OsString::from(flag);
    joined.push(value);
    joined
}

fn absolute(path: impl AsRef<Path>) -> Result<AnyPath> {
    std::path::absolute(path).map(AnyPath).context("cannot find the current folder")
}

/// Cargo sets these for a build script, and so for the compilers that it starts.
fn within_build_script() -> bool {
    ["OUT_DIR", "NUM_JOBS", "OPT_LEVEL", "CARGO_CFG_TARGET_ARCH"]
        .iter()
        .all(|name| std::env::var_os(name).is_some())
}

/// Whether code for this target triple can hold our counters and runtime.
fn is_our_target(triple: &str) -> bool {
    triple.starts_with("x86_64-") && triple.contains("linux") && !triple.ends_with("x32")
}

const OTHER_TARGET: &str = "code for a target other than x86-64 Linux was left as it is";

/// The flag that has LLVM record the final blocks and their probabilities, for `pgokit explain`.
const ANALYSIS_MAP: &str = "-pgo-analysis-map=func-entry-count,bb-freq,br-prob";
const EXT_TSP: &str = "-enable-ext-tsp-block-placement";
const SPLIT_FUNCTIONS: &str = "-enable-split-machine-functions";
