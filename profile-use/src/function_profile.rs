//! How one function ran, in terms of its graph as it is now.

use pgokit_cfg::{BlockId, Counts};
use pgokit_counter_plan::Plan;
use pgokit_profdata::{Record, Site};
use pgokit_raw_format::values::PerKind;

#[derive(Clone)]
pub struct FunctionProfile {
    pub counts: Counts,
    /// Whether the counts were worked out from those of other code.
    pub is_inferred: bool,
    /// How often each select took its first value, where that is known.
    pub selects: Vec<Option<u64>>,
    /// A kind has no sites if training did not profile it.
    pub values: PerKind<Vec<Site>>,
}

impl FunctionProfile {
    /// `record` must have the plan's number of counters.
    pub fn of(plan: &Plan, record: &Record) -> Self {
        let (arcs, selects) = record.counters.split_at(plan.layout.counted.len());
        Self {
            counts: Counts::recover(&plan.cfg, &plan.layout, arcs),
            is_inferred: false,
            selects: selects.iter().copied().map(Some).collect(),
            values: PerKind::from_fn(|kind| record.sites(kind).to_vec()),
        }
    }

    /// Both must be of the same graph.
    pub fn plus(mut self, other: Self) -> Self {
        self.is_inferred = true;
        let add = |(own, more): (&mut u64, &u64)| *own = own.saturating_add(*more);
        self.counts.blocks.iter_mut().zip(other.counts.blocks.iter()).for_each(add);
        self.counts.edges.iter_mut().zip(other.counts.edges.iter()).for_each(add);
        for (own, more) in self.selects.iter_mut().zip(other.selects) {
            *own = own.zip(more).map(|(own, more)| own.saturating_add(more));
        }
        let kinds = self.values.0.iter_mut().zip(other.values.0);
        for (site, more) in kinds.flat_map(|(own, more)| own.iter_mut().zip(more)) {
            for entry in more {
                match site.iter_mut().find(|own| own.value == entry.value) {
                    Some(own) => add((&mut own.count, &entry.count)),
                    None => site.push(entry),
                }
            }
            site.sort_by_key(|entry| std::cmp::Reverse(entry.count));
        }
        self
    }

    pub fn hottest_block(&self) -> u64 {
        self.counts.blocks.iter().copied().max().unwrap_or(0)
    }

    /// A function in which something ran was entered, whatever its counters say.
    pub fn entry_count(&self) -> u64 {
        self.counts.blocks[BlockId::ENTRY].max(self.hottest_block().min(1))
    }
}
