//! Keeps the reports of the profile-use pass for targets whose objects do not carry them.
//!
//! No kind of section is linked and can later be stripped in all of COFF, Mach-O and WebAssembly, and
//! the linker script of firmware may refuse any that it does not know. So for these targets the
//! compiler's output is left as it is, and its reports are kept in the stage's folder under its
//! digest. They are found there again when the object comes from a compiler cache, or from an earlier
//! build into a new link.

use crate::config::StageConfig;
use anyhow::{Context, Result};
use pgokit_cmdline::RustcCall;
use pgokit_objfile::archive;
use pgokit_plan::{Output, OutputKind};
use pgokit_protocol::build_log::{self, Event};
use pgokit_system::files;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempPath;

pub struct SideReports {
    /// The pass writes here instead of to the build's log, which tells this call's reports from those
    /// of parallel calls.
    log: TempPath,
    /// The objects and archives that the call may link.
    inputs: Vec<PathBuf>,
}

impl SideReports {
    pub fn collect_from(command: &mut Command, inputs: Vec<PathBuf>) -> Result<Self> {
        let log = tempfile::NamedTempFile::new().context("cannot create a temporary file")?;
        command.env(build_log::VARIABLE, log.path());
        Ok(Self { log: log.into_temp_path(), inputs })
    }

    /// Logs the reports of a call that has succeeded, and stores them for its outputs.
    pub fn finish(&self, outputs: &[Output], config: &StageConfig) -> Result<()> {
        let mut fresh = Vec::new();
        for event in build_log::read(&self.log) {
            config.log(&event)?;
            if let Event::Applied(report) = event {
                fresh.extend(report);
            }
        }
        // A sealed stage may be read-only, and nobody reads its calls' logs.
        if config.prepared.is_some() {
            return Ok(());
        }
        let store = config.stage.folder.join("reports");
        let place = |bytes: &[u8]| store.join(files::digest([bytes]));
        // An archive is stored whole if rustc made it, and by its members otherwise.
        let stored = |path: &Path| {
            let file = std::fs::read(path).unwrap_or_default();
            std::fs::read(place(&file)).unwrap_or_else(|_| {
                let members = archive::members(&file).into_iter().filter(|it| it.name.is_some());
                members.flat_map(|it| std::fs::read(place(it.bytes))).flatten().collect()
            })
        };
        for Output { path, kind, expects_mark } in outputs.iter().filter(|it| it.path.is_file()) {
            let mut reports = fresh.clone();
            if matches!(kind, OutputKind::Linked { .. }) {
                reports.extend(self.inputs.iter().flat_map(|input| stored(input)));
            } else if fresh.is_empty() {
                reports = stored(path);
            } else {
                files::write_once(&place(&files::read(path)?), &fresh)?;
            }
            if *expects_mark {
                let has_mark = !reports.is_empty();
                config.log(&Event::OutputChecked { output: path.clone(), has_mark })?;
            }
            config.log(&Event::OutputReports { output: path.clone(), reports })?;
        }
        Ok(())
    }
}

/// The libraries that a rustc call may link. Its arguments name only the direct dependencies, and the
/// others lie beside those.
pub fn libraries_of(call: &RustcCall) -> Vec<PathBuf> {
    if !call.links() {
        return Vec::new();
    }
    let is_rlib = |path: &Path| path.extension().is_some_and(|end| end == "rlib");
    let direct = call.dependencies().filter(|path| is_rlib(path));
    let folders = BTreeSet::from_iter(direct.flat_map(Path::parent));
    let beside = folders.into_iter().flat_map(|it| files::entries(&Path::new(".").join(it)));
    beside.filter(|path| is_rlib(path)).collect()
}
