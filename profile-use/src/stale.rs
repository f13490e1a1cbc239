//! Applies a record to a function that has changed since training.

use crate::function_profile::FunctionProfile;
use crate::priors;
use crate::trained::{Sites, Trained};
use pgokit_cfg::{
    BlockFingerprint, BlockId, ConditionHash, CountTransfer, Counts, FingerprintedCfg, match_blocks,
};
use pgokit_counter_plan::{Plan, edge_probabilities};
use pgokit_llvm::Analyses;
use pgokit_profdata::{Record, Site, ValueCount, ValueKind};
use pgokit_protocol::applied::{DropReason, Outcome};
use pgokit_raw_format::values::PerKind;
use pgokit_shapes::Shape;
use std::collections::HashMap;

/// A record counts as dropped unless the matched blocks account for at least this share of its counts.
const MIN_SHARE: f64 = 0.5;

/// Whether two shapes are the same, apart from line numbers.
pub fn is_unchanged(old: &Shape, new: &Shape) -> bool {
    let is_same = |(a, b): (&BlockFingerprint, &BlockFingerprint)| {
        (a.exact, a.test, &a.cases) == (b.exact, b.test, &b.cases)
    };
    (old.cfg_hash, &old.layout, &old.selects) == (new.cfg_hash, &new.layout, &new.selects)
        && old.graph.cfg == new.graph.cfg
        && old.graph.fingerprints.iter().zip(new.graph.fingerprints.iter()).all(is_same)
}

fn no_longer_unwinds(old: &FingerprintedCfg, new: &FingerprintedCfg) -> bool {
    old.has_invokes() && !new.has_invokes()
}

/// The share of the larger function's blocks that the other function has too. A block that differs
/// only in its constants or its callees counts half. A recursive call does that when the function
/// is renamed.
pub fn similarity(old: &Shape, new: &Shape) -> f64 {
    let merged = no_longer_unwinds(&old.graph, &new.graph).then(|| old.graph.without_unwinding());
    let old = &merged.as_ref().map_or(&old.graph, |merged| &merged.graph).fingerprints;
    let new = &new.graph.fingerprints;
    if 2 * old.len().min(new.len()) < old.len().max(new.len()) {
        return 0.0;
    }
    let common = |key: fn(&BlockFingerprint) -> u32| {
        // For each key, how many old and how many new blocks have it.
        let mut counts: HashMap<u32, [usize; 2]> = HashMap::new();
        old.iter().for_each(|it| counts.entry(key(it)).or_default()[0] += 1);
        new.iter().for_each(|it| counts.entry(key(it)).or_default()[1] += 1);
        counts.into_values().map(|[old, new]| old.min(new)).sum::<usize>() as f64
    };
    let identical = common(|it| it.exact.into());
    let similar = common(|it| u32::from(it.opcodes) << 16 | u32::from(it.test.0));
    (identical + similar) / (2 * old.len().max(new.len())) as f64
}

pub fn apply<'ir>(
    plan: &Plan<'ir>,
    new: &Shape,
    old: Shape,
    record: &Record,
    analyses: &Analyses<'ir>,
) -> Result<(FunctionProfile, Outcome), DropReason> {
    let has_same_hash = old.cfg_hash == new.cfg_hash;
    let mut old = Trained::of(old, record).ok_or(DropReason::CounterMismatch)?;
    if no_longer_unwinds(&old.graph, &new.graph) {
        old = old.without_unwinding();
    }
    let old_counts = &old.counts;
    let matching = match_blocks(&old.graph, &new.graph);
    let identity = plan.cfg.blocks().map(Some).collect();
    let mut transfer =
        CountTransfer { old: &old.graph, old_counts, new: &new.graph, matching: &matching };
    let is_identity = transfer.is_identity();
    if is_identity {
        transfer.matching = &identity;
    }
    let share = if is_identity { 1.0 } else { transfer.matched_share() };
    // A hot function that was written anew is still entered as often, and its callees must know.
    if share < MIN_SHARE && !analyses.is_hot_count(old_counts.blocks[BlockId::ENTRY]) {
        return Err(DropReason::LowConfidence);
    }
    let counts = if is_identity {
        old_counts.clone()
    } else if share < MIN_SHARE {
        transfer.infer(&priors::of(plan, analyses))
    } else {
        transfer.infer(&edge_probabilities(&plan.cfg, &plan.blocks, analyses))
    };
    let sites = SiteTransfer { transfer, counts: &counts };
    let mut select_pairs = old.selects.iter().zip(&new.selects);
    let is_inverted = select_pairs.any(|(old, new)| old.1.0.is_negation_of(new.1) == Some(true));
    let is_exact = is_identity && has_same_hash && !is_inverted;
    let mut profile = FunctionProfile {
        selects: sites.selects(&old.selects, &new.selects),
        values: PerKind::from_fn(|kind| match kind {
            ValueKind::CallTarget => sites.values(&old.calls, &new.calls),
            ValueKind::MemorySize => sites.values(&old.sizes, &new.sizes),
            // Shapes do not record the blocks of vtable sites.
            _ => Vec::new(),
        }),
        counts,
        is_inferred: !is_identity,
    };
    profile.make_exportable(plan);
    let outcome = match is_exact {
        true => Outcome::Exact,
        false if share < MIN_SHARE => Outcome::Dropped(DropReason::LowConfidence),
        false => Outcome::Matched { share },
    };
    Ok((profile, outcome))
}

/// Transfers the counts of selects and value sites to the edited function.
struct SiteTransfer<'a> {
    transfer: CountTransfer<'a>,
    counts: &'a Counts,
}

impl SiteTransfer<'_> {
    fn scaled(&self, count: u64, old: BlockId, new: BlockId) -> u64 {
        let scaled = u128::from(count) * u128::from(self.counts.blocks[new])
            / u128::from(self.transfer.old_counts.blocks[old].max(1));
        scaled.try_into().unwrap_or(u64::MAX)
    }

    /// For each new site, the index of the corresponding old one. Sites are paired in order within
    /// matched blocks that have equally many. If the whole function has as many sites as before,
    /// and those pairs agree, all sites are paired in order.
    fn pair(&self, old: &[BlockId], new: &[BlockId]) -> Vec<Option<usize>> {
        let within = |sites: &[BlockId], block| {
            sites.partition_point(|&site| site < block)
                ..sites.partition_point(|&site| site <= block)
        };
        let by_block = |(index, &block): (usize, &BlockId)| {
            let (before, after) = (within(old, self.transfer.matching[block]?), within(new, block));
            (before.len() == after.len()).then(|| before.start + index - after.start)
        };
        let pairs: Vec<Option<usize>> = new.iter().enumerate().map(by_block).collect();
        let in_order = pairs.iter().zip(0..).all(|(pair, index)| pair.is_none_or(|it| it == index));
        if old.len() == new.len() && in_order { (0..new.len()).map(Some).collect() } else { pairs }
    }

    fn selects(
        &self,
        old: &Sites<(ConditionHash, u64)>,
        new: &Sites<ConditionHash>,
    ) -> Vec<Option<u64>> {
        let carried = |(paired, &(block, test)): (Option<usize>, &(BlockId, ConditionHash))| {
            let has_same_condition = |&(was, (old_test, _)): &(BlockId, (ConditionHash, u64))| {
                Some(was) == self.transfer.matching[block]
                    && old_test.is_negation_of(test).is_some()
            };
            let index = paired.or_else(|| old.iter().position(has_same_condition))?;
            let (old_block, (old_test, taken)) = old[index];
            let mut count = self.scaled(taken, old_block, block);
            if old_test.is_negation_of(test) == Some(true) {
                count = self.counts.blocks[block].saturating_sub(count);
            }
            (self.transfer.old_counts.blocks[old_block] > 0).then_some(count)
        };
        self.pair(&blocks_of(old), &blocks_of(new)).into_iter().zip(new).map(carried).collect()
    }

    fn values(&self, old: &Sites<Site>, new: &[BlockId]) -> Vec<Site> {
        let carried = |(paired, &block): (Option<usize>, &BlockId)| {
            let Some((was, seen)) = paired.map(|index| &old[index]) else { return Site::new() };
            let scaled = seen
                .iter()
                .map(|&entry| ValueCount { count: self.scaled(entry.count, *was, block), ..entry });
            scaled.filter(|entry| entry.count > 0).collect()
        };
        self.pair(&blocks_of(old), new).into_iter().zip(new).map(carried).collect()
    }
}

fn blocks_of<T>(sites: &Sites<T>) -> Vec<BlockId> {
    sites.iter().map(|&(block, _)| block).collect()
}
