//! Replays the counts of a counted function on its [`Expansion`].
//!
//! Between two events, the source took some path on which the counted function has no other event.
//! Often there is only one such path, and then each of its edges gains exactly the count of that
//! stretch. Where there are several, the edges that they do not share get bounds.

use super::events::{Barrier, Event, Events};
use super::expansion::{Action, ENTRY, EXIT, Expansion, Node, STOP};
use super::paths::{Arrival, Departure, Paths, Search};
use crate::tally::Tally;
use pgokit_cfg::{EdgeId, PerEdge};
use pgokit_protocol::explain_data::{Body, Choice, Condition, Counts};
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq)]
enum End {
    Event(Node),
    /// A block whose terminator has several successors, and is no event.
    Split(usize),
}

/// Straight code of the counted function, up to the next event or split.
struct Stretch {
    passed: Vec<Node>,
    end: End,
}

/// Splits that lead to each other, with the stretches from events to them and from them to events.
#[derive(Default)]
struct Junction {
    departures: Vec<(Departure, Vec<Node>)>,
    arrivals: Vec<(Arrival, Vec<Node>)>,
}

struct Replay<'a> {
    search: Search<'a>,
    counted: &'a Body,
    events: &'a Events,
    flows: PerEdge<Tally>,
    is_complete: bool,
    /// By the block of the split that the stretches touch.
    junctions: BTreeMap<usize, Junction>,
    joined_splits: petgraph::unionfind::UnionFind<usize>,
}

/// The flow along each edge of the expansion.
pub fn replay(expansion: &Expansion, counted: &Body, counts: &Counts) -> PerEdge<Tally> {
    let events = Events::of(expansion, counted);
    let mut replay = Replay {
        search: Search { expansion, barriers: &events.barriers },
        counted,
        events: &events,
        flows: expansion.cfg.per_edge(Tally::default()),
        is_complete: true,
        junctions: BTreeMap::new(),
        joined_splits: petgraph::unionfind::UnionFind::new(counted.blocks.len()),
    };
    let entry =
        Departure { edges: expansion.normal_edges(ENTRY).collect(), count: counts.blocks[0] };
    replay.follow(entry, replay.stretch(0, 0), Barrier::None);
    let mut edge_counts = &counts.edges[..];
    for (index, (block, &count)) in counted.blocks.iter().zip(&counts.blocks).enumerate() {
        let of_edges = edge_counts.split_off(..block.successors.len()).unwrap_or_default();
        if count > 0 {
            replay.block(index, count, of_edges);
        }
    }
    replay.cross_junctions();
    replay.flows.iter().map(|flow| flow.approximate_if(!replay.is_complete)).collect()
}

impl Replay<'_> {
    /// The stretch that starts at the event with this index in a block.
    fn stretch(&self, mut block: usize, mut first_event: usize) -> Stretch {
        let mut passed = Vec::new();
        // Blocks without events may form an endless loop.
        for _ in 0..self.counted.blocks.len() {
            for &event in &self.events.blocks[block].events[first_event..] {
                match event {
                    Event::Passed(node) => passed.push(node),
                    Event::At(node) => return Stretch { passed, end: End::Event(node) },
                }
            }
            let described = &self.counted.blocks[block];
            let end = match (&described.successors[..], self.events.blocks[block].branch) {
                (&[next], _) => {
                    (block, first_event) = (next as usize, 0);
                    continue;
                }
                ([], _) if described.choice == Choice::None => End::Event(STOP),
                ([], _) => End::Event(EXIT),
                (_, Some((node, _))) => End::Event(node),
                (_, None) => End::Split(block),
            };
            return Stretch { passed, end };
        }
        Stretch { passed, end: End::Event(STOP) }
    }

    fn block(&mut self, block: usize, count: u64, edge_counts: &[u64]) {
        let (events, expansion) = (&self.events.blocks[block], self.search.expansion);
        for (index, &event) in events.events.iter().enumerate() {
            let Event::At(node) = event else { continue };
            let stretch = self.stretch(block, index + 1);
            // The stores of one step may be spread over several blocks.
            if stretch.end != End::Event(node)
                || !matches!(expansion.actions[node], Action::Nothing)
            {
                let edges = expansion.normal_edges(node).collect();
                self.follow(Departure { edges, count }, stretch, Barrier::None);
            }
        }
        let successors = &self.counted.blocks[block].successors;
        if successors.len() < 2 {
            return;
        }
        let stretches =
            Vec::from_iter(successors.iter().map(|&next| self.stretch(next as usize, 0)));
        let Some((node, condition)) = events.branch else {
            for (Stretch { passed, end }, &count) in stretches.into_iter().zip(edge_counts) {
                match end {
                    _ if count == 0 => {}
                    End::Split(next) => _ = self.joined_splits.union(block, next),
                    End::Event(node) => {
                        self.junction(block).arrivals.push((Arrival { node, count }, passed))
                    }
                }
            }
            return;
        };
        let (sides, lowest) = self.sides(block, node, condition, &stretches);
        for ((edges, stretch), &count) in sides.into_iter().zip(stretches).zip(edge_counts) {
            self.follow(Departure { edges, count }, stretch, lowest);
        }
    }

    /// For each successor of a block, the edges that the source's branch may have taken instead.
    /// Also returns the lowest barrier that its paths may have to cross.
    fn sides(
        &self,
        block: usize,
        node: Node,
        condition: Condition,
        stretches: &[Stretch],
    ) -> (Vec<Vec<EdgeId>>, Barrier) {
        let expansion = self.search.expansion;
        let all = Vec::from_iter(expansion.cfg.outgoing(node));
        let any = || vec![all.clone(); stretches.len()];
        let sides = match (expansion.actions[node], &self.counted.blocks[block].choice, &all[..]) {
            (Action::Call { .. }, _, &[normal, unwind]) => vec![vec![normal], vec![unwind]],
            (Action::Branch { choice, .. }, Choice::Cases { values, .. }, _) => {
                cases(choice, values, &all).unwrap_or_else(any)
            }
            (_, Choice::Tests { .. }, &[first, second]) if condition == Condition::Same => {
                vec![vec![first], vec![second]]
            }
            (_, Choice::Tests { .. }, &[first, second]) if condition == Condition::Inverted => {
                vec![vec![second], vec![first]]
            }
            (_, Choice::Tests { .. }, _) => return self.sides_by_destination(&all, stretches),
            _ => any(),
        };
        (sides, Barrier::None)
    }

    /// If no other branch of the source lies on the paths, none was merged into this one. So an
    /// edge that one of its two successors must stand for is not among the other's.
    fn sides_by_destination(
        &self,
        all: &[EdgeId],
        stretches: &[Stretch],
    ) -> (Vec<Vec<EdgeId>>, Barrier) {
        let expansion = self.search.expansion;
        let is_plain = |paths: &Paths| {
            paths.inner_nodes().all(|node| expansion.normal_edges(node).count() < 2)
        };
        let first_edges = |stretch: &Stretch, lowest| {
            let End::Event(node) = stretch.end else { return None };
            let (departure, arrival) =
                (Departure { edges: all.to_vec(), count: 0 }, Arrival { node, count: 0 });
            let paths = self.search.paths(&[departure], &[arrival], &stretch.passed, lowest)?;
            is_plain(&paths).then(|| paths.first_edges())
        };
        let without = |taken: EdgeId| all.iter().copied().filter(|&edge| edge != taken).collect();
        for lowest in [Barrier::None, Barrier::Effect] {
            let [first, second] = [0, 1].map(|slot| first_edges(&stretches[slot], lowest));
            let sides = match (first.as_deref(), second.as_deref()) {
                // Both cannot stand for the same edge, so a call that seemed dead was not.
                (Some([a]), Some([b])) if a == b => continue,
                (Some(&[edge]), Some(_)) => vec![vec![edge], without(edge)],
                (Some(_), Some(&[edge])) => vec![without(edge), vec![edge]],
                _ => vec![all.to_vec(); 2],
            };
            return (sides, lowest);
        }
        (vec![all.to_vec(); 2], Barrier::Effect)
    }

    fn junction(&mut self, split: usize) -> &mut Junction {
        self.junctions.entry(split).or_default()
    }

    fn follow(&mut self, departure: Departure, Stretch { passed, end }: Stretch, lowest: Barrier) {
        match end {
            _ if departure.count == 0 => {}
            End::Split(block) => self.junction(block).departures.push((departure, passed)),
            End::Event(node) => {
                let arrival = Arrival { node, count: departure.count };
                self.add_flows(&[departure], &[arrival], &passed, lowest);
            }
        }
    }

    fn add_flows(
        &mut self,
        departures: &[Departure],
        arrivals: &[Arrival],
        passed: &[Node],
        lowest: Barrier,
    ) {
        let paths = self.search.paths(departures, arrivals, passed, lowest);
        // An event that follows itself was more likely split in two than led around a whole loop.
        let cfg = &self.search.expansion.cfg;
        if let ([departure], [arrival], Some(paths)) = (departures, arrivals, &paths)
            && departure.edges.first().is_some_and(|&edge| cfg.source(edge) == arrival.node)
        {
            self.is_complete &=
                paths.inner_nodes().all(|node| self.search.barriers[node] != Barrier::Branch);
        }
        match paths.and_then(|paths| paths.flows(departures, arrivals)) {
            Some(flows) => flows.into_iter().for_each(|(edge, flow)| self.flows[edge] += flow),
            // LLVM may know that a call does not return, where the front end did not.
            None => self.is_complete &= arrivals.iter().all(|arrival| arrival.node == STOP),
        }
    }

    fn cross_junctions(&mut self) {
        let mut joined: BTreeMap<usize, Junction> = BTreeMap::new();
        for (split, junction) in std::mem::take(&mut self.junctions) {
            let whole = joined.entry(self.joined_splits.find(split)).or_default();
            whole.departures.extend(junction.departures);
            whole.arrivals.extend(junction.arrivals);
        }
        for Junction { departures, arrivals } in joined.into_values() {
            if departures.len() > 1 && arrivals.len() > 1 {
                let departures = Vec::from_iter(departures.into_iter().map(|(it, _)| it));
                let arrivals = Vec::from_iter(arrivals.into_iter().map(|(it, _)| it));
                self.add_flows(&departures, &arrivals, &[], Barrier::None);
                continue;
            }
            // With a single departure or a single arrival, the count of each pair is known.
            for (departure, before) in &departures {
                for (arrival, after) in &arrivals {
                    let count = departure.count.min(arrival.count);
                    let (departure, arrival) =
                        (Departure { count, ..departure.clone() }, Arrival { count, ..*arrival });
                    self.add_flows(
                        &[departure],
                        &[arrival],
                        &[&before[..], after].concat(),
                        Barrier::None,
                    );
                }
            }
        }
    }
}

/// Pairs the successors of a switch with the edges of the source's switch, by their case values.
fn cases(source: &Choice, values: &[Option<i64>], edges: &[EdgeId]) -> Option<Vec<Vec<EdgeId>>> {
    let (Choice::Cases { values: written, .. } | Choice::Variants { values: written, .. }) = source
    else {
        return None;
    };
    let edge_of: BTreeMap<i64, EdgeId> = written
        .iter()
        .zip(&edges[1..])
        .filter_map(|(value, &edge)| Some(((*value)?, edge)))
        .collect();
    let own: Vec<EdgeId> =
        values.iter().map(|value| edge_of.get(&(*value)?).copied()).collect::<Option<_>>()?;
    let default = edges.iter().copied().filter(|edge| !own.contains(edge)).collect();
    Some([default].into_iter().chain(own.iter().map(|&edge| vec![edge])).collect())
}
