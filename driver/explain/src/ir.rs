//! A function as the IR had it when the profile was applied.

use crate::explained::{Block, Branch, Decider, Edge, Test};
use crate::place::{Inlined, Line, Origin};
use crate::subject::Description;
use pgokit_cfg::{
    BlockId, Cfg, Counts, Expectation, PerBlock, PerEdge, Probability, dead_blocks, frequencies,
    probabilities,
};
use pgokit_protocol::explain_data::{self, Choice, Odds};
use std::collections::BTreeSet;

pub struct Ir<'a> {
    pub description: Description<'a>,
    pub cfg: Cfg,
    pub probabilities: PerEdge<Probability>,
    /// Runs for each entry, as the probabilities imply them.
    pub implied: PerBlock<f64>,
    pub counts: Counts,
    /// Whether the counts are those of the profile. If not, they follow from the probabilities.
    is_counted: bool,
}

impl<'a> Ir<'a> {
    /// `None` if the survey has no blocks for it.
    pub fn of(description: Description<'a>) -> Option<Self> {
        let blocks = &description.function.blocks;
        let cfg =
            Cfg::new(blocks.iter().map(|block| block.successors.iter().copied().map(BlockId)))?;
        let probabilities = edge_probabilities(&cfg, blocks)?;
        // As in LLVM, no edge is quite impossible.
        let chances = probabilities.iter().map(|&chance| chance.max(Probability(1)).as_f64());
        let implied = frequencies(&cfg, &chances.collect());
        let kept = description.counts().filter(|counts| {
            (counts.blocks.len(), counts.edges.len()) == (cfg.block_count(), cfg.edge_count())
        });
        let counts = match kept {
            Some(kept) => {
                Counts { blocks: PerBlock(kept.blocks.clone()), edges: PerEdge(kept.edges.clone()) }
            }
            None => estimate(description.function, &cfg, &probabilities, &implied),
        };
        Some(Self { description, cfg, probabilities, implied, counts, is_counted: kept.is_some() })
    }

    pub fn is_estimate(&self) -> bool {
        !self.is_counted || self.description.counts().is_some_and(|counts| counts.are_inferred)
    }

    pub fn entry_count(&self) -> Option<u64> {
        // A function in which something ran was entered, though perhaps before a reset.
        let counted = self.counts.blocks[BlockId::ENTRY].max(1);
        if self.is_counted { Some(counted) } else { self.description.function.entry_count }
    }

    pub fn blocks(&self) -> Vec<Block> {
        let entries = self.entry_count().unwrap_or(0) as f64;
        let block = |(id, block): (BlockId, &explain_data::Block)| Block {
            name: match &block.name[..] {
                [] => format!("b{}", id.0),
                name => String::from_utf8_lossy(name).into_owned(),
            },
            count: self.counts.blocks[id],
            frequency: match self.is_counted {
                true => self.counts.blocks[id] as f64 / entries,
                false => self.implied[id],
            },
            successors: block.successors.clone(),
            lines: BTreeSet::from_iter(block.origins.iter().map(|it| it.own_line))
                .into_iter()
                .collect(),
            origins: self.origins(id).unwrap_or_default(),
        };
        self.cfg.blocks().zip(&self.description.function.blocks).map(block).collect()
    }

    pub fn branches(&self) -> Vec<Branch> {
        let branch = |(id, block): (BlockId, &explain_data::Block)| {
            let edge = |edge| Edge {
                to: self.cfg.target(edge).0,
                count: self.counts.edges[edge],
                weight: match &block.odds {
                    Odds::Weights(weights) => weights.get(self.cfg.slot(edge)).copied(),
                    Odds::Plain | Odds::Guessed(_) => None,
                },
                probability: self.probabilities[edge].0,
            };
            Branch {
                block: id.0,
                place: self.description.place(block.location),
                count: self.counts.blocks[id],
                edges: self.cfg.outgoing(id).map(edge).collect(),
                decider: self.decider(id),
            }
        };
        let blocks = self.cfg.blocks().zip(&self.description.function.blocks);
        blocks.filter(|(_, block)| block.successors.len() > 1).map(branch).collect()
    }

    fn decider(&self, block: BlockId) -> Decider {
        let test = |test: &explain_data::Test| Test {
            left: test.left.clone(),
            comparison: test.comparison.clone(),
            place: self.description.place(test.location),
        };
        match &self.description.function.blocks[block.index()].choice {
            Choice::Tests { tests, needs_all } => {
                Decider::Tests { tests: tests.iter().map(test).collect(), needs_all: *needs_all }
            }
            Choice::Cases { values, .. } => Decider::Cases(values.clone()),
            Choice::Call => Decider::Call,
            Choice::Goto => Decider::Goto,
            Choice::None => Decider::Unknown,
        }
    }

    fn origins(&self, block: BlockId) -> Option<Vec<Origin>> {
        let Description { function, files } = self.description;
        let home = function.location?.file;
        let line =
            |file: u32, number| Some(Line { file: files.get(file as usize)?.clone(), number });
        let kept = &function.blocks[block.index()].origins;
        // A call's file is not kept. It is not the function's if part of its body is included.
        let own_code = || kept.iter().filter(|origin| origin.line == origin.own_line);
        let own_file = match own_code().any(|origin| origin.file == home) {
            true => home,
            false => own_code().next().map_or(home, |origin| origin.file),
        };
        let origin = |origin: &explain_data::Origin| {
            let written = line(origin.file, origin.line)?;
            Some(match origin.line == origin.own_line {
                true => Origin { own: written, inlined: Vec::new() },
                false => Origin {
                    own: line(own_file, origin.own_line)?,
                    inlined: vec![Inlined { function: None, line: written }],
                },
            })
        };
        kept.iter().map(origin).collect()
    }
}

fn edge_probabilities(cfg: &Cfg, blocks: &[explain_data::Block]) -> Option<PerEdge<Probability>> {
    let expectation = |block: &explain_data::Block| {
        [Expectation::Ordinary, Expectation::Rare, Expectation::Never]
            [usize::from(block.rarity).min(2)]
    };
    let is_dead = dead_blocks(cfg, &blocks.iter().map(expectation).collect());
    let of_block = |(id, block): (BlockId, &explain_data::Block)| match &block.odds {
        Odds::Weights(weights) => {
            probabilities(weights, &Vec::from_iter(cfg.successors(id).map(|next| is_dead[next])))
        }
        Odds::Guessed(guesses) => guesses.iter().copied().map(Probability).collect(),
        Odds::Plain => vec![Probability::CERTAIN; block.successors.len()],
    };
    let found: PerEdge<Probability> = cfg.blocks().zip(blocks).flat_map(of_block).collect();
    (found.len() == cfg.edge_count()).then_some(found)
}

/// For IR files and older programs, which keep no counts.
fn estimate(
    function: &explain_data::Function,
    cfg: &Cfg,
    probabilities: &PerEdge<Probability>,
    implied: &PerBlock<f64>,
) -> Counts {
    let entries = function.entry_count.unwrap_or(0) as f64;
    // Probabilities cannot tell how often a loop ran that was never left. Weights can: they are the
    // branch's counts, unless these were scaled down to 32 bits.
    let (mut weighed, mut expected) = (0.0, 0.0);
    for (id, block) in cfg.blocks().zip(&function.blocks) {
        if let Odds::Weights(weights) = &block.odds {
            let is_scaled = weights.iter().any(|&weight| weight >= u32::MAX / 2);
            let sum: f64 = weights.iter().copied().map(f64::from).sum();
            weighed += if is_scaled { entries * implied[id] } else { sum };
            expected += entries * implied[id];
        }
    }
    let scale = if weighed < expected { weighed / expected } else { 1.0 };
    let count = |block: BlockId| scale_loops(entries * implied[block], entries, scale);
    let flow = |edge| count(cfg.source(edge)) * probabilities[edge].as_f64();
    Counts {
        blocks: cfg.blocks().map(|block| count(block).round() as u64).collect(),
        edges: cfg.edges().map(|edge| flow(edge).round() as u64).collect(),
    }
}

/// Scales the count of a block that runs more often than its function is entered.
pub fn scale_loops(count: f64, entries: f64, scale: f64) -> f64 {
    if count > entries { (count * scale).max(entries) } else { count }
}
