//! Decides whether a link gets the allocator. A link by clang or gcc is inspected further by
//! `pgokit-link`, which sees all its inputs.

use crate::context::Context;
use crate::plan::{AllocatorFiles, Argument, Optional, Plan};
use pgokit_cmdline::{CrateType, RustcCall};
use pgokit_protocol::lto::FastPaths;
use pgokit_protocol::settings::Settings;
use pgokit_system::process::joined;
use std::path::Path;

/// Parts of rustc's link options that show another allocator or a sanitizer, or that could hide
/// `malloc` from the C library.
const OBSTACLES: [&str; 5] = ["malloc", "sanitize", "version-script", "dynamic-list", "nostdlib"];

pub fn refusal(program: &Path, cause: &str) -> String {
    format!("{} is linked without mimalloc, since {cause}", program.display())
}

/// `is_opaque` says that the link's inputs cannot be searched for an allocator, so that the profile
/// has to tell.
pub(crate) fn for_link<'a>(
    plan: &mut Plan,
    cx: &Context<'a>,
    program: &Path,
    is_opaque: bool,
) -> Option<&'a AllocatorFiles> {
    let cause = match cx.facts.allocator.as_ref()? {
        _ if is_opaque && cx.stage.has_own_allocator => "the project has an allocator of its own",
        Ok(files) => return Some(files),
        Err(cause) => cause,
    };
    plan.remark(refusal(program, cause));
    None
}

pub(crate) fn add_to_rustc(plan: &mut Plan, call: &RustcCall, cx: &Context) -> Option<()> {
    let (_, program) = call.outputs().into_iter().find(|(kind, _)| *kind == CrateType::Bin)?;
    let AllocatorFiles { malloc, fast_paths, .. } = for_link(plan, cx, &program, true)?;
    let is_obstacle = |word: &&str| OBSTACLES.iter().any(|part| word.contains(part));
    if let Some(word) = call.link_options().find(is_obstacle) {
        plan.remark(refusal(&program, &format!("its link has {word}")));
        return None;
    }
    // Unlike `-Clink-arg`, this puts the object before the C library, which may be static.
    let flags =
        [joined("-Lnative=", malloc.parent()?), joined("-lstatic:+verbatim=", malloc.file_name()?)];
    if let (Some((bitcode, _)), Some(Settings::ProfileUse(settings))) =
        (fast_paths, &mut plan.settings)
    {
        let symbols = vec![b"malloc".to_vec(), b"free".to_vec()];
        settings.allocator = Some(FastPaths { bitcode: bitcode.clone(), symbols });
        // The inlined code needs the allocator, so the link cannot be retried without it.
        plan.add(flags);
        return Some(());
    }
    plan.optional.push(Optional {
        arguments: flags.map(Argument::Text).into(),
        named_in_errors: Some("pgokit_malloc"),
        loss: refusal(&program, "its link failed with it"),
    });
    Some(())
}
