//! The interface that every subcommand implements.

use clap::Arg;
use pgokit_profdata::Result;
use std::path::Path;

/// The headings of `--help`. They also say when an option has an effect.
pub(super) const INSTR: &str = "Instrumentation profiles";
pub(super) const SAMPLE: &str = "Sample profiles";

pub(super) trait Subcommand {
    fn output(&self) -> &Path;

    /// The files that it reads, and that the output must not replace.
    fn protected(&self) -> Vec<&Path>;

    /// If the other options make `option` ineffective, returns the words that complete "has no
    /// effect ...".
    fn why_ignored(&self, _option: &Arg) -> Option<&'static str> {
        None
    }

    fn run(&self) -> Result<()>;
}

/// The reason for ignoring an option that applies only to the other kind of profile.
pub(super) fn for_other_kind(option: &Arg, is_sample: bool) -> Option<&'static str> {
    match option.get_help_heading()? {
        INSTR if is_sample => Some("on sample profiles"),
        SAMPLE if !is_sample => Some("without --sample"),
        _ => None,
    }
}
