//! `pgokit stage` and `pgokit summary`, for builds that pgokit does not run.

use super::values;
use super::wrapped::Applying;
use crate::console;
use crate::embedded::cache;
use anyhow::{Context, Result};
use pgokit_plan::Passes;
use pgokit_protocol::settings::Counters;
use pgokit_toolchain::{InputProfile, InstrumentMode, Languages, Mode, Toolchain, stage};
use std::path::PathBuf;

/// Nothing is built here, so `--min-applied` belongs to `pgokit summary`.
fn adapt(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "min_applied" => argument.hide(true).conflicts_with("out"),
        "exact" | "partial" | "no_explain" | "tuning" | "allocator" | "cpu_clones" => {
            argument.requires("profile")
        }
        _ => argument,
    }
}

#[derive(clap::Args)]
#[command(mut_args(adapt))]
pub struct Options {
    /// The folder in which to make the stage, which is named after its content
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The profile to apply [default: none, and the stage instruments]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["raw_dir", "counters"])]
    profile: Option<PathBuf>,
    /// Where instrumented programs write their raw profiles [default: the folder they start in]
    #[arg(long, value_name = "DIR")]
    raw_dir: Option<PathBuf>,
    /// How their threads update counters
    #[arg(long, value_parser = values::counters(), default_value = "per-thread")]
    counters: Counters,
    /// Whose passes to use [default: auto, which is ours wherever they work]
    #[arg(long, value_parser = values::passes())]
    passes: Option<Passes>,
    #[command(flatten)]
    applying: Applying,
}

impl Options {
    pub fn run(&self) -> Result<()> {
        let Some(path) = &self.profile else {
            let (raw_dir, counters) = (self.raw_dir.as_deref(), self.counters);
            let mode = InstrumentMode { raw_dir, counters, ..<_>::default() };
            return self.write(&Mode::Instrument(mode), None);
        };
        let profile = InputProfile::open(path)?;
        profile.warning.iter().for_each(|warning| console::note(warning));
        let config = self.applying.config(&profile, true)?;
        let recipe = config.recipe_for(&profile, &console::note);
        let mode = config.applying(&profile, &recipe, profile.layouts());
        self.write(&Mode::ProfileUse(mode), config.passes)
    }

    fn write(&self, mode: &Mode, passes: Option<Passes>) -> Result<()> {
        let (cache, passes) = (cache()?, self.passes.or(passes).unwrap_or_default());
        let toolchain = Toolchain::for_build(&cache, Languages::C, passes, &console::note)?;
        let stage = stage::prepare(&cache, mode, toolchain.passes)?;
        toolchain.check_recipe(&stage.recipe)?;
        let clang = toolchain.clang.context("no clang was found; install one, or set CC")?;
        let sealed = pgokit_wrap::seal(&cache, &stage, &clang, &[], &self.out)?;
        console::report(&sealed, self.applying.json)
    }
}

#[derive(clap::Args)]
pub struct Summary {
    /// The profile that the build was to apply
    #[arg(long, value_name = "FILE")]
    profile: PathBuf,
    /// Fail if less than this share of the profile's counts is applied
    #[arg(long, value_name = "PERCENT", value_parser = values::percent)]
    min_applied: Option<f64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The programs and shared libraries, before they are stripped
    #[arg(required = true, value_name = "LINKED")]
    linked: Vec<PathBuf>,
}

impl Summary {
    pub fn run(&self) -> Result<()> {
        let profile = InputProfile::open(&self.profile)?;
        let summary = pgokit_report::linked::summary(&self.linked, profile.records(), |module| {
            profile.was_applied_in(module)
        })?;
        console::report(&summary, self.json)?;
        summary.check(profile.path(), self.min_applied)
    }
}
