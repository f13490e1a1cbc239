//! The subcommands.

mod cargo;
mod compare;
mod explain;
mod manual;
mod measuring;
mod optimize;
mod record;
mod resources;
mod stage;
mod values;
mod wrapped;

use crate::console;
use crate::embedded::cache;
use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches, Parser};
use pgokit_objfile::{Arch, Target};
use pgokit_plan::RuntimeFile;
use pgokit_system::{files, text};
use pgokit_toolchain::doctor;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Profile-guided optimization for C, C++ and Rust, interchangeable with LLVM's
#[derive(Parser)]
#[command(name = "pgokit", version)]
enum Command {
    /// Build with instrumentation, train, merge, build with the profile, and measure the gain
    Optimize(optimize::Options),
    /// Run a compiler or a build with instrumentation and the profile runtime added
    Instrument(wrapped::Instrument),
    /// Run a compiler or a build with a profile applied
    ProfileUse(wrapped::ProfileUse),
    /// Sample an ordinary program with the kernel's timer, and write a profile
    Record(record::Options),
    /// Write a folder with compilers that need no environment, for any other build system
    Stage(stage::Options),
    /// Show how much of a profile was applied, from the files that a build linked
    Summary(stage::Summary),
    /// Merge and inspect profiles, with llvm-profdata's flags
    #[command(disable_help_flag = true)]
    Profdata {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Tell whether one command is faster than another
    Compare(compare::Options),
    /// Show what a profile did: counts, edge probabilities and block order
    Explain(explain::Options),
    /// Show stack and register use over the call graph
    Resources(resources::Options),
    /// Show which compilers and linkers were found, how each compiler loads pgokit's passes, and
    /// what is missing
    Doctor {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write a pgokit.toml for the build system in this folder
    Init,
    /// Make later merges leave out what running programs have counted so far
    Reset {
        /// The folder of raw profiles
        dir: PathBuf,
    },
    /// Print the path of the runtime, an object file to put last on a link line
    RuntimePath {
        /// The target of that link [default: this machine]
        #[arg(long, value_name = "TRIPLE")]
        target: Option<String>,
        /// For the link of a shared library
        #[arg(long)]
        shared: bool,
    },
    /// Print completions for a shell
    Completions(manual::Completions),
    /// Write the man pages
    Man {
        /// The folder to write them to
        dir: PathBuf,
    },
    /// What `cargo pgokit` runs
    #[command(hide = true, bin_name = "cargo pgokit")]
    Cargo(cargo::Options),
}

pub fn run() -> Result<ExitCode> {
    let matches = Command::command().get_matches();
    let own = matches.subcommand().map_or(&matches, |(_, own)| own);
    match Command::from_arg_matches(&matches)? {
        Command::Optimize(options) => options.run(options.config(own)?)?,
        Command::Instrument(options) => return options.run(),
        Command::ProfileUse(options) => return options.run(),
        Command::Record(options) => return options.run(),
        Command::Stage(options) => options.run()?,
        Command::Summary(options) => options.run()?,
        Command::Profdata { arguments } => {
            return Ok(pgokit_profdata_command::run("pgokit profdata", arguments).into());
        }
        Command::Compare(options) => options.run()?,
        Command::Explain(options) => options.run()?,
        Command::Resources(options) => options.run()?,
        Command::Doctor { json } => {
            let report = doctor::examine(&cache()?);
            console::report(&report, json)?;
            return Ok(u8::from(!report.ready).into());
        }
        Command::Init => {
            let system = pgokit_optimize::init::write()?;
            console::note(&format!(
                "wrote pgokit.toml for {system}; set `train` in it, then run `pgokit optimize`"
            ));
        }
        Command::Reset { dir } => reset(&dir)?,
        Command::RuntimePath { target, shared } => print_runtime_path(target.as_deref(), shared)?,
        Command::Completions(options) => options.run(Command::command())?,
        Command::Man { dir } => manual::write_pages(Command::command(), &dir)?,
        Command::Cargo(options) => return options.run(own),
    }
    Ok(ExitCode::SUCCESS)
}

fn print_runtime_path(triple: Option<&str>, is_shared: bool) -> Result<()> {
    let triple = triple.unwrap_or(Arch::HOST.triple());
    let runtime = cache()?.runtime_for(&Target::parse(triple)).with_context(|| {
        format!(
            "there is no runtime for {triple}; link the compiler's own, with -fprofile-generate"
        )
    })?;
    let file = if is_shared { RuntimeFile::ForLibraries } else { RuntimeFile::ForPrograms };
    let line = [runtime.file(file)?.as_os_str().as_encoded_bytes(), b"\n"].concat();
    files::write_output(Path::new("-"), &line)
}

fn reset(folder: &Path) -> Result<()> {
    let done = pgokit_profdata::reset(folder)?;
    if let Some(first) = done.passed_over.first() {
        let count = text::counted(done.passed_over.len(), "file");
        console::note(&format!(
            "{count} from another runtime, such as {}, kept all counts; delete such files instead",
            first.display()
        ));
    }
    let count = text::counted(done.files.len(), "raw file");
    console::note(&format!("merges will leave out the counts so far of {count}"));
    Ok(())
}
