//! `pgokit explain`.

use crate::console;
use anyhow::{Result, ensure};
use pgokit_explain::{Report, Subject};
use pgokit_protocol::applied::ModuleReport;
use pgokit_protocol::section;
use pgokit_report::summary::Summary;
use pgokit_system::files;
use pgokit_toolchain::opt::{self, Opt};
use pgokit_toolchain::{InputProfile, llvm};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Options {
    /// A program or library that profile-use or optimize built, or an annotated .ll or .bc file
    program: PathBuf,
    /// The profile that it was built with
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Show this function's branches and blocks
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Show the branches and blocks that differ from another build's
    #[arg(long, value_name = "OTHER_PROGRAM")]
    against: Option<PathBuf>,
    /// Write a self-contained HTML page
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Write the graphs for Graphviz, by default to standard output
    #[arg(long, value_name = "OUT", num_args = 0..=1, default_missing_value = "-")]
    dot: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Reads a program or an IR file. For a program, also returns its bytes.
fn load(path: &Path) -> Result<(Subject, Option<Vec<u8>>)> {
    let (mut subject, program) = read(path)?;
    subject.complete_names(|| {
        llvm::TESTED_VERSIONS.rev().find_map(|major| llvm::tool("llvm-cxxfilt", major).ok())
    });
    Ok((subject, program))
}

fn read(path: &Path) -> Result<(Subject, Option<Vec<u8>>)> {
    let bytes = files::read(path)?;
    if opt::is_ir(path, &bytes) {
        let modules = Opt::for_file(&crate::embedded::cache()?, path)?.explain_data(path)?;
        return Ok((Subject::of_ir(path, modules), None));
    }
    let subject = Subject::of_program(path, &bytes)?;
    subject.remarks.iter().for_each(|remark| console::note(remark));
    Ok((subject, Some(bytes)))
}

impl Options {
    pub fn run(&self) -> Result<()> {
        let profile = self.profile.as_deref().map(InputProfile::open).transpose()?;
        let (subject, program) = load(&self.program)?;
        let mut applied = None;
        if let Some((profile, program)) = profile.zip(program) {
            let (path, profile_path) = (self.program.display(), profile.path().display());
            let modules: Vec<ModuleReport> = section::read(&program)?;
            let same_summary =
                Vec::from_iter(modules.iter().filter(|module| module.profile_id == profile.id()));
            ensure!(
                !same_summary.is_empty()
                    && same_summary.into_iter().all(|module| profile.was_applied_in(module)),
                "{path} was built from another profile than {profile_path}; name that one, or build again"
            );
            let summary = Summary::new(profile.records(), &modules, true);
            applied = Some(summary.applied_percent);
        }
        let other = self.against.as_deref().map(load).transpose()?;
        let other = other.as_ref().map(|(other, _)| other);
        let report = Report::new(&subject, self.function.as_deref(), other, applied)?;
        let to_html: fn(&Report) -> String = Report::to_html;
        for (path, render) in [(&self.html, to_html), (&self.dot, Report::to_dot)] {
            let Some(path) = path else { continue };
            files::write_output(path, render(&report).as_bytes())?;
            if path != Path::new("-") {
                console::note(&format!("wrote {}", path.display()));
            }
        }
        let prints = self.json || self.html.is_none() && self.dot.is_none();
        if prints { console::report(&report, self.json) } else { Ok(()) }
    }
}
