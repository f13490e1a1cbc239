//! Prints a sample profile as LLVM 22's `llvm-profdata show` does.

use super::options::Options;
use super::{sample_json, summary};
use crate::messages::warn;
use crate::names;
use pgokit_io::Printable;
use pgokit_profdata::source::Source;
use pgokit_profdata::summary::HOT_CUTOFF;
use pgokit_profdata::{Result, write_output};
use pgokit_sample_profile::{
    Call, Context, Encoding, Location, Name, Names, SampleProfile, Samples, SectionTable, at,
};
use std::io::{self, Write};
use std::path::Path;

pub(super) fn show(options: &Options, path: &Path) -> Result<()> {
    if options.show_sec_info_only {
        return show_sections(options, path);
    }
    let ([profile], names) = options.kind.read_samples([path])?;
    let mut chosen = profile.hottest_first();
    let wanted = options.function.as_ref().map(|name| name.as_encoded_bytes());
    if let Some(wanted) = wanted.filter(|name| !options.all_functions && !name.is_empty()) {
        chosen.retain(|(context, _)| {
            names.is_called(context.function(), wanted)
                || context.text(&names) == wanted
                || options.demangle
                    && pgokit_objfile::demangle(names.text(context.function())).as_bytes() == wanted
        });
        if chosen.is_empty() {
            let (path, wanted) = (Printable::path(path), Printable(wanted));
            warn(format!("{path} has no samples of `{wanted}`"), "give the whole name");
        }
    }
    let report = Report { options, profile: &profile, names: &names };
    write_output(&options.output, |out| {
        if options.wants_json() {
            sample_json::write(&chosen, &names, options.demangle, out)?;
        } else {
            for (context, samples) in chosen {
                write!(out, "Function: {}: ", report.context(context))?;
                report.write_samples(samples, 0, out)?;
            }
        }
        report.write_extras(out)
    })
}

fn show_sections(options: &Options, path: &Path) -> Result<()> {
    let source = Source::open(path)?;
    if source.checked(Encoding::of(source.bytes()))? != Encoding::Extensible {
        let cause = format!("{} has no sections", Printable::path(path));
        warn(cause, "only the extensible format does");
        return Ok(());
    }
    let table = source.checked(SectionTable::parse(source.bytes()))?;
    write_output(&options.output, |out| write!(out, "{table}"))
}

struct Report<'a> {
    options: &'a Options,
    profile: &'a SampleProfile,
    names: &'a Names,
}

impl Report<'_> {
    fn name(&self, name: Name) -> String {
        names::shown(self.names.text(name), self.options.demangle)
    }

    fn context(&self, context: &Context) -> String {
        names::shown_context(&context.text(self.names), self.options.demangle)
    }

    fn write_samples(
        &self,
        samples: &Samples,
        depth: usize,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let indent = " ".repeat(4 * depth);
        if samples.checksum != 0 {
            writeln!(out, "CFG checksum {}", samples.checksum)?;
        }
        let (total, head, lines) = (samples.total, samples.head, samples.lines.len());
        writeln!(out, "{total}, {head}, {lines} sampled lines")?;
        if samples.lines.is_empty() {
            writeln!(out, "{indent}No samples collected in the function's body")?;
        } else {
            writeln!(out, "{indent}Samples collected in the function's body {{")?;
            for (location, count, calls) in samples.lines_with_calls() {
                write!(out, "{indent}  {location}: {count}")?;
                if !calls.is_empty() {
                    write!(out, ", calls: {}", self.targets(&calls))?;
                }
                writeln!(out)?;
                self.write_vtables(samples, location, &indent, out)?;
            }
            writeln!(out, "{indent}}}")?;
        }
        if samples.inlined.is_empty() {
            return writeln!(out, "{indent}No inlined callsites in this function");
        }
        writeln!(out, "{indent}Samples collected in inlined callsites {{")?;
        for callees in samples.inlined_by_location() {
            for (call, callee) in callees {
                let name = self.name(call.target);
                write!(out, "{indent}  {}: inlined callee: {name}: ", call.location)?;
                self.write_samples(callee, depth + 1, out)?;
            }
            self.write_vtables(samples, callees[0].0.location, &indent, out)?;
        }
        writeln!(out, "{indent}}}")
    }

    fn targets(&self, targets: &[(Call, u64)]) -> String {
        let text = |(call, count): &(Call, u64)| format!("{}:{count}", self.name(call.target));
        Vec::from_iter(targets.iter().map(text)).join(" ")
    }

    fn write_vtables(
        &self,
        samples: &Samples,
        location: Location,
        indent: &str,
        out: &mut impl Write,
    ) -> io::Result<()> {
        match at(&samples.vtables, location) {
            [] => Ok(()),
            vtables => writeln!(out, "{indent}  {location}: vtables: {} ", self.targets(vtables)),
        }
    }

    fn write_extras(&self, out: &mut impl Write) -> io::Result<()> {
        let options = self.options;
        if options.show_prof_sym_list {
            writeln!(out, "======== Dump profile symbol list ========")?;
            for symbol in &self.profile.symbol_list {
                writeln!(out, "{}", names::shown(symbol, options.demangle))?;
            }
        }
        if options.detailed_summary {
            let summary = self.profile.summary();
            summary::write_totals(&summary, out)?;
            summary::write_cutoffs(&summary, out)?;
        }
        if options.hot_func_list || options.topn > 0 {
            self.write_hot_functions(out)?;
        }
        Ok(())
    }

    fn write_hot_functions(&self, out: &mut impl Write) -> io::Result<()> {
        let threshold = self.profile.summary().threshold(HOT_CUTOFF);
        let all = self.profile.hottest_first();
        let hot = Vec::from_iter(
            all.iter().copied().filter(|(_, samples)| samples.largest_line() >= threshold),
        );
        let [hot_total, total] = [&hot, &all]
            .map(|some| some.iter().map(|(_, samples)| samples.total).fold(0, u64::saturating_add));
        let percent =
            |part: u64, whole: u64| format!("({:.2}%)", part as f64 / whole.max(1) as f64 * 100.0);
        let (hot_count, count) = (hot.len() as u64, all.len() as u64);
        writeln!(
            out,
            "{hot_count} out of {count} functions with profile {} are considered hot functions (max sample >= {threshold}).",
            percent(hot_count, count)
        )?;
        let share = percent(hot_total, total);
        writeln!(out, "{hot_total} out of {total} profile counts {share} are from hot functions.")?;
        writeln!(out, " Total sample (%)       Max sample        Entry sample    Function name")?;
        let max = if self.options.topn == 0 { usize::MAX } else { self.options.topn };
        for (context, samples) in hot.into_iter().take(max) {
            let share = format!("{} {}", samples.total, percent(samples.total, total));
            let (largest, entries) = (samples.largest_line(), self.profile.entries(samples));
            writeln!(out, " {share:22} {largest:<17} {entries:<15} {}", self.context(context))?;
        }
        Ok(())
    }
}
