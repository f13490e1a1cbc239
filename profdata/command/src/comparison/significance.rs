//! Distinguishes real differences between two sample profiles from sampling noise.

use pgokit_sample_profile::{Samples, side_by_side};

/// Noise exceeds this many standard deviations about three times in a thousand.
const DEVIATIONS: f64 = 3.0;

/// Whether two `counts` differ significantly, relative to their `totals`. This is a binomial test:
/// if nothing changed, each sample belongs to either profile with a probability proportional to
/// that profile's total.
pub(super) fn differ(counts: [f64; 2], totals: [f64; 2]) -> bool {
    let (both, odds) = (counts[0] + counts[1], totals[1] / (totals[0] + totals[1]));
    (counts[1] - both * odds).abs() > DEVIATIONS * (both * odds * (1.0 - odds)).sqrt()
}

/// The overlap, from 0 to 1, of the two distributions of a function's samples over its lines. Lines
/// whose difference is not significant count as equal. `None` if one side has no samples.
pub(super) fn overlap(functions: [&Samples; 2]) -> Option<f64> {
    let totals = functions.map(|samples| samples.sum_of_lines() as f64);
    if totals.contains(&0.0) {
        return None;
    }
    let mut distance = 0.0;
    for_each_line(functions.map(Some), &mut |counts| {
        if differ(counts, totals) {
            distance += (counts[0] / totals[0] - counts[1] / totals[1]).abs();
        }
    });
    Some(1.0 - distance / 2.0)
}

/// Calls `visit` with both counts of each line that either side has, including those of inlined
/// functions.
fn for_each_line(functions: [Option<&Samples>; 2], visit: &mut impl FnMut([f64; 2])) {
    let lines = functions.map(|samples| samples.map_or(&[][..], |samples| &samples.lines));
    for counts in side_by_side(lines) {
        visit(counts.map(|count| count.map_or(0.0, |&count| count as f64)));
    }
    let inlined = functions.map(|samples| samples.map_or(&[][..], |samples| &samples.inlined));
    for callees in side_by_side(inlined) {
        for_each_line(callees, visit);
    }
}
