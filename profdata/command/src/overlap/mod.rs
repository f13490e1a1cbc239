//! `profdata overlap`, whose text is the same as LLVM 22's.

mod instr;
mod options;
mod sample;

use super::subcommand::{Subcommand, for_other_kind};
pub(super) use options::Options;
use pgokit_profdata::Result;
use std::path::Path;

impl Subcommand for Options {
    fn output(&self) -> &Path {
        &self.output
    }

    fn protected(&self) -> Vec<&Path> {
        vec![&self.base, &self.test]
    }

    fn why_ignored(&self, option: &clap::Arg) -> Option<&'static str> {
        for_other_kind(option, self.kind.sample)
    }

    fn run(&self) -> Result<()> {
        if self.kind.sample { sample::compare(self) } else { self.compare_counts() }
    }
}
