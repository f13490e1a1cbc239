//! Entry counts and branch weights, as LLVM's metadata.

use pgokit_llvm::{Function, Instruction, Metadata};

pub fn set_entry_count(function: Function, count: u64) {
    let metadata = Metadata::tagged("function_entry_count", [Metadata::I64(count)]);
    function.set_metadata("prof", &metadata);
}

/// Whether the counts are worth attaching as branch weights: there are at least two, and not all
/// are zero.
pub fn are_informative(counts: &[u64]) -> bool {
    counts.len() > 1 && counts.iter().any(|&count| count > 0)
}

pub fn set_weights(instruction: Instruction, counts: &[u64]) {
    if are_informative(counts) {
        let weights = pgokit_cfg::branch_weights(counts).map(Metadata::I32);
        instruction.set_metadata("prof", &Metadata::tagged("branch_weights", weights));
    }
}
