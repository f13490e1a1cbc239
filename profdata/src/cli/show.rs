//! `profdata show`, whose text is the same as LLVM 22's.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use super::{CORRELATION, MEMPROF, SAMPLES, names, refuse};
use crate::error::Result;
use crate::profile::{Format, Profile};
use crate::record::{Record, ValueKind};
use crate::summary::{CUTOFF_SCALE, DEFAULT_CUTOFFS, Summary};
use crate::text::{Symbols, write_record};

/// The share of all counts, in millionths, that hot counters make up.
const HOT_CUTOFF: u32 = 990_000;

#[derive(clap::Args)]
pub struct Options {
    /// A raw, indexed or text profile, or - for standard input
    #[arg(required_unless_present = "debug_info")]
    input: Option<PathBuf>,
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Show every function
    #[arg(long)]
    all_functions: bool,
    /// Show the functions whose names contain this
    #[arg(long, value_name = "TEXT")]
    function: Option<OsString>,
    /// Show their counters
    #[arg(long)]
    counts: bool,
    /// Show their indirect-call targets
    #[arg(long)]
    ic_targets: bool,
    /// Show the sizes of their memory operations
    #[arg(long)]
    memop_sizes: bool,
    /// Show the vtables of their virtual calls
    #[arg(long)]
    show_vtables: bool,
    /// Show them in the text format
    #[arg(long)]
    text: bool,
    /// Show the context-sensitive records instead of the others
    #[arg(long)]
    showcs: bool,
    /// List only the names of the functions that ran
    #[arg(long)]
    pub(super) covered: bool,
    /// Pass over functions whose largest count is below this
    #[arg(long, value_name = "N", default_value_t = 0)]
    value_cutoff: u64,
    /// List the functions below the value cutoff instead
    #[arg(long)]
    list_below_cutoff: bool,
    /// List the N functions with the largest counts
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(super) topn: usize,
    /// List the hot functions
    #[arg(long)]
    hot_func_list: bool,
    /// Show how the counts are spread
    #[arg(long)]
    detailed_summary: bool,
    /// The shares of all counts to show it at, in millionths
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(..i64::from(CUTOFF_SCALE)))]
    detailed_summary_cutoffs: Vec<u32>,
    /// Show the build IDs of the programs that ran
    #[arg(long)]
    binary_ids: bool,
    /// Show the version of the format
    #[arg(long)]
    profile_version: bool,
    /// Show the temporal traces
    #[arg(long)]
    temporal_profile_traces: bool,
    /// Print JSON: the summary, and the chosen functions (by default all) in full
    #[arg(long)]
    json: bool,
    /// Demangle C++ and Rust names
    #[arg(long)]
    pub(super) demangle: bool,
    #[arg(long, hide = true, value_parser = ["text", "json"])]
    show_format: Option<String>,
    #[arg(long, hide = true, aliases = ["show-prof-sym-list", "show-sec-info-only"])]
    instr: bool,
    #[arg(long, hide = true)]
    sample: bool,
    #[arg(long, hide = true)]
    memory: bool,
    #[arg(long, hide = true)]
    profiled_binary: Option<OsString>,
    #[arg(long, hide = true)]
    debug_info: Option<OsString>,
    #[arg(long, hide = true)]
    max_debug_info_correlation_warnings: Option<u32>,
}

pub(super) fn largest_count(record: &Record) -> u64 {
    record.counters.iter().copied().max().unwrap_or(0)
}

impl Options {
    pub fn run(self) -> Result<()> {
        let is_memprof = self.memory || self.profiled_binary.is_some();
        refuse(&[
            (self.sample, SAMPLES),
            (is_memprof, MEMPROF),
            (self.debug_info.is_some(), CORRELATION),
        ])?;
        let profile = Profile::read(self.input.clone().unwrap_or_default())?;
        let in_view =
            |record: &&Record| !profile.kind.ir || record.is_context_sensitive() == self.showcs;
        let view = View {
            options: &self,
            records: profile.records.iter().filter(in_view).collect(),
            symbols: Symbols::of(&profile),
            profile: &profile,
        };
        crate::output::replace(&self.output, |out| {
            match self.json || self.show_format.as_deref() == Some("json") {
                true => view.write_json(out),
                false => view.write_text(out),
            }
        })
    }

    pub(super) fn chooses_functions(&self) -> bool {
        self.all_functions || self.function.as_ref().is_some_and(|part| !part.is_empty())
    }

    pub(super) fn chooses(&self, record: &Record) -> bool {
        self.all_functions
            || self.function.as_ref().map(|part| part.as_encoded_bytes()).is_some_and(|part| {
                names::contains(record.name(), part)
                    || self.demangle
                        && names::contains(names::demangle(record.name()).as_bytes(), part)
            })
    }

    /// Whether the record is on the side of the value cutoff that was asked for.
    pub(super) fn passes_cutoff(&self, record: &Record) -> bool {
        (largest_count(record) < self.value_cutoff) == self.list_below_cutoff
    }

    fn shows(&self, kind: ValueKind) -> bool {
        match kind {
            ValueKind::CallTarget => self.ic_targets,
            ValueKind::MemorySize => self.memop_sizes,
            ValueKind::VTable => self.show_vtables,
        }
    }
}

pub(super) struct View<'a> {
    pub options: &'a Options,
    pub profile: &'a Profile,
    pub records: Vec<&'a Record>,
    pub symbols: Symbols<'a>,
}

/// In the order that LLVM prints them, with the titles of their results and their statistics.
const KINDS: [(ValueKind, &str, &str); 3] = [
    (ValueKind::CallTarget, "Indirect Target", "indirect call sites"),
    (ValueKind::VTable, "VTable", "vtable"),
    (ValueKind::MemorySize, "Memory Intrinsic Size", "memory intrinsic calls sizes"),
];

impl View<'_> {
    fn name(&self, name: &[u8]) -> String {
        names::shown(name, self.options.demangle)
    }

    pub fn summary(&self) -> Summary {
        let mut cutoffs = self.options.detailed_summary_cutoffs.clone();
        cutoffs.sort_unstable();
        Summary::with_cutoffs(
            self.records.iter().copied(),
            if cutoffs.is_empty() { DEFAULT_CUTOFFS } else { &cutoffs },
        )
    }

    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let options = self.options;
        if options.list_below_cutoff {
            writeln!(
                out,
                "The list of functions with the maximum counter less than {}:",
                options.value_cutoff
            )?;
        }
        if options.text && self.profile.kind.ir {
            writeln!(out, ":ir")?;
        }
        let mut shown = Vec::new();
        for &record in &self.records {
            let is_chosen = options.chooses(record);
            if is_chosen && options.text {
                write_record(record, &self.symbols, out)?;
            } else if options.covered {
                if largest_count(record) > 0 {
                    writeln!(out, "{}", self.name(record.name()))?;
                }
            } else if !record.is_pseudo() && options.list_below_cutoff {
                if options.passes_cutoff(record) {
                    let sum = record.counters.iter().copied().fold(0, u64::saturating_add);
                    writeln!(
                        out,
                        "  {}: (Max = {} Sum = {sum})",
                        self.name(record.name()),
                        largest_count(record)
                    )?;
                }
            } else if is_chosen && (record.is_pseudo() || options.passes_cutoff(record)) {
                if shown.is_empty() {
                    writeln!(out, "Counters:")?;
                }
                shown.push(record);
                self.write_function(record, out)?;
            }
        }
        if options.text || options.covered { Ok(()) } else { self.write_totals(&shown, out) }
    }

    fn write_function(&self, record: &Record, out: &mut impl Write) -> io::Result<()> {
        let (options, counters) = (self.options, &record.counters);
        write!(
            out,
            "  {}:\n    Hash: {:#018x}\n    Counters: {}",
            self.name(record.name()),
            record.hash,
            counters.len()
        )?;
        if record.is_pseudo() {
            return writeln!(
                out,
                "    <Pseudo{}>",
                if counters[0] == u64::MAX { "Hot" } else { "Warm" }
            );
        }
        writeln!(out)?;
        let (entry, blocks) =
            counters.split_at(usize::from(!self.profile.kind.ir).min(counters.len()));
        entry.iter().try_for_each(|count| writeln!(out, "    Function count: {count}"))?;
        let sites = |kind| record.sites(kind).len();
        if options.ic_targets {
            writeln!(out, "    Indirect Call Site Count: {}", sites(ValueKind::CallTarget))?;
        }
        if options.show_vtables {
            writeln!(out, "    Number of instrumented vtables: {}", sites(ValueKind::VTable))?;
        }
        if options.memop_sizes && sites(ValueKind::MemorySize) > 0 {
            writeln!(
                out,
                "    Number of Memory Intrinsics Calls: {}",
                sites(ValueKind::MemorySize)
            )?;
        }
        if options.counts {
            writeln!(out, "    Block counts: {blocks:?}")?;
        }
        for (kind, title, _) in KINDS {
            if options.shows(kind) && (kind != ValueKind::MemorySize || sites(kind) > 0) {
                writeln!(out, "    {title} Results:")?;
                self.write_values(record, kind, out)?;
            }
        }
        Ok(())
    }

    fn write_values(
        &self,
        record: &Record,
        kind: ValueKind,
        out: &mut impl Write,
    ) -> io::Result<()> {
        for (index, site) in record.sites(kind).iter().enumerate() {
            let total = site.iter().map(|entry| entry.count).fold(0, u64::saturating_add).max(1);
            for entry in site {
                let value = match kind {
                    ValueKind::MemorySize => format!("{:4}", entry.value as i64),
                    _ => self.name(self.symbols.get(entry.value).unwrap_or_default()),
                };
                let share = entry.count as f64 * 100.0 / total as f64;
                writeln!(out, "\t[ {index:2}, {value}, {:10} ] ({share:.2}%)", entry.count as i64)?;
            }
        }
        Ok(())
    }

    fn write_totals(&self, shown: &[&Record], out: &mut impl Write) -> io::Result<()> {
        let (options, kind, summary) = (self.options, self.profile.kind, self.summary());
        match kind.ir {
            true => writeln!(
                out,
                "Instrumentation level: IR  entry_first = {}  instrument_loop_entries = {}",
                u8::from(kind.entry_first),
                u8::from(kind.loop_entries)
            )?,
            false => writeln!(out, "Instrumentation level: Front-end")?,
        }
        if options.chooses_functions() {
            writeln!(out, "Functions shown: {}", shown.len())?;
        }
        writeln!(
            out,
            "Total functions: {}\nMaximum function count: {}",
            summary.num_functions, summary.max_function_count
        )?;
        writeln!(out, "Maximum internal block count: {}", summary.max_internal_count)?;
        writeln!(
            out,
            "Total number of blocks: {}\nTotal count: {}",
            summary.num_counts, summary.total_count
        )?;
        self.write_rankings(&summary, out)?;
        for (kind, _, title) in
            KINDS.into_iter().filter(|&(kind, ..)| options.shows(kind) && !shown.is_empty())
        {
            writeln!(out, "Statistics for {title} profile:")?;
            write_site_statistics(shown, kind, out)?;
        }
        if options.detailed_summary {
            writeln!(out, "Detailed summary:")?;
            for cutoff in &summary.cutoffs {
                let blocks = 100.0 * cutoff.num_counts as f32 / summary.num_counts.max(1) as f32;
                let counts = f64::from(cutoff.cutoff) / 1e4;
                writeln!(
                    out,
                    "{} blocks ({blocks:.2}%) with count >= {} account for {counts}% of the total counts.",
                    cutoff.num_counts, cutoff.min_count
                )?;
            }
        }
        self.write_extras(out)
    }

    fn write_rankings(&self, summary: &Summary, out: &mut impl Write) -> io::Result<()> {
        let options = self.options;
        let counted = || self.records.iter().copied().filter(|record| !record.is_pseudo());
        let cutoff = options.value_cutoff;
        if cutoff > 0 {
            let below = counted().filter(|record| largest_count(record) < cutoff).count() as u64;
            writeln!(out, "Number of functions with maximum count (< {cutoff}): {below}")?;
            writeln!(
                out,
                "Number of functions with maximum count (>= {cutoff}): {}",
                summary.num_functions.saturating_sub(below)
            )?;
        }
        let mut ranked: Vec<&Record> = counted()
            .filter(|record| !options.list_below_cutoff && options.passes_cutoff(record))
            .collect();
        ranked.sort_by_cached_key(|record| Reverse(largest_count(record)));
        if options.topn > 0 {
            writeln!(
                out,
                "Top {} functions with the largest internal block counts: ",
                options.topn
            )?;
            for record in ranked.iter().take(options.topn) {
                writeln!(
                    out,
                    "  {}, max count = {}",
                    self.name(record.name()),
                    largest_count(record)
                )?;
            }
        }
        if options.hot_func_list {
            let threshold = Summary::with_cutoffs(counted(), &[HOT_CUTOFF]).cutoffs[0].min_count;
            writeln!(out, "# Hot count threshold: {threshold}")?;
            for record in ranked.iter().take_while(|record| largest_count(record) >= threshold) {
                writeln!(out, "{}", self.name(record.name()))?;
            }
        }
        Ok(())
    }

    fn write_extras(&self, out: &mut impl Write) -> io::Result<()> {
        let (options, profile) = (self.options, self.profile);
        if options.binary_ids
            && (!profile.binary_ids.is_empty()
                || matches!(profile.format, Some(Format::Indexed(_))))
        {
            writeln!(out, "Binary IDs: ")?;
            profile.binary_ids.iter().try_for_each(|id| writeln!(out, "{}", hexadecimal(id)))?;
        }
        if options.profile_version {
            writeln!(out, "Profile version: {}", self.version())?;
        }
        if options.temporal_profile_traces {
            writeln!(
                out,
                "Temporal Profile Traces (samples={} seen={}):",
                profile.traces.len(),
                profile.traces_seen
            )?;
            for (index, trace) in profile.traces.iter().enumerate() {
                writeln!(
                    out,
                    "  Temporal Profile Trace {index} (weight={} count={}):",
                    trace.weight,
                    trace.functions.len()
                )?;
                for &function in &trace.functions {
                    writeln!(
                        out,
                        "    {}",
                        self.name(self.symbols.get(function).unwrap_or_default())
                    )?;
                }
            }
        }
        Ok(())
    }

    /// Zero for text.
    pub fn version(&self) -> u32 {
        match self.profile.format {
            Some(Format::Raw(version) | Format::Indexed(version)) => version,
            _ => 0,
        }
    }
}

pub(super) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn write_site_statistics(
    records: &[&Record],
    kind: ValueKind,
    out: &mut impl Write,
) -> io::Result<()> {
    let lengths = || records.iter().flat_map(|record| record.sites(kind)).map(Vec::len);
    let mut histogram = BTreeMap::<usize, usize>::new();
    lengths()
        .filter(|&length| length > 0)
        .for_each(|length| *histogram.entry(length).or_default() += 1);
    writeln!(out, "  Total number of sites: {}", lengths().count())?;
    writeln!(out, "  Total number of sites with values: {}", histogram.values().sum::<usize>())?;
    writeln!(out, "  Total number of profiled values: {}", lengths().sum::<usize>())?;
    writeln!(out, "  Value sites histogram:\n\tNumTargets, SiteCount")?;
    histogram.iter().try_for_each(|(length, sites)| writeln!(out, "\t{length}, {sites}"))
}
