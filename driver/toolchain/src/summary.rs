//! How much of a profile a build applied.

use crate::profile::{Profile, total_count};
use crate::record::BuildRecord;
use anyhow::{Result, bail, ensure};
use pgokit_profdata::cli::{demangle, printable};
use pgokit_protocol::applied::{ModuleReport, Outcome};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::fmt;

/// How many of the functions that missed are named, in JSON and in text.
const MISSES_KEPT: usize = 50;
const MISSES_PRINTED: usize = 5;
const NOT_IN_BUILD: &str = "the build has no such function";

/// Shares are percentages of the profile's counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub applied_percent: f64,
    pub exact_percent: f64,
    pub matched_percent: f64,
    pub dropped_percent: f64,
    /// The counts that the shares are of.
    pub counts: u64,
    /// False if nothing was linked. Only the compiled functions' counts are then considered.
    pub whole_program: bool,
    /// The hottest functions whose counts were dropped.
    pub missed: Vec<Miss>,
    /// The build is for another target too, for which our passes have no report.
    #[serde(default)]
    cross_build: bool,
    #[serde(skip)]
    is_foreign: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Miss {
    pub name: String,
    pub counts: u64,
    pub percent: f64,
    pub reason: String,
}

/// The share of a record's counts that was applied.
pub fn applied_share(outcome: Outcome) -> f64 {
    match outcome {
        Outcome::Exact => 1.0,
        Outcome::Matched { share } => share.clamp(0.0, 1.0),
        Outcome::Dropped(_) => 0.0,
    }
}

/// The best that any module made of each record, by its name hash and its hash.
pub fn best_outcomes(reports: &[ModuleReport]) -> HashMap<(u64, u64), Outcome> {
    let rank = |outcome| (outcome == Outcome::Exact, applied_share(outcome));
    let mut best = HashMap::new();
    for claim in reports.iter().flat_map(|report| &report.claims) {
        let known = best.entry((claim.name_hash, claim.cfg_hash)).or_insert(claim.outcome);
        if rank(claim.outcome) > rank(*known) {
            *known = claim.outcome;
        }
    }
    best
}

impl Summary {
    pub fn new(profile: &Profile, reports: &[ModuleReport], whole_program: bool) -> Self {
        let outcomes = best_outcomes(reports);
        let (mut counts, mut exact, mut matched, mut missed) = (0_u64, 0.0, 0.0, Vec::new());
        for record in profile.records() {
            let (own, outcome) =
                (total_count(record), outcomes.get(&(record.name_hash(), record.hash)));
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
            cross_build: false,
            is_foreign: whole_program && is_foreign(profile, reports, applied_percent),
        }
    }

    /// Fails for another program's profile, and below the least share that the user accepts.
    pub fn check(&self, profile: &Profile, least_percent: Option<f64>) -> Result<()> {
        let path = profile.path().display();
        if self.is_foreign {
            bail!(
                "{path} is another program's profile: hardly any of its functions are in this build; train this program, or name its profile"
            );
        }
        let (applied, least) = (self.applied_percent, least_percent.unwrap_or(0.0));
        ensure!(
            !self.cross_build || least == 0.0,
            "{path}: none of its counts are known to apply to the code for another target, below --min-applied {least}; build that code in a command of its own, without the flag"
        );
        ensure!(
            applied >= least - 1e-9,
            "{path}: only {applied:.2}% of its counts were applied, below --min-applied {least}; train again"
        );
        Ok(())
    }
}

/// Every program has a `main`, and unrelated ones share some of a library's inline functions. An
/// old profile of this program, however stale, knows more of it than that.
fn is_foreign(profile: &Profile, reports: &[ModuleReport], applied_percent: f64) -> bool {
    let main = pgokit_profdata::name_hash(b"main");
    let (mut built, mut known, mut names) = (0, 0, HashSet::new());
    for report in reports {
        let own: HashSet<u64> = report.claims.iter().map(|claim| claim.name_hash).collect();
        let has_main = u64::from(own.contains(&main));
        built = built.max(report.functions.saturating_sub(has_main));
        known += own.len() as u64 - has_main;
        names.extend(own.into_iter().filter(|&name| name != main));
    }
    let all_built: u64 = reports.iter().map(|report| report.functions).sum();
    let others = || profile.records().iter().filter(|record| record.name_hash() != main);
    let total = |is_known: bool| {
        others()
            .filter(|record| names.contains(&record.name_hash()) == is_known)
            .map(|record| total_count(record) as f64)
            .sum::<f64>()
    };
    if known == 0 {
        // With little but `main` on either side, only its fit can tell.
        let trained = others().count() as u64;
        return (built > 0 && trained > 0 || built.max(trained) > 1)
            && (applied_percent < 50.0 || built > 20);
    }
    applied_percent < 10.0 && total(true) < total(false) / 9.0 && known < all_built / 2
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.counts == 0 && self.cross_build {
            return f.write_str("applied nothing of the profile");
        }
        if self.counts == 0 {
            return f.write_str("the profile has no counts for the compiled functions");
        }
        write!(
            f,
            "applied {:.1}% of {} ({:.1}% exactly, {:.1}% matched, {:.1}% dropped)",
            self.applied_percent,
            if self.whole_program {
                "the profile's counts"
            } else {
                "the compiled functions' counts"
            },
            self.exact_percent,
            self.matched_percent,
            self.dropped_percent
        )?;
        self.missed.iter().take(MISSES_PRINTED).try_for_each(|miss| {
            write!(
                f,
                "\n  {:5.1}% {}: {}",
                miss.percent,
                printable(miss.name.as_bytes()),
                miss.reason
            )
        })
    }
}

impl BuildRecord {
    /// There is no summary where the compiler's own passes applied the profile.
    pub fn summary(&self, profile: &Profile) -> Option<Summary> {
        let (reports, cross_build) = (self.reports(), self.is_cross_build());
        let whole_program = !self.linked.is_empty();
        (!reports.is_empty() || cross_build && self.compiled == 0)
            .then(|| Summary { cross_build, ..Summary::new(profile, &reports, whole_program) })
    }
}

pub const UNKNOWN: &str =
    "the compiler's own passes do not tell how much of the profile they applied";

/// [`Summary::check`], for a build that may have no summary.
pub fn check(
    summary: Option<&Summary>,
    profile: &Profile,
    least_percent: Option<f64>,
) -> Result<()> {
    ensure!(
        summary.is_some() || least_percent.is_none_or(|least| least == 0.0),
        "--min-applied cannot be checked: {UNKNOWN}; run `pgokit doctor`"
    );
    summary.map_or(Ok(()), |summary| summary.check(profile, least_percent))
}
