//! Gives the folded blocks of one instance their places, conditions, sides and counts.

use super::condition::Condition;
use super::files::SourceFiles;
use super::fold::{Decision, Folded, fold};
use super::view::{Instance, View};
use crate::function_report::{Side, SourceBlock};
use crate::place::Place;
use crate::tally::Tally;
use pgokit_cfg::{BlockId, EdgeId};
use pgokit_protocol::explain_data::Choice;
use std::collections::BTreeMap;

/// `places` has the count of each place in the instance.
pub fn blocks(
    view: &View,
    places: &BTreeMap<Place, Tally>,
    files: &SourceFiles,
) -> Vec<SourceBlock> {
    let folded = fold(view);
    let mut blocks = Vec::from_iter(folded.iter().map(|it| block(view, it, folded.len(), files)));
    for (block, folded) in blocks.iter_mut().zip(&folded) {
        if let Decision::Own(branch) | Decision::Threaded(branch) = folded.decision
            && block.place.as_ref().is_some_and(Place::is_rust)
            && block.sides.iter().any(|side| side.name == "true")
        {
            let missing = Tally::at_most(bypassed(view, folded, branch, block, places));
            for side in block.sides.iter_mut().filter(|side| !side.name.is_empty()) {
                side.count += missing;
            }
        }
    }
    let sides = blocks.iter().flat_map(|block| &block.sides);
    let returns =
        Vec::from_iter(sides.filter(|side| side.to == folded.len()).map(|side| side.count));
    if !returns.is_empty() {
        let block = SourceBlock {
            name: "return".to_owned(),
            count: returns.into_iter().sum(),
            ..SourceBlock::default()
        };
        blocks.push(block);
    }
    blocks
}

/// rustc leads a path around a branch if it knows the outcome there. Returns how often that may
/// have happened without showing in the named sides.
fn bypassed(
    view: &View,
    folded: &Folded,
    branch: BlockId,
    block: &SourceBlock,
    places: &BTreeMap<Place, Tally>,
) -> u64 {
    let sum = |is_named: bool| {
        let sides = block.sides.iter().filter(|it| it.name.is_empty() != is_named);
        sides.map(|it| it.count).sum::<Tally>()
    };
    // The jump that replaces the branch on such a path keeps its location.
    let jumps = view.jumps_at(view.block(branch).site).filter(|it| !folded.blocks.contains(it));
    let by_jumps = jumps.map(|it| view.count(it)).chain([sum(false)]).sum::<Tally>().most;
    // The tests that a `match` is made of all have one location.
    let written = if block.condition.contains('…') {
        None
    } else {
        block.place.as_ref().and_then(|it| places.get(it))
    };
    let written = written.filter(|written| written.most > sum(true).most);
    by_jumps.max(written.map_or(0, |written| written.most - sum(true).least))
}

/// `returned` is the index of the block that stands for the caller of an inlined function.
fn block(view: &View, folded: &Folded, returned: usize, files: &SourceFiles) -> SourceBlock {
    let Instance { module, counts, block_names, .. } = view.instance;
    let sites = folded.blocks.iter().flat_map(|&block| view.sites(block));
    let places = Vec::from_iter(sites.filter_map(|site| view.place(Some(site))));
    let (condition, place) = match folded.decision {
        Decision::None => (Condition::default(), None),
        Decision::Own(block) | Decision::Threaded(block) => {
            let condition = Condition::of(view, block, files);
            let place = view.place(condition.site).or_else(|| view.place(view.block(block).site));
            (condition, place)
        }
        Decision::Callee(call) => {
            let callee = call.callee.map(|callee| module.name_of(callee)).unwrap_or_default();
            let text = match callee.split('<').next().unwrap_or_default() {
                "branch" if call.callee.is_some_and(|it| module.is_library(it)) => {
                    "the ? operator".to_owned()
                }
                name => format!("in {name}()"),
            };
            (Condition { text, ..Condition::default() }, view.place(Some(call.site)))
        }
    };
    let name_of = |edge| condition.sides.get(view.cfg.slot(edge)).cloned().unwrap_or_default();
    let side = |&(edge, to): &(EdgeId, Option<usize>)| Side {
        name: match folded.decision {
            Decision::Own(_) => name_of(edge),
            Decision::Threaded(branch) => {
                let leads_there = |&edge: &EdgeId| destination(view, folded, edge) == Some(to);
                view.cfg.outgoing(branch).find(leads_there).map(name_of).unwrap_or_default()
            }
            Decision::Callee(_) => variants_before(view, folded, edge).unwrap_or_default(),
            Decision::None => String::new(),
        },
        to: to.unwrap_or(returned),
        count: counts.edges[edge.index()],
        guess: counts.guesses.get(edge.index()).copied().unwrap_or(0),
    };
    let mut sides = Vec::from_iter(folded.exits.iter().map(side));
    let mut text = condition.text;
    if !matches!(folded.decision, Decision::Own(_)) {
        sides = joined_by_target(sides);
        if sides.len() < 2 {
            (sides, text) =
                (sides.into_iter().filter(|side| side.to != returned).collect(), String::new());
        }
    }
    let of_branch = if sides.len() > 1 { place } else { None };
    let place = of_branch.or(places.first().cloned());
    let mut lines = Vec::from_iter(places.iter().chain(&place).map(Place::whole_line));
    lines.sort_unstable();
    lines.dedup();
    let name =
        block_names.get(folded.blocks[0].index()).map_or("no line", String::as_str).to_owned();
    let count = view.count(folded.blocks[0]);
    narrow(&mut sides, count);
    SourceBlock {
        name,
        place,
        count,
        condition: text,
        sides,
        lines,
        first_line: places.first().map(Place::whole_line),
    }
}

/// Where an edge leaves its folded block for, if it does so without another branch.
fn destination(view: &View, folded: &Folded, edge: EdgeId) -> Option<Option<usize>> {
    let next = |&edge: &EdgeId| {
        Some(view.cfg.outgoing(view.cfg.target(edge))).filter(|it| it.len() == 1)?.next()
    };
    let mut path = std::iter::successors(Some(edge), next).take(folded.blocks.len() + 1);
    path.find_map(|edge| Some(folded.exits.iter().find(|&&(exit, _)| exit == edge)?.1))
}

/// No side has run more often than its block less the other sides.
fn narrow(sides: &mut [Side], block: Tally) {
    let known: Tally = sides.iter().map(|side| side.count).sum();
    let spare =
        if block.most == u64::MAX { u64::MAX } else { block.most.saturating_sub(known.least) };
    for Side { count, .. } in sides {
        count.most = count.most.min(count.least.saturating_add(spare));
    }
}

/// The variants that lead to an exit of inlined code, as those of the `Result` in a `?` do.
fn variants_before(view: &View, folded: &Folded, mut edge: EdgeId) -> Option<String> {
    loop {
        let block = view.cfg.source(edge);
        match (&view.block(block).choice, view.cfg.incoming(block)) {
            (Choice::Variants { names, .. }, _) => {
                return Some(view.instance.module.variants(&names[view.cfg.slot(edge)]));
            }
            (Choice::None | Choice::Call, &[only]) if block != folded.blocks[0] => edge = only,
            _ => return None,
        }
    }
}

fn joined_by_target(sides: Vec<Side>) -> Vec<Side> {
    let mut joined: Vec<Side> = Vec::new();
    for side in sides {
        match joined.iter_mut().find(|known| known.to == side.to) {
            Some(known) => {
                known.count += side.count;
                known.guess += side.guess;
                if known.name != side.name {
                    known.name.clear();
                }
            }
            None => joined.push(side),
        }
    }
    joined
}
