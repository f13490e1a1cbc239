//! The options of `profdata show`.

use crate::kinds::KindOptions;
use crate::names;
use crate::subcommand::{INSTR, SAMPLE};
use pgokit_profdata::summary::CUTOFF_SCALE;
use pgokit_profdata::{Record, ValueKind};
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A profile, or - for standard input
    #[arg(required_unless_present = "debug_info")]
    pub input: Option<PathBuf>,
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    pub output: PathBuf,
    /// Show every function
    #[arg(long)]
    pub all_functions: bool,
    /// Show the functions whose names contain this; of a sample profile, the one with this name
    #[arg(long, value_name = "TEXT")]
    pub function: Option<OsString>,
    /// List the N functions with the largest counts
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub topn: usize,
    /// List the hot functions
    #[arg(long)]
    pub hot_func_list: bool,
    /// Show how the counts are spread
    #[arg(long)]
    pub detailed_summary: bool,
    /// Print JSON, with the chosen functions (by default all) in full
    #[arg(long)]
    json: bool,
    /// The format to print; YAML is for --debug-info
    #[arg(long, value_name = "FORMAT", value_parser = ["text", "json", "yaml"], default_value = "text")]
    show_format: String,
    /// Demangle C++ and Rust names
    #[arg(long)]
    pub demangle: bool,
    /// Show the functions that a program built with -profile-correlate=debug-info describes
    #[arg(long, value_name = "FILE")]
    pub debug_info: Option<PathBuf>,
    /// Maximum number of warnings about incomplete debug info, or 0 for all
    #[arg(long, value_name = "N", default_value_t = 5)]
    pub max_debug_info_correlation_warnings: usize,
    #[command(flatten)]
    pub kind: KindOptions,
    /// Show the counters of the functions
    #[arg(long, help_heading = INSTR)]
    pub counts: bool,
    /// Show their indirect-call targets
    #[arg(long, help_heading = INSTR)]
    pub ic_targets: bool,
    /// Show the sizes of their memory operations
    #[arg(long, help_heading = INSTR)]
    pub memop_sizes: bool,
    /// Show the vtables of their virtual calls
    #[arg(long, help_heading = INSTR)]
    pub show_vtables: bool,
    /// Show them in the text format
    #[arg(long, help_heading = INSTR)]
    pub text: bool,
    /// Show the context-sensitive records instead of the others
    #[arg(long, help_heading = INSTR)]
    pub showcs: bool,
    /// List only the names of the functions that ran
    #[arg(long, help_heading = INSTR)]
    pub covered: bool,
    /// Skip functions whose largest count is below this
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = INSTR)]
    pub value_cutoff: u64,
    /// List the functions below the value cutoff instead
    #[arg(long, help_heading = INSTR)]
    pub list_below_cutoff: bool,
    /// The shares of all counts to show the summary at, in millionths
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(..i64::from(CUTOFF_SCALE)), help_heading = INSTR)]
    pub detailed_summary_cutoffs: Vec<u32>,
    /// Show the build IDs of the programs that ran
    #[arg(long, help_heading = INSTR)]
    pub binary_ids: bool,
    /// Show the version of the format
    #[arg(long, help_heading = INSTR)]
    pub profile_version: bool,
    /// Show the temporal traces
    #[arg(long, help_heading = INSTR)]
    pub temporal_profile_traces: bool,
    /// Show the symbol list, or the names in --debug-info
    #[arg(long, help_heading = SAMPLE)]
    pub show_prof_sym_list: bool,
    /// Show only the sections of the extensible format
    #[arg(long, help_heading = SAMPLE)]
    pub show_sec_info_only: bool,
    #[arg(long, hide = true)]
    pub memory: bool,
    #[arg(long, hide = true)]
    pub profiled_binary: Option<OsString>,
}

impl Options {
    pub fn wants_json(&self) -> bool {
        self.json || self.show_format == "json"
    }

    pub fn wants_yaml(&self) -> bool {
        !self.json && self.show_format == "yaml"
    }

    pub fn chooses_functions(&self) -> bool {
        self.all_functions || self.function.as_ref().is_some_and(|part| !part.is_empty())
    }

    pub fn chooses(&self, record: &Record) -> bool {
        self.all_functions
            || self.function.as_ref().map(|part| part.as_encoded_bytes()).is_some_and(|part| {
                names::contains(record.name(), part)
                    || self.demangle
                        && names::contains(pgokit_objfile::demangle(record.name()).as_bytes(), part)
            })
    }

    /// Whether the record is on the side of the value cutoff that was asked for.
    pub fn passes_cutoff(&self, record: &Record) -> bool {
        (record.largest_count() < self.value_cutoff) == self.list_below_cutoff
    }

    pub fn shows(&self, kind: ValueKind) -> bool {
        match kind {
            ValueKind::CallTarget => self.ic_targets,
            ValueKind::MemorySize => self.memop_sizes,
            ValueKind::VTable => self.show_vtables,
            _ => false,
        }
    }
}
