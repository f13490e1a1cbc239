//! The serialized form of a shape. It is a struct of arrays, with deltas instead of absolute
//! values, because that compresses well.

use crate::shape::Shape;
use pgokit_cfg::{
    Arc, BlockFingerprint, BlockId, Cfg, ConditionHash, CounterLayout, EdgeId, FingerprintedCfg,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Function {
    pub name_hash: [u8; 8],
    pub cfg_hash: [u8; 8],
    /// Each block's successors, as differences from its own index.
    successors: Vec<Vec<i64>>,
    /// Each block's exact hash, opcodes, callees and test.
    fingerprints: Vec<[u8; 6]>,
    /// Each block's line, as the difference from that of the previous block.
    line_steps: Vec<i64>,
    cases: Vec<(u32, Vec<i32>)>,
    /// Arcs are numbered: the entry, then each edge, then each block's exit.
    counted: Vec<u32>,
    assumed_zero: Vec<u32>,
    selects: Vec<(u32, [u8; 2])>,
    calls: Vec<u32>,
    sizes: Vec<u32>,
}

impl Function {
    pub fn key(&self) -> (u64, u64) {
        (u64::from_le_bytes(self.name_hash), u64::from_le_bytes(self.cfg_hash))
    }

    pub fn of(name_hash: u64, shape: &Shape) -> Self {
        let FingerprintedCfg { cfg, fingerprints } = &shape.graph;
        let number = |&arc: &Arc| match arc {
            Arc::Entry => 0,
            Arc::Edge(edge) => 1 + edge.0,
            Arc::Exit(block) => 1 + cfg.edge_count() as u32 + block.0,
        };
        let bytes = |fingerprint: &BlockFingerprint| {
            let ([a, b], [c, d]) =
                (fingerprint.exact.to_le_bytes(), fingerprint.test.0.to_le_bytes());
            [a, b, fingerprint.opcodes, fingerprint.callees, c, d]
        };
        let lines = || fingerprints.iter().map(|fingerprint| i64::from(fingerprint.line));
        let lines_and_previous = lines().zip([0].into_iter().chain(lines()));
        let deltas = |block: BlockId| {
            cfg.successors(block).map(|next| i64::from(next.0) - i64::from(block.0)).collect()
        };
        let switches = (0..).zip(fingerprints.iter()).filter(|(_, it)| !it.cases.is_empty());
        let select = |(block, test): &(BlockId, ConditionHash)| (block.0, test.0.to_le_bytes());
        Self {
            name_hash: name_hash.to_le_bytes(),
            cfg_hash: shape.cfg_hash.to_le_bytes(),
            successors: cfg.blocks().map(deltas).collect(),
            fingerprints: fingerprints.iter().map(bytes).collect(),
            line_steps: lines_and_previous.map(|(line, previous)| line - previous).collect(),
            cases: switches.map(|(block, it)| (block, it.cases.clone())).collect(),
            counted: shape.layout.counted.iter().map(number).collect(),
            assumed_zero: shape.layout.assumed_zero.iter().map(number).collect(),
            selects: shape.selects.iter().map(select).collect(),
            calls: shape.calls.iter().map(|block| block.0).collect(),
            sizes: shape.sizes.iter().map(|block| block.0).collect(),
        }
    }

    /// Decodes the shape. Returns `None` if an index or a length is inconsistent with the graph.
    pub fn shape(&self) -> Option<Shape> {
        let target = |block: i64, distance: &i64| {
            BlockId(u32::try_from(block.saturating_add(*distance)).unwrap_or(u32::MAX))
        };
        let cfg = Cfg::new((0..).zip(&self.successors).map(|(block, distances)| {
            distances.iter().map(move |distance| target(block, distance))
        }))?;
        let block = |&index: &u32| ((index as usize) < cfg.block_count()).then_some(BlockId(index));
        let first_exit = 1 + cfg.edge_count() as u32;
        let arc = |&number: &u32| match number {
            0 => Some(Arc::Entry),
            _ if number < first_exit => Some(Arc::Edge(EdgeId(number - 1))),
            _ => block(&(number - first_exit)).filter(|&exit| cfg.is_exit(exit)).map(Arc::Exit),
        };
        let mut line = 0_i64;
        let fingerprint = |(&[a, b, opcodes, callees, c, d], &step): (&[u8; 6], &i64)| {
            line = line.wrapping_add(step);
            BlockFingerprint {
                exact: u16::from_le_bytes([a, b]),
                opcodes,
                callees,
                test: ConditionHash(u16::from_le_bytes([c, d])),
                line: line as u32,
                cases: Vec::new(),
            }
        };
        let mut fingerprints: pgokit_cfg::PerBlock<BlockFingerprint> =
            self.fingerprints.iter().zip(&self.line_steps).map(fingerprint).collect();
        (fingerprints.len() == cfg.block_count()).then_some(())?;
        for (index, cases) in &self.cases {
            let switch = block(index).filter(|&it| cfg.outgoing(it).len() == cases.len() + 1)?;
            fingerprints[switch].cases.clone_from(cases);
        }
        let select = |(index, test): &(u32, [u8; 2])| {
            Some((block(index)?, ConditionHash(u16::from_le_bytes(*test))))
        };
        Some(Shape {
            cfg_hash: self.key().1,
            layout: CounterLayout {
                counted: self.counted.iter().map(arc).collect::<Option<_>>()?,
                assumed_zero: self.assumed_zero.iter().map(arc).collect::<Option<_>>()?,
            },
            selects: self.selects.iter().map(select).collect::<Option<_>>()?,
            calls: self.calls.iter().map(block).collect::<Option<_>>()?,
            sizes: self.sizes.iter().map(block).collect::<Option<_>>()?,
            graph: FingerprintedCfg { cfg, fingerprints },
        })
    }
}
