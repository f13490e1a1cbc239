//! The flags of a rustc call that come from the recipe.
//!
//! LTO is added here and not through Cargo's setting, which would change symbol names. Libraries
//! keep their machine code beside the bitcode, so a program can also be linked without.

use super::call::Call;
use super::optional::Optional;
use super::rustc_call::RustcCall;
use crate::cargo;
use crate::recipe::{Allocator, Tuning};
use pgokit_system::process::joined;
use std::ffi::OsString;

/// The kind of LTO that we add, where the build does not speak of it.
pub fn added_lto(call: &Call, parsed: &RustcCall) -> Option<Tuning> {
    let is_declined = std::env::var_os(cargo::DECLINES_LTO).is_some_and(|value| !value.is_empty());
    call.brief.stage.recipe.lto().filter(|_| parsed.optimizes_to_the_end() && !is_declined)
}

/// A `staticlib` is not among these. LTO would join it with the standard library in one object,
/// whose symbols then clash with those of any other Rust library in the same link.
fn is_final(parsed: &RustcCall) -> bool {
    parsed.crate_types().iter().all(|kind| matches!(*kind, "bin" | "cdylib"))
        && parsed.setting("-C", "prefer-dynamic").is_none()
}

/// Whether this is a library whose code our LTO will optimize again.
pub fn is_for_our_lto(call: &Call, parsed: &RustcCall) -> bool {
    added_lto(call, parsed).is_some() && !parsed.links() && !parsed.makes_static_library()
}

/// Whether rustc would not prepare this crate for any LTO by itself. It does so among several units
/// of one crate, and for a library that keeps its bitcode.
pub fn has_lto_only_by_us(call: &Call, parsed: &RustcCall) -> bool {
    added_lto(call, parsed).is_some()
        && parsed.setting("-C", "codegen-units") == Some("1")
        && (is_final(parsed) || parsed.setting("-C", "embed-bitcode") == Some("no"))
}

/// For a crate that ends in a program or in a shared library for C.
pub fn lto_at_the_end(call: &Call, parsed: &RustcCall) -> Option<Optional> {
    let kind = added_lto(call, parsed)?;
    is_final(parsed).then(|| Optional {
        arguments: vec![if kind == Tuning::ThinLto { "-Clto=thin" } else { "-Clto=fat" }.into()],
        named_in_errors: None,
        without: "a link failed with LTO, and was made without",
    })
}

pub fn tunings(call: &Call, parsed: &RustcCall) -> Vec<OsString> {
    let stage = &call.brief.stage;
    let options = stage.recipe.llvm_options();
    let mut flags = Vec::from_iter(options.map(|option| joined("-Cllvm-args=", option)));
    flags.extend(added_lto(call, parsed).map(|_| "-Cembed-bitcode=yes".into()));
    if !parsed.links() {
        return flags;
    }
    if stage.recipe.extras.allocator == Some(Allocator::Mimalloc) && parsed.crate_types() == ["bin"]
    {
        // Unlike an argument for the linker, this comes before the C library.
        flags.push("-ldylib=mimalloc".into());
    }
    flags
}
