//! An instrumentation profile as JSON.

use super::view::View;
use crate::names::{self, hexadecimal};
use pgokit_profdata::{Format, Record, ValueCount, ValueKind};
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::io::{self, Write};

impl View<'_> {
    pub(super) fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        let (options, profile, summary) = (self.options, self.profile, self.summary());
        let mut chosen: Vec<&Record> = self.records.clone();
        chosen.retain(|record| {
            (!options.chooses_functions() || options.chooses(record))
                && options.passes_cutoff(record)
                && (!options.covered || record.ran())
        });
        if options.topn > 0 {
            chosen.sort_by_cached_key(|record| Reverse(record.largest_count()));
            chosen.truncate(options.topn);
        }
        let kind = profile.kind;
        let cutoffs = summary.cutoffs.iter().map(|at| json!({"cutoff": at.cutoff, "min_count": at.min_count, "num_counts": at.num_counts}));
        let traces = profile.traces.iter().map(|trace| {
            json!({"weight": trace.weight, "functions": trace.functions.iter().map(|&hash| self.symbol(hash)).collect::<Value>()})
        });
        let report = json!({
            "format": match profile.format {
                Some(Format::Raw(_)) => "raw",
                Some(Format::Indexed(_)) => "indexed",
                _ => "text",
            },
            "version": self.version(),
            "kind": {
                "ir": kind.ir,
                "context_sensitive": kind.context_sensitive,
                "entry_first": kind.entry_first,
                "loop_entries": kind.loop_entries,
                "single_byte_coverage": kind.single_byte_coverage,
                "function_entry_only": kind.function_entry_only,
                "temporal": kind.temporal,
            },
            "summary": {
                "num_functions": summary.num_functions,
                "num_counts": summary.num_counts,
                "max_function_count": summary.max_function_count,
                "max_count": summary.max_count,
                "max_internal_count": summary.max_internal_count,
                "total_count": summary.total_count,
                "cutoffs": cutoffs.collect::<Value>(),
            },
            "functions": chosen.iter().map(|record| self.function(record)).collect::<Value>(),
            "binary_ids": profile.binary_ids.iter().map(|id| hexadecimal(id)).collect::<Value>(),
            "traces": traces.collect::<Value>(),
        });
        writeln!(out, "{report:#}")
    }

    /// Null if the name is not known.
    fn symbol(&self, name_hash: u64) -> Value {
        self.symbols.get(name_hash).map(|name| names::text(name, self.options.demangle)).into()
    }

    fn function(&self, record: &Record) -> Value {
        let sites = |kind| {
            let entry = |&ValueCount { value, count }| match kind {
                ValueKind::MemorySize => json!({"size": value, "count": count}),
                _ => json!({"name": self.symbol(value), "count": count}),
            };
            let sites = record.sites(kind).iter();
            sites.map(|site| site.iter().map(entry).collect::<Value>()).collect::<Value>()
        };
        json!({
            "name": names::text(record.name(), self.options.demangle),
            // Many readers of JSON round numbers this large.
            "hash": format!("{:#018x}", record.hash),
            "counters": record.counters,
            "bitmap": record.bitmap,
            "call_targets": sites(ValueKind::CallTarget),
            "memory_sizes": sites(ValueKind::MemorySize),
            "vtables": sites(ValueKind::VTable),
        })
    }
}
