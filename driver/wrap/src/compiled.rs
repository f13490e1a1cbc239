//! All that the compile of one source leaves behind, as a cache stores it and a worker returns it.

use crate::config::StageConfig;
use anyhow::{Context, Result};
use pgokit_protocol::applied::ModuleReport;
use pgokit_protocol::build_log::{self, Event};
use pgokit_protocol::section;
use pgokit_system::{files, process};
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output};

#[derive(Serialize, Deserialize)]
pub struct Compiled {
    #[serde(with = "serde_bytes")]
    pub object: Vec<u8>,
    pub diagnostics: Vec<u8>,
    /// What the plugin logged.
    events: Vec<Event>,
}

impl Compiled {
    /// Runs a command that writes `object`. If it fails, the result is what it printed.
    pub fn by(command: &mut Command, object: &Path) -> Result<Result<Self, Output>> {
        let log = tempfile::NamedTempFile::new().context("cannot create a temporary file")?;
        process::log_command(command.env(build_log::VARIABLE, log.path()));
        let output = command.output().context("cannot start the compiler")?;
        if !output.status.success() || !output.stdout.is_empty() || !object.is_file() {
            return Ok(Err(output));
        }
        let events = build_log::read(log.path());
        Ok(Ok(Self { object: files::read(object)?, diagnostics: output.stderr, events }))
    }

    /// What the profile-use pass has reported, if it ran.
    pub fn applied(&self) -> Option<ModuleReport> {
        self.events.iter().find_map(|event| match event {
            Event::Applied(report) => section::decode(report).ok()?.pop(),
            _ => None,
        })
    }

    /// Prints and logs what the compiler did.
    pub fn report(&self, config: &StageConfig) -> Result<()> {
        std::io::stderr().write_all(&self.diagnostics)?;
        self.events.iter().try_for_each(|event| config.log(event))
    }
}
