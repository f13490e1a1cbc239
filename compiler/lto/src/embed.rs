//! Keeps a module's bitcode and summary in its native object, whose code stays as it is.

use crate::summary::summarize;
use pgokit_llvm::{Analyses, Module, ModulePass, Preserved, can_import};
use pgokit_profdata::name_hash;
use pgokit_protocol::log;
use pgokit_protocol::lto::{Bitcode, ModuleId, Note, Summary};
use pgokit_protocol::section::{self, Payload};

/// The module flag that [`DetectAssembly`] sets.
const HAS_ASSEMBLY: &str = "pgokit.has-assembly";

/// Checks whether the module has module-level assembly, before our passes append their own. It
/// cannot be checked later: from LLVM 23 on, ours becomes a second fragment, and the C API refuses
/// to read the assembly of a module that has two.
pub struct DetectAssembly;

impl ModulePass for DetectAssembly {
    const NAME: &'static str = "pgokit-note-assembly";

    fn run<'ir>(&self, module: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        // Assembly can redirect the module's symbols, as `.symver` does, or include files that are
        // gone by link time. A `.globl`, such as `<iostream>` has, does neither.
        let is_harmless =
            |line: &[u8]| line.is_empty() || line.starts_with(b".globl ") && !line.contains(&b';');
        let assembly = module.assembly();
        if !assembly.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).all(is_harmless) {
            module.enable_flag(HAS_ASSEMBLY);
        }
        Ok(Preserved::All)
    }
}

pub struct EmbedBitcode;

impl ModulePass for EmbedBitcode {
    const NAME: &'static str = "pgokit-embed-bitcode";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let content = match obstacle(module) {
            Some(obstacle) => {
                log::line(|| {
                    format!("{} keeps no bitcode: {obstacle}", module.source_name().escape_ascii())
                });
                let symbols = module.globals().into_iter().flat_map(|global| global.symbol());
                name_hash(&Vec::from_iter(module.source_name().into_iter().chain(symbols)))
            }
            None => {
                let (bitcode, summary) = (module.bitcode()?, summarize(module, analyses));
                let content = name_hash(&bitcode);
                module.append_excluded(Summary::SECTION, &section::encode(&summary));
                module.append_excluded(Bitcode::SECTION, &section::encode(&Bitcode(bitcode)));
                content
            }
        };
        let note = Note { module: ModuleId(content), is_from_backend: false };
        module.append_note(pgokit_objfile::names::LTO_NOTE, &note.encode());
        Ok(Preserved::All)
    }
}

fn obstacle(module: Module) -> Option<&'static str> {
    if !module.functions().into_iter().any(|it| it.is_emitted() && it.entry_count() > Some(0)) {
        Some("training ran none of its code")
    } else if module.has_flag(HAS_ASSEMBLY) {
        Some("it has assembly outside its functions")
    } else if !can_import() {
        Some("this LLVM does not export what ThinLTO needs")
    } else {
        None
    }
}
