//! Tells real differences between two sample profiles from those that sampling makes by itself.

use pgokit_sample_profile::Samples;

/// Chance exceeds this many standard deviations about three times in a thousand.
const DEVIATIONS: f64 = 3.0;

/// Whether two `counts` differ by more than chance, as parts of these `totals`. If nothing changed,
/// each sample falls on one side or the other with the odds of the totals.
pub(super) fn differ(counts: [f64; 2], totals: [f64; 2]) -> bool {
    let (both, odds) = (counts[0] + counts[1], totals[1] / (totals[0] + totals[1]));
    (counts[1] - both * odds).abs() > DEVIATIONS * (both * odds * (1.0 - odds)).sqrt()
}

/// How alike a function's samples are spread, from 0 to 1. Lines that may differ by chance count as
/// equal. `None` if one side has no samples.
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

/// Shows `visit` both counts of each line that either side has, also in inlined functions.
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

fn side_by_side<K: Ord, V>(lists: [&[(K, V)]; 2]) -> impl Iterator<Item = [Option<&V>; 2]> {
    let mut pairs = std::collections::BTreeMap::<&K, [Option<&V>; 2]>::new();
    for (side, list) in lists.into_iter().enumerate() {
        list.iter().for_each(|(key, value)| pairs.entry(key).or_default()[side] = Some(value));
    }
    pairs.into_values()
}
