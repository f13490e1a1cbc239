//! Carries out the thin link's job for one module.
//!
//! The resulting object replaces the native one in the link. So it must define the same symbols and
//! leave the same ones undefined, and its constructors must still run.

use crate::eligibility::may_be_internalized;
use crate::job;
use pgokit_llvm::{
    Analyses, Function, Global, Import, Linkage, Module, ModulePass, Preserved, Source,
};
use pgokit_protocol::log;
use pgokit_protocol::lto::{self, Note, Symbol};
use std::collections::HashMap;

/// GlobalOpt evaluates static constructors at compile time where it can, even ahead of earlier ones
/// that it cannot evaluate. Imports would let it reorder more of them, so we hide the list of
/// constructors under another name until GlobalOpt is done.
const CONSTRUCTORS: &[u8] = b"llvm.global_ctors";
const HIDDEN_CONSTRUCTORS: &[u8] = b"pgokit.global_ctors";

/// Runs before any optimization. It promotes and internalizes symbols as the job says, and keeps
/// the native object's weak and undefined symbols from being optimized away.
pub struct PrepareBackend;

impl ModulePass for PrepareBackend {
    const NAME: &'static str = "pgokit-prepare-backend";

    fn run<'ir>(&self, module: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        let (job, globals) = (job::of(module)?, by_symbol(module));
        for symbol in &job.exports {
            let local = globals.get(symbol).ok_or("the thin link exports an unknown symbol")?;
            local.promote(&job.module.promoted(symbol));
        }
        job.internalized.iter().filter_map(|it| globals.get(it)).for_each(|it| it.internalize());
        let weak = job.weak_definitions.iter().filter_map(|symbol| globals.get(symbol));
        weak.filter(|it| it.linkage() == Linkage::LinkOnce).for_each(|it| it.make_weak());
        // A reference that inlining removes must still pull its member out of an archive.
        let declare = |(symbol, is_weak): &(Symbol, bool)| {
            let directive = if *is_weak { ".weak" } else { ".globl" };
            format!("{directive} \"{}\"\n", String::from_utf8_lossy(symbol))
        };
        module.append_assembly(&String::from_iter(job.undefined.iter().map(declare)));
        if let Some(list) = globals.get(CONSTRUCTORS) {
            list.rename(HIDDEN_CONSTRUCTORS);
        }
        Ok(Preserved::Nothing)
    }
}

pub struct ImportFunctions;

impl ModulePass for ImportFunctions {
    const NAME: &'static str = "pgokit-import";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let all_bitcode = job::input_of(module).with_file_name("..");
        for import in job::of(module)?.imports {
            for function in &import.functions {
                let importer = module.source_name();
                log::line(|| {
                    format!("{} imports {}", importer.escape_ascii(), function.escape_ascii())
                });
            }
            let bitcode = job::read(&all_bitcode.join(import.module.bitcode_file()))?;
            analyses
                .import_later(Import { bitcode, choose: Box::new(move |it| choose(it, &import)) });
        }
        Ok(Preserved::Nothing)
    }
}

/// The importing module gets nothing but the bodies, and refers to the source's locals by their
/// promoted names.
fn choose<'a>(source: Source<'a>, import: &lto::Import) -> Result<Vec<Function<'a>>, String> {
    let functions = source.load_all(&import.functions)?;
    for global in source.0.globals() {
        let symbol = global.symbol();
        if global.linkage() == Linkage::Local && !symbol.is_empty() {
            global.promote(&import.module.promoted(&symbol));
        }
    }
    functions.iter().for_each(|function| function.make_available_externally());
    Ok(functions)
}

/// Resolves the aliases of imported functions, and marks as `dso_local` the variables that the thin
/// link found to be so.
pub struct BindImports;

impl ModulePass for BindImports {
    const NAME: &'static str = "pgokit-bind-imports";

    fn run<'ir>(&self, module: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        let (job, globals) = (job::of(module)?, by_symbol(module));
        let function = |symbol| globals.get(symbol).and_then(|global| global.as_function());
        for (alias, aliasee) in &job.aliases {
            if let Some((alias, aliasee)) = function(alias).zip(function(aliasee)) {
                alias.replace_in_code(aliasee);
            }
        }
        job.dso_local.iter().filter_map(|it| globals.get(it)).for_each(|it| it.set_dso_local());
        Ok(Preserved::Nothing)
    }
}

/// Runs after inlining, and so after the last GlobalOpt.
pub struct FinishBackend;

impl ModulePass for FinishBackend {
    const NAME: &'static str = "pgokit-finish-backend";

    fn run<'ir>(&self, module: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        let job = job::of(module)?;
        for global in module.globals() {
            // A function that is still `linkonce` is not in the native object, and would be an
            // extra global symbol.
            if global.as_function().is_some_and(may_be_internalized) {
                global.internalize();
            } else if global.symbol() == HIDDEN_CONSTRUCTORS {
                global.rename(CONSTRUCTORS);
            }
        }
        let note = Note { module: job.module, is_from_backend: true };
        module.append_note(pgokit_objfile::names::LTO_NOTE, &note.encode());
        Ok(Preserved::Nothing)
    }
}

fn by_symbol(module: Module) -> HashMap<Symbol, Global> {
    module.globals().into_iter().map(|global| (global.symbol(), global)).collect()
}
