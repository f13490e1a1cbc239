//! The whole chain for one function: weights, probabilities, frequencies and order.

use crate::block_map::MachineFunction;
use crate::program::{Function, Place, Subject};
use pgokit_cfg::{
    BlockId, Cfg, Expectation, PerEdge, Probability, dead_blocks, frequencies, place,
    probabilities, taken_flow,
};
use pgokit_protocol::survey::{self, Odds};
use serde::Serialize;
use std::collections::HashMap;

#[derive(Serialize)]
pub struct Explained {
    pub name: String,
    /// As in the profile.
    pub symbol: String,
    pub place: Option<Place>,
    pub entry_count: Option<u64>,
    /// Zero if it was inlined everywhere, or is only IR.
    pub code_bytes: u64,
    /// The IR's blocks, when the profile was applied.
    pub blocks: Vec<Block>,
    /// Those that have several successors.
    pub branches: Vec<Branch>,
    pub order: Option<Order>,
}

#[derive(Serialize)]
pub struct Block {
    pub name: String,
    /// Runs for each entry of the function.
    pub frequency: f64,
    pub successors: Vec<u32>,
    pub lines: Vec<u32>,
}

#[derive(Serialize)]
pub struct Branch {
    pub block: u32,
    pub place: Option<Place>,
    pub count: u64,
    pub edges: Vec<Edge>,
}

#[derive(Serialize)]
pub struct Edge {
    pub to: u32,
    /// Without one, the probability is LLVM's static guess.
    pub weight: Option<u32>,
    /// Over 2^31.
    pub probability: u32,
}

#[derive(Serialize)]
pub struct Order {
    /// Whether these are the program's machine blocks. If not, they are the IR's, in our placement.
    pub is_real: bool,
    pub blocks: Vec<Placed>,
    /// How many branches are taken in this order, by the profile.
    pub taken: u64,
    pub taken_in_our_placement: u64,
}

#[derive(Serialize)]
pub struct Placed {
    pub id: u64,
    pub address: Option<u64>,
    pub bytes: u64,
    pub count: u64,
    pub place: Option<Place>,
    pub jumps: Vec<Jump>,
    /// Of its last instruction.
    #[serde(skip)]
    pub end_place: Option<Place>,
}

#[derive(Serialize)]
pub struct Jump {
    pub to: u64,
    pub count: u64,
    pub probability: u32,
    pub falls_through: bool,
}

impl Branch {
    /// The slot of the likeliest successor, if the profile gave one.
    pub fn hot_slot(&self) -> Option<usize> {
        let most = self.edges.iter().filter_map(|edge| edge.weight).max()?;
        self.edges.iter().position(|edge| edge.weight == Some(most))
    }
}

impl Explained {
    /// How often its own code is entered, if other calls of it were inlined.
    pub fn entries_left_by_inlining(&self) -> Option<u64> {
        let order = self.order.as_ref().filter(|order| order.is_real)?;
        let entries = order.blocks.iter().find(|block| block.id == 0)?.count;
        (entries < self.entry_count?).then_some(entries)
    }

    /// How often its blocks ran in all.
    pub fn heat(&self) -> f64 {
        self.entry_count.unwrap_or(0) as f64
            * self.blocks.iter().map(|block| block.frequency).sum::<f64>()
    }
}

/// An IR function with its probabilities worked out.
struct Weighed {
    cfg: Cfg,
    probabilities: PerEdge<Probability>,
    frequencies: pgokit_cfg::PerBlock<f64>,
}

impl Weighed {
    fn of(function: &survey::Function) -> Option<Self> {
        let cfg = Cfg::new(
            function.blocks.iter().map(|block| block.successors.iter().copied().map(BlockId)),
        )?;
        let expectation = |block: &survey::Block| {
            [Expectation::Ordinary, Expectation::Rare, Expectation::Never]
                [usize::from(block.rarity).min(2)]
        };
        let is_dead = dead_blocks(&cfg, &function.blocks.iter().map(expectation).collect());
        let of_block = |(id, block): (BlockId, &survey::Block)| match &block.odds {
            Odds::Weights(weights) => probabilities(
                weights,
                &Vec::from_iter(cfg.successors(id).map(|next| is_dead[next])),
            ),
            Odds::Guessed(guesses) => guesses.iter().copied().map(Probability).collect(),
            Odds::Plain => vec![Probability::CERTAIN; block.successors.len()],
        };
        let probabilities: PerEdge<Probability> =
            cfg.blocks().zip(&function.blocks).flat_map(of_block).collect();
        (probabilities.len() == cfg.edge_count()).then_some(())?;
        // As in LLVM, no edge is quite impossible.
        let chances = probabilities
            .iter()
            .map(|&probability| probability.max(Probability(1)).as_f64())
            .collect();
        Some(Self { frequencies: frequencies(&cfg, &chances), cfg, probabilities })
    }
}

impl Subject {
    pub(crate) fn explain(&self, function: &Function) -> Explained {
        let (described, module) =
            (self.description(function), function.described.map_or(0, |(module, _)| module));
        let mut explained = Explained {
            name: function.name.clone(),
            symbol: String::from_utf8_lossy(&function.symbol).into_owned(),
            place: described.and_then(|described| self.place(module, described.location)),
            entry_count: described
                .map_or(function.code.as_ref().map(|code| code.entry_count), |described| {
                    described.entry_count
                }),
            code_bytes: function
                .code
                .iter()
                .flat_map(|code| &code.blocks)
                .map(|block| block.size)
                .sum(),
            blocks: Vec::new(),
            branches: Vec::new(),
            order: function.code.as_ref().and_then(|code| self.real_order(code)),
        };
        let Some((described, weighed)) =
            described.and_then(|described| Some((described, Weighed::of(described)?)))
        else {
            return explained;
        };
        let count =
            |id: BlockId| described.entry_count.unwrap_or(0) as f64 * weighed.frequencies[id];
        for (id, block) in weighed.cfg.blocks().zip(&described.blocks) {
            let name = if block.name.is_empty() {
                format!("b{}", id.0)
            } else {
                String::from_utf8_lossy(&block.name).into_owned()
            };
            explained.blocks.push(Block {
                name,
                frequency: weighed.frequencies[id],
                successors: block.successors.clone(),
                lines: block.lines.clone(),
            });
            let edge = |(slot, edge)| Edge {
                to: weighed.cfg.target(edge).0,
                weight: if let Odds::Weights(weights) = &block.odds {
                    weights.get::<usize>(slot).copied()
                } else {
                    None
                },
                probability: weighed.probabilities[edge].0,
            };
            if block.successors.len() > 1 {
                let edges = weighed.cfg.outgoing(id).enumerate().map(edge).collect();
                explained.branches.push(Branch {
                    block: id.0,
                    place: self.place(module, block.location),
                    count: count(id).round() as u64,
                    edges,
                });
            }
        }
        if !self.has_code {
            let flows = weighed
                .cfg
                .edges()
                .map(|edge| {
                    weighed.frequencies[weighed.cfg.source(edge)]
                        * weighed.probabilities[edge].as_f64()
                })
                .collect();
            let placed = |id: BlockId| {
                let place = self.place(module, described.blocks[id.index()].location);
                Placed {
                    id: id.0.into(),
                    address: None,
                    bytes: 0,
                    count: 0,
                    end_place: place.clone(),
                    place,
                    jumps: Vec::new(),
                }
            };
            explained.order = Some(Order::of(
                &weighed.cfg,
                &place(&weighed.cfg, &flows),
                &weighed.probabilities,
                count,
                placed,
            ));
        }
        explained
    }

    fn real_order(&self, code: &MachineFunction) -> Option<Order> {
        let indices: HashMap<u64, BlockId> =
            code.blocks.iter().map(|block| block.id).zip((0..).map(BlockId)).collect();
        let successors = |block: &crate::block_map::MachineBlock| {
            Vec::from_iter(block.successors.iter().filter_map(|&(id, probability)| {
                Some((*indices.get(&id)?, Probability(probability)))
            }))
        };
        let cfg = Cfg::new(
            code.blocks.iter().map(|block| successors(block).into_iter().map(|(next, _)| next)),
        )?;
        let probabilities =
            code.blocks.iter().flat_map(successors).map(|(_, probability)| probability).collect();
        let placed = |index: BlockId| {
            let block = &code.blocks[index.index()];
            let [place, end_place] = self.places_of(block.address..block.address + block.size);
            Placed {
                id: block.id,
                address: Some(block.address),
                bytes: block.size,
                count: 0,
                place,
                end_place,
                jumps: Vec::new(),
            }
        };
        let count = |index: BlockId| code.count(&code.blocks[index.index()]);
        Some(Order {
            is_real: true,
            ..Order::of(&cfg, &Vec::from_iter(cfg.blocks()), &probabilities, count, placed)
        })
    }
}

impl Order {
    fn of(
        cfg: &Cfg,
        order: &[BlockId],
        probabilities: &PerEdge<Probability>,
        count: impl Fn(BlockId) -> f64,
        placed: impl Fn(BlockId) -> Placed,
    ) -> Self {
        /// The most padding that alignment puts between two blocks.
        const MOST_PADDING: u64 = 64;
        let flows: PerEdge<f64> = cfg
            .edges()
            .map(|edge| count(cfg.source(edge)) * probabilities[edge].as_f64())
            .collect();
        let mut blocks: Vec<Placed> = order
            .iter()
            .map(|&block| Placed { count: count(block).round() as u64, ..placed(block) })
            .collect();
        let places = cfg.places(order);
        for (index, &block) in order.iter().enumerate() {
            let end = blocks[index].address.map(|address| address + blocks[index].bytes);
            let jump = |edge| {
                let next = &blocks[places[cfg.target(edge)]];
                // A function that was split goes on far away.
                let is_adjacent = end
                    .zip(next.address)
                    .is_none_or(|(end, start)| start.wrapping_sub(end) < MOST_PADDING);
                Jump {
                    to: next.id,
                    count: flows[edge].round() as u64,
                    probability: probabilities[edge].0,
                    falls_through: places[cfg.target(edge)] == index + 1 && is_adjacent,
                }
            };
            blocks[index].jumps = cfg.outgoing(block).map(jump).collect();
        }
        let [taken, taken_in_our_placement] =
            [order, &place(cfg, &flows)].map(|order| taken_flow(cfg, &flows, order).round() as u64);
        Self { is_real: false, blocks, taken, taken_in_our_placement }
    }
}
