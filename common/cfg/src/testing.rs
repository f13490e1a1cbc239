//! Generated graphs and walks over them, for the property tests.

use crate::cfg::{BlockId, Cfg};
use crate::counts::Counts;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Checks `cases` generated values, the same ones in every run.
pub fn seeded<S: Strategy>(cases: u32, strategy: S, check: impl Fn(S::Value)) {
    let rng_seed = RngSeed::Fixed(0x70_676f);
    let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        check(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

pub fn graph(successors: &[&[u32]]) -> Cfg {
    Cfg::new(successors.iter().map(|targets| targets.iter().copied().map(BlockId))).unwrap()
}

/// Graphs with repeated targets, self-loops, irreducible loops, several exits and unreachable
/// blocks. A block's first successor lies ahead of it, so an exit can always be reached.
pub fn random_graph(max_blocks: usize) -> impl Strategy<Value = Cfg> {
    let successors = prop_oneof![1 => vec(any::<u16>(), 0), 9 => vec(any::<u16>(), 1..5)];
    vec(successors, 0..max_blocks).prop_map(|choices| {
        let last = choices.len() as u32;
        let blocks = (0..).zip(choices).map(|(block, choices): (u32, _)| {
            let targets = choices.into_iter().enumerate().map(move |(slot, choice)| match slot {
                0 => block + 1 + u32::from(choice) % (last - block).min(3),
                _ => 1 + u32::from(choice) % last,
            });
            targets.map(BlockId).collect::<Vec<_>>()
        });
        Cfg::new(blocks.chain([Vec::new()])).unwrap()
    })
}

/// The exact counts of `walks` random walks from the entry to an exit.
pub fn random_walks(cfg: &Cfg, walks: u64, mut seed: u64) -> Counts {
    let mut counts = Counts { blocks: cfg.per_block(0), edges: cfg.per_edge(0) };
    for _ in 0..walks {
        let mut block = BlockId::ENTRY;
        for step in 0.. {
            counts.blocks[block] += 1;
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let choices = if step < 200 { cfg.outgoing(block).len().max(1) } else { 1 };
            let Some(edge) = cfg.outgoing(block).nth((seed >> 33) as usize % choices) else {
                break;
            };
            counts.edges[edge] += 1;
            block = cfg.target(edge);
        }
    }
    counts
}
