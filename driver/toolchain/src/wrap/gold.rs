//! gold fails on block maps when it collects unused sections. Objects are compiled before their
//! linker is known, so such a link gets copies of them without the maps.

use super::call::Call;
use super::clang_call::ClangCall;
use super::strippable::{BLOCK_MAPS, remove_sections};
use anyhow::{Context, Result};
use pgokit_system::files;
use pgokit_system::process::joined;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub const REMARK: &str = "gold with --gc-sections cannot link the block maps for `pgokit explain`, \
                          so they were left out; link with lld or bfd to have them";

pub fn rejects_block_maps(parsed: &ClangCall) -> bool {
    parsed.uses_linker("gold") && parsed.collects_sections
}

pub(super) fn without_block_maps(
    call: &Call,
    parsed: &ClangCall,
    arguments: &[OsString],
) -> Result<Vec<OsString>> {
    let mut arguments = arguments.to_vec();
    let copies = call.brief.folder.join(format!("gold-{}", std::process::id()));
    for (index, input) in parsed.static_inputs().iter().enumerate() {
        if !files::mentions(input, BLOCK_MAPS) {
            continue;
        }
        let folder = copies.join(index.to_string());
        let copy = folder.join(input.file_name().unwrap_or_default());
        files::create_folder(&folder)?;
        remove_sections(input, &copy, &[BLOCK_MAPS])
            .context("cannot prepare an object for gold; pass --no-explain")?;
        if parsed.link_inputs.contains(input) {
            arguments.iter_mut().for_each(|word| replace(word, input, &copy));
        } else {
            arguments.insert(0, joined("-L", folder));
        }
    }
    Ok(arguments)
}

/// Replaces `input` where it is a whole argument or one part of a `-Wl,` list.
fn replace(word: &mut OsString, input: &Path, copy: &Path) {
    let (input, copy) = (input.as_os_str().as_bytes(), copy.as_os_str().as_bytes());
    let is_list = word.as_bytes().starts_with(b"-Wl,");
    let parts = word.as_bytes().split(|&byte| is_list && byte == b',');
    let parts: Vec<&[u8]> = parts.map(|part| if part == input { copy } else { part }).collect();
    *word = std::ffi::OsStr::from_bytes(&parts.join(&b',')).to_owned();
}
