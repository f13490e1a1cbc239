//! Folds a function's CFG into the blocks that a reader of its source would see.
//!
//! Straight code becomes one block, and so does the code of a call that was inlined. Exception
//! edges that were never taken, and blocks without code, are left out.

use super::view::{Position, View};
use pgokit_cfg::{BlockId, EdgeId, PerBlock};
use pgokit_protocol::explain_data::Choice;

/// Blocks without code may form a loop.
const MAX_EMPTY_CHAIN: usize = 16;

pub struct Folded {
    /// In reverse post-order.
    pub blocks: Vec<BlockId>,
    /// The edges that leave it, with the index of the folded block that each leads to. That is
    /// `None` where an inlined function returns.
    pub exits: Vec<(EdgeId, Option<usize>)>,
    pub decision: Decision,
}

/// What chooses among the exits of a folded block.
#[derive(Clone, Copy, PartialEq)]
pub enum Decision {
    None,
    /// The terminator of this block, which is the function's own.
    Own(BlockId),
    /// The code of an inlined call.
    Callee(Position),
    /// The function's own branch on the result of an inlined call. rustc has led some paths of the
    /// call straight to the successors of this block.
    Threaded(BlockId),
}

struct Folder<'a> {
    view: &'a View<'a>,
    /// The edges that are kept.
    edges: PerBlock<Vec<EdgeId>>,
    incoming: PerBlock<Vec<EdgeId>>,
    groups: Vec<Group>,
    group_of: PerBlock<Option<usize>>,
}

struct Group {
    blocks: Vec<BlockId>,
    /// How many kept edges lead out of it.
    exit_count: usize,
    decision: Decision,
    /// The block of [`Decision::Threaded`]. The call may still go on after it.
    threaded: Option<BlockId>,
}

/// The entry comes first.
pub fn fold(view: &View) -> Vec<Folded> {
    let (cfg, has_lines) = (&view.cfg, !view.instance.body.sites.is_empty());
    let (edges, incoming) = (cfg.per_block(Vec::new()), cfg.per_block(Vec::new()));
    let mut folder =
        Folder { view, edges, incoming, groups: Vec::new(), group_of: cfg.per_block(None) };
    let has_code = |&block: &BlockId| view.sites(block).any(|site| view.position(site).is_some());
    let entry = match view.instance.frame {
        None => Some(BlockId::ENTRY),
        Some(_) => view.order.iter().copied().find(has_code),
    };
    let mut reached = Vec::new();
    for &block in &view.order {
        let is_inside =
            view.instance.frame.is_none() || has_code(&block) || view.sites(block).next().is_none();
        if Some(block) == entry || is_inside && !folder.incoming[block].is_empty() {
            reached.push(block);
            folder.edges[block] = folder.kept_edges(block);
            folder.edges[block]
                .iter()
                .for_each(|&edge| folder.incoming[cfg.target(edge)].push(edge));
        }
    }
    reached.iter().for_each(|&block| folder.add(block, has_lines && Some(block) != entry));
    folder.finish(has_lines)
}

impl Folder<'_> {
    fn kept_edges(&self, block: BlockId) -> Vec<EdgeId> {
        let (view, described) = (self.view, self.view.block(block));
        // An inlined function has returned before a branch of its caller.
        if described.successors.len() > 1
            && described.site.is_some_and(|site| view.position(site).is_none())
        {
            return Vec::new();
        }
        let is_kept = |&edge: &EdgeId| {
            let target = view.block(view.cfg.target(edge));
            let unwinds = described.choice == Choice::Call && view.cfg.slot(edge) == 1;
            let is_unreachable = target.choice == Choice::None
                && target.successors.is_empty()
                && target.steps.len() == 1;
            !(unwinds || is_unreachable) || view.instance.counts.edges[edge.index()].may_have_run()
        };
        view.cfg.outgoing(block).filter(is_kept).collect()
    }

    fn decision(&self, block: BlockId) -> Decision {
        match self.view.block(block).site.and_then(|site| self.view.position(site)) {
            _ if self.edges[block].len() < 2 => Decision::None,
            Some(position) if position.callee.is_some() => Decision::Callee(position),
            _ => Decision::Own(block),
        }
    }

    /// Whether the block only tests the result of a call, some of whose paths lead around it.
    fn is_bypassed(&self, block: BlockId, call: Position) -> bool {
        let (view, branch) = (self.view, self.view.block(block));
        let line = |site| view.place(site).map(|place| place.line);
        let bypasses = |before: BlockId| {
            let site = view.block(before).site;
            before != block
                && (site == branch.site || site.and_then(|site| view.position(site)) == Some(call))
        };
        !view.instance.is_optimized
            && branch.steps.len() == 1
            && view.sites(block).all(|site| line(Some(site)) == line(branch.site))
            && view.cfg.successors(block).any(|next| view.cfg.predecessors(next).any(bypasses))
    }

    /// Appends the block to the group of its predecessors if it belongs there, or starts one.
    fn add(&mut self, block: BlockId, may_join: bool) {
        let (view, decision) = (self.view, self.decision(block));
        let call_of = |site| view.position(site).filter(|position| position.callee.is_some());
        let first = view.sites(block).next().and_then(call_of);
        let call = first.filter(|&call| view.sites(block).all(|site| call_of(site) == Some(call)));
        // A loop within an inlined call is folded along with it.
        let is_inner_back_edge = |&edge: &EdgeId| {
            let latch = view.cfg.source(edge);
            view.ranks[latch] >= view.ranks[block]
                && call.is_some()
                && view.block(latch).site.and_then(call_of) == call
        };
        let incoming = Vec::from_iter(
            self.incoming[block].iter().copied().filter(|edge| !is_inner_back_edge(edge)),
        );
        let mut before = incoming.iter().map(|&edge| self.group_of[view.cfg.source(edge)]);
        let shared =
            before.next().flatten().filter(|&first| before.all(|other| other == Some(first)));
        let joins = |group: &Group| match group.decision {
            Decision::Own(_) | Decision::Threaded(_) => false,
            _ if group.threaded.is_none() && group.exit_count == incoming.len() => true,
            Decision::Callee(open) if decision == Decision::Own(block) => {
                group.threaded.is_none() && self.is_bypassed(block, open)
            }
            Decision::Callee(open) => {
                (call == Some(open) || view.sites(block).next().is_none())
                    && [Decision::None, group.decision].contains(&decision)
            }
            Decision::None => false,
        };
        let index = match shared.filter(|&group| may_join && joins(&self.groups[group])) {
            Some(index) => {
                self.groups[index].exit_count -= incoming.len();
                index
            }
            None => {
                self.groups.push(Group {
                    blocks: Vec::new(),
                    exit_count: 0,
                    decision,
                    threaded: None,
                });
                self.groups.len() - 1
            }
        };
        self.group_of[block] = Some(index);
        let group = &mut self.groups[index];
        if group.exit_count == 0 && group.threaded.is_none() {
            group.decision = decision;
        } else if decision == Decision::Own(block) {
            group.threaded = Some(block);
        }
        group.blocks.push(block);
        let targets = self.edges[block].iter().map(|&edge| view.cfg.target(edge));
        group.exit_count +=
            targets.filter(|&to| self.group_of[to] != Some(index) || to == group.blocks[0]).count();
    }

    fn finish(self, has_lines: bool) -> Vec<Folded> {
        let view = self.view;
        let exits_of = |(index, group): (usize, &Group)| {
            let edges = group.blocks.iter().flat_map(|&block| &self.edges[block]);
            let leaves = |&&edge: &&EdgeId| {
                let target = view.cfg.target(edge);
                self.group_of[target] != Some(index) || target == group.blocks[0]
            };
            Vec::from_iter(
                edges.filter(leaves).map(|&edge| (edge, self.group_of[view.cfg.target(edge)])),
            )
        };
        let exits = Vec::from_iter(self.groups.iter().enumerate().map(exits_of));
        let is_empty = |index: usize| {
            let mut sites = self.groups[index].blocks.iter().flat_map(|&block| view.sites(block));
            has_lines
                && index > 0
                && exits[index].len() == 1
                && sites.all(|site| view.place(Some(site)).is_none())
        };
        let past_empty = |target: Option<usize>| {
            let next =
                |&target: &Option<usize>| Some(exits[target.filter(|&it| is_empty(it))?][0].1);
            std::iter::successors(Some(target), next).take(MAX_EMPTY_CHAIN).last().flatten()
        };
        let exits =
            Vec::from_iter(exits.iter().map(|exits| {
                Vec::from_iter(exits.iter().map(|&(edge, to)| (edge, past_empty(to))))
            }));
        let mut is_kept = Vec::from_iter((0..exits.len()).map(|index| index == 0));
        exits.iter().flatten().filter_map(|&(_, to)| to).for_each(|to| is_kept[to] = true);
        let numbers = Vec::from_iter(
            is_kept
                .iter()
                .scan(0, |next, &kept| Some(std::mem::replace(next, *next + usize::from(kept)))),
        );
        let kept = self.groups.into_iter().zip(exits).zip(is_kept).filter(|(_, is_kept)| *is_kept);
        kept.map(|((group, exits), _)| Folded {
            blocks: group.blocks,
            exits: exits.into_iter().map(|(edge, to)| (edge, to.map(|to| numbers[to]))).collect(),
            decision: group.threaded.map_or(group.decision, Decision::Threaded),
        })
        .collect()
    }
}
