//! Measures the functions of instrumentation profiles and of sample profiles.

use super::branches::{Decisions, shares};
use super::functions::{BodyDiff, Measured, Naming, compare};
use super::report::Diff;
use super::significance;
use pgokit_profdata::summary::HOT_CUTOFF;
use pgokit_profdata::text::Symbols;
use pgokit_profdata::{Profile, Record, Summary};
use pgokit_sample_profile::{Names, SampleProfile};
use pgokit_shapes::Store;
use std::cmp::Reverse;

/// The old profile comes first. Both are results of a merge.
pub(crate) fn of_counts(profiles: [&Profile; 2], naming: Naming) -> Diff {
    let records = profiles.map(|profile| {
        let counted = |record: &&Record| {
            !(record.is_pseudo() || profile.kind.ir && record.is_context_sensitive())
        };
        let mut records: Vec<&Record> = profile.records.iter().filter(counted).collect();
        records.sort_by_cached_key(|record| {
            (record.name(), Reverse(record.largest_count()), record.hash)
        });
        records
    });
    let hot_thresholds =
        [0, 1].map(|side| Summary::of(records[side].iter().copied()).threshold(HOT_CUTOFF).max(1));
    // Records that share a name are treated as one function, represented by the hottest.
    let same_named =
        records.each_ref().map(|all| Vec::from_iter(all.chunk_by(|a, b| a.name() == b.name())));
    let measured = [0, 1].map(|side| {
        let measure = |records: &&[&Record]| Measured {
            name: records[0].name().to_vec(),
            sum: records.iter().flat_map(|it| &it.counters).map(|&count| count as f64).sum(),
            is_hot: records[0].largest_count() >= hot_thresholds[side],
            samples: None,
        };
        Vec::from_iter(same_named[side].iter().map(measure))
    });
    let stores = profiles.map(|profile| Store::open(&profile.trailer).unwrap_or_default());
    let symbols = profiles.map(Symbols::of);
    let name_of = |hash| symbols.iter().find_map(|known| known.get(hash)).map(naming.shown);

    compare([&measured[0], &measured[1]], naming, |old, new| {
        let (candidates, new) = (same_named[0][old], same_named[1][new][0]);
        let old = *candidates.iter().find(|old| old.hash == new.hash).unwrap_or(&candidates[0]);
        let decisions =
            Decisions { function: (naming.shown)(new.name()), records: [old, new], hot_thresholds };
        let is_same_code = old.hash == new.hash && old.counters.len() == new.counters.len();
        let [old_shape, new_shape] = [(0, old), (1, new)]
            .map(|(side, record)| stores[side].find(record.name_hash(), record.hash));
        let shapes = match (&old_shape, &new_shape) {
            (Some(old), Some(new)) => Some([old, new]),
            (Some(only), None) | (None, Some(only)) if is_same_code => Some([only, only]),
            _ => None,
        };
        let branches = shapes.and_then(|shapes| decisions.flipped_branches(shapes));
        let mut body = BodyDiff {
            has_other_code: !is_same_code,
            lacks_shape: branches.is_none() && new.counters.len() > 1,
            flips: branches.unwrap_or_default(),
            overlap: None,
        };
        if is_same_code && old.ran() && new.ran() {
            body.overlap =
                Some(shares(old).into_iter().zip(shares(new)).map(|(a, b)| a.min(b)).sum());
            if body.lacks_shape {
                body.flips.extend(decisions.swapped_counters());
            }
            body.flips.extend(decisions.flipped_calls(name_of));
        }
        body
    })
}

/// Sample profiles have no branch counts, so no flipped branches are reported. Both profiles must
/// use `names`.
pub(crate) fn of_samples(profiles: [&SampleProfile; 2], names: &Names, naming: Naming) -> Diff {
    let functions = profiles.map(SampleProfile::hottest_first);
    let measured = [0, 1].map(|side| {
        let threshold = profiles[side].summary().threshold(HOT_CUTOFF).max(1);
        Vec::from_iter(functions[side].iter().map(|(context, samples)| Measured {
            name: context.text(names),
            sum: samples.sum_of_lines() as f64,
            is_hot: samples.largest_line() >= threshold,
            samples: Some(samples.largest_line()),
        }))
    });
    compare([&measured[0], &measured[1]], naming, |old, new| {
        let ((_, old), (_, new)) = (functions[0][old], functions[1][new]);
        BodyDiff {
            has_other_code: old.checksum != new.checksum,
            overlap: significance::overlap([old, new]),
            ..BodyDiff::default()
        }
    })
}
