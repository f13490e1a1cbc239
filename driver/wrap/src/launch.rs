//! Runs a wrapped command. It retries without optional arguments that make the command fail, and
//! post-processes the outputs.

use crate::config::StageConfig;
use crate::side_reports::SideReports;
use crate::unit::Unit;
use crate::{bazel_events, output};
use anyhow::{Context, Result};
use pgokit_link::{Compile, check_program};
use pgokit_plan::allocator::refusal;
use pgokit_plan::{Optional, Output};
use pgokit_protocol::build_log::Event;
use pgokit_system::process::{self, log_command};
use pgokit_system::text;
use pgokit_toolchain::Notify;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

pub struct Launch {
    pub command: Command,
    /// The plan's optional argument groups, each with its expanded arguments.
    pub optional: Vec<(Optional, Vec<OsString>)>,
    pub outputs: Vec<Output>,
    /// How each output is compiled, if the call keeps bitcode for our LTO.
    pub compiles: Vec<Compile>,
    /// A program that rustc links with our allocator, and the same call without it.
    pub without_allocator: Option<(PathBuf, Box<Launch>)>,
    /// Set if the object may come from the cache or from a worker.
    pub unit: Option<Unit>,
    /// Set if the call applies a profile to another target, whose outputs are left as they are.
    pub side_reports: Option<SideReports>,
    /// For a call of Bazel, the file in which it tells what it built.
    pub bazel_events: Option<PathBuf>,
    /// Whether the command's standard output goes to standard error, because pgokit prints its own
    /// result there.
    pub stdout_to_stderr: bool,
}

impl Launch {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            command: Command::new(program),
            optional: Vec::new(),
            outputs: Vec::new(),
            compiles: Vec::new(),
            without_allocator: None,
            unit: None,
            side_reports: None,
            bazel_events: None,
            stdout_to_stderr: false,
        }
    }

    /// The last step of a wrapper. It `exec`s the command, unless a retry or post-processing may be
    /// needed.
    pub fn exec_or_run(mut self, config: Option<&StageConfig>, notify: Notify) -> Result<u8> {
        let has_more_to_do = !self.optional.is_empty()
            || !self.outputs.is_empty()
            || self.unit.is_some()
            || self.side_reports.is_some()
            || self.bazel_events.is_some();
        match config {
            Some(config) if has_more_to_do => self.run(config, notify),
            _ => {
                log_command(&self.command);
                Err(self.command.exec()).with_context(|| self.cannot_start())
            }
        }
    }

    /// Returns the exit code.
    pub fn run(&mut self, config: &StageConfig, notify: Notify) -> Result<u8> {
        let mut remarks = Vec::new();
        let code = match &self.unit {
            Some(unit) => match unit.compile(&mut self.command, config)? {
                Some(output) => self.forward_output(&output)?,
                None => 0,
            },
            None => self.run_with_retries(&mut remarks)?,
        };
        for path in self.bazel_events.iter().flat_map(|events| bazel_events::outputs(events)) {
            output::log_linked_elsewhere(&path, config)?;
        }
        if code == 0
            && let Some((program, mut retry)) = self.without_allocator.take()
            && let Err(cause) = check_program(&program)
        {
            config.log(&Event::Remark(refusal(&program, &format!("{cause:#}"))))?;
            retry.stdout_to_stderr = self.stdout_to_stderr;
            return retry.run(config, notify);
        }
        if code == 0 {
            remarks.into_iter().try_for_each(|remark| config.log(&Event::Remark(remark)))?;
            // The compiler's output is usable as it is, so a failure here is only a warning.
            if let Some(reports) = &self.side_reports {
                let failure = reports.finish(&self.outputs, config).err();
                failure.iter().for_each(|failure| notify(&format!("{failure:#}")));
                return Ok(code);
            }
            let outputs = self.outputs.iter().enumerate();
            let failures = outputs.filter_map(|(index, it)| {
                output::finish(it, self.compiles.get(index), config).err()
            });
            failures.for_each(|failure| notify(&format!("{failure:#}")));
        }
        Ok(code)
    }

    /// Drops optional arguments until the command succeeds, or fails for another reason. The output
    /// of the failed attempts is discarded, since the build did not ask for those arguments.
    fn run_with_retries(&mut self, remarks: &mut Vec<String>) -> Result<u8> {
        while !self.optional.is_empty() {
            let mut command = process::copy_of(&self.command);
            command.args(self.optional.iter().flat_map(|(_, arguments)| arguments));
            log_command(command.stdin(Stdio::null()));
            let tried = command.output().with_context(|| self.cannot_start())?;
            let errors = String::from_utf8_lossy(&tried.stderr);
            let may_be_cause = |(optional, _): &(Optional, _)| {
                optional.named_in_errors.is_none_or(|it| errors.contains(it))
            };
            match self.optional.iter().position(may_be_cause) {
                Some(index) if !tried.status.success() => {
                    let cause = first_error(&errors).unwrap_or_else(|| tried.status.to_string());
                    remarks.push(format!("{}: {cause}", self.optional.remove(index).0.loss));
                }
                _ => return self.forward_output(&tried),
            }
        }
        if self.stdout_to_stderr {
            self.command.stdout(std::io::stderr());
        }
        log_command(&self.command);
        self.command.status().map(exit_code).with_context(|| self.cannot_start())
    }

    fn forward_output(&self, output: &std::process::Output) -> Result<u8> {
        let mut out: Box<dyn Write> = match self.stdout_to_stderr {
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

pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// The first error message among the diagnostics. Under Cargo, each line that rustc prints is JSON.
fn first_error(errors: &str) -> Option<String> {
    const SIGNS: [&str; 3] = ["error", "undefined reference", " option"];
    let line = errors.lines().find(|line| SIGNS.iter().any(|sign| line.contains(sign)))?;
    let message = serde_json::from_str::<serde_json::Value>(line).ok();
    let message = message.as_ref().and_then(|json| json["message"].as_str()).unwrap_or(line);
    Some(text::last_lines(message.as_bytes(), 1).trim().to_owned())
}
