//! Writes text profiles, byte for byte as LLVM does, and then any shapes.

use super::symbols::{Symbols, UNKNOWN_SYMBOL};
use super::trailer;
use crate::profile::Profile;
use crate::record::{Record, ValueKind};
use std::io::{self, Write};

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let mut records: Vec<&Record> = profile.records.iter().collect();
    records.sort_by_key(|record| (record.name(), record.hash));
    let kind = profile.kind;
    let flags = [
        (kind.context_sensitive, "CSIR level Instrumentation Flag", "csir"),
        (kind.ir && !kind.context_sensitive, "IR level Instrumentation Flag", "ir"),
        (kind.entry_first, "Always instrument the function entry block", "entry_first"),
        (kind.loop_entries, "Always instrument the loop entry blocks", "instrument_loop_entries"),
        (kind.single_byte_coverage, "Instrument block coverage", "single_byte_coverage"),
    ];
    for (_, comment, flag) in flags.into_iter().filter(|(set, ..)| *set) {
        writeln!(out, "# {comment}\n:{flag}")?;
    }
    let symbols = Symbols::of(profile);
    if kind.temporal {
        write_traces(profile, &symbols, out)?;
    }
    records.iter().try_for_each(|record| write_record(record, &symbols, out))?;
    trailer::write(&profile.trailer, out)
}

fn write_traces(profile: &Profile, symbols: &Symbols<'_>, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, ":temporal_prof_traces")?;
    writeln!(out, "# Num Temporal Profile Traces:\n{}", profile.traces.len())?;
    writeln!(out, "# Temporal Profile Trace Stream Size:\n{}", profile.traces_seen)?;
    for trace in &profile.traces {
        writeln!(out, "# Weight:\n{}", trace.weight)?;
        for &function in &trace.functions {
            out.write_all(symbols.get(function).unwrap_or_default())?;
            out.write_all(b",")?;
        }
        // A blank line would be skipped on reading.
        writeln!(out, "{}", if trace.functions.is_empty() { "," } else { "" })?;
    }
    writeln!(out)
}

pub fn write_record(
    record: &Record,
    symbols: &Symbols<'_>,
    out: &mut impl Write,
) -> io::Result<()> {
    out.write_all(record.name())?;
    writeln!(out, "\n# Func Hash:\n{}", record.hash)?;
    writeln!(out, "# Num Counters:\n{}\n# Counter Values:", record.counters.len())?;
    record.counters.iter().try_for_each(|count| writeln!(out, "{count}"))?;
    if !record.bitmap.is_empty() {
        writeln!(out, "# Num Bitmap Bytes:\n${}\n# Bitmap Byte Values:", record.bitmap.len())?;
        record.bitmap.iter().try_for_each(|byte| writeln!(out, "{byte:#x}"))?;
        writeln!(out)?;
    }
    let kinds = || ValueKind::ALL.iter().filter(|&&kind| !record.sites(kind).is_empty());
    if kinds().count() > 0 {
        writeln!(out, "# Num Value Kinds:\n{}", kinds().count())?;
    }
    kinds().try_for_each(|&kind| write_sites(record, kind, symbols, out))?;
    writeln!(out)
}

fn write_sites(
    record: &Record,
    kind: ValueKind,
    symbols: &Symbols<'_>,
    out: &mut impl Write,
) -> io::Result<()> {
    writeln!(out, "# ValueKind = IPVK_{}:\n{}", kind.name(), kind as u8)?;
    writeln!(out, "# NumValueSites:\n{}", record.sites(kind).len())?;
    for site in record.sites(kind) {
        writeln!(out, "{}", site.len())?;
        for entry in site {
            match kind {
                ValueKind::MemorySize => write!(out, "{}", entry.value)?,
                _ => out.write_all(symbols.get(entry.value).unwrap_or(UNKNOWN_SYMBOL))?,
            }
            writeln!(out, ":{}", entry.count)?;
        }
    }
    Ok(())
}
