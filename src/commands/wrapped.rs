//! `pgokit instrument` and `pgokit profile-use`.

use super::values;
use crate::console;
use crate::embedded::kit;
use anyhow::{Result, bail, ensure};
use pgokit_optimize::config::Config;
use pgokit_protocol::settings::Counters;
use pgokit_toolchain::opt::Opt;
use pgokit_toolchain::profile::Profile;
use pgokit_toolchain::summary::{self, Summary};
use pgokit_toolchain::{
    Allocator, BuildRecord, Counting, Languages, Mode, Passes, Session, Stage, Toolchain, Tuning,
    wrap,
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
    min_applied: Option<f64>,
    /// Use only counts of functions that have not moved or changed since training
    #[arg(long)]
    exact: bool,
    /// Optimize functions that training never reached as if there were no profile, not for size
    #[arg(long)]
    partial: bool,
    /// Leave out what `pgokit explain` needs
    #[arg(long)]
    no_explain: bool,
    /// What to do besides applying the profile [default: specialize,fast-paths, and lto too for `optimize` or with a pgokit.toml]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::tuning())]
    tuning: Option<Vec<Option<Tuning>>>,
    /// Link programs with this allocator, which they then need wherever they run
    #[arg(long, value_parser = values::named::<Allocator>(["mimalloc"]))]
    allocator: Option<Allocator>,
    /// Add copies of hot functions for CPUs with AVX2, chosen when the program is loaded
    #[arg(long)]
    cpu_clones: bool,
    /// Print the result as JSON, and nothing else on standard output
    #[arg(long)]
    pub json: bool,
}

impl Applying {
    /// The file's settings, with these flags over them.
    pub fn over(&self, file: Config) -> Config {
        let tuning = self.tuning.as_ref().map(|named| named.iter().flatten().copied().collect());
        Config {
            min_applied: self.min_applied.or(file.min_applied),
            exact: self.exact.then_some(true).or(file.exact),
            partial: self.partial.then_some(true).or(file.partial),
            explain: self.no_explain.then_some(false).or(file.explain),
            tuning: tuning.or(file.tuning),
            allocator: self.allocator.or(file.allocator),
            cpu_clones: self.cpu_clones.then_some(true).or(file.cpu_clones),
            ..file
        }
    }
}

#[derive(clap::Args)]
pub struct Subject {
    /// Whose passes to use [default: auto, which is ours wherever they work]
    #[arg(long, value_parser = values::passes())]
    passes: Option<Passes>,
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
    fn run(&self, mode: &Mode, passes: Option<Passes>, keeps_stdout: bool) -> Result<Done> {
        let (kit, passes) = (kit()?, self.passes.or(passes).unwrap_or_default());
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
            Some(compiler) => Toolchain::for_call(&kit, compiler, passes, &console::note)?,
            None => {
                let words = self
                    .command
                    .iter()
                    .filter_map(|word| word.to_str())
                    .flat_map(str::split_whitespace);
                Toolchain::for_build(&kit, Languages::of_command(words), passes, &console::note)?
            }
        };
        let stage = Stage::prepare(&kit, mode, toolchain.passes)?;
        toolchain.check_recipe(stage.recipe())?;
        let session = Session::start(&kit, &toolchain, &stage)?;
        let code = session.run(program, arguments, keeps_stdout, &console::note)?;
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
            &Mode::Instrument(Counting {
                raw_dir: self.raw_dir.as_deref(),
                counters: self.counters,
                relative_names: false,
            }),
            None,
            true,
        )? {
            Done::Status(status) => Ok(status),
            Done::File(_) | Done::Build(_) => Ok(ExitCode::SUCCESS),
        }
    }
}

impl ProfileUse {
    pub fn run(&self) -> Result<ExitCode> {
        let profile = Profile::open(&self.profile)?;
        profile.warning.iter().for_each(|warning| console::note(warning));
        let (config, json) = (self.config(&profile)?, self.applying.json);
        let recipe = config.recipe_for(&profile, &console::note);
        let mode = Mode::ProfileUse(config.applying(&profile, &recipe, profile.layouts()));
        let summary = match self.subject.run(&mode, config.passes, !json)? {
            Done::Status(status) => return Ok(status),
            Done::File(reports) => Some(Summary::new(&profile, &reports, false)),
            Done::Build(record) => record.summary(&profile),
        };
        match &summary {
            _ if json => console::print_json(&summary)?,
            Some(summary) => console::note(&summary.to_string()),
            None => {}
        }
        summary::check(summary.as_ref(), &profile, config.min_applied).map(|()| ExitCode::SUCCESS)
    }

    /// In a project with a `pgokit.toml`, those with which `optimize --profile` builds.
    fn config(&self, profile: &Profile) -> Result<Config> {
        let flags = self.applying.over(Config::default());
        for (tuning, is_there) in [
            (Tuning::SecondRound, profile.has_second_round),
            (Tuning::Bolt, !profile.layouts().is_empty()),
        ] {
            let (path, name) = (self.profile.display(), tuning.name());
            ensure!(
                is_there || !flags.tuning.iter().flatten().any(|&asked| asked == tuning),
                "{path} has no counts for {name}; make it with `pgokit optimize --tuning {name}`"
            );
        }
        let file = if self.subject.input.is_some() { None } else { Config::load_if_there()? };
        Ok(match file {
            Some(file) => self.applying.over(file).completed_by(profile),
            None => Config { tuning: flags.tuning.or(Some(Tuning::TRANSFORMS.into())), ..flags },
        })
    }
}
