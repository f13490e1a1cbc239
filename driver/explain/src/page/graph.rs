//! Builds the nodes and edges that the page draws for a function's IR-level CFG, with their labels.

use super::condition::Condition;
use super::diagram::{Diagram, Edge, Kind, Node, truncated};
use super::listing::{Listing, MAX_STEPS_BACK};
use super::parts::Partition;
use super::sources::Sources;
use crate::function_report::{Block, Branch, FunctionReport};
use crate::percent::percentages;
use crate::place::Line;
use pgokit_cfg::{BlockId, PerBlock};
use serde_json::{Value, json};
use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

/// Outgoing edges of one block that are drawn as a single arrow.
struct EdgeGroup {
    targets: Vec<BlockId>,
    label: String,
    probability: f64,
}

/// A function's graph before layout. Layout is the slowest step and needs no shared state, so it is
/// done later, in parallel.
pub struct Graph {
    diagrams: Vec<Diagram>,
    blocks: Vec<Value>,
}

struct GraphBuilder<'a> {
    function: &'a FunctionReport,
    parts: Partition,
    conditions: HashMap<BlockId, (&'a Branch, Condition<'a>)>,
    /// Each block's outgoing edges, grouped by successor, with the likeliest first.
    ranked_edges: PerBlock<Vec<EdgeGroup>>,
    /// The part and the node that show each block.
    shown_at: Vec<Option<(usize, usize)>>,
}

impl Graph {
    pub fn of(function: &FunctionReport, listing: &Listing, sources: &mut Sources) -> Option<Self> {
        let parts = Partition::of(function)?;
        let branches = function.branches.iter().map(|branch| (BlockId(branch.block), branch));
        let drawn = branches.filter(|&(id, _)| parts.part_of[id].is_some());
        let conditions = drawn.map(|(id, it)| (id, (it, Condition::of(it, sources)))).collect();
        let (ranked_edges, shown_at) = (PerBlock(Vec::new()), vec![None; function.blocks.len()]);
        let mut builder = GraphBuilder { function, parts, conditions, ranked_edges, shown_at };
        builder.ranked_edges =
            builder.parts.cfg.blocks().map(|id| builder.rank_edges(id)).collect();
        let diagrams = (0..builder.parts.members.len()).map(|part| builder.diagram(part)).collect();
        builder.collapse_cold_blocks();
        let blocks = builder.parts.cfg.blocks().map(|id| builder.describe(id, listing)).collect();
        Some(Self { diagrams, blocks })
    }

    /// See `readDetail` in `data.js`.
    pub fn draw(self) -> Value {
        json!({"parts": Vec::from_iter(self.diagrams.iter().map(Diagram::draw)), "blocks": self.blocks})
    }
}

impl GraphBuilder<'_> {
    fn block(&self, id: BlockId) -> &Block {
        &self.function.blocks[id.index()]
    }

    /// The source line that represents a block: that of its branch, or else its last line,
    /// preferring lines in the function's own file.
    fn line(&self, id: BlockId) -> Option<&Line> {
        let origins = &self.block(id).origins;
        let place = self.function.branch_at(id.0).and_then(|branch| branch.place.as_ref());
        let of_branch = place.and_then(|place| {
            origins.iter().find(|origin| *origin.innermost() == place.whole_line())
        });
        let in_own_file = || origins.iter().rfind(|origin| self.is_in_own_file(&origin.own));
        Some(&of_branch.or_else(in_own_file).or(origins.last())?.own)
    }

    fn is_in_own_file(&self, line: &Line) -> bool {
        self.function.place.as_ref().is_none_or(|declaration| declaration.file == line.file)
    }

    fn title(&self, id: BlockId) -> String {
        match self.line(id) {
            Some(line) if self.is_in_own_file(line) => format!("line {}", line.number),
            Some(Line { file, number }) => {
                format!("{}:{number}", truncated(file.rsplit('/').next().unwrap_or_default()))
            }
            None => truncated(&self.block(id).name),
        }
    }

    /// Groups the block's outgoing edges by the `key` of their targets.
    fn groups<K: Eq + Hash>(&self, block: BlockId, key: impl Fn(BlockId) -> K) -> Vec<EdgeGroup> {
        let targets: Vec<BlockId> = self.parts.cfg.successors(block).collect();
        let Some((branch, condition)) = self.conditions.get(&block) else {
            let unlabelled =
                |to| EdgeGroup { targets: vec![to], label: String::new(), probability: 1.0 };
            return targets.into_iter().map(unlabelled).collect();
        };
        let (mut groups, mut group_by_key) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for (slot, &target) in targets.iter().enumerate() {
            let group = *group_by_key.entry(key(target)).or_insert(groups.len());
            groups.resize_with(groups.len().max(group + 1), Vec::new);
            groups[group].push(slot);
        }
        let shares = branch.edge_shares();
        let sum = |slots: &Vec<usize>| {
            slots.iter().fold(0, |sum: u64, &slot| sum.saturating_add(shares[slot]))
        };
        let sums: Vec<u64> = groups.iter().map(sum).collect();
        let total = sums.iter().map(|&sum| sum as f64).sum::<f64>().max(1.0);
        let tilde = if branch.edges[0].weight.is_none() { "~" } else { "" };
        let group_of = |((slots, &sum), percent): ((&Vec<usize>, &u64), String)| {
            let mut targets: Vec<BlockId> = slots.iter().map(|&slot| targets[slot]).collect();
            targets.sort_by_key(|&target| (std::cmp::Reverse(self.block(target).count), target));
            targets.dedup();
            let label = format!("{}: {tilde}{percent}", condition.edge_label(slots));
            EdgeGroup { targets, label, probability: sum as f64 / total }
        };
        groups.iter().zip(&sums).zip(percentages(&sums)).map(group_of).collect()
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
            let condition = self.conditions.get(&block).map(|(_, condition)| &*condition.text);
            let (title, subtitle) = (self.title(block), truncated(condition.unwrap_or_default()));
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
        let (from, other) = predecessors.max_by_key(|&(from, _)| self.block(from).count)?;
        let subtitle = format!("in part {}", other + 1);
        Some(Node { kind: Kind::Link, block: from, title: self.title(from), subtitle })
    }

    /// The node that represents `targets`, which are in another part or never ran.
    fn exit_node(&self, targets: &[BlockId]) -> Node {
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

    /// The line to show for a compiler-generated block, which has none: the nearest one on the
    /// hottest path to it.
    fn line_before(&self, id: BlockId) -> Option<&Line> {
        let cfg = &self.parts.cfg;
        let hottest_before = |&block: &BlockId| {
            let before = cfg.incoming(block).iter().map(|&edge| cfg.source(edge));
            before.max_by_key(|&before| self.block(before).count)
        };
        let path_back = std::iter::successors(Some(id), hottest_before);
        path_back.take(MAX_STEPS_BACK).find_map(|block| self.line(block))
    }

    fn describe(&self, id: BlockId, listing: &Listing) -> Value {
        let block = self.block(id);
        let mut rows = listing.rows_of(self.line(id), &block.origins);
        if rows.is_empty() {
            rows.extend(self.line_before(id).and_then(|line| listing.row(line)));
        }
        if id == BlockId::ENTRY || rows.is_empty() {
            rows.extend(listing.head().filter(|declaration| !rows.contains(declaration)));
        }
        let shown_at = self.shown_at[id.index()];
        let Some((_, condition)) = self.conditions.get(&id) else {
            return json!([block.name, block.count, rows, shown_at]);
        };
        let edges = self.ranked_edges[id].iter().map(|it| json!([it.label, it.targets[0].0]));
        json!([block.name, block.count, rows, shown_at, condition.text, Value::from_iter(edges)])
    }
}
