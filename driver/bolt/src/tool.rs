//! Runs `llvm-bolt`, adapting the options to the installed version.

use crate::layout::{self, Layout};
use crate::linked::{Linkage, Linked};
use crate::{program_headers, static_executables};
use anyhow::{Context, Result, bail, ensure};
use pgokit_objfile::names::program_name;
use pgokit_system::process::{self, joined};
use pgokit_system::{files, response};
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// Identical code folding is left out, since it would make distinct functions' addresses compare
/// equal.
const LAYOUT: [&str; 5] = [
    "-reorder-blocks=ext-tsp",
    "-split-functions",
    "-split-all-cold",
    "-split-eh",
    "-no-huge-pages",
];

pub struct Bolt {
    program: PathBuf,
}

impl Bolt {
    pub fn find() -> Option<Self> {
        // BOLT looks for its runtime library relative to the path that it is started by.
        Some(Self { program: files::which_newest("llvm-bolt")?.canonicalize().ok()? })
    }

    /// Replaces the file with an instrumented one, whose processes write their counts below
    /// `folder` when they exit.
    pub fn instrument(&self, linked: &Linked, folder: &Path) -> Result<()> {
        let counts = layout::prepare(folder, &program_name(&linked.path), &linked.code)?;
        let mut input = linked.bytes.clone();
        let mut options = vec!["-instrument".into(), joined("-instrumentation-file=", &counts)];
        options.push(match linked.linkage {
            Linkage::Static => {
                format!("-instrumentation-sleep-time={}", static_executables::SLEEP_TIME).into()
            }
            _ => "-instrumentation-file-append-pid".into(),
        });
        if linked.linkage == Linkage::StaticPie {
            static_executables::hide_fini(&mut input)?;
            let hook = "runtime-lib-init-hook";
            options.extend(self.has_option(hook)?.then(|| format!("-{hook}=init_array").into()));
        }
        let scratch = Scratch::with(&input)?;
        scratch.run(&mut Command::new(&self.program), options)?;
        let mut output = files::read(&scratch.output())?;
        if linked.linkage == Linkage::Static {
            static_executables::write_at_exit(&mut output, &counts)?;
        }
        program_headers::move_to_front(&mut output, true)?;
        files::replace_content(&linked.path, &output)
    }

    /// Replaces the file with an optimized one. If its code has changed since it was profiled,
    /// returns the percentage of the counts that still match.
    pub fn optimize(&self, linked: &Linked, layouts: &[Layout]) -> Result<Option<f64>> {
        let name = program_name(&linked.path);
        let named = layouts.iter().filter(|layout| layout.program == name);
        let layout = named.min_by_key(|it| it.code != linked.code).context("it has no counts")?;
        let scratch = Scratch::with(&linked.bytes)?;
        let counts = scratch.0.path().join("counts.fdata");
        files::write(&counts, layout.counts.as_bytes())?;
        let order = if self.has_option("cdsort")? { "cdsort" } else { "hfsort+" };
        let mut options = vec![joined("-data=", counts), joined("-reorder-functions=", order)];
        options.extend(LAYOUT.map(OsString::from));
        options.extend(linked.has_debug_info.then(|| "-update-debug-sections".into()));
        // BOLT would write the sections uncompressed, but leave them marked as compressed.
        if linked.compression.is_some() {
            process::objcopy(&scratch.input(), ["--decompress-debug-sections".to_owned()])?;
        }
        let printed = scratch.run(Command::new(&self.program).arg0("llvm-bolt"), options)?;
        ensure!(
            !printed.contains("was not retrieved"),
            "it does not find the program's .dwo files"
        );
        let mut output = files::read(&scratch.output())?;
        program_headers::move_to_front(&mut output, false)?;
        if let Some(format) = linked.compression {
            files::write(&scratch.output(), &output)?;
            process::objcopy(&scratch.output(), [format!("--compress-debug-sections={format}")])?;
            output = files::read(&scratch.output())?;
        }
        files::replace_content(&linked.path, &output)?;
        Ok((layout.code != linked.code).then(|| 100.0 - stale_percent(&printed).unwrap_or(0.0)))
    }

    fn has_option(&self, option: &str) -> Result<bool> {
        let help = process::run(Command::new(&self.program).arg("--help-hidden"))?.stdout;
        Ok(memchr::memmem::find(&help, option.as_bytes()).is_some())
    }
}

fn stale_percent(printed: &str) -> Option<f64> {
    let (before, _) = printed.split_once("%) belong to functions with invalid")?;
    before.rsplit_once('(')?.1.parse().ok()
}

/// A temporary folder in which BOLT works on a copy, so that it finds no `.dwp` of an earlier
/// build.
struct Scratch(TempDir);

impl Scratch {
    fn with(input: &[u8]) -> Result<Self> {
        let scratch = Self(files::temp_dir()?);
        files::write_with_mode(&scratch.input(), input, 0o700).map(|()| scratch)
    }

    fn input(&self) -> PathBuf {
        self.0.path().join("input")
    }

    fn output(&self) -> PathBuf {
        self.0.path().join("output")
    }

    /// Returns BOLT's standard output and standard error.
    fn run(&self, bolt: &mut Command, mut options: Vec<OsString>) -> Result<String> {
        options.extend([self.input().into(), "-o".into(), self.output().into()]);
        let file = self.0.path().join("options");
        files::write(&file, &response::quote_for_gnu(&options))?;
        // BOLT records its command line in the output, which must not depend on any path.
        process::log_command(bolt.arg("@/dev/stdin").stdin(File::open(file)?));
        let outcome = bolt.output().context("it does not start")?;
        let printed =
            String::from_utf8_lossy(&[outcome.stdout, outcome.stderr].concat()).into_owned();
        if !outcome.status.success() {
            let error = printed.lines().rfind(|line| line.to_lowercase().contains("error"));
            bail!("it fails on that file ({}): {}", outcome.status, error.unwrap_or("no message"));
        }
        Ok(printed)
    }
}
