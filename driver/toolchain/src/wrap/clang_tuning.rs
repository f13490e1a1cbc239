//! The flags of a clang call that are not for PGO itself: the recipe's, and block maps for `explain`.

use super::call::{ANALYSIS_MAP, Call};
use super::clang_call::{ClangCall, Goal};
use crate::recipe::{Allocator, Tuning};
use pgokit_system::process::joined;
use std::ffi::OsString;

/// The driver refuses flags for code generation beside `-fembed-bitcode`, but passes them on.
fn for_code(parsed: &ClangCall, flags: &[&str]) -> Vec<OsString> {
    let prefix = parsed.embeds_bitcode.then_some("-Xclang");
    flags.iter().flat_map(|&flag| prefix.into_iter().chain([flag])).map(OsString::from).collect()
}

/// For the machine code that this call compiles.
pub fn block_maps(parsed: &ClangCall) -> Vec<OsString> {
    // GNU as, which may be given this assembly, does not know the section's type.
    if parsed.goal == Goal::Assembly || parsed.external_assembler {
        return Vec::new();
    }
    for_code(parsed, &["-fbasic-block-address-map", "-mllvm", ANALYSIS_MAP])
}

/// For the machine code that lld makes under the build's own LTO.
pub fn block_maps_in_lld() -> [OsString; 3] {
    // `-Wl,` would split it at its commas.
    let analyses = joined("-plugin-opt=", ANALYSIS_MAP);
    ["-Wl,--lto-basic-block-address-map".into(), "-Xlinker".into(), analyses]
}

/// For the machine code that any linker makes under the build's own LTO.
pub fn tunings_in_linker(call: &Call) -> impl Iterator<Item = OsString> {
    call.brief.stage.recipe.llvm_options().map(|option| joined("-Wl,-plugin-opt=", option))
}

pub fn tunings(call: &Call, parsed: &ClangCall) -> Vec<OsString> {
    let (stage, mut flags) = (&call.brief.stage, Vec::new());
    if parsed.compiles() {
        let options = stage.recipe.llvm_options().flat_map(|option| ["-mllvm", option]);
        let sections = stage.recipe.has(Tuning::OrderFunctions).then_some("-ffunction-sections");
        flags = for_code(parsed, &Vec::from_iter(options.chain(sections)));
    }
    if stage.counts_again() && (parsed.compiles() || parsed.links()) {
        flags.push("-fcs-profile-generate".into());
    }
    if !parsed.links() {
        return flags;
    }
    if stage.recipe.extras.allocator == Some(Allocator::Mimalloc) && parsed.goal == Goal::Program {
        // A C++ program may call only `new`, which the library replaces too.
        flags.push("-Wl,--push-state,--no-as-needed,-lmimalloc,--pop-state".into());
    }
    flags
}
