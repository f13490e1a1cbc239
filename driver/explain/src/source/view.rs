//! Looks at a body from one of the functions that have code in it.
//!
//! rustc inlines before LLVM sees the code, so even a body from the front end may hold many
//! functions. To one of them, the others are either its callees or outside of it.

use crate::counting::{BodyCounts, first_steps};
use crate::module::Module;
use crate::place::Place;
use crate::tally::Tally;
use pgokit_cfg::{BlockId, Cfg, PerBlock};
use pgokit_protocol::explain_data::{Block, Body, Choice, Site, SiteId};
use std::collections::{BTreeMap, BTreeSet};

/// A function that rustc has inlined at one call.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frame {
    pub subprogram: u32,
    pub inlined_at: SiteId,
}

impl Frame {
    pub fn of(site: &Site) -> Option<Self> {
        Some(Self { subprogram: site.subprogram, inlined_at: site.inlined_at? })
    }
}

/// One copy of a function's code, with its counts.
#[derive(Clone, Copy)]
pub struct Instance<'a> {
    pub module: &'a Module,
    pub body: &'a Body,
    pub counts: &'a BodyCounts,
    /// `None` for the function whose body it is.
    pub frame: Option<Frame>,
    /// Whether LLVM has optimized the body, so that its branches may differ from the source's.
    pub is_optimized: bool,
    /// The names of its blocks, if they have any.
    pub block_names: &'a [String],
}

/// Where a site lies in the function that is looked from.
#[derive(Clone, Copy, PartialEq)]
pub struct Position {
    pub site: SiteId,
    /// For inlined code, the subprogram that is called at `site`.
    pub callee: Option<u32>,
}

pub struct View<'a> {
    pub instance: Instance<'a>,
    pub cfg: Cfg,
    /// The blocks in reverse post-order, and the index of each in it.
    pub order: Vec<BlockId>,
    pub ranks: PerBlock<usize>,
    first_steps: Vec<u32>,
    positions: Vec<Option<Position>>,
    jumps: BTreeMap<SiteId, Vec<BlockId>>,
}

impl<'a> View<'a> {
    pub fn of(instance: Instance<'a>) -> Option<Self> {
        let Instance { body, frame, .. } = instance;
        let cfg =
            Cfg::new(body.blocks.iter().map(|it| it.successors.iter().copied().map(BlockId)))?;
        let (order, mut ranks) =
            (Vec::from_iter(cfg.post_order().into_iter().rev()), cfg.per_block(usize::MAX));
        order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
        let mut positions: Vec<Option<Position>> = Vec::new();
        for (id, site) in (0..).map(SiteId).zip(&body.sites) {
            let call = site.inlined_at.and_then(|call| positions[call.0 as usize]);
            positions.push(match call {
                _ if Frame::of(site) == frame => Some(Position { site: id, callee: None }),
                Some(call) => {
                    Some(Position { callee: call.callee.or(Some(site.subprogram)), ..call })
                }
                None => None,
            });
        }
        let mut jumps: BTreeMap<SiteId, Vec<BlockId>> = BTreeMap::new();
        for (id, block) in cfg.blocks().zip(&body.blocks) {
            if let (Some(site), [_]) = (block.site, &block.successors[..]) {
                jumps.entry(site).or_default().push(id);
            }
        }
        Some(Self { jumps, instance, cfg, order, ranks, first_steps: first_steps(body), positions })
    }

    pub fn block(&self, id: BlockId) -> &'a Block {
        &self.instance.body.blocks[id.index()]
    }

    pub fn position(&self, site: SiteId) -> Option<Position> {
        self.positions[site.0 as usize]
    }

    /// The place of a site in this function, which for inlined code is that of the call.
    pub fn place(&self, site: Option<SiteId>) -> Option<Place> {
        self.instance.module.place_of(self.instance.body, Some(self.position(site?)?.site))
    }

    /// The sites of each step of a block, with its count.
    pub fn steps(&self, id: BlockId) -> impl Iterator<Item = (&'a [SiteId], Tally)> {
        let counts = &self.instance.counts.steps[self.first_steps[id.index()] as usize..];
        self.block(id).steps.iter().map(|step| &step.sites[..]).zip(counts.iter().copied())
    }

    pub fn sites(&self, id: BlockId) -> impl Iterator<Item = SiteId> {
        self.steps(id).flat_map(|(sites, _)| sites).copied()
    }

    /// The blocks that end in an unconditional branch at this site.
    pub fn jumps_at(&self, site: Option<SiteId>) -> impl Iterator<Item = BlockId> {
        site.and_then(|site| self.jumps.get(&site)).into_iter().flatten().copied()
    }

    pub fn count(&self, id: BlockId) -> Tally {
        self.instance.counts.steps[self.first_steps[id.index()] as usize]
    }

    /// How often the function was called in this instance.
    pub fn calls(&self) -> Tally {
        if self.instance.frame.is_none() {
            return self.instance.counts.calls;
        }
        let has_code =
            |&block: &BlockId| self.sites(block).any(|site| self.position(site).is_some());
        let blocks = self.order.iter().copied().filter(has_code);
        match Vec::from_iter(blocks.map(|block| (block, self.count(block)))) {
            // Only a variable is left of it.
            blocks if blocks.is_empty() => Tally::UNKNOWN,
            blocks => self.entries(&blocks, |site| self.position(site).is_some()),
        }
    }

    /// Whether the function has neither a branch nor a call, in its own code or in inlined code.
    pub fn is_trivial(&self) -> bool {
        let is_inside =
            |site: Option<SiteId>| site.is_some_and(|site| self.position(site).is_some());
        self.instance.body.blocks.iter().all(|block| {
            let mut calls = block.steps.iter().filter_map(|step| step.call.as_ref());
            !(block.successors.len() > 1 && is_inside(block.site)
                || calls.any(|call| is_inside(call.site)))
        })
    }

    /// How often inlined code in these blocks was entered. If it starts with a loop of its own,
    /// then iterations look like entries.
    fn entries(&self, blocks: &[(BlockId, Tally)], is_inlined: impl Fn(SiteId) -> bool) -> Tally {
        let (first, passes) = (blocks[0].0, self.passes(blocks));
        let mut latches =
            self.cfg.predecessors(first).filter(|&it| self.ranks[it] >= self.ranks[first]);
        match latches.any(|latch| self.block(latch).site.is_some_and(&is_inlined)) {
            true => Tally { least: 0, ..passes },
            false => passes,
        }
    }

    /// How often control came to each place that has code. A jump counts as code where `is_written`
    /// says that the source has it.
    pub fn place_counts(&self, is_written: impl Fn(&Place) -> bool) -> BTreeMap<Place, Tally> {
        let mut blocks_of: BTreeMap<Place, Vec<(BlockId, Tally)>> = BTreeMap::new();
        let branches = self
            .instance
            .body
            .blocks
            .iter()
            .filter(|it| it.successors.len() > 1 && it.choice != Choice::Call);
        let branches = BTreeSet::from_iter(branches.map(|block| block.site));
        for &block in &self.order {
            let described = self.block(block);
            // The jumps that clang adds after a statement may repeat its location.
            let is_first_jump = self.jumps_at(described.site).next() == Some(block);
            // In Rust, a jump with the location of a branch is a path that was led around that
            // branch.
            let is_threaded = described.successors.len() == 1 && branches.contains(&described.site);
            let jump = self.place(described.site).filter(|it| {
                if it.is_rust() { is_threaded } else { is_first_jump && is_written(it) }
            });
            for (index, (sites, count)) in self.steps(block).enumerate() {
                let jump = if index + 1 == described.steps.len() { jump.clone() } else { None };
                for place in sites.iter().filter_map(|&site| self.place(Some(site))).chain(jump) {
                    let blocks = blocks_of.entry(place).or_default();
                    if blocks.last().is_none_or(|&(last, _)| last != block) {
                        blocks.push((block, count));
                    }
                }
            }
        }
        let count = |(place, blocks): (Place, Vec<_>)| {
            let is_inlined_here = |site| {
                self.position(site).is_some_and(|it| it.callee.is_some())
                    && self.place(Some(site)).as_ref() == Some(&place)
            };
            let count = self.entries(&blocks, is_inlined_here);
            (place, count)
        };
        blocks_of.into_iter().map(count).collect()
    }

    /// How often control came to code that is spread over these blocks, which are in reverse
    /// post-order. A block adds nothing if another has always run before it, as within a macro. It
    /// adds its count if none has, as in the copies that jump threading makes.
    fn passes(&self, blocks: &[(BlockId, Tally)]) -> Tally {
        let first = self.ranks[blocks[0].0];
        // For each block from the first one on: whether some paths through it have passed the code,
        // and whether all have.
        let mut has_passed: Vec<[bool; 2]> = Vec::new();
        let (mut total, mut rest) = (Tally::default(), blocks);
        while let Some(&(next, count)) = rest.first() {
            let rank = first + has_passed.len();
            let (block, mut some, mut all) = (self.order[rank], false, rank > 0);
            for before in
                self.cfg.predecessors(block).map(|it| self.ranks[it]).filter(|&it| it < rank)
            {
                let state = before.checked_sub(first).map_or([false; 2], |index| has_passed[index]);
                (some, all) = (some || state[0], all && state[1]);
            }
            has_passed.push(if block == next { [true; 2] } else { [some, all] });
            if block == next {
                rest = &rest[1..];
                match (some, all) {
                    (_, true) => {}
                    (true, false) => total += Tally { least: 0, ..count },
                    (false, false) => total += count,
                }
            }
        }
        total
    }
}
