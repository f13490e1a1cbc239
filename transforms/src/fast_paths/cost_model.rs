//! The cost model that selects the blocks of a fast path. It works on a plain graph, without LLVM.

use pgokit_cfg::{BlockId, Cfg, PerBlock, PerEdge, frequencies};

// Costs are in instructions.
/// Saving and restoring registers, in a function that makes calls.
const FRAME_COST: f64 = 12.0;
/// The tail call of the slow path, not counting the instructions that then run twice.
const TAIL_CALL_COST: f64 = 2.0;
/// Each instruction of the fast path adds code size and register pressure, even if it seldom runs.
const SIZE_COST: f64 = 0.03;
const MIN_GAIN: f64 = 4.0;
/// If the fast path executes more instructions than this per call, the prologue hardly matters.
const MAX_WORK: f64 = 60.0;
/// If less code than this is left for the slow path, the prologue is short, or shrink-wrapping
/// works.
const MIN_REMAINDER: usize = 16;
/// A function without calls needs about this much code to run out of caller-saved registers.
const MIN_REMAINDER_WITHOUT_CALLS: usize = 64;
/// One candidate is tried for each cutoff. It omits the blocks that run less often than that per
/// call.
const CUTOFFS: [f64; 3] = [0.0, 0.01, 0.1];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Running it twice is the same as running it once.
    Reads,
    Writes,
    /// It makes a call or uses the stack.
    NeedsFrame,
}

#[derive(Clone, Copy)]
pub struct Code {
    pub effect: Effect,
    pub instructions: usize,
}

pub struct Graph {
    pub cfg: Cfg,
    pub code: PerBlock<Code>,
    pub probabilities: PerEdge<f64>,
}

pub struct FastPath {
    /// No edge that leaves these blocks can be reached after a write.
    pub blocks: PerBlock<bool>,
    /// The share of all calls that return from within the fast path.
    pub share: f64,
    gain: f64,
}

impl Graph {
    pub fn fast_path(&self) -> Option<FastPath> {
        let widest =
            self.trimmed(self.blocks_where(|it| self.code[it].effect < Effect::NeedsFrame));
        if !widest[BlockId::ENTRY] {
            return None;
        }
        let runs = self.frequencies_within(&widest);
        let narrowed =
            |cutoff| self.trimmed(self.blocks_where(|it| widest[it] && runs[it] >= cutoff));
        let paths = CUTOFFS.into_iter().filter_map(|cutoff| self.evaluate(narrowed(cutoff)));
        paths.max_by(|a, b| a.gain.total_cmp(&b.gain))
    }

    fn evaluate(&self, blocks: PerBlock<bool>) -> Option<FastPath> {
        let runs = self.frequencies_within(&blocks);
        let (mut share, mut work, mut size, mut remainder) = (0.0, 0.0, 0, 0);
        for block in self.cfg.blocks() {
            let instructions = self.code[block].instructions;
            if !blocks[block] {
                remainder += instructions;
                continue;
            }
            size += instructions;
            work += runs[block] * instructions as f64;
            if self.cfg.is_exit(block) {
                share += runs[block];
            }
        }
        let losses = (1.0 - share) * (work + TAIL_CALL_COST) + SIZE_COST * size as f64;
        let gain = share * FRAME_COST - losses;
        let has_frame = remainder >= MIN_REMAINDER_WITHOUT_CALLS
            || remainder >= MIN_REMAINDER
                && self.code.iter().any(|code| code.effect == Effect::NeedsFrame);
        let pays = has_frame && gain >= MIN_GAIN && work <= MAX_WORK;
        pays.then_some(FastPath { blocks, share, gain })
    }

    /// The flow on each edge that comes from calls which stay on the fast path, per call of the
    /// function.
    pub fn flows_of(&self, path: &FastPath) -> PerEdge<f64> {
        // The iteration converges quickly, since a fast path has no long-running loops.
        const SWEEPS: usize = 64;
        let cfg = &self.cfg;
        let mut order = cfg.post_order();
        order.retain(|&block| path.blocks[block]);
        let mut returns = cfg.per_block(0.0);
        for &block in order.iter().cycle().take(SWEEPS * order.len()) {
            let onward = |edge| self.probabilities[edge] * returns[cfg.target(edge)];
            returns[block] =
                if cfg.is_exit(block) { 1.0 } else { cfg.outgoing(block).map(onward).sum() };
        }
        let runs = self.frequencies_within(&path.blocks);
        let flow =
            |edge| runs[cfg.source(edge)] * self.probabilities[edge] * returns[cfg.target(edge)];
        cfg.edges().map(flow).collect()
    }

    /// Shrinks `inside` to a valid fast path. Each block must lie on a path from the entry to a
    /// return. A block that writes must not be able to reach the slow path, which would repeat the
    /// write.
    fn trimmed(&self, mut inside: PerBlock<bool>) -> PerBlock<bool> {
        let cfg = &self.cfg;
        loop {
            let entered =
                self.reachable(&inside, |it| it == BlockId::ENTRY, |it| cfg.successors(it));
            let returns = self.reachable(&inside, |it| cfg.is_exit(it), |it| cfg.predecessors(it));
            let leaves = |block| cfg.successors(block).any(|next| !inside[next]);
            let may_leave = self.reachable(&inside, leaves, |it| cfg.predecessors(it));
            let would_repeat =
                |it: BlockId| may_leave[it] && self.code[it].effect == Effect::Writes;
            let kept = self.blocks_where(|it| entered[it] && returns[it] && !would_repeat(it));
            if kept.0 == inside.0 {
                return kept;
            }
            inside = kept;
        }
    }

    /// The blocks that are reachable from the seeds by following `next`, without leaving `inside`.
    fn reachable<Next: Iterator<Item = BlockId>>(
        &self,
        inside: &PerBlock<bool>,
        is_seed: impl Fn(BlockId) -> bool,
        next: impl Fn(BlockId) -> Next,
    ) -> PerBlock<bool> {
        let mut found = self.cfg.per_block(false);
        let mut pending = Vec::from_iter(self.cfg.blocks().filter(|&block| is_seed(block)));
        while let Some(block) = pending.pop() {
            if inside[block] && !found[block] {
                found[block] = true;
                pending.extend(next(block));
            }
        }
        found
    }

    /// How often each block runs per call, until control first leaves `inside`.
    fn frequencies_within(&self, inside: &PerBlock<bool>) -> PerBlock<f64> {
        let edges = |block| self.cfg.outgoing(block).filter(move |_| inside[block]);
        let targets = |block| edges(block).map(|edge| self.cfg.target(edge));
        let cut = Cfg::new(self.cfg.blocks().map(targets)).expect("its blocks are the same");
        let kept_edges = self.cfg.blocks().flat_map(edges);
        frequencies(&cut, &kept_edges.map(|edge| self.probabilities[edge]).collect())
    }

    fn blocks_where(&self, test: impl Fn(BlockId) -> bool) -> PerBlock<bool> {
        self.cfg.blocks().map(test).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Effect::{NeedsFrame, Reads, Writes};
    use super::*;

    /// Each block has its effect, and its successors with their probabilities.
    fn chosen(blocks: &[(Effect, &[(u32, f64)])]) -> Option<Vec<u32>> {
        let targets = blocks.iter().map(|(_, edges)| edges.iter().map(|edge| BlockId(edge.0)));
        let code =
            |effect| Code { effect, instructions: if effect == NeedsFrame { 20 } else { 3 } };
        let graph = Graph {
            cfg: Cfg::new(targets).unwrap(),
            code: blocks.iter().map(|block| code(block.0)).collect(),
            probabilities: blocks.iter().flat_map(|block| block.1).map(|edge| edge.1).collect(),
        };
        let path = graph.fast_path()?;
        Some(graph.cfg.blocks().filter(|&block| path.blocks[block]).map(|block| block.0).collect())
    }

    #[test]
    fn most_calls_must_return_from_it() {
        let with = |hit: f64| {
            chosen(&[(Reads, &[(2, hit), (1, 1.0 - hit)]), (NeedsFrame, &[(2, 1.0)]), (Reads, &[])])
        };
        assert_eq!(with(0.9), Some(vec![0, 2]));
        assert_eq!(with(0.5), None);
    }

    #[test]
    fn it_writes_only_where_it_is_sure_to_return() {
        let with = |first, second| {
            let test: &[_] = &[(1, 0.95), (2, 0.05)];
            chosen(&[(first, test), (second, &[(3, 1.0)]), (NeedsFrame, &[(3, 1.0)]), (Reads, &[])])
        };
        assert_eq!(with(Reads, Writes), Some(vec![0, 1, 3]));
        assert_eq!(with(Writes, Reads), None);
    }

    #[test]
    fn a_write_late_in_a_loop_comes_before_its_next_iteration() {
        let with = |body| {
            chosen(&[
                (Reads, &[(1, 1.0)]),
                (Reads, &[(2, 0.99), (3, 0.01)]),
                (body, &[(1, 0.5), (4, 0.5)]),
                (NeedsFrame, &[(4, 1.0)]),
                (Reads, &[]),
            ])
        };
        assert_eq!(with(Reads), Some(vec![0, 1, 2, 4]));
        assert_eq!(with(Writes), None);
    }
}
