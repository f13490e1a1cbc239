//! The flags of a rustc call that come from the recipe.
//!
//! LTO is added here and not through Cargo's setting, which would change symbol names. Libraries
//! keep their machine code beside the bitcode, so a program can also be linked without.

use super::call::Call;
use super::rustc_call::RustcCall;
use crate::cargo;
use crate::recipe::{Allocator, Tuning};
use pgokit_system::process::joined;
use std::ffi::OsString;
use std::path::Path;

/// The kind of LTO that we add, where the build does not speak of it.
fn added_lto(call: &Call, parsed: &RustcCall) -> Option<Tuning> {
    let is_declined = std::env::var_os(cargo::DECLINES_LTO).is_some_and(|value| !value.is_empty());
    call.brief.stage.recipe.lto().filter(|_| parsed.optimizes_to_the_end() && !is_declined)
}

fn is_final(parsed: &RustcCall) -> bool {
    parsed.crate_types().iter().all(|kind| matches!(*kind, "bin" | "cdylib" | "staticlib"))
        && parsed.setting("-C", "prefer-dynamic").is_none()
}

/// Whether this is a library whose code our LTO will optimize again.
pub fn is_for_our_lto(call: &Call, parsed: &RustcCall) -> bool {
    added_lto(call, parsed).is_some() && !is_final(parsed) && !parsed.links()
}

/// Whether rustc would not prepare this crate for any LTO by itself. It does so among several units
/// of one crate, and for a library that keeps its bitcode.
pub fn has_lto_only_by_us(call: &Call, parsed: &RustcCall) -> bool {
    added_lto(call, parsed).is_some()
        && parsed.setting("-C", "codegen-units") == Some("1")
        && (is_final(parsed) || parsed.setting("-C", "embed-bitcode") == Some("no"))
}

/// For a crate that ends in a program or in a library for C. It also builds without these.
pub fn lto_at_the_end(call: &Call, parsed: &RustcCall) -> Vec<OsString> {
    let can_be_repeated = parsed.input.as_deref() != Some(Path::new("-"));
    match added_lto(call, parsed).filter(|_| is_final(parsed) && can_be_repeated) {
        Some(Tuning::ThinLto) => vec!["-Clto=thin".into()],
        Some(_) => vec!["-Clto=fat".into()],
        None => Vec::new(),
    }
}

pub fn tunings(call: &Call, parsed: &RustcCall) -> Vec<OsString> {
    let stage = &call.brief.stage;
    let options = stage.recipe.llvm_options();
    let mut flags = Vec::from_iter(options.map(|option| joined("-Cllvm-args=", option)));
    flags.extend(added_lto(call, parsed).map(|_| "-Cembed-bitcode=yes".into()));
    if !parsed.links() {
        return flags;
    }
    let mut for_linker: Vec<OsString> = Vec::new();
    if stage.recipe.has(Tuning::OrderFunctions) {
        for_linker
            .extend(["-fuse-ld=lld", "-Wl,--no-warn-symbol-ordering", "-Xlinker"].map(Into::into));
        for_linker.push(joined("--symbol-ordering-file=", stage.order_file()));
    }
    flags.extend(for_linker.into_iter().map(|flag| joined("-Clink-arg=", flag)));
    if stage.recipe.has(Tuning::Bolt) && parsed.setting("-C", "strip") != Some("symbols") {
        flags.push(parsed.for_linker("--emit-relocs").into());
    }
    if stage.recipe.extras.allocator == Some(Allocator::Mimalloc) && parsed.crate_types() == ["bin"]
    {
        // Unlike an argument for the linker, this comes before the C library.
        flags.push("-ldylib=mimalloc".into());
    }
    flags
}
