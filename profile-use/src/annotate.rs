//! Writes counts into the IR as metadata.

use crate::counted::FunctionProfile;
use pgokit_cfg::{Arc, BlockId, CounterSite, Counts};
use pgokit_counter_plan::{Plan, Site};
use pgokit_llvm::{Analyses, Function, Instruction, Kind, Metadata};
use pgokit_profdata::Record;

/// What a function's attributes should say of it.
#[derive(Clone, Copy)]
pub enum Heat {
    Hot,
    Cold,
    Neither,
    /// Known from a sample profile to run, though training missed it.
    Sampled {
        hot: bool,
    },
}

impl Heat {
    pub fn marked(pseudo: &Record) -> Self {
        Self::Sampled { hot: pseudo.counters.first() == Some(&u64::MAX) }
    }

    pub fn mark(self, function: Function) {
        match self {
            Self::Hot => function.add_attribute("inlinehint"),
            // The programmer's word stands.
            Self::Cold if !function.has_attribute("hot") => function.add_attribute("cold"),
            Self::Cold | Self::Neither => {}
            Self::Sampled { hot } => {
                function.remove_attribute("cold");
                if hot {
                    function.add_attribute("hot");
                }
            }
        }
    }
}

/// The number of a value kind, and how many of a site's values LLVM's passes look at.
struct ValueKind {
    number: u32,
    kept: usize,
}

const CALL_TARGETS: ValueKind = ValueKind { number: 0, kept: 3 };
const SIZES: ValueKind = ValueKind { number: 1, kept: 4 };

pub fn function<'ir>(
    plan: &Plan<'ir>,
    profile: &FunctionProfile,
    analyses: &Analyses<'ir>,
) -> Result<Heat, String> {
    let counts = &profile.counts;
    set_entry_count(plan.function, profile.entry_count());
    for block in plan.cfg.blocks() {
        let terminator = plan.blocks[block].terminator();
        if counts.blocks[block] > 0 && terminator.kind() != Kind::FuncletPad {
            let edges: Vec<u64> = plan.cfg.outgoing(block).map(|edge| counts.edges[edge]).collect();
            set_weights(terminator, &edges);
        }
        if may_head_irreducible_loop(plan, block, analyses) {
            let weight = [Metadata::I64(counts.blocks[block])];
            terminator.set_metadata("irr_loop", &Metadata::tagged("loop_header_weight", weight));
        }
    }
    for (site, taken) in plan.sites.selects.iter().zip(&profile.selects) {
        if let Some(taken) = *taken {
            let other = counts.blocks[site.block].saturating_sub(taken);
            set_weights(site.instruction, &[taken, other]);
        }
    }
    set_values(&plan.sites.calls, &profile.calls, CALL_TARGETS);
    set_values(&plan.sites.sizes, &profile.sizes, SIZES);
    // After a link, indirect-call promotion finds a renamed local function by this.
    if plan.name != plan.function.name() {
        plan.function.set_metadata("PGOFuncName", &Metadata::text(&plan.name));
    }
    // Stock splits these edges here too, and later passes should see the same IR from both.
    plan.split_counted_edges()?;
    fit_entry_count(plan, counts);
    Ok(if analyses.is_hot_count(profile.entry_count()) {
        Heat::Hot
    } else if analyses.is_cold_count(profile.hottest_block()) {
        Heat::Cold
    } else {
        Heat::Neither
    })
}

/// For a function that training never entered. That means little if nothing else ran either.
pub fn never_run(plan: &Plan, others_ran: bool) -> Result<Heat, String> {
    plan.split_counted_edges()?;
    set_entry_count(plan.function, 0);
    Ok(if others_ran { Heat::Cold } else { Heat::Neither })
}

fn set_entry_count(function: Function, count: u64) {
    let metadata = Metadata::tagged("function_entry_count", [Metadata::I64(count)]);
    function.set_metadata("prof", &metadata);
}

/// Later passes derive each block's count from the entry count and the weights. Where that would
/// miss the true counts, as in a loop left by `exit`, this scales the entry count to fit their sum.
fn fit_entry_count(plan: &Plan, counts: &Counts) {
    let split_blocks = plan.layout.counted.iter().filter_map(|&arc| {
        match (arc, CounterSite::of(&plan.cfg, arc)) {
            (Arc::Edge(edge), CounterSite::SplitEdge(_)) => Some(counts.edges[edge]),
            _ => None,
        }
    });
    let total: f64 =
        counts.blocks.iter().copied().chain(split_blocks).map(|count| count as f64).sum();
    let scale = total / plan.function.implied_block_total();
    if total > 0.0 && scale.is_finite() && (scale <= 0.999 || scale >= 1.001) {
        let fitted = (counts.blocks[BlockId::ENTRY] as f64 * scale + 0.5) as u64;
        set_entry_count(plan.function, fitted.max(1));
    }
}

/// Targets of a computed goto become such headers once its jump is duplicated.
fn may_head_irreducible_loop<'ir>(
    plan: &Plan<'ir>,
    block: BlockId,
    analyses: &Analyses<'ir>,
) -> bool {
    let jumps = |from: BlockId| plan.blocks[from].terminator().kind() == Kind::IndirectBranch;
    analyses.heads_irreducible_loop(plan.blocks[block]) || plan.cfg.predecessors(block).any(jumps)
}

fn set_weights(instruction: Instruction, counts: &[u64]) {
    if counts.len() > 1 && counts.iter().any(|&count| count > 0) {
        let weights = pgokit_cfg::branch_weights(counts).map(Metadata::I32);
        instruction.set_metadata("prof", &Metadata::tagged("branch_weights", weights));
    }
}

fn set_values(sites: &[Site], seen: &[pgokit_profdata::Site], kind: ValueKind) {
    for (site, values) in sites.iter().zip(seen) {
        let total = values.iter().fold(0, |sum: u64, seen| sum.saturating_add(seen.count));
        if total > 0 {
            let kept = values.iter().take(kind.kept).flat_map(|seen| [seen.value, seen.count]);
            let items = [Metadata::I32(kind.number), Metadata::I64(total)].into_iter();
            let metadata = Metadata::tagged("VP", items.chain(kept.map(Metadata::I64)));
            site.instruction.set_metadata("prof", &metadata);
        }
    }
}
