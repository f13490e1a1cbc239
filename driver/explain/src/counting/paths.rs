//! Finds the paths of an [`Expansion`] that can lead from some events to the next ones, and bounds
//! the flow along their edges.

use super::events::Barrier;
use super::expansion::{Expansion, Node};
use crate::tally::Tally;
use pgokit_cfg::{EdgeId, PerBlock};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// Flow that leaves an event along any of these edges.
#[derive(Clone)]
pub struct Departure {
    pub edges: Vec<EdgeId>,
    pub count: u64,
}

/// Flow that comes to an event.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub node: Node,
    pub count: u64,
}

/// An event is two vertices, since flow may leave it and come back to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Vertex {
    Departure(usize),
    Between(Node),
    Arrival(Node),
}

#[derive(Clone, Copy)]
struct Arc {
    from: Vertex,
    to: Vertex,
    edge: EdgeId,
}

/// All the edges that lie on some path from a departure to an arrival.
pub struct Paths {
    arcs: Vec<Arc>,
}

pub struct Search<'a> {
    pub expansion: &'a Expansion<'a>,
    pub barriers: &'a PerBlock<Barrier>,
}

impl Search<'_> {
    /// The paths over the lowest barriers by which all the flow can arrive, from `lowest` up. Where
    /// some of them lead through a node in `passed`, the others are ruled out.
    pub fn paths(
        &self,
        departures: &[Departure],
        arrivals: &[Arrival],
        passed: &[Node],
        lowest: Barrier,
    ) -> Option<Paths> {
        let limits = [Barrier::None, Barrier::Branch, Barrier::Effect].into_iter();
        let mut paths = limits
            .filter(|&limit| limit >= lowest)
            .find_map(|limit| self.within(departures, arrivals, limit))?;
        for &node in passed {
            paths.keep_through(Vertex::Between(node));
        }
        Some(paths)
    }

    fn within(
        &self,
        departures: &[Departure],
        arrivals: &[Arrival],
        limit: Barrier,
    ) -> Option<Paths> {
        let cfg = &self.expansion.cfg;
        let ends = HashSet::<Node>::from_iter(arrivals.iter().map(|arrival| arrival.node));
        let starts =
            Vec::from_iter(departures.iter().filter_map(|it| Some(cfg.source(*it.edges.first()?))));
        let first = departures.iter().enumerate().flat_map(|(index, departure)| {
            departure.edges.iter().map(move |&edge| (Vertex::Departure(index), edge))
        });
        let (mut pending, mut seen, mut arcs) = (Vec::from_iter(first), HashSet::new(), Vec::new());
        while let Some((from, edge)) = pending.pop() {
            let node = cfg.target(edge);
            if ends.contains(&node) {
                arcs.push(Arc { from, to: Vertex::Arrival(node), edge });
            } else if self.barriers[node] <= limit && !starts.contains(&node) {
                arcs.push(Arc { from, to: Vertex::Between(node), edge });
                if seen.insert(node) {
                    let next = self.expansion.normal_edges(node);
                    pending.extend(next.map(|edge| (Vertex::Between(node), edge)));
                }
            }
        }
        let useful = reachable(&arcs, ends.iter().map(|&node| Vertex::Arrival(node)), |arc| {
            [arc.to, arc.from]
        });
        arcs.retain(|arc| useful.contains(&arc.to));
        let all_leave =
            (0..departures.len()).all(|index| useful.contains(&Vertex::Departure(index)));
        let reached = HashSet::<Vertex>::from_iter(arcs.iter().map(|arc| arc.to));
        let all_arrive = ends.iter().all(|&node| reached.contains(&Vertex::Arrival(node)));
        (all_leave && all_arrive).then_some(Paths { arcs })
    }
}

/// The vertices that can be reached from `starts`, when each arc leads between the two `ends`.
fn reachable(
    arcs: &[Arc],
    starts: impl Iterator<Item = Vertex>,
    ends: impl Fn(&Arc) -> [Vertex; 2],
) -> HashSet<Vertex> {
    let mut steps = Vec::from_iter(arcs.iter().map(ends));
    steps.sort_unstable();
    let (mut pending, mut seen) = (Vec::from_iter(starts), HashSet::new());
    while let Some(vertex) = pending.pop() {
        if seen.insert(vertex) {
            let own = &steps[steps.partition_point(|&[from, _]| from < vertex)..];
            pending.extend(own.iter().take_while(|&&[from, _]| from == vertex).map(|&[_, to]| to));
        }
    }
    seen
}

impl Paths {
    fn is_single(&self) -> bool {
        let sources = HashSet::<Vertex>::from_iter(self.arcs.iter().map(|arc| arc.from));
        sources.len() == self.arcs.len()
    }

    fn keep_through(&mut self, vertex: Vertex) {
        if !self.arcs.iter().any(|arc| arc.to == vertex) || self.is_single() {
            return;
        }
        let before = reachable(&self.arcs, [vertex].into_iter(), |arc| [arc.to, arc.from]);
        let after = reachable(&self.arcs, [vertex].into_iter(), |arc| [arc.from, arc.to]);
        self.arcs.retain(|arc| before.contains(&arc.to) || after.contains(&arc.from));
    }

    /// The edges by which the paths leave their events.
    pub fn first_edges(&self) -> Vec<EdgeId> {
        let first = self.arcs.iter().filter(|arc| matches!(arc.from, Vertex::Departure(_)));
        first.map(|arc| arc.edge).collect()
    }

    /// The nodes between the events.
    pub fn inner_nodes(&self) -> impl Iterator<Item = Node> {
        self.arcs.iter().filter_map(|arc| match arc.to {
            Vertex::Between(node) => Some(node),
            _ => None,
        })
    }

    /// The flow along each edge, or `None` if what departs cannot be what arrives.
    pub fn flows(
        &self,
        departures: &[Departure],
        arrivals: &[Arrival],
    ) -> Option<Vec<(EdgeId, Tally)>> {
        let vertices = BTreeSet::from_iter(self.arcs.iter().flat_map(|arc| [arc.from, arc.to]));
        let numbers: HashMap<Vertex, usize> = vertices.into_iter().zip(0..).collect();
        let mut supplies = vec![0; numbers.len()];
        for (index, departure) in departures.iter().enumerate() {
            supplies[numbers[&Vertex::Departure(index)]] += i128::from(departure.count);
        }
        for arrival in arrivals {
            supplies[numbers[&Vertex::Arrival(arrival.node)]] -= i128::from(arrival.count);
        }
        let arcs =
            Vec::from_iter(self.arcs.iter().map(|arc| [numbers[&arc.from], numbers[&arc.to]]));
        Some(self.arcs.iter().map(|arc| arc.edge).zip(bound_flows(&arcs, &supplies)?).collect())
    }
}

/// Bounds the flow along each arc of a network, given what each vertex supplies or takes.
///
/// If an arc is the only link between two parts, all that one part supplies must cross it. On any
/// other arc, the flow is at most what can come to its tail and what can leave its head.
fn bound_flows(arcs: &[[usize; 2]], supplies: &[i128]) -> Option<Vec<Tally>> {
    let exact = flows_on_bridges(arcs, supplies)?;
    let reversed = Vec::from_iter(arcs.iter().map(|&[from, to]| [to, from]));
    let demands = Vec::from_iter(supplies.iter().map(|supply| -supply));
    let (coming, leaving) =
        (capacities(arcs, supplies, &exact), capacities(&reversed, &demands, &exact));
    let tally = |index: usize| {
        exact[index].map_or(Tally::at_most(coming[index].min(leaving[index])), Tally::exact)
    };
    Some((0..arcs.len()).map(tally).collect())
}

fn flows_on_bridges(arcs: &[[usize; 2]], supplies: &[i128]) -> Option<Vec<Option<u64>>> {
    let mut neighbours = vec![Vec::new(); supplies.len()];
    for (index, &[from, to]) in arcs.iter().enumerate() {
        neighbours[from].push((to, index));
        neighbours[to].push((from, index));
    }
    // A spanning forest, in breadth-first order.
    let (mut parents, mut depths) = (vec![None; supplies.len()], vec![usize::MAX; supplies.len()]);
    let (mut order, mut is_in_tree, mut next) = (Vec::new(), vec![false; arcs.len()], 0);
    for root in 0..supplies.len() {
        if depths[root] == usize::MAX {
            depths[root] = 0;
            order.push(root);
        }
        while let Some(&vertex) = order.get(next) {
            next += 1;
            for &(other, arc) in &neighbours[vertex] {
                if depths[other] == usize::MAX {
                    (depths[other], parents[other], is_in_tree[arc]) =
                        (depths[vertex] + 1, Some((vertex, arc)), true);
                    order.push(other);
                }
            }
        }
    }
    // Each other arc closes a cycle, on which no arc is a bridge.
    let mut is_bridge = is_in_tree.clone();
    for (&[mut a, mut b], _) in arcs.iter().zip(is_in_tree).filter(|(_, is_in_tree)| !is_in_tree) {
        while a != b {
            let deeper = if depths[a] > depths[b] { &mut a } else { &mut b };
            let (parent, arc) = parents[*deeper]?;
            (is_bridge[arc], *deeper) = (false, parent);
        }
    }
    let (mut below, mut flows) = (supplies.to_vec(), vec![None; arcs.len()]);
    for &vertex in order.iter().rev() {
        let Some((parent, arc)) = parents[vertex] else {
            if below[vertex] != 0 {
                return None;
            }
            continue;
        };
        below[parent] += below[vertex];
        if is_bridge[arc] {
            let flow = if arcs[arc][0] == vertex { below[vertex] } else { -below[vertex] };
            flows[arc] = Some(u64::try_from(flow).ok()?);
        }
    }
    Some(flows)
}

/// The most that can come to the tail of each arc. It is unbounded in a loop and after one.
fn capacities(arcs: &[[usize; 2]], supplies: &[i128], exact: &[Option<u64>]) -> Vec<u64> {
    let mut most =
        Vec::from_iter(supplies.iter().map(|&supply| u64::try_from(supply).unwrap_or(0)));
    let total = most.iter().fold(0, |total: u64, &supply| total.saturating_add(supply));
    let (mut waiting, mut outgoing) =
        (vec![0; supplies.len()], BTreeMap::<usize, Vec<usize>>::new());
    for (index, &[from, to]) in arcs.iter().enumerate() {
        match exact[index] {
            Some(flow) => most[to] = most[to].saturating_add(flow),
            None => {
                waiting[to] += 1;
                outgoing.entry(from).or_default().push(index);
            }
        }
    }
    let mut capacities = vec![u64::MAX; arcs.len()];
    let mut ready = Vec::from_iter((0..supplies.len()).filter(|&vertex| waiting[vertex] == 0));
    while let Some(vertex) = ready.pop() {
        for index in outgoing.remove(&vertex).unwrap_or_default() {
            let to = arcs[index][1];
            capacities[index] = most[vertex].min(total);
            most[to] = most[to].saturating_add(capacities[index]);
            waiting[to] -= 1;
            ready.extend((waiting[to] == 0).then_some(to));
        }
    }
    capacities
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(arcs: &[[usize; 2]], supplies: &[i128]) -> Option<String> {
        let flows = bound_flows(arcs, supplies)?;
        Some(Vec::from_iter(flows.iter().map(Tally::to_string)).join(" "))
    }

    #[test]
    fn a_diamond_is_bounded_and_what_surrounds_it_is_exact() {
        let arcs = [[0, 1], [1, 2], [1, 3], [2, 3], [3, 4], [3, 5]];
        assert_eq!(shown(&arcs, &[9, 0, 0, 0, -4, -5]).unwrap(), "9 0..9 0..9 0..9 4 5");
    }

    #[test]
    fn a_loop_has_no_upper_bound() {
        assert_eq!(shown(&[[0, 1], [1, 2], [2, 1], [1, 3]], &[2, 0, 0, -2]).unwrap(), "2 ? ? 2");
    }

    #[test]
    fn flow_that_cannot_arrive_is_refused() {
        assert_eq!(shown(&[[0, 1]], &[2, -3]), None);
        assert_eq!(shown(&[[0, 2], [1, 2], [1, 3]], &[5, 1, -2, -4]), None);
    }
}
