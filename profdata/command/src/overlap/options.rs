//! The options of `profdata overlap`.

use crate::kinds::KindOptions;
use crate::subcommand::{INSTR, SAMPLE};
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The profile to compare with
    pub base: PathBuf,
    /// The profile to compare
    pub test: PathBuf,
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    pub output: PathBuf,
    /// Also compare, one by one, the functions whose names contain this
    #[arg(long, value_name = "TEXT")]
    pub function: Option<OsString>,
    /// Also compare the functions whose largest count is at least this
    #[arg(long, value_name = "N", default_value_t = u64::MAX, hide_default_value = true)]
    pub value_cutoff: u64,
    /// Compare the context-sensitive counts
    #[arg(long, help_heading = INSTR)]
    pub cs: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Demangle C++ and Rust names
    #[arg(long)]
    pub demangle: bool,
    /// Also compare the functions whose similarity, in millionths, is below this
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = SAMPLE)]
    pub similarity_cutoff: u64,
    #[command(flatten)]
    pub kind: KindOptions,
}
