//! Runs a wrapped command, with what has to be tried before it or done after it.

use super::strippable;
use crate::brief::{Brief, Event};
use crate::kit::PLUGIN_FILE;
use crate::toolchain::Notify;
use anyhow::{Context, Result};
use pgokit_system::process::{self, log_command};
use pgokit_system::text;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Output, Stdio};

pub struct Launch {
    pub command: Command,
    /// The arguments that add LTO to a link, which works without them too.
    pub(super) lto: Vec<OsString>,
    /// Those that load our plugin into the linker, for work that the program can do without.
    pub(super) linker_plugin: Vec<OsString>,
    /// What it links, if that holds data for `pgokit explain`.
    pub(super) explained_output: Option<PathBuf>,
    /// Whether standard output is ours, so that the command's goes to standard error.
    pub is_diverted: bool,
}

impl Launch {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            command: Command::new(program),
            lto: Vec::new(),
            linker_plugin: Vec::new(),
            explained_output: None,
            is_diverted: false,
        }
    }

    fn has_optional_arguments(&self) -> bool {
        !self.lto.is_empty() || !self.linker_plugin.is_empty()
    }

    /// Ends a wrapper: becomes the command where nothing else is to be done.
    pub(super) fn hand_over(mut self, brief: Option<&Brief>, notify: Notify) -> Result<u8> {
        match brief.filter(|_| self.has_optional_arguments() || self.explained_output.is_some()) {
            Some(brief) => self.run(brief, notify),
            None => {
                log_command(&self.command);
                Err(self.command.exec()).with_context(|| self.cannot_start())
            }
        }
    }

    /// Returns the exit code.
    pub(crate) fn run(&mut self, brief: &Brief, notify: Notify) -> Result<u8> {
        let code = if self.has_optional_arguments() {
            self.run_with_lto(brief)
        } else {
            self.run_as_it_is()
        }?;
        if let Some(output) = self.explained_output.as_ref().filter(|_| code == 0)
            && let Err(error) = strippable::finish(output)
        {
            notify(&format!(
                "{} keeps the data for `pgokit explain` even when stripped: {error:#}; pass --no-explain",
                output.display()
            ));
        }
        Ok(code)
    }

    fn run_as_it_is(&mut self) -> Result<u8> {
        if self.is_diverted {
            self.command.stdout(std::io::stderr());
        }
        log_command(&self.command);
        let status = self.command.status().with_context(|| self.cannot_start())?;
        Ok(exit_code(status))
    }

    /// What a failed try prints is held back, since the build did not ask for it.
    fn run_with_lto(&mut self, brief: &Brief) -> Result<u8> {
        let remark = |what: &str, failed: &Output| {
            let cause = first_error(&failed.stderr).unwrap_or_else(|| failed.status.to_string());
            brief.log(&Event::Remark(format!("{what}: {cause}")))
        };
        let mut tried = self.try_with(&self.linker_plugin)?;
        // Only the linker can tell: it need not be of the compiler's version, nor share its LLVM.
        if !self.linker_plugin.is_empty() && fails_over_plugin(&tried) {
            let refused = std::mem::replace(&mut tried, self.try_with(&[])?);
            if tried.status.success() {
                remark(
                    "a link has no fast paths, since its linker cannot run our passes",
                    &refused,
                )?;
            }
        }
        if tried.status.success() || self.lto.is_empty() {
            return self.pass_on(&tried);
        }
        let code = self.run_as_it_is()?;
        if code == 0 {
            remark("a link failed with LTO, and was made without", &tried)?;
        }
        Ok(code)
    }

    fn try_with(&self, linker_plugin: &[OsString]) -> Result<Output> {
        let mut command = process::copy_of(&self.command);
        log_command(command.args(&self.lto).args(linker_plugin).stdin(Stdio::null()));
        command.output().with_context(|| self.cannot_start())
    }

    fn pass_on(&self, output: &Output) -> Result<u8> {
        let mut out: Box<dyn Write> = match self.is_diverted {
            true => Box::new(std::io::stderr()),
            false => Box::new(std::io::stdout()),
        };
        out.write_all(&output.stdout).and_then(|()| out.flush())?;
        std::io::stderr().write_all(&output.stderr)?;
        Ok(exit_code(output.status))
    }

    fn cannot_start(&self) -> String {
        format!("cannot start {}", self.command.get_program().display())
    }
}

fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// A linker names the plugin when it cannot load it, and when it crashes.
fn fails_over_plugin(link: &Output) -> bool {
    !link.status.success() && String::from_utf8_lossy(&link.stderr).contains(PLUGIN_FILE)
}

/// Under Cargo, each line that rustc prints is JSON.
fn first_error(complaints: &[u8]) -> Option<String> {
    let complaints = String::from_utf8_lossy(complaints);
    let is_error = |line: &&str| line.contains("error") || line.contains("undefined reference");
    let line = complaints.lines().find(is_error)?;
    let message = serde_json::from_str::<serde_json::Value>(line).ok();
    let message = message.as_ref().and_then(|json| json["message"].as_str()).unwrap_or(line);
    Some(text::last_lines(message.as_bytes(), 1).trim().to_owned())
}
