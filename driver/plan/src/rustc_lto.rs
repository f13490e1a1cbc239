//! The LTO that a recipe adds to a Rust build.
//!
//! It is added to rustc's arguments and not to Cargo's profile, which would change symbol names.
//! Libraries keep their machine code beside the bitcode, so a program can also be linked without
//! LTO.

use crate::context::Context;
use crate::plan::{Argument, Optional};
use pgokit_cmdline::{CrateType, RustcCall};
use pgokit_transforms::Transform;

/// The kind of LTO that we add, where the build has no setting of its own.
pub fn added(call: &RustcCall, cx: &Context) -> Option<Transform> {
    let is_ours = call.has_no_later_lto() && !cx.facts.cargo.disables_lto;
    if is_ours { cx.stage.recipe.lto() } else { None }
}

/// Whether the crate is a final artifact, on which LTO can run. A `staticlib` is not: LTO would
/// merge it with the standard library into one object, whose symbols clash with those of any other
/// Rust library in the same link.
fn is_final(call: &RustcCall) -> bool {
    call.crate_types().iter().all(|kind| matches!(kind, CrateType::Bin | CrateType::Cdylib))
        && call.codegen("prefer-dynamic").is_none()
}

/// Whether this is a library whose code our LTO will optimize again.
pub fn is_optimized_again(call: &RustcCall, cx: &Context) -> bool {
    added(call, cx).is_some() && !call.links() && !call.makes_static_library()
}

/// Whether the crate goes through an LTO pre-link pipeline only because of the LTO that we add.
/// rustc uses that pipeline anyway for several codegen units, and for a library that keeps its
/// bitcode.
pub fn is_only_ours(call: &RustcCall, cx: &Context) -> bool {
    added(call, cx).is_some()
        && call.codegen("codegen-units") == Some("1")
        && (is_final(call) || call.codegen("embed-bitcode") == Some("no"))
}

/// The LTO flags for a crate that is linked into an executable or a `cdylib`.
pub fn at_link(call: &RustcCall, cx: &Context) -> Option<Optional> {
    let flags = added(call, cx)?.row().rustc_flags.iter();
    is_final(call).then(|| Optional {
        arguments: flags.map(|flag| Argument::Text(flag.into())).collect(),
        named_in_errors: None,
        loss: "a link failed with LTO, and was made without".into(),
    })
}
