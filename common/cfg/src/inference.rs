//! Profile inference: estimates the counts of an edited function from those of its old version.
//!
//! A branch that was matched keeps its probabilities. A new branch sends flow towards the matched
//! blocks that have a deficit, which means that their known incoming edges do not account for their
//! old count. If the deficits do not decide, it uses LLVM's static probabilities. All counts are
//! then derived from the edge probabilities, so they conserve flow.

use crate::cfg::{BlockId, Cfg, EdgeId, PerBlock, PerEdge};
use crate::counts::Counts;
use crate::frequencies::frequencies;
use crate::matching::{FingerprintedCfg, Matching, corresponding_slots};
use std::collections::BTreeMap;

/// The new edges of a block get a minimum of up to this share of its count, so that new code does
/// not look cold.
const NEW_EDGE_SHARE: f64 = 1.0 / 32.0;

/// How much an edge that skips all new code is favoured over its static probability.
const OLD_PATH_PREFERENCE: f64 = 8.0;

/// The old and the new version of a function, with the old counts and the matching between the two.
pub struct CountTransfer<'a> {
    pub old: &'a FingerprintedCfg,
    pub old_counts: &'a Counts,
    pub new: &'a FingerprintedCfg,
    pub matching: &'a Matching,
}

/// A summary of the first matched blocks that can be reached from an edge.
#[derive(Clone, Copy, Default)]
struct Downstream {
    /// The largest flow deficit among them.
    deficit: f64,
    /// The block with that deficit.
    deficit_block: Option<BlockId>,
    /// The largest old count among them.
    count: f64,
    /// Whether the edge leads to the back edge of a loop that the old function did not have.
    closes_new_loop: bool,
}

impl CountTransfer<'_> {
    /// The share of all old block counts that belongs to matched blocks.
    pub fn matched_share(&self) -> f64 {
        let matched: f64 = self.new.cfg.blocks().filter_map(|block| self.old_count(block)).sum();
        matched / self.old_counts.blocks.iter().map(|&count| count as f64).sum::<f64>().max(1.0)
    }

    /// Whether every old edge count applies unchanged to the new edge with the same index.
    pub fn is_identity(&self) -> bool {
        let is_same = |block: BlockId| {
            let (old, new) = (&self.old.fingerprints[block], &self.new.fingerprints[block]);
            let keeps_edge_counts = || {
                let old_count = |edge| Some(self.old_counts.edges[edge] as f64);
                self.known_edges(block).into_iter().eq(self.new.cfg.outgoing(block).map(old_count))
            };
            self.matching[block].is_none_or(|was| was == block)
                && old.test.is_negation_of(new.test) != Some(true)
                && (old.cases == new.cases || keeps_edge_counts())
        };
        self.old.cfg == self.new.cfg && self.new.cfg.blocks().all(is_same)
    }

    fn old_count(&self, block: BlockId) -> Option<f64> {
        self.matching[block].map(|old| self.old_counts.blocks[old] as f64)
    }

    /// Estimates the new counts. `priors` has LLVM's static probability for each edge.
    pub fn infer(&self, priors: &PerEdge<f64>) -> Counts {
        let cfg = &self.new.cfg;
        debug_assert_eq!(self.matching.len(), cfg.block_count());
        debug_assert_eq!(priors.len(), cfg.edge_count());
        let known: PerEdge<Option<f64>> =
            cfg.blocks().flat_map(|block| self.known_edges(block)).collect();
        let downstream = self.summarize_downstream(&known);
        let of_block = |block| self.probabilities(block, &known, &downstream, priors);
        let probabilities: PerEdge<f64> = cfg.blocks().flat_map(of_block).collect();
        let frequencies = frequencies(cfg, &probabilities);
        let has_new_loop = cfg.edges().any(|edge| downstream[edge].closes_new_loop);
        let entry = self.entry_count(&frequencies, has_new_loop);
        let flow = |edge: EdgeId| {
            let source = entry * frequencies[cfg.source(edge)];
            // A count of zero would mark new code as cold.
            let is_new = known[edge].is_none() && probabilities[edge] > 0.0 && source >= 2.0;
            (source * probabilities[edge]).max(if is_new { 1.0 } else { 0.0 })
        };
        Counts::conserving(cfg, entry, &cfg.edges().map(flow).collect())
    }

    /// For each outgoing edge of the new `block`, the count of the corresponding old edge, if any.
    fn known_edges(&self, block: BlockId) -> Vec<Option<f64>> {
        let (before, after) = (&self.old.cfg, &self.new.cfg);
        let mut known = vec![None; after.outgoing(block).len()];
        let Some(old) = self.matching[block] else { return known };
        let counts: Vec<f64> =
            before.outgoing(old).map(|edge| self.old_counts.edges[edge] as f64).collect();
        let (old_fingerprint, new_fingerprint) =
            (&self.old.fingerprints[old], &self.new.fingerprints[block]);
        let slot_pairs =
            corresponding_slots(old_fingerprint, counts.len(), new_fingerprint, known.len());
        match (counts.len(), known.len()) {
            (_, 1) => known[0] = self.old_count(block),
            (0 | 1, _) => {}
            (2, 2) if !slot_pairs.is_empty() && new_fingerprint.cases.is_empty() => {
                slot_pairs.iter().for_each(|&(old, new)| known[new] = Some(counts[old]))
            }
            _ => self.match_by_target(old, block, &slot_pairs, &mut known),
        }
        known
    }

    /// Matches edges by their target blocks first, and only then by `slot_pairs`, because edits
    /// often renumber the case values of a switch.
    fn match_by_target(
        &self,
        old: BlockId,
        new: BlockId,
        slot_pairs: &[(usize, usize)],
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
            if let Some(was) = self.matching[target] {
                to_target.entry(was).and_modify(|(_, slots)| slots.push(slot));
            }
        }
        let old_edge: BTreeMap<usize, EdgeId> =
            slot_pairs.iter().map(|&(old, new)| (new, old_edges[old])).collect();
        to_target.retain(|_, (_, slots)| !slots.is_empty());
        for (&target, (total, slots)) in &to_target {
            let own = |slot: &usize| {
                let edge = *old_edge.get(slot)?;
                (before.target(edge) == target).then(|| count(edge))
            };
            let rest = (total - slots.iter().filter_map(own).sum::<f64>()) / slots.len() as f64;
            slots.iter().for_each(|slot| known[*slot] = Some(own(slot).unwrap_or(0.0) + rest));
        }
        for (&slot, &edge) in &old_edge {
            if !to_target.contains_key(&before.target(edge)) {
                known[slot].get_or_insert(count(edge));
            }
        }
    }

    /// Propagates the deficits of matched blocks backwards through the unmatched ones.
    fn summarize_downstream(&self, known: &PerEdge<Option<f64>>) -> PerEdge<Downstream> {
        let cfg = &self.new.cfg;
        let entries = self.old_counts.blocks[BlockId::ENTRY] as f64;
        let mut of_blocks: PerBlock<Downstream> = (cfg.blocks())
            .map(|block| {
                let arrived: f64 = cfg.incoming(block).iter().filter_map(|&edge| known[edge]).sum();
                let count =
                    self.old_count(block).unwrap_or(if cfg.is_exit(block) { entries } else { 0.0 });
                Downstream {
                    deficit: self.old_count(block).map_or(0.0, |count| (count - arrived).max(0.0)),
                    count,
                    deficit_block: self.matching[block].map(|_| block),
                    closes_new_loop: false,
                }
            })
            .collect();
        let (order, old_headers) = (cfg.post_order(), loop_headers(&self.old.cfg));
        let places = cfg.places(&order);
        let mut of_edges = cfg.per_edge(Downstream::default());
        for &block in &order {
            for edge in cfg.outgoing(block) {
                let (target, mut downstream) = (cfg.target(edge), of_blocks[cfg.target(edge)]);
                if places[target] >= places[block] && known[edge].is_none() {
                    downstream.closes_new_loop =
                        self.matching[target].is_none_or(|was| !old_headers[was]);
                }
                of_edges[edge] = downstream;
                if self.matching[block].is_none() {
                    let own = &mut of_blocks[block];
                    if own.deficit_block.is_none() || downstream.deficit > own.deficit {
                        own.deficit_block = downstream.deficit_block;
                    }
                    (own.deficit, own.count) =
                        (own.deficit.max(downstream.deficit), own.count.max(downstream.count));
                    own.closes_new_loop |=
                        downstream.closes_new_loop && cfg.outgoing(block).len() == 1;
                }
            }
        }
        of_edges
    }

    fn probabilities(
        &self,
        block: BlockId,
        known: &PerEdge<Option<f64>>,
        downstream: &PerEdge<Downstream>,
        priors: &PerEdge<f64>,
    ) -> Vec<f64> {
        let edges = self.new.cfg.outgoing(block);
        let unknown = || edges.clone().filter(|&edge| known[edge].is_none());
        let from_priors = || {
            let weights = edges.clone().map(|edge| priors[edge]).collect();
            normalized(weights).unwrap_or(vec![1.0 / edges.len() as f64; edges.len()])
        };
        let carried: f64 = edges.clone().filter_map(|edge| known[edge]).sum();
        let max_deficit = unknown().map(|edge| downstream[edge].deficit).fold(0.0, f64::max);
        if unknown().any(|edge| downstream[edge].closes_new_loop) && edges.len() == 2 {
            return from_priors();
        }
        // Paths that reconverge have the same flow deficit, so it cannot choose between them. An
        // edge straight to the join block is then favoured, since the old function took that path.
        let is_undecided = unknown().all(|edge| downstream[edge].deficit >= 0.9 * max_deficit);
        let targets = unknown().map(|edge| downstream[edge].deficit_block);
        let join = targets.reduce(|a, b| if a == b { a } else { None }).flatten();
        let preference = |edge: EdgeId| match is_undecided {
            true if join == Some(self.new.cfg.target(edge)) => OLD_PATH_PREFERENCE * priors[edge],
            true => priors[edge],
            false => downstream[edge].deficit,
        };
        let total_preference = unknown().map(preference).sum::<f64>().max(f64::MIN_POSITIVE);
        let (total, unknowns) =
            (self.old_count(block).unwrap_or(max_deficit), unknown().count() as f64);
        let weight = |edge: EdgeId| {
            known[edge].unwrap_or_else(|| {
                // A new exit from a hot loop must not get more flow than the code after it had.
                let floor =
                    (total * NEW_EDGE_SHARE / unknowns).min(downstream[edge].count.max(1.0) / 4.0);
                let is_ruled_out = priors[edge] * (edges.len() as f64) < 0.01;
                let share = (total - carried).max(0.0) * preference(edge) / total_preference;
                share.max(if is_ruled_out { 0.0 } else { floor })
            })
        };
        normalized(edges.clone().map(weight).collect()).unwrap_or_else(from_priors)
    }

    /// The old entry count, rescaled if the matched blocks would otherwise run far more or far less
    /// often than they did. That happens if a loop was left by calling `exit`, or if its exit edge
    /// was not matched.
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

impl Counts {
    /// The counts of a function about which nothing is known but how often it is entered.
    pub fn estimated(cfg: &Cfg, entries: u64, priors: &PerEdge<f64>) -> Self {
        let (entries, frequencies) = (entries as f64, frequencies(cfg, priors));
        // A count of zero would mark a block as cold.
        let flow = |edge| (entries * frequencies[cfg.source(edge)] * priors[edge]).max(1.0);
        Self::conserving(cfg, entries, &cfg.edges().map(flow).collect())
    }
}

fn normalized(weights: Vec<f64>) -> Option<Vec<f64>> {
    let total: f64 = weights.iter().sum();
    (total > 0.0).then(|| weights.iter().map(|weight| weight / total).collect())
}

fn loop_headers(cfg: &Cfg) -> PerBlock<bool> {
    let places = cfg.places(&cfg.post_order());
    let has_back_edge = |block| cfg.predecessors(block).any(|from| places[from] <= places[block]);
    cfg.blocks().map(has_back_edge).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matching::{BlockFingerprint, ConditionHash, match_blocks};
    use crate::testing::{random_graph, random_walks, seeded};
    use proptest::prelude::any;

    fn fingerprinted(cfg: Cfg, variety: u32) -> FingerprintedCfg {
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
        let uniform = |edge| 1.0 / new.cfg.outgoing(new.cfg.source(edge)).len() as f64;
        let priors = new.cfg.edges().map(uniform).collect();
        CountTransfer { old, old_counts, new, matching: &match_blocks(old, new) }.infer(&priors)
    }

    #[test]
    fn inferred_counts_conserve_flow() {
        let cases = (random_graph(30), random_graph(30), 1..40_u32, any::<u64>());
        seeded(3000, cases, |(old, new, variety, seed)| {
            let old_counts = random_walks(&old, 1 + seed % 50, seed);
            let [old, new] = [old, new].map(|cfg| fingerprinted(cfg, variety));
            let (counts, cfg) = (infer(&old, &old_counts, &new), &new.cfg);
            assert!(counts.blocks[BlockId::ENTRY] > 0);
            for block in cfg.blocks() {
                let inflow: u64 = cfg.incoming(block).iter().map(|&edge| counts.edges[edge]).sum();
                let outflow: u64 = cfg.outgoing(block).map(|edge| counts.edges[edge]).sum();
                assert!(block == BlockId::ENTRY || inflow == counts.blocks[block]);
                assert!(cfg.is_exit(block) || outflow == counts.blocks[block]);
            }
        });
    }

    #[test]
    fn an_unchanged_function_gets_its_own_counts() {
        seeded(500, (random_graph(30), any::<u64>()), |(cfg, seed)| {
            let (counts, function) = (random_walks(&cfg, 30, seed), fingerprinted(cfg, 1000));
            assert_eq!(infer(&function, &counts, &function).blocks, counts.blocks);
        });
    }
}
