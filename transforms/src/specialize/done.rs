//! Keeps a call from being specialized twice, since a second pipeline may follow a link.

use pgokit_llvm::{Analyses, Instruction, Metadata};

const DONE: &str = "pgokit.specialized";

/// Whether the call has at least the count `hot`, and has not been specialized yet.
pub fn is_hot_and_new<'ir>(call: Instruction<'ir>, analyses: &Analyses<'ir>, hot: u64) -> bool {
    !call.has_metadata(DONE) && analyses.block_profile_count(call.block()) >= Some(hot)
}

pub fn mark_done(call: Instruction) {
    call.set_metadata(DONE, &Metadata::Tuple(Vec::new()));
}
