//! A function's IR-level CFG, probabilities and counts at the time when the profile was applied.

use crate::counting::BodyCounts;
use crate::function_report::{Block, Branch, Edge};
use crate::place::Origin;
use crate::subject::Description;
use pgokit_cfg::{
    BlockId, Cfg, Counts, Expectation, PerBlock, PerEdge, Probability, dead_blocks, frequencies,
    probabilities,
};
use pgokit_protocol::explain_data::{self, Annotation, BranchProbabilities};
use std::collections::BTreeSet;

pub struct Ir<'a> {
    pub description: Description<'a>,
    pub cfg: Cfg,
    pub probabilities: PerEdge<Probability>,
    /// The block frequencies (executions per call) that the probabilities imply.
    pub implied: PerBlock<f64>,
    pub counts: Counts,
    /// Whether the counts come from the profile. Otherwise they are derived from the probabilities.
    is_counted: bool,
}

impl<'a> Ir<'a> {
    /// Returns `None` if the explain data has no blocks for the function.
    pub fn of(description: Description<'a>) -> Option<Self> {
        let blocks = &description.function.body.blocks;
        let cfg =
            Cfg::new(blocks.iter().map(|block| block.successors.iter().copied().map(BlockId)))?;
        let probabilities = edge_probabilities(&cfg, &description.function.annotations)?;
        // As in LLVM's block frequency analysis, every edge gets a nonzero probability.
        let nonzero = probabilities.iter().map(|&it| it.max(Probability(1)).as_f64());
        let implied = frequencies(&cfg, &nonzero.collect());
        let stored = description.counts().filter(|counts| {
            (counts.blocks.len(), counts.edges.len()) == (cfg.block_count(), cfg.edge_count())
        });
        let counts = match stored {
            Some(stored) => Counts {
                blocks: PerBlock(stored.blocks.clone()),
                edges: PerEdge(stored.edges.clone()),
            },
            None => estimate(description.function, &cfg, &probabilities, &implied),
        };
        Some(Self {
            description,
            cfg,
            probabilities,
            implied,
            counts,
            is_counted: stored.is_some(),
        })
    }

    pub fn is_estimate(&self) -> bool {
        !self.is_counted || self.description.counts().is_some_and(|counts| counts.are_inferred)
    }

    pub fn entry_count(&self) -> Option<u64> {
        // If any block ran, the function was entered, though perhaps before a counter reset.
        let counted = self.counts.blocks[BlockId::ENTRY].max(1);
        if self.is_counted { Some(counted) } else { self.description.function.entry_count }
    }

    pub fn blocks(&self) -> Vec<Block> {
        let (function, entries) =
            (self.description.function, self.entry_count().unwrap_or(0) as f64);
        let block = |(id, block): (BlockId, &explain_data::Block)| {
            let origins = self.origins(block);
            Block {
                name: match &function.annotations[id.index()].name[..] {
                    [] => format!("b{}", id.0),
                    name => String::from_utf8_lossy(name).into_owned(),
                },
                count: self.counts.blocks[id],
                frequency: match self.is_counted {
                    true => self.counts.blocks[id] as f64 / entries,
                    false => self.implied[id],
                },
                successors: block.successors.clone(),
                lines: Vec::from_iter(BTreeSet::from_iter(origins.iter().map(|it| it.own.number))),
                origins,
            }
        };
        self.cfg.blocks().zip(&function.body.blocks).map(block).collect()
    }

    pub fn branches(&self) -> Vec<Branch> {
        let branch = |(id, block): (BlockId, &explain_data::Block)| {
            let edge = |edge| Edge {
                to: self.cfg.target(edge).0,
                count: self.counts.edges[edge],
                weight: match &self.description.function.annotations[id.index()].odds {
                    BranchProbabilities::Weights(weights) => {
                        weights.get(self.cfg.slot(edge)).copied()
                    }
                    BranchProbabilities::Plain | BranchProbabilities::Guessed(_) => None,
                },
                probability: self.probabilities[edge].0,
            };
            Branch {
                block: id.0,
                place: self.description.place(block.site),
                count: self.counts.blocks[id],
                edges: self.cfg.outgoing(id).map(edge).collect(),
            }
        };
        let blocks = self.cfg.blocks().zip(&self.description.function.body.blocks);
        blocks.filter(|(_, block)| block.successors.len() > 1).map(branch).collect()
    }

    /// Its counts, for a function that is not known as the front end emitted it.
    pub fn body_counts(&self) -> BodyCounts {
        let guesses = self.probabilities.iter().map(|probability| probability.0.into()).collect();
        BodyCounts::as_counted(
            &self.description.function.body,
            &self.counts,
            guesses,
            self.is_estimate(),
        )
    }

    fn origins(&self, block: &explain_data::Block) -> Vec<Origin> {
        let Description { module, function } = self.description;
        let sites = block.steps.iter().flat_map(|step| &step.sites).chain(&block.site);
        let origins = sites.filter_map(|&site| module.origin(&function.body, site));
        Vec::from_iter(BTreeSet::from_iter(origins))
    }
}

fn edge_probabilities(cfg: &Cfg, blocks: &[Annotation]) -> Option<PerEdge<Probability>> {
    let expectation = |block: &Annotation| {
        [Expectation::Ordinary, Expectation::Rare, Expectation::Never]
            [usize::from(block.rarity).min(2)]
    };
    let is_dead = dead_blocks(cfg, &blocks.iter().map(expectation).collect());
    let of_block = |(id, block): (BlockId, &Annotation)| match &block.odds {
        BranchProbabilities::Weights(weights) => {
            probabilities(weights, &Vec::from_iter(cfg.successors(id).map(|next| is_dead[next])))
        }
        BranchProbabilities::Guessed(guesses) => guesses.iter().copied().map(Probability).collect(),
        BranchProbabilities::Plain => vec![Probability::CERTAIN; cfg.outgoing(id).len()],
    };
    let found: PerEdge<Probability> = cfg.blocks().zip(blocks).flat_map(of_block).collect();
    (found.len() == cfg.edge_count()).then_some(found)
}

/// Derives counts from the probabilities, for inputs that store no counts, such as IR files.
fn estimate(
    function: &explain_data::Function,
    cfg: &Cfg,
    probabilities: &PerEdge<Probability>,
    implied: &PerBlock<f64>,
) -> Counts {
    let entries = function.entry_count.unwrap_or(0) as f64;
    // Probabilities cannot give the iteration count of a loop that never exited. Branch weights
    // can, because they are the branch's counts unless they were scaled down to fit in 32 bits.
    let (mut from_weights, mut expected) = (0.0, 0.0);
    for (id, block) in cfg.blocks().zip(&function.annotations) {
        if let BranchProbabilities::Weights(weights) = &block.odds {
            let is_scaled = weights.iter().any(|&weight| weight >= u32::MAX / 2);
            let sum: f64 = weights.iter().copied().map(f64::from).sum();
            from_weights += if is_scaled { entries * implied[id] } else { sum };
            expected += entries * implied[id];
        }
    }
    let scale = if from_weights < expected { from_weights / expected } else { 1.0 };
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
