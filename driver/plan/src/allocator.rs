//! Decides whether a link gets the allocator. A link by clang or gcc is inspected further by
//! `pgokit-link`, which sees all its inputs.

use crate::context::Context;
use crate::plan::{AllocatorFiles, Plan};
use pgokit_cmdline::{CrateType, RustcCall};
use pgokit_protocol::lto::FastPaths;
use pgokit_protocol::settings::Settings;
use pgokit_system::process::joined;
use std::path::Path;

/// Parts of rustc's link options that show another allocator or a sanitizer.
const OBSTACLES: [&str; 2] = ["malloc", "sanitize"];

pub fn refusal(program: &Path, cause: &str) -> String {
    format!("{} is linked without mimalloc, since {cause}", program.display())
}

/// The allocator's files, if the recipe has it and they could be compiled.
pub(crate) fn for_link<'a>(
    plan: &mut Plan,
    cx: &Context<'a>,
    program: &Path,
) -> Option<&'a AllocatorFiles> {
    let compiled = cx.facts.allocator.as_ref()?.as_ref();
    compiled.inspect_err(|cause| plan.remark(refusal(program, cause))).ok()
}

pub(crate) fn add_to_rustc(plan: &mut Plan, call: &RustcCall, cx: &Context) -> Option<()> {
    let (_, program) = call.outputs().into_iter().find(|(kind, _)| *kind == CrateType::Bin)?;
    let AllocatorFiles { malloc, fast_paths, .. } = for_link(plan, cx, &program)?;
    if cx.stage.has_own_allocator {
        plan.remark(refusal(&program, "the project has an allocator of its own"));
        return None;
    }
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
    }
    plan.add(flags);
    plan.program_with_allocator = Some(program);
    Some(())
}
