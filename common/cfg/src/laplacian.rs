//! Solves for the potentials in a network of conductances, many times over with the same links.
//!
//! Nodes are eliminated by the star-mesh transform, in minimum-degree order. That subtracts nothing,
//! so it stays accurate when the conductances differ by many orders of magnitude.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

/// The limit on the multiplications in one solution. A CFG takes a few for each edge.
const MAX_WORK: usize = 20_000_000;

/// The node whose potential is zero.
pub(crate) const GROUND: usize = 0;

/// The elimination of one node. A slot holds the conductance between one pair of nodes.
struct Step {
    node: usize,
    /// Each remaining neighbour, with the slot that links the node to it.
    star: Vec<(usize, usize)>,
    /// The slot for each pair of those neighbours.
    mesh: Vec<usize>,
}

pub(crate) struct Laplacian {
    slot_of_link: Vec<usize>,
    slots: usize,
    steps: Vec<Step>,
}

impl Laplacian {
    /// Every node must be connected to [`GROUND`], and no link may join a node to itself. Returns `None`
    /// if the network is too dense.
    pub fn new(nodes: usize, links: &[[usize; 2]]) -> Option<Self> {
        let (mut neighbours, mut slots) = (vec![BTreeMap::new(); nodes], 0);
        let mut slot = |neighbours: &mut [BTreeMap<usize, usize>], a: usize, b: usize| {
            let slot = *neighbours[a].entry(b).or_insert(slots);
            if slot == slots {
                neighbours[b].insert(a, slot);
                slots += 1;
            }
            slot
        };
        let slot_of_link = links.iter().map(|&[a, b]| slot(&mut neighbours, a, b)).collect();
        let mut queue: BinaryHeap<_> =
            (1..nodes).map(|node| Reverse((neighbours[node].len(), node))).collect();
        let (mut steps, mut work) = (Vec::new(), 0);
        while let Some(Reverse((degree, node))) = queue.pop() {
            if degree != neighbours[node].len() || node == GROUND {
                continue;
            }
            work += degree * degree / 2;
            if work > MAX_WORK {
                return None;
            }
            let (star, mut mesh) = (Vec::from_iter(std::mem::take(&mut neighbours[node])), vec![]);
            for (index, &(a, _)) in star.iter().enumerate() {
                neighbours[a].remove(&node);
                mesh.extend(star[..index].iter().map(|&(b, _)| slot(&mut neighbours, a, b)));
            }
            queue.extend(star.iter().map(|&(other, _)| Reverse((neighbours[other].len(), other))));
            steps.push(Step { node, star, mesh });
        }
        Some(Self { slot_of_link, slots, steps })
    }

    pub fn nodes(&self) -> usize {
        self.steps.len() + 1
    }

    /// The potentials at which the current that is fed into each node leaves it through its links.
    pub fn solve(&self, conductances: &[f64], mut fed: Vec<f64>) -> Vec<f64> {
        let mut of_slot = vec![0.0; self.slots];
        self.slot_of_link.iter().zip(conductances).for_each(|(&slot, own)| of_slot[slot] += own);
        let total = |of_slot: &[f64], step: &Step| -> f64 {
            step.star.iter().map(|&(_, slot)| of_slot[slot]).sum()
        };
        for step in &self.steps {
            let (total, mut mesh) = (total(&of_slot, step), step.mesh.iter());
            for (index, &(neighbour, slot)) in step.star.iter().enumerate() {
                let share = of_slot[slot] / total;
                fed[neighbour] += fed[step.node] * share;
                for (&(_, other), &between) in step.star[..index].iter().zip(&mut mesh) {
                    of_slot[between] += of_slot[other] * share;
                }
            }
        }
        let mut potentials = vec![0.0; fed.len()];
        for step in self.steps.iter().rev() {
            let pull: f64 =
                step.star.iter().map(|&(at, slot)| of_slot[slot] * potentials[at]).sum();
            potentials[step.node] = (fed[step.node] + pull) / total(&of_slot, step);
        }
        potentials
    }
}
