//! What every subcommand tells before it runs.

use std::path::Path;

use clap::Arg;

use pgokit_profdata::error::Result;

/// The headings of `--help`. They also say when an option has an effect.
pub(super) const INSTR: &str = "Instrumentation profiles";
pub(super) const SAMPLE: &str = "Sample profiles";

pub(super) trait Subcommand {
    fn output(&self) -> &Path;

    /// The files that it reads, and that the output must not replace.
    fn protected(&self) -> Vec<&Path>;

    /// If `option` has no effect beside the others, the end of a sentence that says why.
    fn why_idle(&self, _option: &Arg) -> Option<&'static str> {
        None
    }

    fn run(&self) -> Result<()>;
}

/// For an option that is meant for the other kind of profile.
pub(super) fn for_other_kind(option: &Arg, is_sample: bool) -> Option<&'static str> {
    match option.get_help_heading()? {
        INSTR if is_sample => Some("on sample profiles"),
        SAMPLE if !is_sample => Some("without --sample"),
        _ => None,
    }
}
