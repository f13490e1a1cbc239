//! `pgokit instrument` and `pgokit profile-use`.

use super::values;
use crate::{console, kit};
use anyhow::{Result, bail};
use pgokit_protocol::settings::Counters;
use pgokit_toolchain::opt::Opt;
use pgokit_toolchain::profile::Profile;
use pgokit_toolchain::summary::{self, Summary};
use pgokit_toolchain::{
    BuildRecord, Languages, Mode, Passes, Session, Stage, Toolchain, Tuning, wrap,
};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Instrument {
    /// Where the program writes its raw profiles [default: the folder it starts in]
    #[arg(long, value_name = "DIR")]
    raw_dir: Option<PathBuf>,
    /// How threads update counters
    #[arg(long, value_parser = values::counters(), default_value = "per-thread")]
    counters: Counters,
    #[command(flatten)]
    pub subject: Subject,
}

#[derive(clap::Args)]
pub struct ProfileUse {
    /// An indexed profile
    #[arg(long, value_name = "FILE")]
    profile: PathBuf,
    #[command(flatten)]
    applying: Applying,
    #[command(flatten)]
    pub subject: Subject,
}

#[derive(clap::Args)]
pub struct Applying {
    /// Fail if less than this share of the profile's counts is applied
    #[arg(long, value_name = "PERCENT", value_parser = values::percent)]
    pub min_applied: Option<f64>,
    /// Use only counts of functions that have not moved or changed since training
    #[arg(long)]
    pub exact: bool,
    /// Optimize functions that training never reached as if there were no profile, not for size
    #[arg(long)]
    pub partial: bool,
    /// Leave out what `pgokit explain` needs
    #[arg(long)]
    pub no_explain: bool,
    /// Options to build with, as --tune finds them
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::tuning())]
    pub tuning: Option<Vec<Tuning>>,
    /// Print the result as JSON, and nothing else on standard output
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Subject {
    /// Whose passes to use; auto is ours wherever they work
    #[arg(long, value_parser = values::passes(), default_value = "auto")]
    passes: Passes,
    /// A .ll or .bc file to run just this pass on
    #[arg(value_name = "IN", requires = "output", conflicts_with = "command")]
    pub input: Option<PathBuf>,
    /// Where that file's result goes: bitcode if it ends in .bc, or else text
    #[arg(short, long, value_name = "OUT", requires = "input")]
    output: Option<PathBuf>,
    /// A compiler call or a build
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

enum Done {
    File(Vec<pgokit_protocol::applied::ModuleReport>),
    Build(Box<BuildRecord>),
    /// The command failed, or made no code.
    Status(ExitCode),
}

impl Subject {
    fn run(&self, mode: &Mode, keeps_stdout: bool) -> Result<Done> {
        let kit = kit()?;
        if let (Some(input), Some(output)) = (&self.input, &self.output) {
            let opt = Opt::for_file(&kit, input)?;
            return opt
                .transform(&Stage::prepare(&kit, mode, Passes::Own)?, input, output)
                .map(Done::File);
        }
        let Some((program, arguments)) = self.command.split_first() else {
            bail!(
                "there is nothing to do; put a compiler call or a build after `--`, or name an IR file and -o"
            );
        };
        let compiler = wrap::compiler_called(program, arguments);
        let toolchain = match compiler {
            Some(compiler) => Toolchain::for_call(&kit, compiler, self.passes, &console::note)?,
            None => {
                let words = self
                    .command
                    .iter()
                    .filter_map(|word| word.to_str())
                    .flat_map(str::split_whitespace);
                Toolchain::for_build(
                    &kit,
                    Languages::of_command(words),
                    self.passes,
                    &console::note,
                )?
            }
        };
        let session =
            Session::start(&kit, &toolchain, &Stage::prepare(&kit, mode, toolchain.passes)?)?;
        let mut command = session.command(program, arguments)?;
        if !keeps_stdout {
            command.stdout(std::io::stderr());
        }
        let code = wrap::run(&mut command, &console::note)?;
        let record = session.finish()?;
        record.remarks.iter().for_each(|remark| console::note(remark));
        let made_code = record.compiled > 0 || !record.linked.is_empty() || record.is_cross_build();
        if code != 0 || record.only_configured() || compiler.is_some() && !made_code {
            return Ok(Done::Status(ExitCode::from(code)));
        }
        if compiler.is_none() {
            record.check_took_effect()?;
        }
        Ok(Done::Build(Box::new(record)))
    }
}

impl Instrument {
    pub fn run(&self) -> Result<ExitCode> {
        match self.subject.run(
            &Mode::Instrument { raw_dir: self.raw_dir.as_deref(), counters: self.counters },
            true,
        )? {
            Done::Status(status) => Ok(status),
            Done::File(_) | Done::Build(_) => Ok(ExitCode::SUCCESS),
        }
    }
}

impl ProfileUse {
    pub fn run(&self) -> Result<ExitCode> {
        let Applying { min_applied, exact, partial, no_explain, ref tuning, json } = self.applying;
        let profile = Profile::open(&self.profile)?;
        profile.warning.iter().for_each(|warning| console::note(warning));
        let mode = Mode::ProfileUse {
            profile: &profile,
            exact,
            partial,
            explain: !no_explain,
            tuning: tuning.as_deref().unwrap_or_default(),
        };
        let summary = match self.subject.run(&mode, !json)? {
            Done::Status(status) => return Ok(status),
            Done::File(reports) => Some(Summary::new(&profile, &reports, false)),
            Done::Build(record) => record.summary(&profile),
        };
        match &summary {
            _ if json => console::print_json(&summary)?,
            Some(summary) => console::note(&summary.to_string()),
            None => {}
        }
        summary::check(summary.as_ref(), &profile, min_applied).map(|()| ExitCode::SUCCESS)
    }
}
