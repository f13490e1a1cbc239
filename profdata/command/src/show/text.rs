//! Prints an instrumentation profile as LLVM 22's `llvm-profdata show` does.

use super::summary;
use super::view::View;
use crate::names::{self, hexadecimal};
use pgokit_profdata::summary::HOT_CUTOFF;
use pgokit_profdata::text::{write_record, write_trailer};
use pgokit_profdata::{Format, Record, Summary, ValueKind};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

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

    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let options = self.options;
        if options.list_below_cutoff {
            let cutoff = options.value_cutoff;
            writeln!(out, "The list of functions with the maximum counter less than {cutoff}:")?;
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
                if record.largest_count() > 0 {
                    writeln!(out, "{}", self.name(record.name()))?;
                }
            } else if !record.is_pseudo() && options.list_below_cutoff {
                if options.passes_cutoff(record) {
                    let (max, sum) = (record.largest_count(), record.total_count());
                    writeln!(out, "  {}: (Max = {max} Sum = {sum})", self.name(record.name()))?;
                }
            } else if is_chosen && (record.is_pseudo() || options.passes_cutoff(record)) {
                if shown.is_empty() {
                    writeln!(out, "Counters:")?;
                }
                shown.push(record);
                self.write_function(record, out)?;
            }
        }
        if options.text && options.all_functions {
            write_trailer(&self.profile.trailer, out)?;
        }
        if options.text || options.covered { Ok(()) } else { self.write_totals(&shown, out) }
    }

    fn write_function(&self, record: &Record, out: &mut impl Write) -> io::Result<()> {
        let (options, counters) = (self.options, &record.counters);
        writeln!(out, "  {}:", self.name(record.name()))?;
        write!(out, "    Hash: {:#018x}\n    Counters: {}", record.hash, counters.len())?;
        if record.is_pseudo() {
            let hotness = if counters[0] == u64::MAX { "Hot" } else { "Warm" };
            return writeln!(out, "    <Pseudo{hotness}>");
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
            let count = sites(ValueKind::MemorySize);
            writeln!(out, "    Number of Memory Intrinsics Calls: {count}")?;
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
        summary::write_totals(&summary, out)?;
        self.write_rankings(&summary, out)?;
        for (kind, _, title) in
            KINDS.into_iter().filter(|&(kind, ..)| options.shows(kind) && !shown.is_empty())
        {
            writeln!(out, "Statistics for {title} profile:")?;
            write_site_statistics(shown, kind, out)?;
        }
        if options.detailed_summary {
            summary::write_cutoffs(&summary, out)?;
        }
        self.write_extras(out)
    }

    fn write_rankings(&self, summary: &Summary, out: &mut impl Write) -> io::Result<()> {
        let options = self.options;
        let counted = || self.records.iter().copied().filter(|record| !record.is_pseudo());
        let cutoff = options.value_cutoff;
        if cutoff > 0 {
            let below = counted().filter(|record| record.largest_count() < cutoff).count() as u64;
            writeln!(out, "Number of functions with maximum count (< {cutoff}): {below}")?;
            let above = summary.num_functions.saturating_sub(below);
            writeln!(out, "Number of functions with maximum count (>= {cutoff}): {above}")?;
        }
        let mut ranked: Vec<&Record> = counted()
            .filter(|record| !options.list_below_cutoff && options.passes_cutoff(record))
            .collect();
        ranked.sort_by_cached_key(|record| Reverse(record.largest_count()));
        if options.topn > 0 {
            let topn = options.topn;
            writeln!(out, "Top {topn} functions with the largest internal block counts: ")?;
            for record in ranked.iter().take(topn) {
                let name = self.name(record.name());
                writeln!(out, "  {name}, max count = {}", record.largest_count())?;
            }
        }
        if options.hot_func_list {
            let threshold = Summary::with_cutoffs(counted(), &[HOT_CUTOFF]).cutoffs[0].min_count;
            writeln!(out, "# Hot count threshold: {threshold}")?;
            for record in ranked.iter().take_while(|record| record.largest_count() >= threshold) {
                writeln!(out, "{}", self.name(record.name()))?;
            }
        }
        Ok(())
    }

    fn write_extras(&self, out: &mut impl Write) -> io::Result<()> {
        let (options, profile) = (self.options, self.profile);
        let is_indexed = matches!(profile.format, Some(Format::Indexed(_)));
        if options.binary_ids && (!profile.binary_ids.is_empty() || is_indexed) {
            writeln!(out, "Binary IDs: ")?;
            profile.binary_ids.iter().try_for_each(|id| writeln!(out, "{}", hexadecimal(id)))?;
        }
        if options.profile_version {
            writeln!(out, "Profile version: {}", self.version())?;
        }
        if options.temporal_profile_traces {
            let (samples, seen) = (profile.traces.len(), profile.traces_seen);
            writeln!(out, "Temporal Profile Traces (samples={samples} seen={seen}):")?;
            for (index, trace) in profile.traces.iter().enumerate() {
                let (weight, count) = (trace.weight, trace.functions.len());
                writeln!(out, "  Temporal Profile Trace {index} (weight={weight} count={count}):")?;
                for &function in &trace.functions {
                    let name = self.symbols.get(function).unwrap_or_default();
                    writeln!(out, "    {}", self.name(name))?;
                }
            }
        }
        Ok(())
    }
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
