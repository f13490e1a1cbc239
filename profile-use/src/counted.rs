//! How one function ran, in terms of its graph as it is now.

use pgokit_flow::{BlockId, Counts};
use pgokit_plan::Plan;
use pgokit_profdata::{Record, Site, ValueKind};

pub struct FunctionProfile {
    pub counts: Counts,
    /// How often each select took its first value, where that is known.
    pub selects: Vec<Option<u64>>,
    pub calls: Vec<Site>,
    pub sizes: Vec<Site>,
}

impl FunctionProfile {
    /// `record` must have the plan's number of counters.
    pub fn of(plan: &Plan, record: &Record) -> Self {
        let (arcs, selects) = record.counters.split_at(plan.layout.counted.len());
        // Training without value profiling leaves a record without sites.
        let values = |kind, expected| match record.sites(kind) {
            sites if sites.len() == expected => sites.to_vec(),
            _ => Vec::new(),
        };
        Self {
            counts: Counts::recover(&plan.cfg, &plan.layout, arcs),
            selects: selects.iter().copied().map(Some).collect(),
            calls: values(ValueKind::CallTarget, plan.sites.calls.len()),
            sizes: values(ValueKind::MemorySize, plan.sites.sizes.len()),
        }
    }

    pub fn hottest_block(&self) -> u64 {
        self.counts.blocks.iter().copied().max().unwrap_or(0)
    }

    /// A function in which something ran was entered, whatever its counters say.
    pub fn entry_count(&self) -> u64 {
        self.counts.blocks[BlockId::ENTRY].max(self.hottest_block().min(1))
    }
}
