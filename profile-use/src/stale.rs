//! Applies a record to a function that has changed since training.

use crate::function_profile::FunctionProfile;
use pgokit_cfg::{BlockFingerprint, BlockId, Counts, PerEdge, Probability, Transfer, match_blocks};
use pgokit_counter_plan::Plan;
use pgokit_llvm::Analyses;
use pgokit_profdata::{Record, Site, ValueCount, ValueKind};
use pgokit_protocol::applied::{DropReason, Outcome};
use pgokit_raw_format::values::PerKind;
use pgokit_shapes::Shape;
use std::collections::HashMap;

/// A function gets nothing unless blocks with this share of its old counts are found again.
const MIN_SHARE: f64 = 0.5;

/// Whether two shapes differ at most in their lines.
pub fn is_unchanged(old: &Shape, new: &Shape) -> bool {
    let is_same = |(a, b): (&BlockFingerprint, &BlockFingerprint)| {
        (a.exact, a.test, &a.cases) == (b.exact, b.test, &b.cases)
    };
    (old.cfg_hash, &old.layout, &old.selects) == (new.cfg_hash, &new.layout, &new.selects)
        && old.sketch.cfg == new.sketch.cfg
        && old.sketch.fingerprints.iter().zip(new.sketch.fingerprints.iter()).all(is_same)
}

/// The share of the blocks of the larger of two functions that the other has too. One that differs
/// only in its constants or its callees, as a call of itself does after a renaming, counts less.
pub fn likeness(old: &Shape, new: &Shape) -> f64 {
    let (old, new) = (&old.sketch.fingerprints, &new.sketch.fingerprints);
    if 2 * old.len().min(new.len()) < old.len().max(new.len()) {
        return 0.0;
    }
    let common = |key: fn(&BlockFingerprint) -> u32| {
        let mut left: HashMap<u32, usize> = HashMap::new();
        old.iter().for_each(|fingerprint| *left.entry(key(fingerprint)).or_default() += 1);
        new.iter()
            .filter(|fingerprint| {
                left.get_mut(&key(fingerprint))
                    .filter(|count| **count > 0)
                    .map(|count| *count -= 1)
                    .is_some()
            })
            .count() as f64
    };
    (common(|fingerprint| fingerprint.exact.into())
        + common(|fingerprint| {
            u32::from(fingerprint.opcodes) << 16 | u32::from(fingerprint.test.0)
        }))
        / (2 * old.len().max(new.len())) as f64
}

pub fn apply<'ir>(
    plan: &Plan<'ir>,
    new: &Shape,
    old: &Shape,
    record: &Record,
    analyses: &Analyses<'ir>,
) -> Result<(FunctionProfile, Outcome), DropReason> {
    let (arcs, selects) = record
        .counters
        .split_at_checked(old.layout.counted.len())
        .filter(|(_, rest)| rest.len() == old.selects.len())
        .ok_or(DropReason::CounterMismatch)?;
    let old_counts = Counts::recover(&old.sketch.cfg, &old.layout, arcs);
    let mut matching = match_blocks(&old.sketch, &new.sketch);
    let is_identity = Transfer {
        old: &old.sketch,
        old_counts: &old_counts,
        new: &new.sketch,
        matching: &matching,
    }
    .is_identity();
    if is_identity {
        matching = plan.cfg.blocks().map(Some).collect();
    }
    let transfer = Transfer {
        old: &old.sketch,
        old_counts: &old_counts,
        new: &new.sketch,
        matching: &matching,
    };
    let share = if is_identity { 1.0 } else { transfer.matched_share() };
    if share < MIN_SHARE {
        return Err(DropReason::LowConfidence);
    }
    let counts =
        if is_identity { old_counts.clone() } else { transfer.infer(&guesses(plan, analyses)) };
    let sites = SiteTransfer { transfer, counts: &counts };
    let is_inverted = old
        .selects
        .iter()
        .zip(&new.selects)
        .any(|(old, new)| old.1.is_negation_of(new.1) == Some(true));
    let is_exact = is_identity && old.cfg_hash == new.cfg_hash && !is_inverted;
    let profile = FunctionProfile {
        selects: sites.selects(old, new, selects),
        values: PerKind::from_fn(|kind| match kind {
            ValueKind::CallTarget => sites.values(&old.calls, &new.calls, record.sites(kind)),
            ValueKind::MemorySize => sites.values(&old.sizes, &new.sizes, record.sites(kind)),
            // A shape does not say where the others were.
            _ => Vec::new(),
        }),
        counts,
        is_inferred: !is_identity,
    };
    Ok((profile, if is_exact { Outcome::Exact } else { Outcome::Matched { share } }))
}

/// LLVM's static chance of each edge.
fn guesses<'ir>(plan: &Plan<'ir>, analyses: &Analyses<'ir>) -> PerEdge<f64> {
    let cfg = &plan.cfg;
    cfg.edges()
        .map(|edge| {
            Probability(analyses.slot_probability(plan.blocks[cfg.source(edge)], cfg.slot(edge)))
                .as_f64()
        })
        .collect()
}

/// Carries over what was seen at single instructions.
struct SiteTransfer<'a> {
    transfer: Transfer<'a>,
    counts: &'a Counts,
}

impl SiteTransfer<'_> {
    fn scaled(&self, count: u64, old: BlockId, new: BlockId) -> u64 {
        let scaled = u128::from(count) * u128::from(self.counts.blocks[new])
            / u128::from(self.transfer.old_counts.blocks[old].max(1));
        scaled.try_into().unwrap_or(u64::MAX)
    }

    /// For each new site, the old one at its place in the matching block, if that has as many. If the
    /// function has as many as before, the rest go by their place in it.
    fn pair(&self, old: &[BlockId], new: &[BlockId]) -> Vec<Option<usize>> {
        let within = |sites: &[BlockId], block| {
            sites.partition_point(|&site| site < block)
                ..sites.partition_point(|&site| site <= block)
        };
        let by_block = |(index, &block): (usize, &BlockId)| {
            let (before, after) = (within(old, self.transfer.matching[block]?), within(new, block));
            (before.len() == after.len()).then(|| before.start + index - after.start)
        };
        let mut pairs: Vec<Option<usize>> = new.iter().enumerate().map(by_block).collect();
        if old.len() == new.len()
            && pairs
                .iter()
                .enumerate()
                .all(|(index, paired)| paired.is_none_or(|paired| paired == index))
        {
            pairs = (0..new.len()).map(Some).collect();
        }
        pairs
    }

    fn selects(&self, old: &Shape, new: &Shape, taken: &[u64]) -> Vec<Option<u64>> {
        let blocks = |shape: &Shape| Vec::from_iter(shape.selects.iter().map(|&(block, _)| block));
        let carried =
            |(paired, &(block, test)): (Option<usize>, &(BlockId, pgokit_cfg::ConditionHash))| {
                let index = paired.or_else(|| {
                    old.selects.iter().position(|&(was, asked)| {
                        Some(was) == self.transfer.matching[block]
                            && asked.is_negation_of(test).is_some()
                    })
                })?;
                let (old_block, old_test) = old.selects[index];
                let count = self.scaled(taken[index], old_block, block);
                let ran = self.transfer.old_counts.blocks[old_block] > 0;
                ran.then(|| {
                    if old_test.is_negation_of(test) == Some(true) {
                        self.counts.blocks[block].saturating_sub(count)
                    } else {
                        count
                    }
                })
            };
        self.pair(&blocks(old), &blocks(new)).into_iter().zip(&new.selects).map(carried).collect()
    }

    fn values(&self, old: &[BlockId], new: &[BlockId], seen: &[Site]) -> Vec<Site> {
        let carried = |(paired, &block): (Option<usize>, &BlockId)| {
            let index = paired.filter(|_| seen.len() == old.len())?;
            let scaled = seen[index].iter().map(|&entry| ValueCount {
                count: self.scaled(entry.count, old[index], block),
                ..entry
            });
            Some(scaled.filter(|entry| entry.count > 0).collect())
        };
        self.pair(old, new)
            .into_iter()
            .zip(new)
            .map(|site| carried(site).unwrap_or_default())
            .collect()
    }
}
