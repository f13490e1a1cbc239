//! A function as training saw it: its shape joined with its record.

use pgokit_cfg::{BlockId, ConditionHash, Counts, FingerprintedCfg};
use pgokit_profdata::{Record, Site, ValueKind};
use pgokit_shapes::Shape;

/// The sites of one kind, each with its block, in the order of the blocks.
pub type Sites<T> = Vec<(BlockId, T)>;

pub struct Trained {
    pub graph: FingerprintedCfg,
    pub counts: Counts,
    /// Each select's condition, and how often that was true.
    pub selects: Sites<(ConditionHash, u64)>,
    pub calls: Sites<Site>,
    pub sizes: Sites<Site>,
}

impl Trained {
    /// `None` if the record has another number of counters than the shape.
    pub fn of(shape: Shape, record: &Record) -> Option<Self> {
        let (arcs, taken) = record.counters.split_at_checked(shape.layout.counted.len())?;
        let selects = shape.selects.iter().zip(taken);
        // Training may have had value profiling turned off.
        let values = |blocks: Vec<BlockId>, kind| match record.sites(kind) {
            seen if seen.len() == blocks.len() => blocks.into_iter().zip(seen.to_vec()).collect(),
            _ => Vec::new(),
        };
        (taken.len() == shape.selects.len()).then(|| Self {
            counts: Counts::recover(&shape.graph.cfg, &shape.layout, arcs),
            selects: selects.map(|(&(block, test), &count)| (block, (test, count))).collect(),
            calls: values(shape.calls, ValueKind::CallTarget),
            sizes: values(shape.sizes, ValueKind::MemorySize),
            graph: shape.graph,
        })
    }

    pub fn without_unwinding(self) -> Self {
        fn moved<T>(sites: Sites<T>, blocks: &[Option<BlockId>]) -> Sites<T> {
            let kept =
                sites.into_iter().filter_map(|(at, it)| Some(((*blocks.get(at.index())?)?, it)));
            let mut sites = Vec::from_iter(kept);
            sites.sort_by_key(|&(block, _)| block);
            sites
        }
        let merged = self.graph.without_unwinding();
        Self {
            counts: merged.counts(&self.counts),
            selects: moved(self.selects, &merged.blocks),
            calls: moved(self.calls, &merged.blocks),
            sizes: moved(self.sizes, &merged.blocks),
            graph: merged.graph,
        }
    }
}
