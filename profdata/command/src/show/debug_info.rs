//! `profdata show --debug-info`: the functions that a program's DWARF describes.

use super::options::Options;
use crate::correlation::{Functions, Probe, Program};
use crate::messages::{usage_error, warn_of};
use pgokit_io::printable;
use pgokit_profdata::raw::Correlation;
use pgokit_profdata::{Result, write_output};
use std::io::{self, Write};
use std::path::Path;

pub(super) fn show(options: &Options, path: &Path) -> Result<()> {
    if options.wants_json() {
        let cause = "--debug-info has no JSON, as in llvm-profdata";
        return Err(usage_error(cause, "pass --show-format=yaml"));
    }
    let program = Program::read(path, Correlation::DebugInfo)?;
    let max = Some(options.max_debug_info_correlation_warnings).filter(|&max| max > 0);
    warn_of(&program.warnings[..program.warnings.len().min(max.unwrap_or(usize::MAX))]);
    let Functions::Probes(probes) = &program.functions else { return Ok(()) };
    write_output(&options.output, |out| {
        if options.wants_yaml() {
            return write_yaml(probes, out);
        }
        if options.show_prof_sym_list {
            let names: std::collections::BTreeSet<_> =
                probes.iter().map(|probe| &probe.name).collect();
            names.into_iter().try_for_each(|name| writeln!(out, "{}", printable(name)))?;
        }
        if options.detailed_summary {
            writeln!(out, "Counters section size: {:#x} bytes", program.counter_bytes())?;
        }
        let distinct: foldhash::HashSet<u64> =
            probes.iter().map(|probe| probe.counters_at).collect();
        writeln!(out, "Found {} functions", distinct.len())
    })
}

fn write_yaml(probes: &[Probe], out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "---\nProbes:")?;
    for probe in probes {
        writeln!(out, "  - Function Name:   {}", scalar(&probe.name))?;
        let fields = [
            ("Linkage Name:", probe.symbol.as_deref().map(scalar)),
            ("CFG Hash:", Some(format!("{:#X}", probe.hash))),
            ("Counter Offset:", Some(format!("{:#X}", probe.counters_at))),
            ("Num Counters:", Some(probe.counter_count.to_string())),
            ("File:", probe.file.as_deref().map(scalar)),
            ("Line:", probe.line.filter(|&line| line != 0).map(|line| line.to_string())),
        ];
        for (key, value) in fields {
            value.iter().try_for_each(|value| writeln!(out, "    {key:17}{value}"))?;
        }
    }
    writeln!(out, "...")
}

/// Quoted unless YAML can only read it as text.
fn scalar(text: &[u8]) -> String {
    let text = printable(text);
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        && !["null", "true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_plain { text } else { format!("'{}'", text.replace('\'', "''")) }
}
