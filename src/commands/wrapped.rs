//! `pgokit instrument` and `pgokit profile-use`.

use super::values;
use crate::console;
use crate::embedded::cache;
use anyhow::{Context, Result, bail, ensure};
use pgokit_optimize::config::Config;
use pgokit_plan::Passes;
use pgokit_protocol::settings::Counters;
use pgokit_report::{BuildReport, export, summary};
use pgokit_toolchain::opt::Opt;
use pgokit_toolchain::{InputProfile, InstrumentMode, Languages, Mode, Toolchain, stage};
use pgokit_transforms::recipe::{Allocator, Recipe};
use pgokit_transforms::{Selection, Transform};
use pgokit_wrap::WrappedBuild;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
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
    /// Also write a profile with this build's own names, hashes and counters, which clang's
    /// -fprofile-use and rustc's -Cprofile-use apply without pgokit
    #[arg(long, value_name = "OUT")]
    export: Option<PathBuf>,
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
    /// Use only the counts of functions that have not moved or changed since training
    #[arg(long)]
    exact: bool,
    /// Treat functions that training never reached as having no profile, even under `cold-for-size`
    #[arg(long)]
    partial: bool,
    /// Leave out what `pgokit explain` needs
    #[arg(long)]
    no_explain: bool,
    /// The transforms to run besides applying the profile [default: specialize,fast-paths,inline-std,
    /// and lto too for `optimize` or with a pgokit.toml]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::tuning())]
    tuning: Option<Vec<Option<Transform>>>,
    /// Link this allocator into programs; `system` keeps --tune from trying mimalloc
    #[arg(long, value_parser = values::named::<Allocator>(["mimalloc", "system"]))]
    allocator: Option<Allocator>,
    /// Function multiversioning: add AVX2 versions of hot functions, used where the CPU has AVX2
    #[arg(long)]
    cpu_clones: bool,
    /// Print the result as JSON, and nothing else on standard output
    #[arg(long)]
    pub json: bool,
}

impl Applying {
    /// The settings of `pgokit.toml`, overridden by these flags.
    pub fn over(&self, file: Config) -> Config {
        let tuning = self.tuning.as_ref().map(|named| named.iter().flatten().copied().collect());
        Config {
            min_applied: self.min_applied.or(file.min_applied),
            exact: self.exact.then_some(true).or(file.exact),
            partial: self.partial.then_some(true).or(file.partial),
            explain: self.no_explain.then_some(false).or(file.explain),
            tuning: tuning.or(file.tuning),
            allocator: self.allocator.or(file.allocator),
            allocator_is_tuned: file.allocator_is_tuned && self.allocator.is_none(),
            cpu_clones: self.cpu_clones.then_some(true).or(file.cpu_clones),
            ..file
        }
    }

    /// The settings to build with. In a project with a `pgokit.toml`, they are the same as those of
    /// `pgokit optimize --profile`.
    pub fn config(&self, profile: &InputProfile, is_in_project: bool) -> Result<Config> {
        let flags = self.over(Config::default());
        let mut transforms = flags.tuning.iter().flatten();
        if let Some(transform) = transforms.find(|&&it| profile.lacks_counts_for(it)) {
            let (path, name) = (profile.path().display(), transform.name());
            bail!(
                "{path} has no counts for {name}; make it with `pgokit optimize --tuning {name}`"
            );
        }
        let file = if is_in_project { Config::load_if_there()? } else { None };
        Ok(match file {
            Some(file) => self.over(file).completed_by(profile),
            None => Config {
                tuning: flags.tuning.or(Some(Recipe::selected(&[Selection::Default]).tuning())),
                ..flags
            },
        })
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
    Build(Box<BuildReport>),
    /// The command failed, or made no code.
    Status(ExitCode),
}

impl Subject {
    fn run(&self, mode: &Mode, passes: Option<Passes>, keeps_stdout: bool) -> Result<Done> {
        let (cache, passes) = (cache()?, self.passes.or(passes).unwrap_or_default());
        if let (Some(input), Some(output)) = (&self.input, &self.output) {
            let opt = Opt::for_file(&cache, input)?;
            let log = tempfile::NamedTempFile::new().context("cannot create a temporary file")?;
            opt.transform(&stage::prepare(&cache, mode, Passes::Own)?, input, output, log.path())?;
            return Ok(Done::Build(BuildReport::of_log(log.path()).into()));
        }
        let Some((program, arguments)) = self.command.split_first() else {
            bail!(
                "there is nothing to do; put a compiler call or a build after `--`, or name an IR file and -o"
            );
        };
        let compiler = pgokit_wrap::compiler_called(program, arguments);
        let toolchain = match compiler {
            Some(compiler) => Toolchain::for_call(&cache, compiler, passes, &console::note)?,
            None => {
                let arguments = self.command.iter().filter_map(|word| word.to_str());
                let words = arguments.flat_map(str::split_whitespace);
                Toolchain::for_build(&cache, Languages::of_command(words), passes, &console::note)?
            }
        };
        let stage = stage::prepare(&cache, mode, toolchain.passes)?;
        toolchain.check_recipe(&stage.recipe)?;
        let wrapped = WrappedBuild::start(&cache, &toolchain, &stage)?;
        let code = wrapped.run(program, arguments, keeps_stdout, &console::note)?;
        let report = wrapped.finish()?;
        report.remarks.iter().for_each(|remark| console::note(remark));
        let made_code = report.compiled > 0 || !report.linked.is_empty() || report.is_cross_build();
        if code != 0 || report.only_configured() || compiler.is_some() && !made_code {
            return Ok(Done::Status(ExitCode::from(code)));
        }
        if compiler.is_none() {
            report.check_took_effect(&stage)?;
        }
        Ok(Done::Build(Box::new(report)))
    }
}

impl Instrument {
    pub fn run(&self) -> Result<ExitCode> {
        let (raw_dir, counters) = (self.raw_dir.as_deref(), self.counters);
        let mode = Mode::Instrument(InstrumentMode { raw_dir, counters, ..<_>::default() });
        match self.subject.run(&mode, None, true)? {
            Done::Status(status) => Ok(status),
            Done::Build(_) => Ok(ExitCode::SUCCESS),
        }
    }
}

impl ProfileUse {
    pub fn run(&self) -> Result<ExitCode> {
        let profile = InputProfile::open(&self.profile)?;
        profile.warning.iter().for_each(|warning| console::note(warning));
        let config = self.applying.config(&profile, self.subject.input.is_none())?;
        let json = self.applying.json;
        let recipe = config.recipe_for(&profile, &console::note);
        let mut mode = config.applying(&profile, &recipe, profile.layouts());
        if let Some(path) = &self.export {
            self.check_export(path)?;
            // LLVM's pass names a static function by its source path as the compiler was given it.
            (mode.exports, mode.relative_names) = (true, false);
        }
        let report = match self.subject.run(&Mode::ProfileUse(mode), config.passes, !json)? {
            Done::Status(status) if self.export.is_some() && status == ExitCode::SUCCESS => {
                bail!("the command compiled no code, so there is nothing to export; name the build")
            }
            Done::Status(status) => return Ok(status),
            Done::Build(report) => report,
        };
        let summary = report.summary(profile.records());
        match &summary {
            _ if json => console::print_json(&summary)?,
            Some(summary) => console::note(&summary.to_string()),
            None => {}
        }
        summary::check(summary.as_ref(), profile.path(), config.min_applied)?;
        if let Some(path) = &self.export {
            export::write(&report.modules, profile.path(), path)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Fails before the build, if the export could not or should not be written after it.
    fn check_export(&self, path: &Path) -> Result<()> {
        let shown = path.display();
        ensure!(
            path.canonicalize().ok() != self.profile.canonicalize().ok(),
            "{shown} is also the --profile, whose shapes an export would destroy; name another file"
        );
        let folder = std::path::absolute(path)?.parent().map(Path::to_owned);
        ensure!(
            !path.is_dir() && folder.is_some_and(|folder| folder.is_dir()),
            "{shown} cannot be written; give --export a file in a folder that exists"
        );
        Ok(())
    }
}
