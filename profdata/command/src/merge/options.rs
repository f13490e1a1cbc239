//! The options of `profdata merge`.

use crate::kinds::KindOptions;
use crate::subcommand::{INSTR, SAMPLE, for_other_kind};
use pgokit_profdata::FailureMode;
use pgokit_profdata::merge::TraceLimits;
use regex_lite::Regex;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const CORRELATION: &str = "Programs built with -profile-correlate";
const SUPPLEMENT: &str = "With --supplement-instr-with-sample";
const EXTENSIBLE: &str = "Sample profiles in the extensible format";
const MEMPROF: &str = "MemProf";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Profiles, or folders of them
    pub(super) inputs: Vec<PathBuf>,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    /// A file with a [WEIGHT,]PATH on each line, or - for standard input
    #[arg(short = 'f', long, value_name = "LIST")]
    pub(super) input_files: Vec<PathBuf>,
    /// An input whose counts are multiplied, by a whole number or by a fraction such as 0.9
    #[arg(long, value_name = "WEIGHT,PATH")]
    pub(super) weighted_input: Vec<OsString>,
    /// A program or library that ran; may be repeated. An instrumented one has the shapes that let the
    /// profile survive edits, and a recording by perf or pprof cannot be read without it
    #[arg(long, value_name = "BINARY")]
    pub(super) program: Vec<PathBuf>,
    /// Fail if any input is bad, if all are, or never
    #[arg(long, value_parser = ["any", "all", "warn"], default_value = "any")]
    failure_mode: String,
    /// Write text
    #[arg(long, overrides_with_all = ["binary", "extbinary"])]
    pub(super) text: bool,
    /// Write an indexed profile, or samples in the plain binary format
    #[arg(long, overrides_with = "extbinary")]
    pub(super) binary: bool,
    /// Write an indexed profile, or samples in the extensible format (the default)
    #[arg(long)]
    extbinary: bool,
    /// Keep only functions that match
    #[arg(long, value_name = "REGEX")]
    pub(super) function: Option<Regex>,
    /// Leave out functions that match
    #[arg(long, value_name = "REGEX")]
    pub(super) no_function: Option<Regex>,
    /// A file with an old and a new function name on each line
    #[arg(short, long, value_name = "FILE")]
    pub(super) remapping_file: Option<PathBuf>,
    /// Print the inputs with their weights, and stop
    #[arg(long)]
    pub(super) dump_input_file_list: bool,
    #[command(flatten)]
    pub(super) kind: KindOptions,
    #[command(flatten)]
    pub(super) instr_options: InstrOptions,
    #[command(flatten)]
    pub(super) correlation: CorrelationOptions,
    #[command(flatten)]
    pub(super) supplement: SupplementOptions,
    #[command(flatten)]
    pub(super) sample_options: SampleOptions,
    #[command(flatten)]
    pub(super) extensible: ExtensibleOptions,
    #[command(flatten)]
    pub(super) unsupported_options: UnsupportedOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = INSTR)]
pub(super) struct InstrOptions {
    /// Write the indexed version of this LLVM [default: the oldest that could have made the inputs]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(12..))]
    pub llvm_version: Option<u32>,
    /// Write indexed version 11
    #[arg(long)]
    pub write_prev_version: bool,
    /// Leave out functions that never ran
    #[arg(long)]
    pub sparse: bool,
    /// Keep the names of vtables
    #[arg(long)]
    pub keep_vtable_symbols: bool,
    /// Maximum number of threads [default: from the number of cores]
    #[arg(short = 'j', long, value_name = "N")]
    pub num_threads: Option<usize>,
    /// Maximum number of temporal traces to keep
    #[arg(long, value_name = "N", default_value_t = TraceLimits::default().traces)]
    pub temporal_profile_trace_reservoir_size: usize,
    /// Maximum number of functions to keep in each temporal trace
    #[arg(long, value_name = "N", default_value_t = TraceLimits::default().length)]
    pub temporal_profile_max_trace_length: usize,
    /// Raise the counts of cold functions that are not cold in this sample profile
    #[arg(long, value_name = "FILE")]
    pub supplement_instr_with_sample: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = CORRELATION)]
pub(super) struct CorrelationOptions {
    /// A program built with -profile-correlate=debug-info, or its debug file; may be repeated
    #[arg(long, value_name = "FILE")]
    pub debug_info: Vec<PathBuf>,
    /// An unstripped program built with -profile-correlate=binary; may be repeated
    #[arg(long, value_name = "FILE")]
    pub binary_file: Vec<PathBuf>,
    /// A folder in which to find programs as .build-id/AB/CDEF.debug; may be repeated
    #[arg(long, value_name = "FOLDER")]
    pub debug_file_directory: Vec<PathBuf>,
    /// How the programs in those folders were built
    #[arg(long, value_parser = ["debug-info", "binary"])]
    pub correlate: Option<String>,
    /// Maximum number of warnings about incomplete debug info, or 0 for all
    #[arg(long, value_name = "N", default_value_t = 5)]
    pub max_debug_info_correlation_warnings: usize,
}

#[derive(clap::Args)]
#[command(next_help_heading = SUPPLEMENT)]
pub(super) struct SupplementOptions {
    /// Leave functions with fewer counters alone
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub suppl_min_size_threshold: usize,
    /// With a larger share of zeros, a function is only marked as hot or warm
    #[arg(long, value_name = "SHARE", default_value_t = 0.7)]
    pub zero_counter_threshold: f32,
    /// Leave functions with a larger count alone [default: the profile's cold threshold]
    #[arg(long, value_name = "N")]
    pub instr_prof_cold_threshold: Option<u64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = SAMPLE)]
pub(super) struct SampleOptions {
    /// Add the symbols in this file, one on each line, to the symbol list
    #[arg(long, value_name = "FILE")]
    pub prof_sym_list: Option<PathBuf>,
    /// Leave out the symbol lists of the inputs
    #[arg(long)]
    pub drop_profile_symbol_list: bool,
    /// Turn contexts into inlined callees (nest), or give each function one entry (flat)
    #[arg(long, value_name = "LAYOUT", value_parser = ["nest", "flat"])]
    pub convert_sample_profile_layout: Option<String>,
    /// When nesting, also add each context to its function's base profile
    #[arg(long)]
    pub generate_merged_base_profiles: bool,
    /// Merge cold contexts
    #[arg(long)]
    pub sample_merge_cold_context: bool,
    /// Drop cold contexts
    #[arg(long)]
    pub sample_trim_cold_context: bool,
    /// The number of frames that merged contexts keep
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub sample_frame_depth_for_cold_context: u32,
    /// The share of all counts, in millionths, beyond which contexts are cold
    #[arg(long, value_name = "N", default_value_t = pgokit_profdata::summary::COLD_CUTOFF, value_parser = clap::value_parser!(u32).range(..1_000_000))]
    pub profile_summary_cutoff_cold: u32,
    /// The total count below which contexts are cold, instead of a cutoff
    #[arg(long, value_name = "N")]
    pub profile_summary_cold_count: Option<u64>,
    /// Drop the coldest functions until the output has at most this size
    #[arg(long, value_name = "BYTES")]
    pub output_size_limit: Option<u64>,
    /// Store the functions without inlined callees in a separate section
    #[arg(long)]
    pub split_layout: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = EXTENSIBLE)]
pub(super) struct ExtensibleOptions {
    /// Compress the sections
    #[arg(long)]
    pub compress_all_sections: bool,
    /// Store hashes instead of names
    #[arg(long)]
    pub use_md5: bool,
    /// Tell compilers that a function without samples need not be cold
    #[arg(long)]
    pub gen_partial_profile: bool,
    /// Keep the counts of vtables, which needs LLVM 22 or later
    #[arg(long)]
    pub extbinary_write_vtable_type_prof: bool,
}

/// The options of llvm-profdata that are rejected, or that apply only to unsupported kinds of
/// profile.
#[derive(clap::Args)]
pub(super) struct UnsupportedOptions {
    #[arg(long, hide = true)]
    pub gcc: bool,
    #[arg(long, hide = true)]
    pub debuginfod: bool,
    #[arg(long, hide = true)]
    pub profiled_binary: Option<OsString>,
    #[arg(long, hide = true, help_heading = MEMPROF)]
    memprof_version: Option<OsString>,
    #[arg(long, hide = true, help_heading = MEMPROF)]
    memprof_full_schema: bool,
    #[arg(long, hide = true, help_heading = MEMPROF)]
    memprof_random_hotness: bool,
    #[arg(long, hide = true, help_heading = MEMPROF)]
    memprof_random_hotness_seed: Option<OsString>,
}

impl Options {
    pub(super) fn destination(&self) -> &Path {
        self.output.as_deref().unwrap_or(Path::new("-"))
    }

    pub(super) fn failure_mode(&self) -> FailureMode {
        match &*self.failure_mode {
            "any" => FailureMode::Any,
            "all" => FailureMode::All,
            _ => FailureMode::Warn,
        }
    }

    pub(super) fn filters_functions(&self) -> bool {
        self.function.is_some() || self.no_function.is_some()
    }

    /// Whether a function passes `--function` and `--no-function`. `matches` tests it against a
    /// pattern.
    pub(super) fn keeps(&self, matches: impl Fn(&Regex) -> bool) -> bool {
        self.function.as_ref().is_none_or(&matches)
            && !self.no_function.as_ref().is_some_and(&matches)
    }

    pub(super) fn why_without_effect(&self, option: &clap::Arg) -> Option<&'static str> {
        let (is_sample, sample, correlation) =
            (self.kind.sample, &self.sample_options, &self.correlation);
        let joins_cold = sample.sample_merge_cold_context;
        let unless = |has_effect: bool, reason| (!has_effect).then_some(reason);
        let by_heading = match option.get_help_heading() {
            Some(MEMPROF) => Some("on anything but MemProf profiles, which are not supported"),
            Some(CORRELATION) if option.get_long() == Some("debug-file-directory") => {
                unless(is_sample || correlation.correlate.is_some(), "without --correlate")
            }
            Some(CORRELATION | SUPPLEMENT) if is_sample => Some("on sample profiles"),
            Some(SUPPLEMENT) => unless(
                self.instr_options.supplement_instr_with_sample.is_some(),
                "without --supplement-instr-with-sample",
            ),
            Some(EXTENSIBLE) if !is_sample => Some("without --sample"),
            Some(EXTENSIBLE) => unless(!self.text && !self.binary, "without --extbinary"),
            _ => for_other_kind(option, is_sample),
        };
        by_heading.or(match option.get_long()? {
            "llvm-version" | "write-prev-version" => unless(!self.text, "on text"),
            "correlate" => unless(
                !correlation.debug_file_directory.is_empty(),
                "without --debug-file-directory",
            ),
            "max-debug-info-correlation-warnings" => unless(
                !correlation.debug_info.is_empty() || correlation.correlate.is_some(),
                "without --debug-info",
            ),
            "split-layout" => unless(!self.binary, "with --binary"),
            "generate-merged-base-profiles" => unless(
                sample.convert_sample_profile_layout.as_deref() == Some("nest"),
                "without --convert-sample-profile-layout=nest",
            ),
            "sample-frame-depth-for-cold-context" => {
                unless(joins_cold, "without --sample-merge-cold-context")
            }
            "profile-summary-cutoff-cold" | "profile-summary-cold-count" => unless(
                joins_cold || sample.sample_trim_cold_context,
                "unless cold contexts are merged or trimmed",
            ),
            _ => None,
        })
    }
}
