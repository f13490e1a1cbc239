//! An instrumentation profile in the words of LLVM 22's `show`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use super::summary;
use super::view::View;
use crate::names;
use pgokit_profdata::format::Format;
use pgokit_profdata::record::{Record, ValueKind};
use pgokit_profdata::sections::hexadecimal;
use pgokit_profdata::summary::{HOT_CUTOFF, Summary};
use pgokit_profdata::text::{write_record, write_trailer};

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
                if record.largest_count() > 0 {
                    writeln!(out, "{}", self.name(record.name()))?;
                }
            } else if !record.is_pseudo() && options.list_below_cutoff {
                if options.passes_cutoff(record) {
                    let sum = record.counters.iter().copied().fold(0, u64::saturating_add);
                    writeln!(
                        out,
                        "  {}: (Max = {} Sum = {sum})",
                        self.name(record.name()),
                        record.largest_count()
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
        if options.text && options.all_functions {
            write_trailer(&self.profile.trailer, out)?;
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
            writeln!(
                out,
                "Number of functions with maximum count (>= {cutoff}): {}",
                summary.num_functions.saturating_sub(below)
            )?;
        }
        let mut ranked: Vec<&Record> = counted()
            .filter(|record| !options.list_below_cutoff && options.passes_cutoff(record))
            .collect();
        ranked.sort_by_cached_key(|record| Reverse(record.largest_count()));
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
                    record.largest_count()
                )?;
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
