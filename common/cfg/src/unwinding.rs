//! Rewrites a function's graph as it would be if no call could unwind.
//!
//! Under `panic=abort` and `-fno-exceptions`, which are the rule for WebAssembly and firmware, a
//! function loses its landing pads, and its blocks no longer end at each call. Little of it would
//! match the graph that was trained with unwinding.

use crate::cfg::{BlockId, Cfg, EdgeId, PerBlock};
use crate::counts::Counts;
use crate::matching::{BlockFingerprint, FingerprintedCfg};

pub struct WithoutUnwinding {
    pub graph: FingerprintedCfg,
    /// The block that each original one became part of. Landing pads and their cleanups have none.
    pub blocks: PerBlock<Option<BlockId>>,
    /// The original edge of each edge.
    edges: Vec<EdgeId>,
}

impl FingerprintedCfg {
    /// An invoke is the only terminator with two successors and no condition. It unwinds to the second.
    fn is_invoke(&self, block: BlockId) -> bool {
        self.cfg.outgoing(block).len() == 2 && self.fingerprints[block].test.0 == 0
    }

    pub fn has_invokes(&self) -> bool {
        self.cfg.blocks().any(|block| self.is_invoke(block))
    }

    pub fn without_unwinding(&self) -> WithoutUnwinding {
        let cfg = &self.cfg;
        let kept =
            |block| cfg.outgoing(block).take(if self.is_invoke(block) { 1 } else { usize::MAX });
        let (mut predecessors, mut pending) = (cfg.per_block(0), vec![BlockId::ENTRY]);
        predecessors[BlockId::ENTRY] = 1;
        while let Some(block) = pending.pop() {
            for target in kept(block).map(|edge| cfg.target(edge)) {
                predecessors[target] += 1;
                pending.extend((predecessors[target] == 1).then_some(target));
            }
        }
        // A block goes on into its successor, if it is the only way there.
        let next = |block: &BlockId| {
            let [edge] = Vec::from_iter(kept(*block))[..] else { return None };
            Some(cfg.target(edge)).filter(|&target| predecessors[target] == 1)
        };
        let mut is_head = PerBlock::from_iter(predecessors.iter().map(|&count| count > 0));
        let reached = cfg.blocks().filter(|&block| predecessors[block] > 0);
        reached.filter_map(|block| next(&block)).for_each(|block| is_head[block] = false);
        let heads = cfg.blocks().filter(|&block| is_head[block]);
        let chains = Vec::from_iter(
            heads.map(|head| Vec::from_iter(std::iter::successors(Some(head), next))),
        );

        let mut blocks = cfg.per_block(None);
        for (chain, id) in chains.iter().zip((0..).map(BlockId)) {
            chain.iter().for_each(|&block| blocks[block] = Some(id));
        }
        let exits = || chains.iter().map(|chain| kept(chain[chain.len() - 1]));
        let successors = exits().map(|edges| edges.filter_map(|edge| blocks[cfg.target(edge)]));
        let graph = FingerprintedCfg {
            cfg: Cfg::new(successors).expect("the entry is kept"),
            fingerprints: chains.iter().map(|chain| self.joined(chain)).collect(),
        };
        WithoutUnwinding { graph, edges: exits().flatten().collect(), blocks }
    }

    /// Hashes cannot be joined. The condition is that of the last block, and the callees are right if
    /// only one block has any.
    fn joined(&self, chain: &[BlockId]) -> BlockFingerprint {
        let parts = || chain.iter().map(|&block| &self.fingerprints[block]);
        BlockFingerprint {
            callees: parts().map(|part| part.callees).max().unwrap_or(0),
            line: self.fingerprints[chain[0]].line,
            ..self.fingerprints[chain[chain.len() - 1]].clone()
        }
    }
}

impl WithoutUnwinding {
    /// Carries the original graph's counts over. What did unwind is lost.
    pub fn counts(&self, original: &Counts) -> Counts {
        let flows = self.edges.iter().map(|&edge| original.edges[edge] as f64).collect();
        Counts::conserving(&self.graph.cfg, original.blocks[BlockId::ENTRY] as f64, &flows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matching::ConditionHash;
    use crate::testing::{random_graph, random_walks, seeded};
    use proptest::prelude::any;

    fn graph(cfg: Cfg, is_invoke: impl Fn(u32) -> bool) -> FingerprintedCfg {
        let fingerprint = |block: BlockId| BlockFingerprint {
            test: ConditionHash(if is_invoke(block.0) { 0 } else { 2 }),
            ..BlockFingerprint::default()
        };
        FingerprintedCfg { fingerprints: cfg.blocks().map(fingerprint).collect(), cfg }
    }

    fn cfg(successors: &[&[u32]]) -> Cfg {
        Cfg::new(successors.iter().map(|own| own.iter().copied().map(BlockId))).unwrap()
    }

    #[test]
    fn a_loop_of_two_invokes_becomes_one_block() {
        let original = cfg(&[&[1], &[3, 2], &[], &[4, 2], &[1, 5], &[]]);
        let merged = graph(original, |block| block != 4).without_unwinding();
        assert_eq!(merged.graph.cfg, cfg(&[&[1], &[1, 2], &[]]));
        let expected = [Some(0), Some(1), None, Some(1), Some(1), Some(2)];
        assert_eq!(merged.blocks.0, expected.map(|block| block.map(BlockId)));
    }

    #[test]
    fn any_graph_loses_its_invokes() {
        seeded(2000, (random_graph(30), any::<u64>()), |(cfg, seed)| {
            let counts = random_walks(&cfg, 20, seed);
            let merged = graph(cfg, |block| seed >> block & 1 == 1).without_unwinding();
            assert!(!merged.graph.has_invokes());
            assert_eq!(merged.counts(&counts).blocks.len(), merged.graph.cfg.block_count());
        });
    }
}
