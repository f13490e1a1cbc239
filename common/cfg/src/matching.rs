//! Stale profile matching: finds the blocks of a function again after it was edited.
//!
//! Blocks whose fingerprints are unique on both sides are paired first. Pairs then spread along
//! edges, most similar first. This is repeated with looser and looser fingerprints. Matching by
//! hashes of several strictnesses is from Wang, Pierce and McFarling, "BMAT: A Binary Matching Tool
//! for Stale Profile Propagation" (JILP 2000). See also Ayupov, Panchenko and Pupyrev, "Stale
//! Profile Matching" (CC 2024).

use crate::cfg::{BlockId, Cfg, PerBlock};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

/// A hash of a branch condition. A condition and its negation differ only in the lowest bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ConditionHash(pub u16);

impl ConditionHash {
    /// The hash without its negation bit. It is zero if there is no condition.
    fn comparison(self) -> u16 {
        self.0 >> 1
    }

    /// `Some(true)` for a condition and its negation, `Some(false)` for equal conditions, and
    /// `None` for unrelated or missing ones.
    pub fn is_negation_of(self, other: Self) -> Option<bool> {
        (self.comparison() != 0 && self.comparison() == other.comparison()).then_some(self != other)
    }
}

/// Hashes of what a block does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockFingerprint {
    /// A hash of its opcodes, with their constant operands and the symbols that they name.
    pub exact: u16,
    /// A hash of its opcodes alone.
    pub opcodes: u8,
    /// A hash of the functions that it calls, or zero if it calls none.
    pub callees: u8,
    /// A hash of the condition of its conditional branch or switch.
    pub test: ConditionHash,
    /// Its source line, relative to the function's first line. It is zero without debug info.
    pub line: u32,
    /// A switch's value for each successor after the first.
    pub cases: Vec<i32>,
}

/// A function's graph with a fingerprint for each block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FingerprintedCfg {
    pub cfg: Cfg,
    pub fingerprints: PerBlock<BlockFingerprint>,
}

/// For each new block, the old block that it corresponds to, if any.
pub type Matching = PerBlock<Option<BlockId>>;

/// The neighbours of two matched blocks are compared pairwise if that takes at most this many
/// comparisons. Otherwise they are grouped by their exact hashes.
const MAX_PAIRS: usize = 256;

/// Selects the parts of a fingerprint that must be equal. A block without a key is skipped.
type Key = fn(&BlockFingerprint) -> Option<[u16; 3]>;

const STRICT: Key =
    |it| Some([it.exact, u16::from_le_bytes([it.opcodes, it.callees]), it.test.comparison()]);
const OPCODES_AND_CONDITION: Key = |it| {
    let condition = it.test.comparison();
    (condition != 0).then_some([it.opcodes.into(), it.callees.into(), condition])
};
const OPCODES_AND_CALLEES: Key =
    |it| (it.callees != 0).then_some([it.opcodes.into(), it.callees.into(), 0]);
const CONDITION: Key = |it| (it.test.comparison() != 0).then_some([it.test.comparison(), 0, 0]);

/// Each round's key, and the similarity that the neighbours of its matches need to be matched too.
const ROUNDS: [(Key, u32); 4] =
    [(STRICT, 8), (OPCODES_AND_CONDITION, 5), (OPCODES_AND_CALLEES, 5), (CONDITION, 4)];

/// A similarity that two blocks reach just by their position and their number of successors.
const BY_POSITION_ALONE: u32 = 2;

struct Matcher<'a> {
    old: &'a FingerprintedCfg,
    new: &'a FingerprintedCfg,
    matching: Matching,
    is_taken: PerBlock<bool>,
    /// Similarity, then the new and the old block. Earlier blocks win a tie.
    proposals: BinaryHeap<(u32, Reverse<(BlockId, BlockId)>)>,
}

pub fn match_blocks(old: &FingerprintedCfg, new: &FingerprintedCfg) -> Matching {
    debug_assert!([old, new].iter().all(|it| it.fingerprints.len() == it.cfg.block_count()));
    let (matching, is_taken) = (new.cfg.per_block(None), old.cfg.per_block(false));
    let mut matcher = Matcher { old, new, matching, is_taken, proposals: BinaryHeap::new() };
    matcher.propose(BlockId::ENTRY, BlockId::ENTRY, 1);
    for (key, min_similarity) in ROUNDS {
        matcher.pair_by_key(key, 1);
        matcher.propagate(min_similarity);
    }
    // Identical blocks that are still unmatched, such as expansions of one macro, are paired in
    // order.
    matcher.pair_by_key(STRICT, usize::MAX);
    matcher.propagate(BY_POSITION_ALONE);
    debug_assert_eq!(
        matcher.matching.iter().flatten().count(),
        matcher.is_taken.iter().filter(|&&is_taken| is_taken).count(),
        "no old block is matched twice"
    );
    matcher.matching
}

/// Groups the old and the new blocks that have the same key.
fn group<K: Ord>(
    old: impl Iterator<Item = (K, BlockId)>,
    new: impl Iterator<Item = (K, BlockId)>,
) -> impl Iterator<Item = [Vec<BlockId>; 2]> {
    let mut groups: BTreeMap<K, [Vec<BlockId>; 2]> = BTreeMap::new();
    old.for_each(|(key, block)| groups.entry(key).or_default()[0].push(block));
    new.for_each(|(key, block)| groups.entry(key).or_default()[1].push(block));
    groups.into_values()
}

impl Matcher<'_> {
    /// Pairs, in order, the unmatched blocks of each key that occurs equally often on both sides,
    /// and at most `max_group` times.
    fn pair_by_key(&mut self, key: Key, max_group: usize) {
        let old = self.old.cfg.blocks().filter(|&block| !self.is_taken[block]);
        let old = old.filter_map(|block| Some((key(&self.old.fingerprints[block])?, block)));
        let new = self.new.cfg.blocks().filter(|&block| self.matching[block].is_none());
        let new = new.filter_map(|block| Some((key(&self.new.fingerprints[block])?, block)));
        for [old, new] in Vec::from_iter(group(old, new)) {
            if old.len() == new.len() && old.len() <= max_group {
                old.into_iter().zip(new).for_each(|(old, new)| self.pair(old, new));
            }
        }
    }

    /// Accepts proposed pairs, most similar first. Each accepted pair proposes its neighbours.
    fn propagate(&mut self, min_similarity: u32) {
        while let Some(&(similarity, Reverse((new, old)))) = self.proposals.peek()
            && similarity >= min_similarity
        {
            self.proposals.pop();
            self.pair(old, new);
        }
    }

    fn similarity(&self, old: BlockId, new: BlockId) -> u32 {
        let (a, b) = (&self.old.fingerprints[old], &self.new.fingerprints[new]);
        let evidence = [
            (a.exact == b.exact, 3),
            (a.opcodes == b.opcodes, 2),
            (a.callees != 0 && a.callees == b.callees, 3),
            (a.test.is_negation_of(b.test).is_some(), 3),
            (a.line != 0 && a.line == b.line, 1),
            (self.old.cfg.outgoing(old).len().min(3) == self.new.cfg.outgoing(new).len().min(3), 1),
        ];
        evidence.into_iter().filter(|&(holds, _)| holds).map(|(_, points)| points).sum()
    }

    fn propose(&mut self, old: BlockId, new: BlockId, bonus: u32) {
        if !self.is_taken[old] && self.matching[new].is_none() {
            self.proposals.push((self.similarity(old, new) + bonus, Reverse((new, old))));
        }
    }

    fn pair(&mut self, old: BlockId, new: BlockId) {
        if self.is_taken[old] || self.matching[new].is_some() {
            return;
        }
        (self.is_taken[old], self.matching[new]) = (true, Some(old));
        let (before, after) = (&self.old.cfg, &self.new.cfg);
        let old_targets = Vec::from_iter(before.successors(old));
        let new_targets = Vec::from_iter(after.successors(new));
        let (a, b) = (&self.old.fingerprints[old], &self.new.fingerprints[new]);
        for (old_slot, new_slot) in corresponding_slots(a, old_targets.len(), b, new_targets.len())
        {
            if let Some((&old, &new)) = old_targets.get(old_slot).zip(new_targets.get(new_slot)) {
                self.propose(old, new, 2);
            }
        }
        self.propose_among(old_targets, new_targets);
        self.propose_among(before.predecessors(old).collect(), after.predecessors(new).collect());
    }

    fn propose_among(&mut self, mut old: Vec<BlockId>, mut new: Vec<BlockId>) {
        old.retain(|&block| !self.is_taken[block]);
        new.retain(|&block| self.matching[block].is_none());
        if old.len() * new.len() <= MAX_PAIRS {
            let bonus = u32::from(old.len() == 1 && new.len() == 1);
            return old
                .iter()
                .for_each(|&old| new.iter().for_each(|&new| self.propose(old, new, bonus)));
        }
        let (before, after) = (self.old, self.new);
        let groups = group(
            old.iter().map(|&block| (before.fingerprints[block].exact, block)),
            new.iter().map(|&block| (after.fingerprints[block].exact, block)),
        );
        groups
            .filter(|[old, new]| old.len() == 1 && new.len() == 1)
            .for_each(|[old, new]| self.propose(old[0], new[0], 0));
    }
}

/// Pairs each old successor index with the new one that is taken under the same condition.
pub(crate) fn corresponding_slots(
    old: &BlockFingerprint,
    old_slots: usize,
    new: &BlockFingerprint,
    new_slots: usize,
) -> Vec<(usize, usize)> {
    if !old.cases.is_empty() && !new.cases.is_empty() {
        let slots: BTreeMap<i32, usize> = old.cases.iter().copied().zip(1..).collect();
        let cases =
            new.cases.iter().zip(1..).filter_map(|(value, slot)| Some((*slots.get(value)?, slot)));
        return [(0, 0)].into_iter().chain(cases).collect();
    }
    match (old_slots, new_slots, old.test.is_negation_of(new.test)) {
        (2, 2, Some(true)) => vec![(0, 1), (1, 0)],
        (2, 2, Some(false)) => vec![(0, 0), (1, 1)],
        // Two invokes: the normal destination comes first, and the unwind destination second.
        (2, 2, None) if old.test == new.test => vec![(0, 0), (1, 1)],
        (1, 1, _) => vec![(0, 0)],
        _ => Vec::new(),
    }
}
