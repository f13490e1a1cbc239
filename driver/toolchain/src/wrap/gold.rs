//! gold fails on block maps when it collects unused sections: it lets only debugging sections refer
//! to code that it has dropped. The objects of a build's own compiles have their maps named as such. For
//! those that a backend or the linking call itself compiles, the link gets copies that do.

use super::clang_call::ClangCall;
use super::strippable::{self, BLOCK_MAPS};

pub const REMARK: &str = "gold cannot link rustc's block maps for `pgokit explain`, so they were \
                          left out; link with lld or bfd to have them";

pub fn rejects_block_maps(parsed: &ClangCall) -> bool {
    parsed.uses_linker("gold") && parsed.collects_sections
}

pub fn with_renamed_block_maps(object: &[u8]) -> Option<Vec<u8>> {
    let mut copy = object.to_vec();
    strippable::rename(&mut copy, &[BLOCK_MAPS]).then_some(copy)
}
