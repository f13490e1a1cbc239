//! Prints a summary as llvm-profdata does, for both kinds of profile.

use pgokit_profdata::Summary;
use std::io::{self, Write};

pub(super) fn write_totals(summary: &Summary, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "Total functions: {}", summary.num_functions)?;
    writeln!(out, "Maximum function count: {}", summary.max_function_count)?;
    writeln!(out, "Maximum internal block count: {}", summary.max_internal_count)?;
    writeln!(out, "Total number of blocks: {}", summary.num_counts)?;
    writeln!(out, "Total count: {}", summary.total_count)
}

pub(super) fn write_cutoffs(summary: &Summary, out: &mut impl Write) -> io::Result<()> {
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
    Ok(())
}
