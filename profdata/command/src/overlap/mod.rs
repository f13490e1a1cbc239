//! `profdata overlap`, whose text is the same as LLVM 22's.

mod instr;
mod options;
mod sample;

use std::path::Path;

use super::subcommand::{Subcommand, for_other_kind};
pub(super) use options::Options;
use pgokit_profdata::error::Result;

impl Subcommand for Options {
    fn output(&self) -> &Path {
        &self.output
    }

    fn protected(&self) -> Vec<&Path> {
        vec![&self.base, &self.test]
    }

    fn why_idle(&self, option: &clap::Arg) -> Option<&'static str> {
        for_other_kind(option, self.kind.sample)
    }

    fn run(&self) -> Result<()> {
        if self.kind.sample { sample::compare(self) } else { self.compare_counts() }
    }
}
