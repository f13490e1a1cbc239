//! `profdata merge`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use regex_lite::Regex;

use super::{CORRELATION, MEMPROF, SAMPLES, complain, refuse};
use crate::error::{Error, ErrorKind, Printable, Result};
use crate::merge::{self, FailureMode, Merge, Merged, TraceLimits};
use crate::profile::{Format, Profile};
use crate::{lines, output};

/// What `--write-prev-version` writes in LLVM 19 to 22.
const PREVIOUS_VERSION: u32 = 11;
/// A merge shows its progress once it has taken this long.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Options {
    /// Profiles, or folders of them
    inputs: Vec<PathBuf>,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A file with a [WEIGHT,]PATH on each line, or - for standard input
    #[arg(short = 'f', long, value_name = "LIST")]
    input_files: Vec<PathBuf>,
    /// An input whose counts are multiplied
    #[arg(long, value_name = "WEIGHT,PATH")]
    weighted_input: Vec<OsString>,
    /// An instrumented program or library, whose shapes let the profile survive edits; may be repeated
    #[arg(long, value_name = "BINARY", conflicts_with = "text")]
    program: Vec<PathBuf>,
    /// Fail if any input is bad, if all are, or never
    #[arg(long, value_parser = ["any", "all", "warn"], default_value = "any")]
    failure_mode: String,
    /// Write text
    #[arg(long, overrides_with_all = ["binary", "extbinary"])]
    text: bool,
    /// Write an indexed profile (the default)
    #[arg(long)]
    binary: bool,
    /// Write the indexed version of this LLVM [default: the oldest that could have made the inputs]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(12..))]
    llvm_version: Option<u32>,
    /// Write indexed version 11
    #[arg(long)]
    write_prev_version: bool,
    /// Leave out functions that never ran
    #[arg(long)]
    sparse: bool,
    /// Keep only functions that match
    #[arg(long, value_name = "REGEX")]
    function: Option<Regex>,
    /// Leave out functions that match
    #[arg(long, value_name = "REGEX")]
    no_function: Option<Regex>,
    /// A file with an old and a new function name on each line
    #[arg(short, long, value_name = "FILE")]
    remapping_file: Option<PathBuf>,
    /// Keep the names of vtables
    #[arg(long)]
    keep_vtable_symbols: bool,
    /// The most threads to use [default: by the machine]
    #[arg(short = 'j', long, value_name = "N")]
    num_threads: Option<usize>,
    /// The most temporal traces to keep
    #[arg(long, value_name = "N", default_value_t = TraceLimits::default().traces)]
    temporal_profile_trace_reservoir_size: usize,
    /// The most functions to keep of a temporal trace
    #[arg(long, value_name = "N", default_value_t = TraceLimits::default().length)]
    temporal_profile_max_trace_length: usize,
    /// Print the inputs with their weights, and stop
    #[arg(long)]
    dump_input_file_list: bool,
    #[command(flatten)]
    foreign: Foreign,
}

/// LLVM's flags for other sorts of profile. Some are refused; the rest have no effect there either.
#[derive(clap::Args)]
struct Foreign {
    #[arg(long, hide = true)]
    instr: bool,
    #[arg(long, hide = true)]
    extbinary: bool,
    #[arg(long, hide = true)]
    sample: bool,
    #[arg(long, hide = true)]
    gcc: bool,
    #[arg(long, hide = true)]
    supplement_instr_with_sample: Option<OsString>,
    #[arg(long, hide = true)]
    profiled_binary: Option<OsString>,
    #[arg(long, hide = true, aliases = ["binary-file", "correlate", "debug-file-directory"])]
    debug_info: Option<OsString>,
    #[arg(long, hide = true)]
    debuginfod: bool,
    #[arg(long, hide = true, aliases = [
        "drop-profile-symbol-list", "gen-partial-profile", "memprof-full-schema", "memprof-random-hotness",
        "sample-merge-cold-context", "sample-trim-cold-context", "split-layout", "use-md5",
    ])]
    compress_all_sections: bool,
    #[arg(long, hide = true, aliases = [
        "convert-sample-profile-layout", "instr-prof-cold-threshold", "max-debug-info-correlation-warnings",
        "memprof-random-hotness-seed", "output-size-limit", "prof-sym-list", "sample-frame-depth-for-cold-context",
        "suppl-min-size-threshold", "zero-counter-threshold",
    ])]
    memprof_version: Option<OsString>,
}

impl Options {
    pub fn run(self) -> Result<()> {
        let foreign = &self.foreign;
        refuse(&[
            (
                foreign.sample || foreign.gcc || foreign.supplement_instr_with_sample.is_some(),
                SAMPLES,
            ),
            (foreign.profiled_binary.is_some(), MEMPROF),
            (foreign.debug_info.is_some() || foreign.debuginfod, CORRELATION),
        ])?;
        let merge = self.plan()?;
        if self.dump_input_file_list {
            let files = merge.files()?;
            return output::replace(Path::new("-"), |out| {
                files.iter().try_for_each(|input| {
                    writeln!(out, "{},{}", input.weight, Printable::path(&input.path))
                })
            });
        }
        let output = self.output.as_deref().unwrap_or(Path::new("-"));
        if !self.text
            && output == Path::new("-")
            && (self.output.is_none() || std::io::stdout().is_terminal())
        {
            return Err(Error::new(
                ErrorKind::Io,
                "an indexed profile is not text, and needs a file to go to",
            )
            .mend("pass -o FILE, or --text"));
        }
        let mut merged = run_with_bar(&merge)?;
        merged.warnings.iter().for_each(|warning| complain("warning", warning));
        self.select(&mut merged.profile);
        merged.profile.write(output, self.format(&merged))?;
        // The process is about to end, and freeing each record would take a tenth of its time.
        std::mem::forget(merged);
        Ok(())
    }

    fn plan(&self) -> Result<Merge> {
        let mut merge = Merge::new();
        self.inputs.iter().for_each(|path| _ = merge.input(path, 1));
        self.program.iter().for_each(|path| _ = merge.program(path));
        let mut listed: Vec<_> = self
            .weighted_input
            .iter()
            .map(|text| merge::weighted(text.as_encoded_bytes()))
            .collect::<Result<_>>()?;
        for list in &self.input_files {
            listed.extend(merge::read_list(list)?);
        }
        listed.iter().for_each(|input| _ = merge.input(&input.path, input.weight));
        merge.threads(self.num_threads.unwrap_or(0)).failure_mode(match &*self.failure_mode {
            "any" => FailureMode::Any,
            "all" => FailureMode::All,
            _ => FailureMode::Warn,
        });
        merge.trace_limits = TraceLimits {
            traces: self.temporal_profile_trace_reservoir_size,
            length: self.temporal_profile_max_trace_length,
        };
        merge.renames =
            self.remapping_file.as_deref().map(read_renames).transpose()?.unwrap_or_default();
        Ok(merge)
    }

    fn select(&self, profile: &mut Profile) {
        if self.function.is_some() || self.no_function.is_some() {
            profile.records.retain(|record| {
                let name = String::from_utf8_lossy(record.name());
                self.function.as_ref().is_none_or(|wanted| wanted.is_match(&name))
                    && self.no_function.as_ref().is_none_or(|unwanted| !unwanted.is_match(&name))
            });
        }
        if self.sparse {
            // As in LLVM, a name stays with all its records if one of them ran.
            let ran: foldhash::HashSet<u64> = profile
                .records
                .iter()
                .filter(|record| record.ran())
                .map(|record| record.name_hash())
                .collect();
            profile.records.retain(|record| ran.contains(&record.name_hash()));
        }
        if !self.keep_vtable_symbols {
            profile.vtable_names.clear();
        }
    }

    fn format(&self, merged: &Merged) -> Format {
        let asked = self
            .llvm_version
            .and_then(Format::for_llvm)
            .or(self.write_prev_version.then_some(Format::Indexed(PREVIOUS_VERSION)));
        let needed = merge::version_needed(&merged.profile);
        match asked {
            _ if self.text => Format::Text,
            Some(Format::Indexed(version)) if version < needed => {
                let cause = format!(
                    "indexed version {version} cannot hold all of this profile's temporal traces, bitmaps and vtables, which need {needed}"
                );
                complain(
                    "warning",
                    &Error::new(ErrorKind::Unsupported, cause)
                        .mend("ask for a later LLVM to keep them"),
                );
                Format::Indexed(version)
            }
            _ => asked.unwrap_or(merged.format),
        }
    }
}

/// The bar draws nothing unless standard error is a terminal.
fn run_with_bar(merge: &Merge) -> Result<Merged> {
    let style = ProgressStyle::with_template("merging {wide_bar} {pos}/{len} files, {eta} left");
    let bar =
        ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let merged = merge.run_with_progress(|done, all| {
        if !bar.is_hidden() && bar.elapsed() > PATIENCE {
            bar.set_length(all as u64);
            bar.set_position(done as u64);
        }
    });
    bar.finish_and_clear();
    merged
}

fn read_renames(path: &Path) -> Result<BTreeMap<Vec<u8>, Vec<u8>>> {
    let source = crate::source::Source::open(path)?;
    let text = lines::decode(source.bytes());
    let pairs = lines::content_lines(&text).map(|(number, line)| {
        match line
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()[..]
        {
            [old, new] => Ok((old.to_vec(), new.to_vec())),
            _ => Err(Error::new(ErrorKind::WrongFormat, "unexpected line in the remapping file")
                .on_line(number)
                .mend("write OLD_NAME NEW_NAME")),
        }
    });
    source.vouch(pairs.collect())
}
