//! How much of a profile a build applied.

use anyhow::{Result, bail, ensure};
use pgokit_io::printable;
use pgokit_objfile::demangle;
use pgokit_objfile::names::is_library_copy;
use pgokit_profdata::Record;
use pgokit_protocol::applied::{ModuleReport, Outcome};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::Path;

/// How many of the functions with dropped counts are listed, in JSON and in text.
const MISSES_KEPT: usize = 50;
const MISSES_PRINTED: usize = 5;
const OTHER_CXX_LIBRARY: &str = "\n  training used another C++ library, whose own code has no \
    counterpart here; train with the same -stdlib as this build";
const NOT_IN_BUILD: &str = "the build has no such function";

/// Shares are percentages of the profile's counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub applied_percent: f64,
    pub exact_percent: f64,
    pub matched_percent: f64,
    pub dropped_percent: f64,
    /// The sum of the counts that the percentages refer to.
    pub counts: u64,
    /// False if nothing was linked. Only the compiled functions' counts are then considered.
    pub whole_program: bool,
    /// The hottest functions whose counts were dropped.
    pub missed: Vec<Miss>,
    /// The target that this is about, unless that is x86-64 or AArch64 Linux.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Whether some code was built for a target that our passes do not support, and so has no
    /// report.
    pub(crate) cross_build: bool,
    #[serde(skip)]
    pub(crate) is_foreign: bool,
    #[serde(skip)]
    pub(crate) has_other_cxx_library: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Miss {
    pub name: String,
    pub counts: u64,
    pub percent: f64,
    pub reason: String,
}

/// The share of a record's counts that was applied.
fn applied_share(outcome: Outcome) -> f64 {
    match outcome {
        Outcome::Exact => 1.0,
        Outcome::Matched { share } => share.clamp(0.0, 1.0),
        Outcome::Dropped(_) => 0.0,
    }
}

/// The best outcome of each record in any module, keyed by name hash and CFG hash.
fn best_outcomes(reports: &[&ModuleReport]) -> HashMap<(u64, u64), Outcome> {
    let rank = |outcome| (outcome == Outcome::Exact, applied_share(outcome));
    let mut best = HashMap::new();
    for used in reports.iter().flat_map(|report| &report.records) {
        let known = best.entry((used.name_hash, used.cfg_hash)).or_insert(used.outcome);
        if rank(used.outcome) > rank(*known) {
            *known = used.outcome;
        }
    }
    best
}

impl Summary {
    pub fn new<'a>(
        records: &[Record],
        reports: impl IntoIterator<Item = &'a ModuleReport>,
        whole_program: bool,
    ) -> Self {
        let reports = &Vec::from_iter(reports);
        let outcomes = best_outcomes(reports);
        let (mut counts, mut exact, mut matched, mut missed) = (0_u64, 0.0, 0.0, Vec::new());
        // Whether a build has these copies depends on its recipe, and not on the program's source.
        for record in records.iter().filter(|record| !is_library_copy(record.name())) {
            let (own, outcome) =
                (record.total_count(), outcomes.get(&(record.name_hash(), record.hash)));
            match outcome {
                None if !whole_program => continue,
                None => missed.push((own, record, NOT_IN_BUILD)),
                Some(Outcome::Dropped(reason)) => missed.push((own, record, reason.describe())),
                Some(Outcome::Exact) => exact += own as f64,
                Some(&outcome) => matched += own as f64 * applied_share(outcome),
            }
            counts = counts.saturating_add(own);
        }
        let percent =
            |part: f64| if counts == 0 { 0.0 } else { (100.0 * part / counts as f64).min(100.0) };
        missed.retain(|&(own, ..)| own > 0);
        missed.sort_by_key(|&(own, record, _)| (std::cmp::Reverse(own), record.name()));
        let missed = missed.iter().take(MISSES_KEPT).map(|&(counts, record, reason)| Miss {
            name: demangle(record.name()),
            counts,
            percent: percent(counts as f64),
            reason: reason.to_owned(),
        });
        let applied_percent = percent(exact + matched);
        Self {
            applied_percent,
            exact_percent: percent(exact),
            matched_percent: percent(matched),
            dropped_percent: percent(counts as f64 - exact - matched).max(0.0),
            counts,
            whole_program,
            missed: missed.collect(),
            target: None,
            cross_build: false,
            has_other_cxx_library: reports.iter().any(|report| report.has_other_cxx_library),
            is_foreign: whole_program && is_foreign(records, reports, applied_percent),
        }
    }

    /// Fails if the profile is from another program, or if less than `min_percent` of it was
    /// applied.
    pub fn check(&self, profile: &Path, min_percent: Option<f64>) -> Result<()> {
        let path = profile.display();
        if self.is_foreign {
            bail!(
                "{path} is another program's profile: hardly any of its functions are in this build; train this program, or name its profile"
            );
        }
        let (applied, min) = (self.applied_percent, min_percent.unwrap_or(0.0));
        ensure!(
            !self.cross_build || min == 0.0,
            "{path}: none of its counts are known to apply to the code for another target, below --min-applied {min}; build that code in a command of its own, without the flag"
        );
        ensure!(
            applied >= min - 1e-9,
            "{path}: only {applied:.2}% of its counts were applied, below --min-applied {min}; train again"
        );
        Ok(())
    }
}

// A profile is considered another program's only if almost nothing of it matches. A little always
// does: every program has a `main`, and unrelated programs share some inline functions of
// libraries. Even a very stale profile of the same program matches more than that.

/// If only `main` matches, the profile is another program's when less than this percentage was
/// applied,
const MIN_PERCENT_BY_MAIN_ALONE: f64 = 50.0;
/// or when some module has more functions than this besides `main`.
const MAX_UNKNOWN_FUNCTIONS: u64 = 20;
/// If other functions match too, the profile is another program's when it is below all three of
/// these limits: the percentage of its counts that was applied,
const MIN_APPLIED_PERCENT: f64 = 10.0;
/// the share of its counts that lies in functions which the build has,
const MIN_SHARE_OF_COUNTS_KNOWN: f64 = 0.1;
/// and the share of the build's functions that it has.
const MIN_SHARE_OF_FUNCTIONS_KNOWN: f64 = 0.5;

fn is_foreign(records: &[Record], reports: &[&ModuleReport], applied_percent: f64) -> bool {
    let main = pgokit_profdata::name_hash(b"main");
    let (mut largest_module, mut known, mut known_names) = (0, 0, HashSet::new());
    for report in reports {
        let mut names: HashSet<u64> = report.records.iter().map(|it| it.name_hash).collect();
        let has_main = u64::from(names.remove(&main));
        largest_module = largest_module.max(report.functions.saturating_sub(has_main));
        known += names.len();
        known_names.extend(names);
    }
    let others = || records.iter().filter(|record| record.name_hash() != main);
    if known == 0 {
        let trained = others().count() as u64;
        let has_more_than_main = largest_module.min(trained) > 0 || largest_module.max(trained) > 1;
        return has_more_than_main
            && (applied_percent < MIN_PERCENT_BY_MAIN_ALONE
                || largest_module > MAX_UNKNOWN_FUNCTIONS);
    }
    let built: u64 = reports.iter().map(|report| report.functions).sum();
    let counts = |record: &Record| record.total_count() as f64;
    let known_counts: f64 =
        others().filter(|it| known_names.contains(&it.name_hash())).map(counts).sum();
    applied_percent < MIN_APPLIED_PERCENT
        && known_counts < MIN_SHARE_OF_COUNTS_KNOWN * others().map(counts).sum::<f64>()
        && (known as f64) < (MIN_SHARE_OF_FUNCTIONS_KNOWN * built as f64).floor()
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.counts == 0 && self.cross_build {
            return f.write_str("applied nothing of the profile");
        }
        if self.counts == 0 {
            return f.write_str("the profile has no counts for the compiled functions");
        }
        let total = if self.whole_program { "the profile's" } else { "the compiled functions'" };
        let Self { exact_percent: exact, matched_percent: matched, .. } = self;
        write!(f, "applied {:.1}% of {total} counts ", self.applied_percent)?;
        self.target.iter().try_for_each(|target| write!(f, "on {target} "))?;
        write!(f, "({exact:.1}% exactly, {matched:.1}% matched, ")?;
        write!(f, "{:.1}% dropped)", self.dropped_percent)?;
        if self.has_other_cxx_library {
            f.write_str(OTHER_CXX_LIBRARY)?;
        }
        self.missed.iter().take(MISSES_PRINTED).try_for_each(
            |Miss { name, percent, reason, .. }| {
                write!(f, "\n  {percent:5.1}% {}: {reason}", printable(name.as_bytes()))
            },
        )
    }
}

pub const UNKNOWN: &str =
    "the compiler's own passes do not tell how much of the profile they applied";

/// [`Summary::check`], for a build that may have no summary.
pub fn check(summary: Option<&Summary>, profile: &Path, min_percent: Option<f64>) -> Result<()> {
    ensure!(
        summary.is_some() || min_percent.is_none_or(|min| min == 0.0),
        "--min-applied cannot be checked: {UNKNOWN}; run `pgokit doctor`"
    );
    summary.map_or(Ok(()), |summary| summary.check(profile, min_percent))
}
