//! Has the library code compiled that a call is to get: the C++ library's extern templates, and the
//! allocator.

use crate::config::{Prepared, StageConfig};
use anyhow::Result;
use pgokit_allocator::Request;
use pgokit_cmdline::{ClangCall, CrateType, Goal, RustcCall, library_flags};
use pgokit_objfile::marks;
use pgokit_plan::{AllocatorFiles, Compiler, Context, Passes};
use pgokit_system::files::{self, AnyPath};
use pgokit_toolchain::{Cache, standard_library};
use pgokit_transforms::Transform;
use std::ffi::OsString;
use std::path::Path;

type Allocator = Option<Result<AllocatorFiles, String>>;

pub fn extern_templates(
    cache: &Cache,
    config: &StageConfig,
    call: &ClangCall,
    cx: &Context,
) -> Result<Option<AnyPath>> {
    let has_our_passes = cx.stage.passes != Passes::Compiler
        && cx.facts.has_our_runtime
        && cx.facts.trial_failure.is_none();
    let is_wanted = cx.stage.copies_standard_library && has_our_passes;
    match cx.compiler {
        Some(clang)
            if is_wanted && call.reads_cxx && call.optimizes && call.goal > Goal::NoCode =>
        {
            let flags = flags_of(call);
            if config.prepared.is_none() {
                return standard_library::bitcode(cache, clang, &flags);
            }
            // Compiling the templates for each call would cost more than they gain.
            let fits =
                |it: &&Prepared| flags.iter().eq(it.library_flags.iter().map(String::as_str));
            Ok(config.prepared_for(clang).filter(fits).and_then(|it| it.standard_library.clone()))
        }
        _ => Ok(None),
    }
}

pub fn allocator_for_clang(cache: &Cache, call: &ClangCall, cx: &Context) -> Allocator {
    (call.goal == Goal::Program).then(|| allocator(cache, cx.program, cx.compiler, call, cx))?
}

/// The driver that rustc links with compiles it. The fast paths need a `clang` whose bitcode rustc reads.
pub fn allocator_for_rustc(
    cache: &Cache,
    call: &RustcCall,
    clang: Option<&Compiler>,
    cx: &Context,
) -> Allocator {
    let links_a_program = call.links() && call.crate_types() == [CrateType::Bin];
    let driver = Path::new(call.codegen("linker").unwrap_or("cc"));
    let link = ClangCall::parse(&Vec::from_iter(call.link_arguments().map(OsString::from)));
    links_a_program.then(|| allocator(cache, driver, clang, &link, cx))?
}

fn allocator(
    cache: &Cache,
    driver: &Path,
    clang: Option<&Compiler>,
    link: &ClangCall,
    cx: &Context,
) -> Allocator {
    let recipe = &cx.stage.recipe;
    if !recipe.has(Transform::Mimalloc) || !cx.facts.has_our_runtime {
        return None;
    }
    let request = Request {
        driver: &files::which(driver).unwrap_or_else(|| driver.into()),
        clang,
        target: cx.target,
        flags: flags_of(link),
        has_huge_pages: recipe.has(Transform::HugeHeap),
    };
    Some(request.compile(&cache.folder).map_err(|cause| format!("{cause:#}")))
}

fn flags_of(call: &ClangCall) -> Vec<OsString> {
    let sets_abi =
        |text: &[u8]| library_flags::ABI_MACROS.iter().any(|it| marks::mentions(text, it));
    library_flags::of(call, |path| {
        ["streambuf", "stdlib.h"].iter().any(|header| path.join(header).is_file())
            || path.extension().is_none_or(|ending| ending != "pch")
                && files::satisfies(path, sets_abi)
    })
}
