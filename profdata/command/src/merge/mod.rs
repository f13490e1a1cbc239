//! `profdata merge`.

mod files;
mod instr;
mod options;
mod sample;

use super::destination::Destination;
use super::messages::{usage_error, warn};
use super::subcommand::Subcommand;
pub(super) use options::Options;
use pgokit_io::Printable;
use pgokit_profdata::kind::unsupported;
use pgokit_profdata::{Error, ErrorKind, Result, inputs, write_output};
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

impl Subcommand for Options {
    fn output(&self) -> &Path {
        self.destination()
    }

    /// The input profiles are not protected, since a merge may accumulate into one of them.
    fn protected(&self) -> Vec<&Path> {
        let (instr, correlation) = (&self.instr_options, &self.correlation);
        let lists =
            [&self.input_files, &self.program, &correlation.debug_info, &correlation.binary_file];
        let single = [
            &self.remapping_file,
            &self.sample_options.prof_sym_list,
            &instr.supplement_instr_with_sample,
        ];
        let paths = lists.into_iter().flatten().chain(single.into_iter().flatten());
        paths.map(PathBuf::as_path).collect()
    }

    fn why_ignored(&self, option: &clap::Arg) -> Option<&'static str> {
        self.why_without_effect(option)
    }

    fn run(&self) -> Result<()> {
        self.reject_unsupported()?;
        let named = files::named(self)?;
        let files = inputs::expand(&named)?;
        if self.dump_input_file_list {
            return write_output(Path::new("-"), |out| {
                files.iter().try_for_each(|input| {
                    writeln!(out, "{},{}", input.weight, Printable::path(&input.path))
                })
            });
        }
        let path = self.destination();
        if !self.text
            && path == Path::new("-")
            && (self.output.is_none() || std::io::stdout().is_terminal())
        {
            let what = if self.kind.sample { "a binary sample" } else { "an indexed" };
            let cause = format!("{what} profile is not text, and needs a file to go to");
            return Err(Error::new(ErrorKind::Io, cause).fix("pass -o FILE, or --text"));
        }
        let destination = Destination::of(path);
        let is_output = |input: &inputs::Input| destination.is(&input.path);
        if files.iter().any(is_output) {
            if path == Path::new("-") {
                destination.check_not_among(files.iter().map(|input| &input.path))?;
            } else if !named.iter().any(is_output) {
                let path = Printable::path(path);
                let cause =
                    format!("{path} lies in a folder of inputs, so its old counts are added");
                warn(cause, "write it elsewhere, unless the profile should accumulate");
            }
        }
        if self.kind.sample { sample::merge(self, &files) } else { instr::merge(self, &files) }
    }
}

impl Options {
    /// Unless a flag has chosen the kind of profile, the first input does.
    pub(super) fn choose_kind(&mut self) {
        self.kind.sample |= !self.kind.instr && files::first_has_samples(self);
    }

    fn reject_unsupported(&self) -> Result<()> {
        let unsupported_options = &self.unsupported_options;
        if unsupported_options.profiled_binary.is_some() {
            Err(unsupported("MemProf profiles"))
        } else if unsupported_options.gcc {
            let cause = "GCC's format cannot be written, by llvm-profdata either";
            Err(usage_error(cause, "use AutoFDO's create_gcov"))
        } else if unsupported_options.debuginfod {
            Err(usage_error(
                "--debuginfod is not supported, since profdata does not use the network",
                "fetch the program with debuginfod-find, and pass it with --debug-info or --binary-file",
            ))
        } else {
            Ok(())
        }
    }
}
