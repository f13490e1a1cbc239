//! Decides which boxes and arrows show a function's IR blocks, and what they say.

use super::condition::Condition;
use super::listing::{Listing, MAX_STEPS_BACK};
use super::parts::Parts;
use super::sketch::{Edge, Kind, Node, Sketch, shortened};
use super::sources::Sources;
use crate::explained::{Block, Branch, Explained};
use crate::percent::percentages;
use crate::place::Line;
use pgokit_cfg::{BlockId, PerBlock};
use serde_json::{Value, json};
use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

/// Some edges of one block that are shown as one.
struct Side {
    targets: Vec<BlockId>,
    label: String,
    chance: f64,
}

/// All but the layout, which takes longest and needs nothing of other functions.
pub struct Graph {
    sketches: Vec<Sketch>,
    blocks: Vec<Value>,
}

struct Sketcher<'a> {
    function: &'a Explained,
    parts: Parts,
    conditions: HashMap<BlockId, (&'a Branch, Condition<'a>)>,
    /// Each block's sides, one for each of its targets, the likeliest first.
    all_sides: PerBlock<Vec<Side>>,
    /// The part and the node that show each block.
    shown_at: Vec<Option<(usize, usize)>>,
}

impl Graph {
    pub fn of(function: &Explained, listing: &Listing, sources: &mut Sources) -> Option<Self> {
        let parts = Parts::of(function)?;
        let drawn = function
            .branches
            .iter()
            .filter(|branch| parts.part_of[BlockId(branch.block)].is_some());
        let conditions = drawn
            .map(|branch| (BlockId(branch.block), (branch, Condition::of(branch, sources))))
            .collect();
        let mut sketcher = Sketcher {
            function,
            parts,
            conditions,
            all_sides: PerBlock(Vec::new()),
            shown_at: vec![None; function.blocks.len()],
        };
        sketcher.all_sides =
            sketcher.parts.cfg.blocks().map(|id| sketcher.ranked_sides(id)).collect();
        let sketches =
            (0..sketcher.parts.members.len()).map(|part| sketcher.sketch(part)).collect();
        sketcher.hide_cold_blocks_behind_their_first();
        Some(Self {
            sketches,
            blocks: sketcher.parts.cfg.blocks().map(|id| sketcher.describe(id, listing)).collect(),
        })
    }

    /// See `readDetail` in `data.js`.
    pub fn draw(self) -> Value {
        json!({"parts": Vec::from_iter(self.sketches.iter().map(Sketch::draw)), "blocks": self.blocks})
    }
}

impl Sketcher<'_> {
    fn block(&self, id: BlockId) -> &Block {
        &self.function.blocks[id.index()]
    }

    /// That of its branch, or else its last one, in the function's own file if it has any there.
    fn line(&self, id: BlockId) -> Option<&Line> {
        let origins = &self.block(id).origins;
        let place = self.function.branch_at(id.0).and_then(|branch| branch.place.as_ref());
        let of_branch = place.and_then(|place| {
            origins.iter().find(|origin| *origin.innermost() == place.whole_line())
        });
        let at_home = || origins.iter().rfind(|origin| self.is_at_home(&origin.own));
        Some(&of_branch.or_else(at_home).or(origins.last())?.own)
    }

    fn is_at_home(&self, line: &Line) -> bool {
        self.function.place.as_ref().is_none_or(|head| head.file == line.file)
    }

    fn title(&self, id: BlockId) -> String {
        match self.line(id) {
            Some(line) if self.is_at_home(line) => format!("line {}", line.number),
            Some(Line { file, number }) => {
                format!("{}:{number}", shortened(file.rsplit('/').next().unwrap_or_default()))
            }
            None => shortened(&self.block(id).name),
        }
    }

    /// The block's edges, those together whose targets have the same key.
    fn sides<K: Eq + Hash>(&self, block: BlockId, key: impl Fn(BlockId) -> K) -> Vec<Side> {
        let targets: Vec<BlockId> = self.parts.cfg.successors(block).collect();
        let Some((branch, condition)) = self.conditions.get(&block) else {
            return Vec::from_iter(targets.iter().map(|&target| Side {
                targets: vec![target],
                label: String::new(),
                chance: 1.0,
            }));
        };
        let (mut groups, mut places) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for (slot, &target) in targets.iter().enumerate() {
            let place = *places.entry(key(target)).or_insert(groups.len());
            groups.resize_with(groups.len().max(place + 1), Vec::new);
            groups[place].push(slot);
        }
        let parts = branch.parts();
        let sum = |slots: &Vec<usize>| {
            slots.iter().fold(0, |sum: u64, &slot| sum.saturating_add(parts[slot]))
        };
        let sums: Vec<u64> = groups.iter().map(sum).collect();
        let total = sums.iter().map(|&sum| sum as f64).sum::<f64>().max(1.0);
        let about = if branch.edges[0].weight.is_none() { "~" } else { "" };
        let side = |((slots, &sum), percent): ((&Vec<usize>, &u64), String)| {
            let mut targets: Vec<BlockId> = slots.iter().map(|&slot| targets[slot]).collect();
            targets.sort_by_key(|&target| (std::cmp::Reverse(self.block(target).count), target));
            targets.dedup();
            Side {
                targets,
                label: format!("{}: {about}{percent}", condition.side(slots)),
                chance: sum as f64 / total,
            }
        };
        groups.iter().zip(&sums).zip(percentages(&sums)).map(side).collect()
    }

    fn ranked_sides(&self, block: BlockId) -> Vec<Side> {
        let mut sides = self.sides(block, |target| target);
        sides.sort_by(|a, b| b.chance.total_cmp(&a.chance));
        sides
    }

    fn sketch(&mut self, part: usize) -> Sketch {
        let (mut sketch, members) = (Sketch::default(), self.parts.members[part].clone());
        for (index, &block) in members.iter().enumerate() {
            self.shown_at[block.index()] = Some((part, index));
            let subtitle =
                self.conditions.get(&block).map(|(_, condition)| shortened(&condition.text));
            sketch.nodes.push(Node {
                kind: Kind::Block,
                block,
                title: self.title(block),
                subtitle: subtitle.unwrap_or_default(),
            });
        }
        for (index, &block) in members.iter().enumerate() {
            if let Some(link) = self.way_in(block, part) {
                let side = self.all_sides[link.block].iter().find(|side| side.targets[0] == block);
                let (label, chance) =
                    side.map(|side| (side.label.clone(), side.chance)).unwrap_or_default();
                sketch.edges.push(Edge { from: sketch.nodes.len(), to: index, label, chance });
                sketch.nodes.push(link);
            }
            // A switch's many ways out of the part share a node for each place that they lead to.
            let is_switch = self.parts.cfg.outgoing(block).len() > 2;
            let key = |target| match self.parts.part_of[target] {
                other if is_switch && other != Some(part) => (other, None),
                other => (other, Some(target)),
            };
            for Side { targets, label, chance } in self.sides(block, key) {
                let to = members
                    .iter()
                    .position(|&member| member == targets[0])
                    .unwrap_or(sketch.nodes.len());
                if to == sketch.nodes.len() {
                    sketch.nodes.push(self.way_out(&targets));
                    for &cold in
                        targets.iter().filter(|&&target| self.parts.part_of[target].is_none())
                    {
                        self.shown_at[cold.index()].get_or_insert((part, to));
                    }
                }
                sketch.edges.push(Edge { from: index, to, label, chance });
            }
        }
        sketch
    }

    /// The hottest block of an earlier part that leads here.
    fn way_in(&self, block: BlockId, part: usize) -> Option<Node> {
        let earlier = |from| Some((from, self.parts.part_of[from].filter(|&other| other < part)?));
        let ways = self.parts.cfg.predecessors(block).filter_map(earlier);
        let (from, other) = ways.max_by_key(|&(from, _)| self.block(from).count)?;
        Some(Node {
            kind: Kind::Link,
            block: from,
            title: self.title(from),
            subtitle: format!("in part {}", other + 1),
        })
    }

    fn way_out(&self, targets: &[BlockId]) -> Node {
        let (kind, subtitle) = match self.parts.part_of[targets[0]] {
            Some(part) => (Kind::Link, format!("in part {}", part + 1)),
            None if self.function.is_estimate => (Kind::Cold, "cold".to_owned()),
            None => (Kind::Cold, "never ran".to_owned()),
        };
        let title = match targets {
            &[target] => self.title(target),
            _ => format!("{} blocks", targets.len()),
        };
        Node { kind, block: targets[0], title, subtitle }
    }

    /// A cold block is shown by the node through which it would be reached.
    fn hide_cold_blocks_behind_their_first(&mut self) {
        let is_first = |&block: &BlockId| {
            self.parts.part_of[block].is_none() && self.shown_at[block.index()].is_some()
        };
        let mut pending: VecDeque<BlockId> = self.parts.cfg.blocks().filter(is_first).collect();
        while let Some(block) = pending.pop_front() {
            for next in self.parts.cfg.successors(block) {
                if self.shown_at[next.index()].is_none() {
                    self.shown_at[next.index()] = self.shown_at[block.index()];
                    pending.push_back(next);
                }
            }
        }
    }

    /// For a block that the compiler made, which has no line: the last on the hottest way to it.
    fn line_before(&self, id: BlockId) -> Option<&Line> {
        let cfg = &self.parts.cfg;
        let hottest_before = |&block: &BlockId| {
            let before = cfg.incoming(block).iter().map(|&edge| cfg.source(edge));
            before.max_by_key(|&before| self.block(before).count)
        };
        let way_back = std::iter::successors(Some(id), hottest_before);
        way_back.take(MAX_STEPS_BACK).find_map(|block| self.line(block))
    }

    fn describe(&self, id: BlockId, listing: &Listing) -> Value {
        let block = self.block(id);
        let mut rows = listing.rows_of(self.line(id), &block.origins);
        if rows.is_empty() {
            rows.extend(self.line_before(id).and_then(|line| listing.row(line)));
        }
        if id == BlockId::ENTRY || rows.is_empty() {
            rows.extend(listing.head().filter(|head| !rows.contains(head)));
        }
        let mut described = vec![
            json!(block.name),
            json!(block.count),
            json!(rows),
            json!(self.shown_at[id.index()]),
        ];
        if let Some((_, condition)) = self.conditions.get(&id) {
            let sides: Value = self.all_sides[id]
                .iter()
                .map(|side| json!([side.label, side.targets[0].0]))
                .collect();
            described.extend([json!(condition.text), sides]);
        }
        described.into()
    }
}
