//! Gives a module its own copies of the C++ library's functions, so that they are profiled, inlined
//! and specialized like its other code.
//!
//! libstdc++ and libc++ declare `std::string` and the streams as extern templates, which leaves their
//! code in the shared library. The driver instantiates them from the user's own headers, into a
//! bitcode file. This transform imports from that file under private names, so no symbol of the
//! program or the library changes its meaning.
//!
//! The copies arrive after the pre-inliner, and calls are redirected only after instrumentation or
//! annotation. So the module's own functions keep the CFG hashes and the counters that stock PGO gives
//! them.

use crate::eligibility::{hot_call_threshold, may_grow};
use pgokit_llvm::{
    Analyses, Function, Import, Instruction, Kind, Linkage, Module, ModulePass, Preserved,
    Registry, Source, can_import,
};
use pgokit_objfile::names::{LIBRARY_COPY_SUFFIX, is_library_copy};
use pgokit_protocol::{AnyPath, log};
use std::collections::{HashMap, HashSet};

/// A module flag, since these passes run again for CSPGO, and when saved IR is compiled.
const HAS_COPIES: &str = "pgokit.has-library-copies";

/// Which calls go to the copies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Calls {
    /// In the instrumented build. The copies are merged by the linker, so each has one record.
    All,
    /// The copies become internal, so that the optimizer may fit them to their callers.
    Hot,
}

/// `anchor` is the pass that instruments or annotates.
pub fn register(passes: &mut Registry, anchor: &'static str, bitcode: &AnyPath, calls: Calls) {
    passes.before(anchor, ImportCopies(bitcode.clone()));
    passes.after(anchor, CallCopies(calls));
}

fn copy_name(symbol: &[u8]) -> Vec<u8> {
    [symbol, LIBRARY_COPY_SUFFIX.as_bytes()].concat()
}

/// The calls to functions of namespace `std` that the module only declares.
fn library_calls(module: Module<'_>) -> Vec<(Instruction<'_>, Function<'_>)> {
    const IN_STD: [&[u8]; 3] = [b"_ZS", b"_ZNS", b"_ZNKS"];
    let mut calls = Vec::new();
    for callee in module.functions().into_iter().filter(|it| it.is_declaration()) {
        if IN_STD.iter().any(|start| callee.name().starts_with(start)) {
            let direct = callee.calls();
            calls
                .extend(direct.filter(|it| may_grow(it.block().function())).map(|it| (it, callee)));
        }
    }
    calls
}

struct ImportCopies(AnyPath);

impl ModulePass for ImportCopies {
    const NAME: &'static str = "pgokit-import-library-copies";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let wanted = HashSet::from_iter(library_calls(module).iter().map(|(_, it)| it.name()));
        if wanted.is_empty() || module.has_flag(HAS_COPIES) || !can_import() {
            return Ok(Preserved::All);
        }
        module.enable_flag(HAS_COPIES);
        let bitcode = std::fs::read(&*self.0)
            .map_err(|error| format!("cannot read {}: {error}; build again", self.0.display()))?;
        // A program without exceptions may be linked with a library that has none either.
        let has_exceptions = module.function(c"__gxx_personality_v0").is_some();
        analyses.import_later(Import {
            bitcode,
            choose: Box::new(move |source| choose(source, &wanted, has_exceptions)),
        });
        Ok(Preserved::Nothing)
    }
}

/// The `wanted` functions that can be copied, and all that they call in `source`. Copying those too
/// keeps the program from needing a newer version of the library than it does without the copies.
fn choose<'a>(
    source: Source<'a>,
    wanted: &HashSet<Vec<u8>>,
    has_exceptions: bool,
) -> Result<Vec<Function<'a>>, String> {
    let (all, mut chosen) = (source.0.definitions(), HashSet::new());
    for &root in all.iter().filter(|function| wanted.contains(&function.name())) {
        chosen.extend(closure_of(root, source, has_exceptions)?.unwrap_or_default());
    }
    let copies = Vec::from_iter(all.into_iter().filter(|function| chosen.contains(function)));
    copies.iter().for_each(|copy| copy.make_link_once(&copy_name(&copy.name())));
    Ok(copies)
}

/// `None` if the code needs a variable that must exist only once, such as a vtable or a facet's `id`.
fn closure_of<'a>(
    root: Function<'a>,
    source: Source<'a>,
    has_exceptions: bool,
) -> Result<Option<HashSet<Function<'a>>>, String> {
    let (mut found, mut pending) = (HashSet::from([root]), vec![root]);
    while let Some(function) = pending.pop() {
        source.load(function)?;
        if !has_exceptions && function.instructions().any(|it| it.kind() == Kind::LandingPad) {
            return Ok(None);
        }
        for global in function.references() {
            match global.as_function() {
                _ if global.is_declaration() => {}
                Some(callee) => pending.extend(found.insert(callee).then_some(callee)),
                None if global.linkage() == Linkage::Local && global.has_unnamed_address() => {}
                None => return Ok(None),
            }
        }
    }
    Ok(Some(found))
}

/// Whether this is an `available_externally` member of `std::string`. That of another class could refer
/// to symbols which its library hides.
fn is_inline_member(function: Function) -> bool {
    const CLASSES: [&str; 2] = [
        "St7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE",
        "St3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEE",
    ];
    let name = function.name();
    let class = name.strip_prefix(b"_ZNK").or(name.strip_prefix(b"_ZN")).unwrap_or_default();
    CLASSES.iter().any(|start| class.starts_with(start.as_bytes()))
        && !function.is_emitted()
        && !function.address_is_taken()
}

struct CallCopies(Calls);

impl ModulePass for CallCopies {
    const NAME: &'static str = "pgokit-call-library-copies";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let is_new =
            |it: &Function| it.linkage() == Linkage::LinkOnce && is_library_copy(&it.name());
        let copies = module.definitions().into_iter().filter(is_new);
        let copies = HashMap::<_, _>::from_iter(copies.map(|copy| (copy.name(), copy)));
        if copies.is_empty() {
            return Ok(Preserved::All);
        }
        let hot = hot_call_threshold(module).unwrap_or(u64::MAX);
        for (call, callee) in library_calls(module) {
            let Some(&copy) = copies.get(&copy_name(&callee.name())) else { continue };
            if self.0 == Calls::Hot && analyses.block_profile_count(call.block()) < Some(hot) {
                continue;
            }
            let caller = call.block().function();
            log::line(|| {
                format!("{} calls {}", caller.name().escape_ascii(), copy.name().escape_ascii())
            });
            call.set_callee(copy);
            // An `available_externally` member is counted only where it is inlined. Its other calls
            // would go to the library, and so bypass the copy.
            if self.0 == Calls::All && is_inline_member(caller) {
                caller.global().internalize();
            }
        }
        if self.0 == Calls::Hot {
            copies.values().for_each(|copy| copy.global().internalize());
        }
        Ok(Preserved::Nothing)
    }
}
