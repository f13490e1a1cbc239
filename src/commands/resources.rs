//! `pgokit resources`.

use crate::console;
use anyhow::{Context, Result, bail};
use pgokit_resources::{Report, Training, Unit, amdgpu, read_elf};
use pgokit_system::files;
use pgokit_toolchain::llc::{self, Code};
use pgokit_toolchain::{InputProfile, opt};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// x86-64 or AArch64 programs, libraries and objects, or .ll and .bc files; calls between them
    /// are followed
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also show the totals over only the calls that this profile recorded
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// The target to compile IR for [default: the file's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// The processor to compile IR for [default: the file's, or gfx90a for AMDGPU]
    #[arg(long)]
    cpu: Option<String>,
    /// Show what grew since another build; may be repeated
    #[arg(long, value_name = "OTHER")]
    against: Vec<PathBuf>,
    /// Fail if any function's total stack use is larger than this
    #[arg(long, value_name = "BYTES")]
    max_stack: Option<u64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Options {
    fn load(&self, paths: &[PathBuf]) -> Result<Unit> {
        let read = |path: &PathBuf| {
            let bytes = files::read(path)?;
            let code = if opt::is_ir(path, &bytes) {
                llc::generate(path, self.target.as_deref(), self.cpu.as_deref())?
            } else {
                Code::Elf(bytes)
            };
            match code {
                Code::Elf(elf) => read_elf(&elf),
                Code::AmdgpuAssembly(assembly) => amdgpu::read(&assembly),
            }
            .with_context(|| path.display().to_string())
        };
        Unit::join(paths.iter().map(read).collect::<Result<_>>()?)
    }

    pub fn run(&self) -> Result<()> {
        let profile = self.profile.as_deref().map(InputProfile::open).transpose()?;
        let unit = self.load(&self.files)?;
        // The ranges are addresses, which would be ambiguous among several files.
        let never_run = match &self.files[..] {
            [program] if profile.is_some() => {
                pgokit_explain::never_run_ranges(&files::read(program)?)
            }
            _ => Vec::new(),
        };
        let training = profile.as_ref().map(|it| Training { records: it.records(), never_run });
        let mut report = Report::new(&unit, training.as_ref());
        if !self.against.is_empty() {
            report.against =
                Some(report.growth_over(&Report::new(&self.load(&self.against)?, None)));
        }
        console::report(&report, self.json)?;
        let Some((limit, deepest)) = self.max_stack.zip(report.functions.first()) else {
            return Ok(());
        };
        if deepest.total_stack > limit {
            let name = pgokit_objfile::demangle(deepest.name.as_bytes());
            bail!(
                "{name} needs {} bytes of stack, above --max-stack {limit}; shrink a frame on its chain, or raise the limit",
                deepest.total_stack
            );
        }
        let bounded = report.functions.iter().filter(|usage| !usage.exact).count();
        if bounded > 0 {
            console::note(&format!(
                "no total is above {limit} bytes, but {bounded} of them are only lower bounds"
            ));
        }
        Ok(())
    }
}
