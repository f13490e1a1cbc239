//! The profile of one function, mapped to its current CFG.

use pgokit_cfg::{Arc, BlockId, Counts};
use pgokit_counter_plan::Plan;
use pgokit_profdata::{MAX_COUNT, Record, Site};
use pgokit_raw_format::values::PerKind;

#[derive(Clone)]
pub struct FunctionProfile {
    pub counts: Counts,
    /// Whether the counts were inferred by stale profile matching, or summed from several records.
    pub is_inferred: bool,
    /// How often the condition of each select was true, where that is known.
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

    /// A profile of these counts alone.
    pub fn estimated(plan: &Plan, counts: Counts) -> Self {
        let selects = vec![None; plan.sites.selects.len()];
        let mut profile = Self { counts, is_inferred: true, selects, values: PerKind::default() };
        profile.make_exportable(plan);
        profile
    }

    /// Adds up two profiles of the same CFG.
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

    /// What the function's counters would hold: those of its arcs, and then those of its selects.
    pub fn counters(&self, plan: &Plan) -> Vec<u64> {
        let arcs = plan.layout.counted.iter().map(|&arc| match arc {
            Arc::Entry => self.counts.blocks[BlockId::ENTRY],
            Arc::Edge(edge) => self.counts.edges[edge],
            Arc::Exit(block) => self.counts.blocks[block],
        });
        // A select without a count keeps the bias of any `__builtin_expect`.
        let selects = plan.sites.selects.iter().zip(&self.selects).map(|(site, taken)| {
            taken.unwrap_or_else(|| {
                let [yes, no] =
                    site.instruction.weights().try_into().unwrap_or([1, 1]).map(f64::from);
                (self.counts.blocks[site.block] as f64 * yes / (yes + no).max(1.0)) as u64
            })
        });
        arcs.chain(selects).map(|count| count.min(MAX_COUNT)).collect()
    }

    /// Replaces the counts with those that [`Self::counters`] lead to. That changes little, and LLVM's
    /// pass then arrives at the very same weights from an exported profile.
    pub fn make_exportable(&mut self, plan: &Plan) {
        let record = Record::new([], plan.cfg_hash, self.counters(plan));
        let Self { counts, selects, .. } = Self::of(plan, &record);
        (self.counts, self.selects) = (counts, selects);
    }

    pub fn hottest_block(&self) -> u64 {
        self.counts.blocks.iter().copied().max().unwrap_or(0)
    }

    /// The entry count is at least 1 if any block ran, even if the entry's own count is zero.
    pub fn entry_count(&self) -> u64 {
        self.counts.blocks[BlockId::ENTRY].max(self.hottest_block().min(1))
    }
}
