//! `pgokit record`.

use super::values;
use crate::console;
use anyhow::{Context, Result};
use pgokit_record::DEFAULT_RATE;
use pgokit_recording::{Recording, convert};
use pgokit_system::files;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

/// The program needs line tables: build it with `-g -fdebug-info-for-profiling`, or with `debug = 1`
/// in Cargo.
#[derive(clap::Args)]
pub struct Options {
    /// The sample profile to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Sample this running process and its children, and not a command
    #[arg(short, long, value_parser = clap::value_parser!(i32).range(1..), conflicts_with = "command")]
    pid: Option<i32>,
    /// Stop sampling after this time, such as 30s or 5m; the program runs on [default: until it ends,
    /// or Ctrl-C]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    duration: Option<Duration>,
    /// Samples per second of CPU time
    #[arg(long, value_name = "HZ", default_value_t = DEFAULT_RATE)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=50_000))]
    rate: u32,
    /// A folder in which to find debug files, as .build-id/AB/CDEF.debug; may be repeated
    #[arg(long, value_name = "FOLDER")]
    debug_file_directory: Vec<PathBuf>,
    /// The command to run
    #[arg(trailing_var_arg = true, required_unless_present = "pid")]
    command: Vec<OsString>,
}

impl Options {
    pub fn run(&self) -> Result<ExitCode> {
        // A long recording should not be lost to a wrong path.
        files::temp_file_beside(&self.output, 0o600)
            .with_context(|| format!("cannot write {}", self.output.display()))?;
        if let Some(pid) = self.pid {
            self.save(&pgokit_record::of_process(pid, self.rate, self.duration)?)?;
            return Ok(ExitCode::SUCCESS);
        }
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        let (status, saved) =
            pgokit_record::of_command(&mut command, self.rate, self.duration, |it| self.save(&it))?;
        match saved {
            Err(error) if !status.success() => console::note(&format!("{error:#}")),
            saved => saved?,
        }
        Ok(pgokit_wrap::exit_code(status).into())
    }

    fn save(&self, recording: &Recording) -> Result<()> {
        let converted = convert(recording, &self.debug_file_directory)?;
        converted.warnings.iter().for_each(|warning| console::note(&format!("warning: {warning}")));
        files::write_output(&self.output, &converted.file)?;
        let (all, usable) = (converted.samples, converted.usable_samples);
        console::note(&format!(
            "wrote {} from {all} samples, {usable} of them in code with line tables",
            self.output.display()
        ));
        Ok(())
    }
}
