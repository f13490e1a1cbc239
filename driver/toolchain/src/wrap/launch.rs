//! Runs a wrapped command, with what has to be tried before it or done after it.

use super::strippable;
use crate::brief::{Brief, Event};
use crate::process::{self, log_command};
use crate::text;
use crate::toolchain::Notify;
use anyhow::{Context, Result};
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub struct Launch {
    pub command: Command,
    /// The arguments that add LTO to a link, which works without them too.
    pub(super) lto: Vec<OsString>,
    /// What it links, if that holds data for `pgokit explain`.
    pub(super) explained_output: Option<PathBuf>,
    /// Whether standard output is ours, so that the command's goes to standard error.
    pub is_diverted: bool,
}

impl Launch {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let command = Command::new(program);
        Self { command, lto: Vec::new(), explained_output: None, is_diverted: false }
    }

    /// Ends a wrapper: becomes the command where nothing else is to be done.
    pub(super) fn hand_over(mut self, brief: Option<&Brief>, notify: Notify) -> Result<u8> {
        match brief.filter(|_| !self.lto.is_empty() || self.explained_output.is_some()) {
            Some(brief) => self.run(brief, notify),
            None => {
                log_command(&self.command);
                Err(self.command.exec()).with_context(|| self.cannot_start())
            }
        }
    }

    /// Returns the exit code.
    pub(crate) fn run(&mut self, brief: &Brief, notify: Notify) -> Result<u8> {
        let code =
            if self.lto.is_empty() { self.run_as_it_is() } else { self.run_with_lto(brief) }?;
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
        Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
    }

    /// What a failed try prints is held back, since the build did not ask for it.
    fn run_with_lto(&mut self, brief: &Brief) -> Result<u8> {
        let mut with_lto = process::copy_of(&self.command);
        log_command(with_lto.args(&self.lto).stdin(Stdio::null()));
        let tried = with_lto.output().with_context(|| self.cannot_start())?;
        if tried.status.success() {
            let mut out: Box<dyn Write> = match self.is_diverted {
                true => Box::new(std::io::stderr()),
                false => Box::new(std::io::stdout()),
            };
            out.write_all(&tried.stdout).and_then(|()| out.flush())?;
            std::io::stderr().write_all(&tried.stderr)?;
            return Ok(0);
        }
        let code = self.run_as_it_is()?;
        if code == 0 {
            let cause = first_error(&tried.stderr).unwrap_or_else(|| tried.status.to_string());
            brief.log(&Event::Remark(format!(
                "a link failed with LTO, and was made without: {cause}"
            )))?;
        }
        Ok(code)
    }

    fn cannot_start(&self) -> String {
        format!("cannot start {}", self.command.get_program().display())
    }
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
