//! Estimates how much of the training workload another allocator or function multiversioning could
//! speed up.

use pgokit_protocol::applied::{InstructionMix, ModuleReport};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// A call of glibc's `malloc` or `free` takes about as long as this many IR instructions.
const INSTRUCTIONS_PER_ALLOCATOR_CALL: f64 = 60.0;

/// Percentages of the instructions that training executed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Estimates {
    pub allocator_percent: f64,
    /// Floating-point arithmetic, shifts by a variable, and bit counts.
    pub newer_cpus_percent: f64,
}

impl Estimates {
    pub fn of(reports: &[ModuleReport]) -> Self {
        let mixes = reports.iter().flat_map(|report| &report.instruction_mixes);
        let functions: HashMap<_, _> = mixes.map(|mix| (mix.name_hash, mix)).collect();
        let sum =
            |part: fn(&InstructionMix) -> f64| functions.values().map(|it| part(it)).sum::<f64>();
        let allocating = sum(|mix| mix.allocator_calls) * INSTRUCTIONS_PER_ALLOCATOR_CALL;
        let all = (sum(|mix| mix.instructions) + allocating).max(1.0);
        let percent = |part: f64| (100.0 * part / all).round();
        Self {
            allocator_percent: percent(allocating),
            newer_cpus_percent: percent(sum(|mix| mix.faster_with_avx2)),
        }
    }
}
