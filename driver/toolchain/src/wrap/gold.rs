//! gold fails on block maps when it collects unused sections: it lets only debugging sections refer
//! to code that it has dropped. Objects are compiled before their linker is known, so such a link
//! gets copies of them in which the maps have the name of a debugging section.

use super::clang_call::ClangCall;
use super::strippable::{self, BLOCK_MAPS};

pub const REMARK: &str = "gold cannot link rustc's block maps for `pgokit explain`, so they were \
                          left out; link with lld or bfd to have them";

pub fn rejects_block_maps(parsed: &ClangCall) -> bool {
    parsed.uses_linker("gold") && parsed.collects_sections
}

pub fn with_renamed_block_maps(object: &[u8]) -> Option<Vec<u8>> {
    let patches = strippable::renamings(object, &[BLOCK_MAPS]).ok().filter(|it| !it.is_empty())?;
    let mut copy = object.to_vec();
    for (offset, name) in patches {
        copy.get_mut(offset as usize..)?.get_mut(..name.len())?.copy_from_slice(name.as_bytes());
    }
    Some(copy)
}
