//! Infers the counts of all blocks and edges from those of some source locations.

use super::frames::Frames;
use super::lookup::Seen;
use pgokit_cfg::{BlockId, Cfg, Counts, EdgeId, Observation, PerBlock, PerEdge, Prior, fit};
use pgokit_sample_profile::Point;
use std::collections::{BTreeMap, BTreeSet};

/// The counts are estimates, and not numbers of samples. They are scaled so that the hottest is this many
/// samples, and then only their ratios matter.
const SAMPLES_OF_HOTTEST: f64 = 1e5;
/// An edge may have the count zero only if LLVM would expect less than this of it.
const MIN_EXPECTED: f64 = 2.0;

/// How much a block with one location is trusted, and LLVM's static probabilities, in samples.
const TRUST: f64 = 2.0;
const PRIOR_WEIGHT: f64 = 0.3;

/// The counts of each block's locations.
fn counts_by_block(cfg: &Cfg, frames: &Frames, seen: &[Seen]) -> PerBlock<Vec<f64>> {
    let (mut counts, places) = (cfg.per_block(Vec::new()), cfg.places(&cfg.post_order()));
    for (frame, seen) in frames.all.iter().zip(seen).filter(|(_, seen)| !seen.counts.is_empty()) {
        let mut points: BTreeMap<Point, BTreeSet<BlockId>> = BTreeMap::new();
        frame
            .blocks
            .iter()
            .for_each(|(&at, own)| points.entry(seen.coarse(at)).or_default().extend(own));
        for (at, blocks) in points {
            let Some(&count) = seen.counts.get(&at) else { continue };
            // A call that the sampled program had inlined has no instruction of its own there.
            let calls: f64 = seen.calls.get(&at).into_iter().flatten().map(|(_, it)| it).sum();
            // A macro has one location for all its blocks, and the count is that of the first.
            let follows = |&block: &BlockId| {
                cfg.predecessors(block).any(|it| places[it] > places[block] && blocks.contains(&it))
            };
            if let [first] = Vec::from_iter(blocks.iter().copied().filter(|it| !follows(it)))[..] {
                counts[first].push(count.max(calls));
            }
        }
    }
    counts
}

/// `priors` has LLVM's static probabilities. Returns `None` if no location of the function has a count.
pub fn infer(cfg: &Cfg, frames: &Frames, seen: &[Seen], priors: &PerEdge<f64>) -> Option<Counts> {
    let mut counts = counts_by_block(cfg, frames, seen);
    let unit = counts.iter().flatten().copied().fold(0.0, f64::max) / SAMPLES_OF_HOTTEST;
    let observe = |counts: &mut Vec<f64>| {
        counts.sort_by(f64::total_cmp);
        // An instruction is more often folded away on some paths than it is hoisted into hotter code.
        let typical = counts.get(counts.len() * 2 / 3);
        let trust = TRUST * (counts.len() as f64).sqrt();
        typical.map_or(<_>::default(), |count| Observation {
            samples: count / unit,
            exposure: 1.0,
            trust,
        })
    };
    let observed = counts.iter_mut().map(observe).collect();
    let flows = fit(cfg, &observed, &Prior { probabilities: priors, weight: PRIOR_WEIGHT })?;
    // A count of zero would mark code as cold, although it only lacks samples.
    let count = |edge: EdgeId| {
        let has_room = flows.blocks[cfg.source(edge)] * unit * priors[edge] >= MIN_EXPECTED;
        (flows.edges[edge] * unit).max(f64::from(has_room))
    };
    Some(Counts::conserving(cfg, flows.entry * unit, &cfg.edges().map(count).collect()))
}
