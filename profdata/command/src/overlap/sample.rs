//! Prints the overlap of two sample profiles.

use super::options::Options;
use crate::names;
use pgokit_io::Printable;
use pgokit_profdata::{Result, write_output};
use pgokit_sample_profile::{FunctionOverlap, Membership, Overlap};
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::io::{self, Write};

const SIDES: [&str; 2] = ["base", "test"];

pub(super) fn compare(options: &Options) -> Result<()> {
    let ([base, test], names) = options.kind.read_samples([&options.base, &options.test])?;
    let overlap = Overlap::of(&base, &test);
    let mut chosen = Vec::new();
    for &(context, function, is_in_both) in &overlap.details {
        let name = context.text(&names);
        let wanted = options.function.as_ref();
        let is_named = wanted.is_some_and(|part| names::contains(&name, part.as_encoded_bytes()));
        let is_unlike = function.similarity < options.similarity_cutoff as f64 / 1e6;
        if test.functions[context].largest_line() >= options.value_cutoff
            || is_in_both && (is_named || is_unlike)
        {
            chosen.push((names::shown_context(&name, options.demangle), function));
        }
    }
    chosen.sort_by_key(|(_, function)| Reverse(function.totals[0]));
    write_output(&options.output, |out| {
        if options.json {
            return writeln!(out, "{:#}", to_json(&overlap, &chosen));
        }
        let paths = [&options.base, &options.test].map(|path| Printable::path(path));
        if let Some(side) = overlap.whole.totals.iter().position(|&total| total == 0) {
            return writeln!(out, "Sum of sample counts for profile {} is 0.", paths[side]);
        }
        writeln!(
            out,
            "Profile overlap information for base_profile: {} and test_profile: {}",
            paths[0], paths[1]
        )?;
        write_program(&overlap, out)?;
        write_functions(&overlap.whole, &chosen, out)
    })
}

fn write_program(overlap: &Overlap, out: &mut impl Write) -> io::Result<()> {
    let (whole, percent) = (&overlap.whole, |share: f64| format!("{:.3}%", share * 100.0));
    writeln!(out, "Program level:")?;
    writeln!(out, "  Whole program profile similarity: {}", percent(whole.similarity))?;
    writeln!(out, "  Whole program sample overlap: {}", percent(whole.overlap()))?;
    for (side, share) in SIDES.iter().zip(whole.unique_shares()) {
        writeln!(out, "    percentage of samples unique in {side} profile: {}", percent(share))?;
    }
    for (side, total) in SIDES.iter().zip(whole.totals) {
        writeln!(out, "    total samples in {side} profile: {total}")?;
    }
    for (title, things, membership) in [
        ("Function", "functions", overlap.functions),
        ("Hot-function", "hot functions", overlap.hot_functions),
        ("Hot-block", "hot blocks", overlap.hot_blocks),
    ] {
        writeln!(out, "  {title} overlap: {}", percent(membership.overlap()))?;
        writeln!(out, "    overlap {things}: {}", membership.both)?;
        for (side, count) in SIDES.iter().zip(membership.only) {
            writeln!(out, "    {things} unique in {side} profile: {count}")?;
        }
    }
    Ok(())
}

fn write_functions(
    whole: &FunctionOverlap,
    chosen: &[(String, FunctionOverlap)],
    out: &mut impl Write,
) -> io::Result<()> {
    const COLUMNS: [(&str, usize); 8] = [
        ("Base weight", 14),
        ("Test weight", 14),
        ("Similarity", 12),
        ("Overlap", 9),
        ("Base unique", 13),
        ("Test unique", 13),
        ("Base samples", 14),
        ("Test samples", 14),
    ];
    if chosen.is_empty() {
        return Ok(());
    }
    writeln!(out, "Function-level details:")?;
    COLUMNS.iter().try_for_each(|&(title, width)| write!(out, "{title:width$} "))?;
    writeln!(out, "Function name")?;
    for (name, function) in chosen {
        let shares = [
            whole.shares_of(function.totals),
            [function.similarity, function.overlap()],
            function.unique_shares(),
        ];
        let percents = shares.as_flattened().iter().map(|share| format!("{:.2}%", share * 100.0));
        let cells = percents.chain(function.totals.map(|total| total.to_string()));
        cells.zip(COLUMNS).try_for_each(|(cell, (_, width))| write!(out, "{cell:width$} "))?;
        writeln!(out, "{name}")?;
    }
    Ok(())
}

fn to_json(overlap: &Overlap, chosen: &[(String, FunctionOverlap)]) -> Value {
    let figures = |of: &FunctionOverlap| {
        let [only_in_base, only_in_test] = of.unique_shares();
        json!({
            "similarity": of.similarity,
            "overlap": of.overlap(),
            "only_in_base": only_in_base,
            "only_in_test": only_in_test,
            "base_sum": of.totals[0],
            "test_sum": of.totals[1],
        })
    };
    let counts = |of: Membership| json!({"overlapping": of.both, "only_in_base": of.only[0], "only_in_test": of.only[1]});
    let function = |(name, function): &(String, FunctionOverlap)| json!({"name": name, "samples": figures(function)});
    json!({
        "samples": figures(&overlap.whole),
        "all_functions": counts(overlap.functions),
        "hot_functions": counts(overlap.hot_functions),
        "hot_blocks": counts(overlap.hot_blocks),
        "functions": chosen.iter().map(function).collect::<Value>(),
    })
}
