//! Builds the nodes and edges that the page draws for a function's source blocks, with their
//! labels.

use super::diagram::{Diagram, Edge, Kind, Node, truncated};
use super::listing::Listing;
use super::parts::Partition;
use super::runs;
use crate::function_report::{FunctionReport, SourceBlock};
use crate::place::Place;
use crate::sides::{GroupedSides, grouped};
use pgokit_cfg::{BlockId, PerBlock};
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::hash::Hash;

/// Outgoing edges of one block that are drawn as a single arrow.
struct EdgeGroup {
    targets: Vec<BlockId>,
    label: String,
    probability: f64,
}

struct GraphBuilder<'a> {
    function: &'a FunctionReport,
    parts: Partition,
    /// Each block's outgoing edges, grouped by successor, with the likeliest first.
    ranked_edges: PerBlock<Vec<EdgeGroup>>,
    /// The part and the node that show each block.
    shown_at: Vec<Option<(usize, usize)>>,
}

/// See `readDetail` in `data.js`.
pub fn draw(function: &FunctionReport, listing: &Listing) -> Option<Value> {
    let parts = Partition::of(&function.source.blocks)?;
    let (ranked_edges, shown_at) = (PerBlock(Vec::new()), vec![None; parts.cfg.block_count()]);
    let mut builder = GraphBuilder { function, parts, ranked_edges, shown_at };
    builder.ranked_edges = builder.parts.cfg.blocks().map(|id| builder.rank_edges(id)).collect();
    let parts =
        Vec::from_iter((0..builder.parts.members.len()).map(|part| builder.diagram(part).draw()));
    builder.collapse_cold_blocks();
    let blocks = builder.parts.cfg.blocks().map(|id| builder.describe(id, listing));
    Some(json!({"parts": parts, "blocks": Value::from_iter(blocks)}))
}

impl GraphBuilder<'_> {
    fn block(&self, id: BlockId) -> &SourceBlock {
        &self.function.source.blocks[id.index()]
    }

    fn title(&self, id: BlockId) -> String {
        let declaration = self.function.place.as_ref();
        let fallback = if id == BlockId::ENTRY { declaration } else { None };
        match self.block(id).place.as_ref().or(fallback) {
            Some(Place { file, line, .. }) if declaration.is_some_and(|it| it.file != *file) => {
                format!("{}:{line}", truncated(file.rsplit('/').next().unwrap_or_default()))
            }
            Some(place) => format!("line {}", place.line),
            None => truncated(&self.block(id).name),
        }
    }

    /// Groups the block's outgoing edges by the `key` of their targets.
    fn groups<K: Eq + Hash>(&self, id: BlockId, key: impl Fn(BlockId) -> K) -> Vec<EdgeGroup> {
        let (block, id_of) = (self.block(id), |index: usize| BlockId(index as u32));
        let group = |GroupedSides { name, percent, probability, targets, .. }| {
            let (label, probability) = match &*name {
                _ if block.sides.len() == 1 => (String::new(), 1.0),
                "" => (percent, probability),
                name => (format!("{}: {percent}", truncated(name)), probability),
            };
            EdgeGroup { targets: targets.into_iter().map(id_of).collect(), label, probability }
        };
        grouped(block, |to| key(id_of(to))).into_iter().map(group).collect()
    }

    fn rank_edges(&self, block: BlockId) -> Vec<EdgeGroup> {
        let mut edge_groups = self.groups(block, |target| target);
        edge_groups.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        edge_groups
    }

    fn diagram(&mut self, part: usize) -> Diagram {
        let (mut diagram, members) = (Diagram::default(), self.parts.members[part].clone());
        for (index, &block) in members.iter().enumerate() {
            self.shown_at[block.index()] = Some((part, index));

            let (title, subtitle) = (self.title(block), truncated(&self.block(block).condition));
            diagram.nodes.push(Node { kind: Kind::Block, block, title, subtitle });
        }
        for (index, &block) in members.iter().enumerate() {
            if let Some(link) = self.entry_node(block, part) {
                let group = self.ranked_edges[link.block].iter().find(|it| it.targets[0] == block);
                let (label, probability) =
                    group.map(|it| (it.label.clone(), it.probability)).unwrap_or_default();
                let from = diagram.nodes.len();
                diagram.edges.push(Edge { from, to: index, label, probability });
                diagram.nodes.push(link);
            }
            // Switch edges that leave this part share one node for each part that they lead to.
            let is_switch = self.parts.cfg.outgoing(block).len() > 2;
            let key = |target| match self.parts.part_of[target] {
                other if is_switch && other != Some(part) => (other, None),
                other => (other, Some(target)),
            };
            for EdgeGroup { targets, label, probability } in self.groups(block, key) {
                let member = members.iter().position(|&member| member == targets[0]);
                let to = member.unwrap_or(diagram.nodes.len());
                if to == diagram.nodes.len() {
                    diagram.nodes.push(self.exit_node(&targets));
                    for cold in targets.iter().filter(|&&it| self.parts.part_of[it].is_none()) {
                        self.shown_at[cold.index()].get_or_insert((part, to));
                    }
                }
                diagram.edges.push(Edge { from: index, to, label, probability });
            }
        }
        diagram
    }

    /// A link node for the hottest predecessor of `block` in an earlier part.
    fn entry_node(&self, block: BlockId, part: usize) -> Option<Node> {
        let earlier = |from| Some((from, self.parts.part_of[from].filter(|&other| other < part)?));
        let predecessors = self.parts.cfg.predecessors(block).filter_map(earlier);
        let (from, other) = predecessors.max_by_key(|&(from, _)| self.block(from).count.rank())?;
        let subtitle = format!("in part {}", other + 1);
        Some(Node { kind: Kind::Link, block: from, title: self.title(from), subtitle })
    }

    /// The node that represents `targets`, which are in another part or never ran.
    fn exit_node(&self, targets: &[BlockId]) -> Node {
        let (kind, subtitle) = match self.parts.part_of[targets[0]] {
            Some(part) => (Kind::Link, format!("in part {}", part + 1)),
            None if self.block(targets[0]).count.is_approximate => (Kind::Cold, "cold".to_owned()),
            None => (Kind::Cold, "never ran".to_owned()),
        };
        let title = match targets {
            &[target] => self.title(target),
            _ => format!("{} blocks", targets.len()),
        };
        Node { kind, block: targets[0], title, subtitle }
    }

    /// Assigns each remaining cold block to the cold node through which it would be reached.
    fn collapse_cold_blocks(&mut self) {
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

    /// See `readBlock` in `data.js`.
    fn describe(&self, id: BlockId, listing: &Listing) -> Value {
        let block = self.block(id);
        let main = block.place.as_ref().map(Place::whole_line);
        let mut rows = listing.rows_of(main.as_ref(), block.lines.iter());
        if id == BlockId::ENTRY {
            rows.extend(listing.head().filter(|declaration| !rows.contains(declaration)));
        }
        let name = if rows.is_empty() { &*block.name } else { "" };
        let mut fields = vec![
            json!(name),
            runs::embed(block.count),
            json!(rows),
            json!(self.shown_at[id.index()]),
        ];
        // The percentages of a branch that never ran say nothing.
        if block.sides.len() > 1 && self.parts.part_of[id].is_some() {
            let edges = self.ranked_edges[id].iter().map(|it| json!([it.label, it.targets[0].0]));
            fields.extend([json!(block.condition), edges.collect()]);
        }
        fields.into()
    }
}
