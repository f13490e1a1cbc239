//! The overlap of two instrumentation profiles.
//!
//! The overlap of two profiles is the sum, over their counters, of the smaller of the two shares
//! that a counter has of its profile's total.

use super::options::Options;
use crate::messages::warn_of;
use crate::names;
use foldhash::HashMap;
use pgokit_io::Printable;
use pgokit_profdata::merge::sum_of;
use pgokit_profdata::{Error, Profile, Record, Result, ValueKind, impossible};
use serde_json::{Value, json};
use std::io::{self, Write};

/// One figure for the counters, then one for each value kind.
type Figures = [f64; 4];
const TITLES: [(&str, &str); 4] = [
    ("Edge", "edges"),
    ("IndirectCall", "call_targets"),
    ("MemOP", "memory_sizes"),
    ("VTable", "vtables"),
];

fn add(sum: &mut Figures, figures: Figures) {
    sum.iter_mut().zip(figures).for_each(|(sum, figure)| *sum += figure);
}

fn sums(record: &Record) -> Figures {
    let total = |counts: &mut dyn Iterator<Item = u64>| counts.fold(0, u64::wrapping_add) as f64;
    std::array::from_fn(|part| match part {
        0 => total(&mut record.counters.iter().copied()),
        _ => total(
            &mut record.sites(ValueKind::ALL[part - 1]).iter().flatten().map(|entry| entry.count),
        ),
    })
}

/// A number of functions, and their share of all counts.
#[derive(Default)]
struct Group {
    entries: usize,
    shares: Figures,
}

#[derive(Default)]
struct Comparison {
    base: Figures,
    test: Figures,
    overlap: Group,
    mismatched: Group,
    only_in_test: Group,
}

impl Comparison {
    /// `base` and `test` have the same numbers of counters and sites.
    fn add_overlap(&mut self, base: &Record, test: &Record) {
        let score =
            |part: usize, a: u64, b: u64| match self.base[part] < 1.0 || self.test[part] < 1.0 {
                true => 0.0,
                false => (a as f64 / self.base[part]).min(b as f64 / self.test[part]),
            };
        let scores = std::array::from_fn(|part| match part {
            0 => {
                let pairs = base.counters.iter().zip(&test.counters);
                pairs.fold(0.0, |sum, (&a, &b)| sum + score(0, a, b))
            }
            _ => {
                let kind = ValueKind::ALL[part - 1];
                let values =
                    base.sites(kind).iter().zip(test.sites(kind)).flat_map(|(ours, theirs)| {
                        ours.iter().filter_map(|a| {
                            Some((a.count, theirs.iter().find(|b| b.value == a.value)?.count))
                        })
                    });
                values.fold(0.0, |sum, (a, b)| sum + score(part, a, b))
            }
        });
        add(&mut self.overlap.shares, scores);
    }

    fn parts(&self) -> impl Iterator<Item = usize> {
        (0..TITLES.len())
            .filter(|&part| part == 0 || self.base[part] >= 1.0 || self.test[part] >= 1.0)
    }

    fn write(&self, entries: &str, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "  # of {entries} overlap: {}", self.overlap.entries)?;
        let (mismatched, only_in_test) = (&self.mismatched, &self.only_in_test);
        for (group, label) in [(mismatched, "mismatch"), (only_in_test, "only in test_profile")] {
            if group.entries > 0 {
                writeln!(out, "  # of {entries} {label}: {}", group.entries)?;
            }
        }
        for part in self.parts() {
            let (title, percent) =
                (TITLES[part].0, |group: &Group| format!("{:.3}%", group.shares[part] * 100.0));
            writeln!(out, "  {title} profile overlap: {}", percent(&self.overlap))?;
            if mismatched.entries > 0 {
                writeln!(out, "  Mismatched count percentage ({title}): {}", percent(mismatched))?;
            }
            if only_in_test.entries > 0 {
                let share = percent(only_in_test);
                writeln!(out, "  Percentage of {title} profile only in test_profile: {share}")?;
            }
            writeln!(out, "  {title} profile base count sum: {:.0}", self.base[part])?;
            writeln!(out, "  {title} profile test count sum: {:.0}", self.test[part])?;
        }
        Ok(())
    }

    fn json(&self, mut fields: Value) -> Value {
        for part in self.parts() {
            fields[TITLES[part].1] = json!({
                "overlap": self.overlap.shares[part],
                "mismatched": self.mismatched.shares[part],
                "only_in_test": self.only_in_test.shares[part],
                "base_sum": self.base[part] as u64,
                "test_sum": self.test[part] as u64,
            });
        }
        fields
    }
}

impl Options {
    pub(super) fn compare_counts(&self) -> Result<()> {
        let read = |path| {
            let mut profile = Profile::read(path)?;
            let origin = impossible::Origin::of(&profile);
            let dropped = impossible::drop_records(&mut profile.records, origin);
            let warnings = dropped.into_iter().map(|warning| warning.in_file(path));
            warn_of(&impossible::truncated(warnings.collect()));
            Ok(profile)
        };
        let (base, test) = (read(&self.base)?, read(&self.test)?);
        if let Some(kinds) = test.kind.difference(base.kind) {
            return Err(Error::other_kind(kinds, "compared", &self.base).in_file(&self.test));
        }
        let mut whole = Comparison::default();
        (whole.base, whole.test) = (self.totals(&base), self.totals(&test));
        let base = sum_of(base, &self.base)?;
        let functions = self.compare(&base, &test, &mut whole);
        pgokit_profdata::write_output(&self.output, |out| match self.json {
            true => writeln!(out, "{:#}", self.to_json(&whole, &functions)),
            false => self.write_text(&whole, &functions, out),
        })
    }

    fn totals(&self, profile: &Profile) -> Figures {
        let mut totals = Figures::default();
        let in_view =
            |record: &&Record| !profile.kind.ir || record.is_context_sensitive() == self.cs;
        profile.records.iter().filter(in_view).for_each(|record| add(&mut totals, sums(record)));
        totals
    }

    /// Completes `whole`, and returns the comparisons of the functions that were asked for.
    fn compare<'a>(
        &self,
        base: &Profile,
        test: &'a Profile,
        whole: &mut Comparison,
    ) -> Vec<(&'a Record, Comparison)> {
        let mut by_name: HashMap<&[u8], Vec<&Record>> = HashMap::default();
        base.records
            .iter()
            .for_each(|record| by_name.entry(record.name()).or_default().push(record));
        let lengths = |record: &Record| {
            let sites = ValueKind::ALL.iter().map(|&kind| record.sites(kind).len());
            (record.counters.len(), Vec::from_iter(sites))
        };
        let mut functions = Vec::new();
        for record in &test.records {
            let (own, same_named) = (sums(record), by_name.get(record.name()));
            let counterpart = same_named.and_then(|all| {
                all.iter()
                    .find(|other| other.hash == record.hash && lengths(other) == lengths(record))
            });
            let group = match (same_named, counterpart) {
                (None, _) => &mut whole.only_in_test,
                (Some(_), _) if own[0] < 1.0 => {
                    whole.overlap.entries += 1;
                    continue;
                }
                (Some(_), None) => &mut whole.mismatched,
                (Some(_), Some(counterpart)) => {
                    whole.overlap.entries += 1;
                    whole.add_overlap(counterpart, record);
                    let is_named = self.function.as_ref().is_some_and(|part| {
                        names::contains(record.name(), part.as_encoded_bytes())
                    });
                    if is_named || record.largest_count() >= self.value_cutoff {
                        let mut alone = Comparison {
                            base: sums(counterpart),
                            test: own,
                            ..Comparison::default()
                        };
                        alone.overlap.entries = record.counters.len();
                        alone.add_overlap(counterpart, record);
                        functions.push((record, alone));
                    }
                    continue;
                }
            };
            group.entries += 1;
            let share = |part: usize| {
                if whole.test[part] < 1.0 { 0.0 } else { own[part] / whole.test[part] }
            };
            add(&mut group.shares, std::array::from_fn(share));
        }
        functions
    }

    fn write_text(
        &self,
        whole: &Comparison,
        functions: &[(&Record, Comparison)],
        out: &mut impl Write,
    ) -> io::Result<()> {
        let (base, test) = (Printable::path(&self.base), Printable::path(&self.test));
        if let Some((path, _)) =
            [(&base, whole.base), (&test, whole.test)].into_iter().find(|(_, sums)| sums[0] < 1.0)
        {
            return writeln!(out, "Sum of edge counts for profile {path} is 0.");
        }
        for (record, comparison) in functions {
            let name = names::shown(record.name(), self.demangle);
            writeln!(out, "Function level:\n  Function: {name} (Hash={})", record.hash)?;
            comparison.write("edge counters", out)?;
        }
        writeln!(
            out,
            "Profile overlap information for base_profile: {base} and test_profile: {test}\nProgram level:"
        )?;
        whole.write("functions", out)
    }

    fn to_json(&self, whole: &Comparison, functions: &[(&Record, Comparison)]) -> Value {
        let function = |(record, comparison): &(&Record, Comparison)| {
            comparison.json(json!({"name": names::text(record.name(), self.demangle), "hash": format!("{:#018x}", record.hash)}))
        };
        whole.json(json!({
            "functions_overlapping": whole.overlap.entries,
            "functions_mismatched": whole.mismatched.entries,
            "functions_only_in_test": whole.only_in_test.entries,
            "functions": functions.iter().map(function).collect::<Value>(),
        }))
    }
}
