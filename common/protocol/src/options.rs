//! The options of LLVM's PGO passes that our passes honour too. Each field's comment gives its
//! `-mllvm` option.

use serde::{Deserialize, Serialize};

/// Options that affect a function's name, hash and counters. The instrumented and the optimized
/// build must agree on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlanOptions {
    /// `pgo-instr-select`
    pub selects: bool,
    /// `pgo-memop-optimize-memcmp-bcmp`
    pub memory_comparisons: bool,
    /// The opposite of `disable-vp`
    pub values: bool,
    /// `pgo-critical-edge-threshold`: a function with more is left alone, to bound compile time.
    pub max_critical_edges: u64,
    /// `static-func-full-module-prefix`
    pub whole_source_path: bool,
    /// `static-func-strip-dirname-prefix`
    pub stripped_folders: u64,
}

impl Default for PlanOptions {
    fn default() -> Self {
        Self {
            selects: true,
            memory_comparisons: true,
            values: true,
            max_critical_edges: 20_000,
            whole_source_path: true,
            stripped_folders: 0,
        }
    }
}

/// Variants of counter placement. A profile records which it was made with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    /// `pgo-instrument-entry`
    pub count_entry: bool,
    /// `pgo-instrument-loop-entries`
    pub count_loop_entries: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstrumentOptions {
    pub placement: Placement,
    /// `pgo-instr-memop`
    pub sizes: bool,
    /// `enable-vtable-value-profiling`
    pub vtables: bool,
    /// `pgo-function-size-threshold`
    pub min_instructions: u64,
}

impl Default for InstrumentOptions {
    fn default() -> Self {
        Self { placement: Placement::default(), sizes: true, vtables: false, min_instructions: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UseOptions {
    /// `icp-max-annotations`
    pub max_call_targets: u64,
    /// `memop-max-annotations`
    pub max_sizes: u64,
    /// `icp-max-num-vtables`
    pub max_vtables: u64,
    /// `enable-vtable-profile-use`
    pub vtables: bool,
    /// `pgo-fix-entry-count`
    pub fit_entry_count: bool,
    /// `pgo-warn-missing-function`
    pub warn_of_missing: bool,
}

impl Default for UseOptions {
    fn default() -> Self {
        Self {
            max_call_targets: 3,
            max_sizes: 4,
            max_vtables: 6,
            vtables: false,
            fit_entry_count: true,
            warn_of_missing: false,
        }
    }
}
