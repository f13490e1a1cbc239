//! Inlines the allocator's fast paths at hot calls, in a program that is linked with it.
//!
//! Only a backend, or rustc with the final crate, knows which program its code ends up in. This happens when the optimizer is done,
//! because LLVM knows what `malloc` and `free` do only as long as they are calls.

use crate::job;
use pgokit_llvm::{
    Analyses, Function, Import, Instruction, Module, ModulePass, Preserved, Registry, Source,
};
use pgokit_protocol::log;
use pgokit_protocol::lto::FastPaths;

/// Starts the name of each function in `driver/allocator/c/fast_paths.c`.
const PREFIX: &[u8] = b"pgokit_fast_";

/// LLVM's hot threshold is a block count, and these calls take longer than most blocks.
const CALL_COST_IN_BLOCKS: u64 = 8;

/// `anchor` is a module pass that comes after all inlining. Without `given` fast paths,
/// it takes those of the backend's job.
pub fn inline_allocator(passes: &mut Registry, anchor: &'static str, given: Option<FastPaths>) {
    passes.before(anchor, ImportFastPaths { given });
    passes.before(anchor, CallFastPaths);
    passes.stock_pass_before(anchor, "always-inline");
}

fn hot_calls<'ir>(callee: Function<'ir>, analyses: &Analyses<'ir>) -> Vec<Instruction<'ir>> {
    let is_hot = |call: &Instruction<'ir>| {
        let count = analyses.block_profile_count(call.block()).unwrap_or(0);
        call.called_function() == Some(callee)
            && !call.must_be_tail_call()
            && !call.block().function().has_attribute("optsize")
            && analyses.is_hot_count(count.saturating_mul(CALL_COST_IN_BLOCKS))
    };
    callee.value().users().filter(is_hot).collect()
}

struct ImportFastPaths {
    given: Option<FastPaths>,
}

impl ModulePass for ImportFastPaths {
    const NAME: &'static str = "pgokit-import-allocator";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let fast_paths =
            if self.given.is_some() { self.given.clone() } else { job::of(module)?.allocator };
        let Some(FastPaths { bitcode, symbols }) = fast_paths else { return Ok(Preserved::All) };
        let served = module.functions().into_iter().filter(|it| symbols.contains(&it.name()));
        let hot = served.filter(|&it| it.is_declaration() && !hot_calls(it, analyses).is_empty());
        let wanted = Vec::from_iter(hot.map(|function| [PREFIX, &function.name()].concat()));
        if wanted.is_empty() {
            return Ok(Preserved::All);
        }
        let bitcode = job::read(&bitcode)?;
        analyses.import_later(Import { bitcode, choose: Box::new(move |it| choose(it, &wanted)) });
        Ok(Preserved::Nothing)
    }
}

fn choose<'a>(source: Source<'a>, wanted: &[Vec<u8>]) -> Result<Vec<Function<'a>>, String> {
    let functions = source.load_all(wanted)?;
    functions.iter().for_each(|function| function.make_link_once(&function.name()));
    Ok(functions)
}

struct CallFastPaths;

impl ModulePass for CallFastPaths {
    const NAME: &'static str = "pgokit-call-allocator";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let functions = module.functions();
        for fast_path in functions.iter().filter(|it| it.name().starts_with(PREFIX)) {
            let name = &fast_path.name()[PREFIX.len()..];
            let Some(&original) = functions.iter().find(|it| it.name() == name) else { continue };
            for call in hot_calls(original, analyses) {
                let caller = call.block().function().name();
                log::line(|| format!("{} inlines {}", caller.escape_ascii(), name.escape_ascii()));
                call.set_callee(*fast_path);
            }
            fast_path.global().internalize();
        }
        Ok(Preserved::Nothing)
    }
}
