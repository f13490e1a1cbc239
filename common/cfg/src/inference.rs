//! Carries an old run's counts over to an edited function.
//!
//! A branch that was found again keeps its ratios. A new one sends flow to where matched blocks
//! still lack it, and failing that goes by the compiler's static guess. The counts then follow from
//! the probabilities of all edges, so they conserve flow.

use crate::cfg::{BlockId, Cfg, EdgeId, PerBlock, PerEdge};
use crate::counts::Counts;
use crate::frequencies::frequencies;
use crate::matching::{FingerprintedCfg, Matching, like_slots};
use std::collections::{BTreeMap, BTreeSet};

/// A new way out of a block gets up to this share of it, so that new code does not look cold.
const NEW_EDGE_SHARE: f64 = 1.0 / 32.0;

const OLD_WAY_PREFERENCE: f64 = 8.0;

pub struct Transfer<'a> {
    pub old: &'a FingerprintedCfg,
    pub old_counts: &'a Counts,
    pub new: &'a FingerprintedCfg,
    pub matching: &'a Matching,
}

/// What lies behind an edge, up to the first matched blocks.
#[derive(Clone, Copy, Default)]
struct Beyond {
    /// The most flow that one of them lacks.
    lack: f64,
    /// The one that lacks it.
    lacking: Option<BlockId>,
    /// The most that one of them ran.
    count: f64,
    /// Whether the way closes a loop that the old function did not have.
    closes_new_loop: bool,
}

impl Transfer<'_> {
    /// The share of the old blocks' counts that lies in blocks which were found again.
    pub fn matched_share(&self) -> f64 {
        let matched: f64 = self.new.cfg.blocks().filter_map(|block| self.old_count(block)).sum();
        matched / self.old_counts.blocks.iter().map(|&count| count as f64).sum::<f64>().max(1.0)
    }

    /// Whether the old counts mean the same as before, edge for edge.
    pub fn is_identity(&self) -> bool {
        let is_same = |block: BlockId| {
            let (old, new) = (&self.old.fingerprints[block], &self.new.fingerprints[block]);
            let moves_cases = old.cases != new.cases
                && self
                    .known_edges(block)
                    .iter()
                    .zip(self.new.cfg.outgoing(block))
                    .any(|(known, edge)| *known != Some(self.old_counts.edges[edge] as f64));
            self.matching[block].is_none_or(|was| was == block)
                && old.test.is_negation_of(new.test) != Some(true)
                && !moves_cases
        };
        self.old.cfg == self.new.cfg && self.new.cfg.blocks().all(is_same)
    }

    fn old_count(&self, block: BlockId) -> Option<f64> {
        self.matching[block].map(|old| self.old_counts.blocks[old] as f64)
    }

    /// `guesses` has the compiler's probability for each edge.
    pub fn infer(&self, guesses: &PerEdge<f64>) -> Counts {
        let cfg = &self.new.cfg;
        debug_assert_eq!(
            (self.matching.len(), guesses.len()),
            (cfg.block_count(), cfg.edges().count())
        );
        let known: PerEdge<Option<f64>> =
            cfg.blocks().flat_map(|block| self.known_edges(block)).collect();
        let beyond = self.look_beyond(&known);
        let probabilities: PerEdge<f64> = cfg
            .blocks()
            .flat_map(|block| self.probabilities(block, &known, &beyond, guesses))
            .collect();
        let frequencies = frequencies(cfg, &probabilities);
        let has_new_loop = cfg.edges().any(|edge| beyond[edge].closes_new_loop);
        let entry = self.entry_count(&frequencies, has_new_loop);
        let flow = |edge: EdgeId| {
            let source = entry * frequencies[cfg.source(edge)];
            // A count of zero would mark new code as cold.
            let is_new = known[edge].is_none() && probabilities[edge] > 0.0 && source >= 2.0;
            (source * probabilities[edge]).max(if is_new { 1.0 } else { 0.0 })
        };
        Counts::conserving(cfg, entry, &cfg.edges().map(flow).collect())
    }

    /// The old count of each edge of `block` that has one.
    fn known_edges(&self, block: BlockId) -> Vec<Option<f64>> {
        let (before, after) = (&self.old.cfg, &self.new.cfg);
        let mut known = vec![None; after.outgoing(block).len()];
        let Some(old) = self.matching[block] else { return known };
        let counts: Vec<f64> =
            before.outgoing(old).map(|edge| self.old_counts.edges[edge] as f64).collect();
        let (old_fingerprint, new_fingerprint) =
            (&self.old.fingerprints[old], &self.new.fingerprints[block]);
        let alike = like_slots(old_fingerprint, counts.len(), new_fingerprint, known.len());
        match (counts.len(), known.len()) {
            (_, 1) => known[0] = self.old_count(block),
            (0 | 1, _) => {}
            (2, 2) if !alike.is_empty() && new_fingerprint.cases.is_empty() => {
                alike.iter().for_each(|&(old, new)| known[new] = Some(counts[old]))
            }
            _ => self.carry_by_target(old, block, &alike, &mut known),
        }
        known
    }

    /// Case values are often renumbered, so where an edge leads says more than its value.
    fn carry_by_target(
        &self,
        old: BlockId,
        new: BlockId,
        alike: &[(usize, usize)],
        known: &mut [Option<f64>],
    ) {
        let (before, after) = (&self.old.cfg, &self.new.cfg);
        let old_edges: Vec<EdgeId> = before.outgoing(old).collect();
        let count = |edge: EdgeId| self.old_counts.edges[edge] as f64;
        let mut to_target: BTreeMap<BlockId, (f64, Vec<usize>)> = BTreeMap::new();
        old_edges
            .iter()
            .for_each(|&edge| to_target.entry(before.target(edge)).or_default().0 += count(edge));
        for (slot, target) in after.successors(new).enumerate() {
            self.matching[target]
                .and_then(|was| to_target.get_mut(&was))
                .into_iter()
                .for_each(|(_, slots)| slots.push(slot));
        }
        let old_edge: BTreeMap<usize, EdgeId> =
            alike.iter().map(|&(old, new)| (new, old_edges[old])).collect();
        let mut carried = BTreeSet::new();
        for (&target, (total, slots)) in
            to_target.iter().filter(|(_, (_, slots))| !slots.is_empty())
        {
            let own = |slot: &usize| {
                old_edge
                    .get(slot)
                    .filter(|&&edge| before.target(edge) == target)
                    .map(|&edge| count(edge))
            };
            let rest = (total - slots.iter().filter_map(own).sum::<f64>()) / slots.len() as f64;
            slots.iter().for_each(|slot| known[*slot] = Some(own(slot).unwrap_or(0.0) + rest));
            carried.insert(target);
        }
        for (&slot, &edge) in
            old_edge.iter().filter(|&(_, &edge)| !carried.contains(&before.target(edge)))
        {
            known[slot].get_or_insert(count(edge));
        }
    }

    fn look_beyond(&self, known: &PerEdge<Option<f64>>) -> PerEdge<Beyond> {
        let cfg = &self.new.cfg;
        let entries = self.old_counts.blocks[BlockId::ENTRY] as f64;
        let mut of_blocks: PerBlock<Beyond> = (cfg.blocks())
            .map(|block| {
                let arrived: f64 = cfg.incoming(block).iter().filter_map(|&edge| known[edge]).sum();
                let count =
                    self.old_count(block).unwrap_or(if cfg.is_exit(block) { entries } else { 0.0 });
                Beyond {
                    lack: self.old_count(block).map_or(0.0, |count| (count - arrived).max(0.0)),
                    count,
                    lacking: self.matching[block].map(|_| block),
                    closes_new_loop: false,
                }
            })
            .collect();
        let (order, old_headers) = (cfg.post_order(), loop_headers(&self.old.cfg));
        let places = cfg.places(&order);
        let mut of_edges = cfg.per_edge(Beyond::default());
        for &block in &order {
            for edge in cfg.outgoing(block) {
                let (target, mut beyond) = (cfg.target(edge), of_blocks[cfg.target(edge)]);
                if places[target] >= places[block] && known[edge].is_none() {
                    beyond.closes_new_loop =
                        self.matching[target].is_none_or(|was| !old_headers[was]);
                }
                of_edges[edge] = beyond;
                if self.matching[block].is_none() {
                    let own = &mut of_blocks[block];
                    if own.lacking.is_none() || beyond.lack > own.lack {
                        own.lacking = beyond.lacking;
                    }
                    (own.lack, own.count) =
                        (own.lack.max(beyond.lack), own.count.max(beyond.count));
                    own.closes_new_loop |= beyond.closes_new_loop && cfg.outgoing(block).len() == 1;
                }
            }
        }
        of_edges
    }

    fn probabilities(
        &self,
        block: BlockId,
        known: &PerEdge<Option<f64>>,
        beyond: &PerEdge<Beyond>,
        guesses: &PerEdge<f64>,
    ) -> Vec<f64> {
        let edges = self.new.cfg.outgoing(block);
        let unknown = || edges.clone().filter(|&edge| known[edge].is_none());
        let guessed =
            || {
                normalized(edges.clone().map(|edge| guesses[edge]).collect())
                    .unwrap_or(vec![1.0 / edges.len() as f64; edges.len()])
            };
        let carried: f64 = edges.clone().filter_map(|edge| known[edge]).sum();
        let most_lack = unknown().map(|edge| beyond[edge].lack).fold(0.0, f64::max);
        if unknown().any(|edge| beyond[edge].closes_new_loop) && edges.len() == 2 {
            return guessed();
        }
        // Ways that join again lack the same. One without new code is how the function used to run.
        let is_undecided = unknown().all(|edge| beyond[edge].lack >= 0.9 * most_lack);
        let join = unknown()
            .map(|edge| beyond[edge].lacking)
            .reduce(|a, b| a.filter(|_| a == b))
            .flatten();
        let pull = |edge: EdgeId| match is_undecided {
            true if join == Some(self.new.cfg.target(edge)) => OLD_WAY_PREFERENCE * guesses[edge],
            true => guesses[edge],
            false => beyond[edge].lack,
        };
        let total_pull = unknown().map(pull).sum::<f64>().max(f64::MIN_POSITIVE);
        let (total, unknowns) =
            (self.old_count(block).unwrap_or(most_lack), unknown().count() as f64);
        let weight = |edge: EdgeId| {
            known[edge].unwrap_or_else(|| {
                // A way out of a hot loop must not take more than the code behind it ever got.
                let least =
                    (total * NEW_EDGE_SHARE / unknowns).min(beyond[edge].count.max(1.0) / 4.0);
                let is_ruled_out = guesses[edge] * (edges.len() as f64) < 0.01;
                ((total - carried).max(0.0) * pull(edge) / total_pull).max(if is_ruled_out {
                    0.0
                } else {
                    least
                })
            })
        };
        normalized(edges.clone().map(weight).collect()).unwrap_or_else(guessed)
    }

    /// The old entry count, unless the matched blocks would then run far more or less often than they
    /// did. That happens where a loop was left by `exit`, or its exit was not found again.
    fn entry_count(&self, frequencies: &PerBlock<f64>, has_new_loop: bool) -> f64 {
        let entries = self.old_counts.blocks[BlockId::ENTRY].max(1) as f64;
        let matched =
            || self.new.cfg.blocks().filter_map(|block| Some((block, self.matching[block]?)));
        let is_inverted = matched().any(|(new, old)| {
            self.old.fingerprints[old].test.is_negation_of(self.new.fingerprints[new].test)
                == Some(true)
        });
        let old: f64 = matched().map(|(_, old)| self.old_counts.blocks[old] as f64).sum();
        let ratio = old / (entries * matched().map(|(new, _)| frequencies[new]).sum::<f64>());
        let is_explained = (0.5..=2.0).contains(&ratio)
            || ratio < 1.0 && has_new_loop
            || is_inverted && (0.01..100.0).contains(&ratio);
        if is_explained || !ratio.is_finite() { entries } else { (entries * ratio).max(1.0) }
    }
}

fn normalized(weights: Vec<f64>) -> Option<Vec<f64>> {
    let total: f64 = weights.iter().sum();
    (total > 0.0).then(|| weights.iter().map(|weight| weight / total).collect())
}

fn loop_headers(cfg: &Cfg) -> PerBlock<bool> {
    let places = cfg.places(&cfg.post_order());
    cfg.blocks()
        .map(|block| cfg.predecessors(block).any(|from| places[from] <= places[block]))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matching::{BlockFingerprint, ConditionHash, match_blocks};
    use crate::testing::{Walks, random_graph, seeded};
    use proptest::prelude::any;

    fn sketch(cfg: Cfg, variety: u32) -> FingerprintedCfg {
        let fingerprint = |block: BlockId| BlockFingerprint {
            exact: (block.0 % variety) as u16,
            test: ConditionHash((2 + block.0 % variety * 2) as u16),
            cases: match cfg.outgoing(block).len() as i32 {
                ..=2 => Vec::new(),
                successors => (1..successors).collect(),
            },
            ..BlockFingerprint::default()
        };
        FingerprintedCfg { fingerprints: cfg.blocks().map(fingerprint).collect(), cfg }
    }

    fn infer(old: &FingerprintedCfg, old_counts: &Counts, new: &FingerprintedCfg) -> Counts {
        let guesses = new
            .cfg
            .edges()
            .map(|edge| 1.0 / new.cfg.outgoing(new.cfg.source(edge)).len() as f64)
            .collect();
        Transfer { old, old_counts, new, matching: &match_blocks(old, new) }.infer(&guesses)
    }

    #[test]
    fn inferred_counts_conserve_flow() {
        seeded(
            3000,
            (random_graph(30), random_graph(30), 1..40_u32, any::<u64>()),
            |(old, new, variety, seed)| {
                let (old_counts, new) =
                    (Walks::take(&old, 1 + seed % 50, seed).counts, sketch(new, variety));
                let (counts, cfg) = (infer(&sketch(old, variety), &old_counts, &new), &new.cfg);
                assert!(counts.blocks[BlockId::ENTRY] > 0);
                for block in cfg.blocks() {
                    let sum = |edges: &mut dyn Iterator<Item = EdgeId>| {
                        edges.map(|edge| counts.edges[edge]).sum::<u64>()
                    };
                    assert!(
                        block == BlockId::ENTRY
                            || sum(&mut cfg.incoming(block).iter().copied())
                                == counts.blocks[block]
                    );
                    assert!(
                        cfg.is_exit(block) || sum(&mut cfg.outgoing(block)) == counts.blocks[block]
                    );
                }
            },
        );
    }

    #[test]
    fn an_unchanged_function_gets_its_own_counts() {
        seeded(500, (random_graph(30), any::<u64>()), |(cfg, seed)| {
            let (counts, sketch) = (Walks::take(&cfg, 30, seed).counts, sketch(cfg, 1000));
            assert_eq!(infer(&sketch, &counts, &sketch).blocks, counts.blocks);
        });
    }
}
