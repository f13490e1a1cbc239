//! `profdata show`, whose text is the same as LLVM 22's.

mod debug_info;
mod json;
mod options;
mod sample;
mod sample_json;
mod summary;
mod text;
mod view;

use super::messages::{usage_error, warn, warn_of};
use super::subcommand::{Subcommand, for_other_kind};
pub(super) use options::Options;
use pgokit_profdata::kind::unsupported;
use pgokit_profdata::{Profile, Result, impossible, write_output};
use std::path::{Path, PathBuf};
use view::View;

impl Subcommand for Options {
    fn output(&self) -> &Path {
        &self.output
    }

    fn protected(&self) -> Vec<&Path> {
        self.input.iter().chain(&self.debug_info).map(PathBuf::as_path).collect()
    }

    fn why_ignored(&self, option: &clap::Arg) -> Option<&'static str> {
        let has_program = self.debug_info.is_some();
        match option.get_long()? {
            "output" | "debug-info" | "show-format" | "json" => None,
            "max-debug-info-correlation-warnings" => {
                (!has_program).then_some("without --debug-info")
            }
            "detailed-summary" | "show-prof-sym-list" if has_program => None,
            _ if has_program => Some("with --debug-info"),
            "function" if self.all_functions => Some("with --all-functions"),
            _ => for_other_kind(option, self.kind.sample),
        }
    }

    fn run(&self) -> Result<()> {
        if self.memory || self.profiled_binary.is_some() {
            return Err(unsupported("MemProf profiles"));
        }
        if let Some(program) = &self.debug_info {
            if self.input.is_some() {
                let cause = "--debug-info shows only the program, and the profile is not read";
                warn(cause, "to see its counts, run `profdata merge --debug-info` first");
            }
            return debug_info::show(self, program);
        }
        if self.wants_yaml() {
            let cause = "YAML is only for --debug-info, as in llvm-profdata";
            return Err(usage_error(cause, "pass --json"));
        }
        let path = self.input.clone().unwrap_or_default();
        if self.kind.sample {
            return sample::show(self, &path);
        }
        let profile = Profile::read(&path)?;
        warn_of(&impossible::find(&profile, &path));
        let view = View::new(self, &profile);
        write_output(&self.output, |out| {
            if self.wants_json() { view.write_json(out) } else { view.write_text(out) }
        })
    }
}
