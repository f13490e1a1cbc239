//! Stale profile matching: finds the blocks of a function again after it was edited.
//!
//! Blocks whose fingerprints are unique on both sides are paired first. Pairs then spread along
//! edges, most similar first. This is repeated with looser and looser fingerprints. Matching by
//! hashes of several strictnesses is from Wang, Pierce and McFarling, "BMAT: A Binary Matching Tool
//! for Stale Profile Propagation" (JILP 2000). See also Ayupov, Panchenko and Pupyrev, "Stale Profile
//! Matching" (CC 2024).

use crate::cfg::{BlockId, Cfg, PerBlock};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

/// What a condition asks, apart from whether it is negated. The lowest bit tells that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ConditionHash(pub u16);

impl ConditionHash {
    /// Zero if there is no condition.
    fn comparison(self) -> u16 {
        self.0 >> 1
    }

    /// Whether one is the other's negation, if both ask the same.
    pub fn is_negation_of(self, other: Self) -> Option<bool> {
        (self.comparison() != 0 && self.comparison() == other.comparison()).then_some(self != other)
    }
}

/// Hashes of what a block does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockFingerprint {
    /// Of its operations with their constants and symbols.
    pub exact: u16,
    /// Of its operations alone.
    pub opcodes: u8,
    /// Of the functions that it calls; zero if none.
    pub callees: u8,
    /// Of a two-way branch, or of what a switch goes by.
    pub test: ConditionHash,
    /// From the function's first line; zero without debug info.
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

/// For each new block, the old one that it was.
pub type Matching = PerBlock<Option<BlockId>>;

/// Neighbours are compared each with each up to this many pairs, and otherwise by fingerprint.
const MAX_PAIRS: usize = 256;

/// What goes into a block's key, and the similarity that pairs need to spread from those it finds.
type Round = (fn(&BlockFingerprint) -> Option<[u16; 3]>, u32);

const STRICT: fn(&BlockFingerprint) -> Option<[u16; 3]> = |fingerprint| {
    Some([
        fingerprint.exact,
        u16::from_le_bytes([fingerprint.opcodes, fingerprint.callees]),
        fingerprint.test.comparison(),
    ])
};

const ROUNDS: [Round; 4] = [
    (STRICT, 8),
    (
        |fingerprint| {
            (fingerprint.test.comparison() != 0).then(|| {
                [
                    fingerprint.opcodes.into(),
                    fingerprint.callees.into(),
                    fingerprint.test.comparison(),
                ]
            })
        },
        5,
    ),
    (
        |fingerprint| {
            (fingerprint.callees != 0)
                .then(|| [fingerprint.opcodes.into(), fingerprint.callees.into(), 0])
        },
        5,
    ),
    (
        |fingerprint| {
            (fingerprint.test.comparison() != 0).then(|| [fingerprint.test.comparison(), 0, 0])
        },
        4,
    ),
];

/// Enough for a block in the same place and with as many successors.
const BY_PLACE_ALONE: u32 = 2;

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
    for (key, least) in ROUNDS {
        matcher.pair_by_key(key, 1);
        matcher.spread(least);
    }
    // Copies of a macro that nothing else told apart keep their order.
    matcher.pair_by_key(STRICT, usize::MAX);
    matcher.spread(BY_PLACE_ALONE);
    debug_assert_eq!(
        matcher.matching.iter().flatten().count(),
        matcher.is_taken.iter().filter(|&&is_taken| is_taken).count(),
        "no old block is matched twice"
    );
    matcher.matching
}

/// Old and new blocks by key.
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
    /// Pairs the blocks of each key that both sides have equally often, and at most `most` times.
    fn pair_by_key(&mut self, key: fn(&BlockFingerprint) -> Option<[u16; 3]>, most: usize) {
        let old = self
            .old
            .cfg
            .blocks()
            .filter(|&block| !self.is_taken[block])
            .filter_map(|block| Some((key(&self.old.fingerprints[block])?, block)));
        let new = self
            .new
            .cfg
            .blocks()
            .filter(|&block| self.matching[block].is_none())
            .filter_map(|block| Some((key(&self.new.fingerprints[block])?, block)));
        let groups: Vec<_> = group(old, new)
            .filter(|[old, new]| old.len() == new.len() && old.len() <= most)
            .collect();
        groups
            .iter()
            .flat_map(|[old, new]| old.iter().zip(new))
            .for_each(|(&old, &new)| self.pair(old, new));
    }

    fn spread(&mut self, least: u32) {
        while let Some(&(similarity, Reverse((new, old)))) = self.proposals.peek()
            && similarity >= least
        {
            self.proposals.pop();
            self.pair(old, new);
        }
    }

    fn similarity(&self, old: BlockId, new: BlockId) -> u32 {
        let (a, b) = (&self.old.fingerprints[old], &self.new.fingerprints[new]);
        let signs = [
            (a.exact == b.exact, 3),
            (a.opcodes == b.opcodes, 2),
            (a.callees != 0 && a.callees == b.callees, 3),
            (a.test.is_negation_of(b.test).is_some(), 3),
            (a.line != 0 && a.line == b.line, 1),
            (self.old.cfg.outgoing(old).len().min(3) == self.new.cfg.outgoing(new).len().min(3), 1),
        ];
        signs.into_iter().filter(|&(holds, _)| holds).map(|(_, points)| points).sum()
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
        for (old_slot, new_slot) in like_slots(
            &self.old.fingerprints[old],
            before.outgoing(old).len(),
            &self.new.fingerprints[new],
            after.outgoing(new).len(),
        ) {
            let target =
                |cfg: &Cfg, block, slot| cfg.outgoing(block).nth(slot).map(|edge| cfg.target(edge));
            if let (Some(old), Some(new)) =
                (target(before, old, old_slot), target(after, new, new_slot))
            {
                self.propose(old, new, 2);
            }
        }
        self.propose_among(before.successors(old).collect(), after.successors(new).collect());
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

/// The pairs of old and new successor slots that are taken in the same circumstances.
pub(crate) fn like_slots(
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
        // An invoke goes on, or unwinds.
        (2, 2, None) if old.test == new.test => vec![(0, 0), (1, 1)],
        (1, 1, _) => vec![(0, 0)],
        _ => Vec::new(),
    }
}
