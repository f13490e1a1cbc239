//! Fits flow-consistent counts to noisy observations of a function's blocks.
//!
//! A block that runs `f` times is expected to get `f * exposure` samples, with Poisson noise. A slow
//! instruction can make that expectation wrong by a large factor, so an observation's influence has a
//! limit, and the blocks of one path outvote an outlier among them. Each branch also has a weak
//! Dirichlet prior. It decides where the samples do not, and keeps every count above zero.
//!
//! The likelihood is maximized by Fisher scoring. Each step is a weighted least-squares problem under
//! flow conservation, which is the same as finding the currents in a network of resistors.

use crate::cfg::{BlockId, Cfg, PerBlock, PerEdge};
use crate::laplacian::{GROUND, Laplacian};

const STEPS: usize = 40;
/// Limits on influence allow several local optima, so the first steps are made without them.
const STEPS_WITHOUT_LIMITS: usize = 8;
/// A flow keeps at least this share in one step, so that it stays positive.
const MIN_KEPT: f64 = 0.2;
/// The weight that holds a flow at its last value, where nothing else has a say.
const DAMPING: f64 = 0.003;

/// What is known of one block. The default is that nothing is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observation {
    pub samples: f64,
    /// The samples that the block is expected to get for each unit of flow.
    pub exposure: f64,
    /// The limit on its influence, as a number of samples.
    pub trust: f64,
}

/// The probability of each edge before any observation, and how many samples that is worth per branch.
pub struct Prior<'a> {
    pub probabilities: &'a PerEdge<f64>,
    pub weight: f64,
}

/// Flows that are conserved at each block, up to a small error.
pub struct Flows {
    pub entry: f64,
    pub blocks: PerBlock<f64>,
    pub edges: PerEdge<f64>,
}

/// Returns `None` if there are no samples, or if the graph is far denser than a real function's.
pub fn fit(cfg: &Cfg, observed: &PerBlock<Observation>, prior: &Prior) -> Option<Flows> {
    let rates = observed.iter().filter(|it| it.samples > 0.0).map(|it| it.samples / it.exposure);
    let hottest = rates.reduce(f64::max)?;
    let (links, blocks, edges) = (links_of(cfg), cfg.block_count(), cfg.edge_count());
    let network = Laplacian::new(1 + 2 * blocks, &links)?;
    let mut flows = vec![hottest; links.len()];
    for step in 0..STEPS {
        // For each link, the samples that it has and those that its present flow should give it.
        let mut terms = vec![[0.0; 2]; links.len()];
        for ((term, seen), flow) in terms.iter_mut().zip(observed.iter()).zip(&flows) {
            let expected = seen.exposure * flow;
            let weight = match step < STEPS_WITHOUT_LIMITS || seen.trust == 0.0 {
                true => 1.0,
                false => seen.trust / (seen.trust + seen.samples.max(expected)),
            };
            *term = [weight * seen.samples, weight * expected];
        }
        for branch in cfg.blocks().map(|block| cfg.outgoing(block)).filter(|it| it.len() > 1) {
            let total: f64 = branch.clone().map(|edge| flows[blocks + edge.index()]).sum();
            for edge in branch {
                let shares = [prior.probabilities[edge], flows[blocks + edge.index()] / total];
                terms[blocks + edge.index()] = shares.map(|share| prior.weight * share);
            }
        }
        improve(&mut flows, &terms, &links, &network, hottest);
    }
    flows.iter().all(|flow| flow.is_finite()).then(|| Flows {
        entry: flows[blocks + edges],
        blocks: PerBlock(flows[..blocks].to_vec()),
        edges: PerEdge(flows[blocks..][..edges].to_vec()),
    })
}

fn improve(
    flows: &mut [f64],
    terms: &[[f64; 2]],
    links: &[[usize; 2]],
    network: &Laplacian,
    hottest: f64,
) {
    let (mut conductances, mut fed) = (Vec::new(), vec![0.0; network.nodes()]);
    let mut targets = Vec::new();
    for ((&flow, &[samples, expected]), &[from, to]) in flows.iter().zip(terms).zip(links) {
        let curvature = samples.max(expected) + DAMPING;
        let target = flow * (1.0 + (samples - expected) / curvature);
        fed[from] -= target;
        fed[to] += target;
        targets.push(target);
        conductances.push(flow * flow / curvature);
    }
    let potentials = network.solve(&conductances, fed);
    for (index, &[from, to]) in links.iter().enumerate() {
        let conserved = targets[index] + conductances[index] * (potentials[from] - potentials[to]);
        flows[index] = conserved.max(flows[index] * MIN_KEPT).max(hottest * 1e-9);
    }
}

/// The links of the network: one through each block, one for each edge, the entry, and then the other
/// links to the ground, which stands for the callers.
fn links_of(cfg: &Cfg) -> Vec<[usize; 2]> {
    let (head, tail) = (|it: BlockId| 1 + 2 * it.index(), |it: BlockId| 2 + 2 * it.index());
    let mut links = Vec::from_iter(cfg.blocks().map(|block| [head(block), tail(block)]));
    links.extend(cfg.edges().map(|edge| [tail(cfg.source(edge)), head(cfg.target(edge))]));
    // Flow must be able to reach every block and to leave it, also a landing pad or an endless loop.
    let starts = roots(cfg, cfg.blocks(), |block| cfg.successors(block));
    links.extend(starts.into_iter().map(|block| [GROUND, head(block)]));
    let exits = cfg.blocks().filter(|&block| cfg.is_exit(block));
    let ends = roots(cfg, exits.chain(cfg.blocks().rev()), |block| cfg.predecessors(block));
    links.extend(ends.into_iter().map(|block| [tail(block), GROUND]));
    links
}

/// The candidates that cannot be reached from an earlier one.
fn roots<Next: Iterator<Item = BlockId>>(
    cfg: &Cfg,
    candidates: impl Iterator<Item = BlockId>,
    next: impl Fn(BlockId) -> Next,
) -> Vec<BlockId> {
    let mut is_reached = cfg.per_block(false);
    let is_root = |&candidate: &BlockId| {
        let (is_new, mut pending) = (!is_reached[candidate], vec![candidate]);
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut is_reached[block], true) {
                pending.extend(next(block));
            }
        }
        is_new
    };
    candidates.filter(is_root).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{random_graph, random_walks, seeded};
    use proptest::prelude::any;

    fn fitted(cfg: &Cfg, samples: impl IntoIterator<Item = f64>) -> Option<Flows> {
        let uniform = |edge| 1.0 / cfg.outgoing(cfg.source(edge)).len() as f64;
        let observe = |samples| Observation { samples, exposure: 1.0, trust: 10.0 };
        let prior = Prior { probabilities: &cfg.edges().map(uniform).collect(), weight: 0.2 };
        fit(cfg, &samples.into_iter().map(observe).collect(), &prior)
    }

    fn graph(successors: &[&[u32]]) -> Cfg {
        Cfg::new(successors.iter().map(|targets| targets.iter().copied().map(BlockId))).unwrap()
    }

    #[test]
    fn true_counts_are_found_again() {
        seeded(300, (random_graph(30), any::<u64>()), |(cfg, seed)| {
            let counts = random_walks(&cfg, 200, seed).blocks;
            let flows = fitted(&cfg, counts.iter().map(|&count| count as f64)).unwrap();
            let error: f64 =
                cfg.blocks().map(|it| (flows.blocks[it] - counts[it] as f64).abs()).sum();
            assert!(error < 0.1 * counts.iter().sum::<u64>() as f64, "{cfg:?}");
        });
    }

    #[test]
    fn a_slow_block_is_outvoted_and_an_unseen_one_is_not_cold() {
        let cfg = graph(&[&[1], &[2, 3], &[4], &[4], &[5], &[]]);
        let flows = fitted(&cfg, [100.0, 100.0, 3000.0, 0.0, 100.0, 100.0]).unwrap().blocks;
        assert!((100.0..140.0).contains(&flows[BlockId(2)]), "{flows:?}");
        assert!((0.01..2.0).contains(&flows[BlockId(3)]), "{flows:?}");
    }

    #[test]
    fn nothing_is_fitted_without_samples() {
        assert!(fitted(&graph(&[&[1], &[1]]), [0.0, 0.0]).is_none());
    }
}
