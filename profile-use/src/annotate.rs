//! Writes counts into the IR as metadata.

use crate::function_profile::FunctionProfile;
use crate::weights::{are_informative, set_entry_count, set_weights};
use pgokit_cfg::{Arc, BlockId, CounterSite, Counts};
use pgokit_counter_plan::{Plan, profile_name_prefix};
use pgokit_llvm::{Analyses, Function, Instruction, Kind, Metadata, Module};
use pgokit_profdata::{Record, Site, ValueKind};
use pgokit_protocol::settings::ProfileUseSettings;

/// Every unknown call target has the value zero. From this version of LLVM on, the values of a site
/// must be distinct, so the zeros are merged into one entry at the end.
const ZEROS_MERGED_SINCE: u32 = 23;

/// Decides which of the attributes `hot`, `cold` and `inlinehint` a function gets.
#[derive(Clone, Copy)]
pub enum Hotness {
    Hot,
    Cold,
    Neither,
    /// Known from a sample profile to run, though training missed it.
    Sampled {
        hot: bool,
    },
}

impl Hotness {
    pub fn marked(pseudo: &Record) -> Self {
        Self::Sampled { hot: pseudo.counters.first() == Some(&u64::MAX) }
    }

    pub fn mark(self, function: Function) {
        match self {
            Self::Hot => function.add_attribute("inlinehint"),
            // An explicit `hot` attribute from the source takes precedence.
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

pub struct Annotator<'a, 'ir> {
    pub analyses: &'a Analyses<'ir>,
    pub settings: &'a ProfileUseSettings,
    pub keeps_all_sizes: bool,
}

impl<'ir> Annotator<'_, 'ir> {
    pub fn ran(&self, plan: &Plan<'ir>, profile: &FunctionProfile) -> Result<Hotness, String> {
        let (counts, analyses) = (&profile.counts, self.analyses);
        set_entry_count(plan.function, profile.entry_count());
        for block in plan.cfg.blocks() {
            let terminator = plan.blocks[block].terminator();
            if counts.blocks[block] > 0 && terminator.kind() != Kind::FuncletPad {
                let edges: Vec<u64> =
                    plan.cfg.outgoing(block).map(|edge| counts.edges[edge]).collect();
                set_trained_weights(terminator, &edges);
            }
            if may_head_irreducible_loop(plan, block, analyses) {
                let weight = [Metadata::I64(counts.blocks[block])];
                terminator
                    .set_metadata("irr_loop", &Metadata::tagged("loop_header_weight", weight));
            }
        }
        for (site, taken) in plan.sites.selects.iter().zip(&profile.selects) {
            if let Some(taken) = *taken {
                let other = counts.blocks[site.block].saturating_sub(taken);
                set_trained_weights(site.instruction, &[taken, other]);
            }
        }
        if self.settings.plan.values {
            self.set_all_values(plan, profile);
        }
        // LLVM's pass splits these edges here too, and later passes should see the same IR from
        // both.
        plan.split_counted_edges()?;
        if self.settings.options.fit_entry_count {
            fit_entry_count(plan, counts, analyses);
        }
        Ok(if analyses.is_hot_count(profile.entry_count()) {
            Hotness::Hot
        } else if analyses.is_cold_count(profile.hottest_block()) {
            Hotness::Cold
        } else {
            Hotness::Neither
        })
    }

    /// Annotates a function that training never entered. It is cold only if some other function did
    /// run.
    pub fn never_ran(&self, plan: &Plan, others_ran: bool) -> Result<Hotness, String> {
        plan.split_counted_edges()?;
        set_entry_count(plan.function, 0);
        Ok(if others_ran { Hotness::Cold } else { Hotness::Neither })
    }

    fn set_all_values(&self, plan: &Plan<'ir>, profile: &FunctionProfile) {
        let options = &self.settings.options;
        let vtables = plan.sites.find_vtables();
        for &kind in ValueKind::ALL {
            let sites = if kind == ValueKind::VTable { &vtables } else { &plan.sites.values[kind] };
            // Training with other options for value profiling leaves another number of sites.
            if sites.len() != profile.values[kind].len() {
                continue;
            }
            for (site, seen) in sites.iter().zip(&profile.values[kind]) {
                let call = site.instruction;
                match (kind, site.value.as_instruction()) {
                    (ValueKind::CallTarget, _) => {
                        set_values(call, "prof", seen, kind, options.max_call_targets)
                    }
                    (ValueKind::MemorySize, _) if self.keeps_all_sizes => {
                        set_values(call, metadata_for_sizes(call), seen, kind, u64::MAX);
                    }
                    (ValueKind::MemorySize, _) => {
                        set_values(call, "prof", seen, kind, options.max_sizes)
                    }
                    (ValueKind::VTable, Some(load)) if options.max_vtables > 0 => {
                        set_values(load, "prof", seen, kind, options.max_vtables);
                    }
                    _ => {}
                }
            }
        }
        // After a link, indirect-call promotion finds a renamed local function by this.
        if plan.name != plan.function.name() {
            plan.function.set_metadata("PGOFuncName", &Metadata::text(&plan.name));
        }
    }

    /// Adds `PGOName` metadata to local vtables, so that indirect-call promotion finds them after
    /// LTO has renamed them.
    pub fn name_vtables(&self, module: Module<'ir>) {
        if !self.settings.options.vtables {
            return;
        }
        let source = profile_name_prefix(module, &self.settings.plan);
        for vtable in module.variables().into_iter().filter(|it| it.has_metadata("type")) {
            let name = vtable.profile_name_in(&source);
            if name != vtable.value().name() && !vtable.has_metadata("PGOName") {
                vtable.set_metadata("PGOName", &Metadata::text(name));
            }
        }
    }
}

/// Later passes derive each block's count from the entry count and the branch weights. Those can be
/// far from the true counts, as in a loop that is left by calling `exit`. This scales the entry
/// count so that the sums agree, like `fixFuncEntryCount` in LLVM's `PGOInstrumentation.cpp`.
fn fit_entry_count<'ir>(plan: &Plan<'ir>, counts: &Counts, analyses: &Analyses<'ir>) {
    let split_blocks = plan.layout.counted.iter().filter_map(|&arc| {
        match (arc, CounterSite::of(&plan.cfg, arc)) {
            (Arc::Edge(edge), CounterSite::SplitEdge(_)) => Some(counts.edges[edge]),
            _ => None,
        }
    });
    let total: f64 =
        counts.blocks.iter().copied().chain(split_blocks).map(|count| count as f64).sum();
    analyses.invalidate(plan.function);
    let implied =
        plan.function.blocks().into_iter().filter_map(|block| analyses.block_profile_count(block));
    let scale = total / implied.map(|count| count as f64).sum::<f64>();
    if total > 0.0 && scale.is_finite() && (scale <= 0.999 || scale >= 1.001) {
        let fitted = (counts.blocks[BlockId::ENTRY] as f64 * scale + 0.5) as u64;
        set_entry_count(plan.function, fitted.max(1));
    }
}

/// The targets of a computed goto are included, since tail duplication of the jump makes them
/// headers of an irreducible loop.
fn may_head_irreducible_loop<'ir>(
    plan: &Plan<'ir>,
    block: BlockId,
    analyses: &Analyses<'ir>,
) -> bool {
    let jumps = |from: BlockId| plan.blocks[from].terminator().kind() == Kind::IndirectBranch;
    analyses.heads_irreducible_loop(plan.blocks[block]) || plan.cfg.predecessors(block).any(jumps)
}

/// Sets branch weights, after checking them against any `__builtin_expect` for `-Wmisexpect`.
fn set_trained_weights(instruction: Instruction, counts: &[u64]) {
    if are_informative(counts) {
        instruction.check_misexpect(&Vec::from_iter(pgokit_cfg::branch_weights(counts)));
    }
    set_weights(instruction, counts);
}

/// Attaches the `max_values` most frequent values as value profile metadata. LLVM's passes look at
/// no more than those.
fn set_values(
    instruction: Instruction,
    metadata: &str,
    seen: &Site,
    kind: ValueKind,
    max_values: u64,
) {
    let total = seen.iter().fold(0, |sum: u64, seen| sum.saturating_add(seen.count));
    if total > 0 {
        let mut kept: Vec<[u64; 2]> =
            seen.iter().zip(0..max_values).map(|(seen, _)| [seen.value, seen.count]).collect();
        if pgokit_llvm::llvm_version() >= ZEROS_MERGED_SINCE {
            let zeros = kept.extract_if(.., |&mut [value, _]| value == 0);
            let count = zeros.fold(0, |sum: u64, [_, count]| sum.saturating_add(count));
            kept.extend((count > 0).then_some([0, count]));
        }
        let kept = kept.into_iter().flatten();
        let items = [Metadata::I32(kind as u32), Metadata::I64(total)].into_iter();
        instruction
            .set_metadata(metadata, &Metadata::tagged("VP", items.chain(kept.map(Metadata::I64))));
    }
}

/// The kind of metadata that holds all profiled sizes of a call, when those are kept.
///
/// The sizes of `memcmp` and `bcmp` are hidden from LLVM under a kind of our own. LLVM would
/// version the call for each common size and then merge the versions again, which leaves a useless
/// switch and loses the sizes.
pub fn metadata_for_sizes(call: Instruction) -> &'static str {
    if call.is_memory_intrinsic() { "prof" } else { "pgokit.sizes" }
}
