//! The work between the two links: resolves symbols from the plain link's output, runs the thin
//! link and the backends, and returns the objects for the second link.

use crate::backends::{self, BackendCommand, Workers};
use crate::compile::Compile;
use crate::inputs::{self, InputFile};
use crate::linked_file::LinkedFile;
use crate::linker_call::LinkerCall;
use crate::resolution::Resolution;
use crate::thin_link::{ImportLimit, ThinLink, Unit};
use crate::{replacement, script};
use anyhow::{Context, Result, ensure};
use pgokit_protocol::lto::{FastPaths, ModuleId, Summary};
use pgokit_protocol::{log, section};
use pgokit_system::files::AnyPath;
use std::collections::BTreeMap;
use std::path::Path;

/// A larger input is assumed not to be a linker script.
const MAX_SCRIPT_BYTES: usize = 1 << 22;

pub struct ThinLto<'a> {
    /// Only objects with this [`Compile::results_key`] take part.
    pub results_key: &'a str,
    /// For a compiler call that both compiles and links: the folder of its temporary objects, which
    /// have no trailer, and how they were compiled.
    pub fresh: Option<(&'a Path, &'a Compile)>,
    pub limit: ImportLimit,
    /// A folder that all links of the build share.
    pub shared: &'a Path,
    pub backend: BackendCommand<'a>,
    pub workers: Option<Workers<'a>>,
    /// The bitcode of the allocator's fast paths, and its version of LLVM.
    pub fast_paths: Option<&'a (AnyPath, u32)>,
    /// Receives the remarks that are shown to the user at the end of the build.
    pub remark: &'a dyn Fn(&str),
}

pub(crate) struct Replacement<'a> {
    pub module: ModuleId,
    pub native: &'a [u8],
    pub object: Vec<u8>,
}

impl ThinLto<'_> {
    pub(crate) fn replacements<'a>(
        &self,
        call: &LinkerCall,
        files: &'a [InputFile],
        plain: &LinkedFile,
    ) -> Result<Vec<Replacement<'a>>> {
        if plain.notes.is_empty() {
            return Ok(Vec::new());
        }
        let resolution = self.resolve(call, files, plain)?;
        let summaries = Vec::from_iter(resolution.modules.iter().map(|module| {
            let compile = module
                .compile
                .as_ref()
                .filter(|compile| compile.results_key == self.results_key)?;
            Some((compile, section::read::<Summary>(module.bytes).ok()?.pop()?))
        }));
        let mut units = BTreeMap::new();
        for (number, module) in resolution.modules.iter().enumerate() {
            if let Some((compile, summary)) = &summaries[number] {
                units.insert(number, Unit::new(number, module, compile, summary));
            }
        }
        let (with_bitcode, thin_link) = (units.len(), ThinLink::new(&resolution, units));
        let fast_paths = self.fast_paths.map(|(bitcode, llvm)| {
            (FastPaths { bitcode: bitcode.clone(), symbols: call.allocator_symbols.clone() }, *llvm)
        });
        let jobs = thin_link.jobs(self.limit, fast_paths.as_ref());
        log::line(|| {
            let (name, all, backends) = (call.output.display(), plain.notes.len(), jobs.len());
            format!(
                "thin link of {name}: {all} modules, {with_bitcode} with bitcode, {backends} backends"
            )
        });
        let objects =
            backends::run(&jobs, &resolution.modules, self.shared, self.backend, self.workers)?;
        let mut replacements = Vec::new();
        for ((unit, job), object) in jobs.iter().zip(objects) {
            let module = &resolution.modules[unit.number];
            let object = replacement::conform(object, &module.object, job, &resolution)
                .with_context(|| format!("{} cannot be replaced", module.name))?;
            replacements.push(Replacement { module: module.id, native: module.bytes, object });
        }
        Ok(replacements)
    }

    fn resolve<'a>(
        &self,
        call: &LinkerCall,
        files: &'a [InputFile],
        plain: &LinkedFile,
    ) -> Result<Resolution<'a>> {
        let named = Vec::from_iter(call.scripts.iter().filter_map(|path| inputs::map(path)));
        let is_text = |bytes: &&[u8]| bytes.len() <= MAX_SCRIPT_BYTES && !bytes.contains(&0);
        let implicit = files.iter().filter(|file| !file.is_archive()).map(|file| &*file.bytes);
        let scripts = Vec::from_iter(named.iter().map(|it| &**it).chain(implicit.filter(is_text)));
        ensure!(
            !scripts.iter().any(|script| script::places_by_file(script)),
            "its linker script may place code by the object that it is in"
        );
        if let Some((_, compile)) = self.fresh {
            compile.remove_old_dwo_files();
        }
        let compile_of = |file: &InputFile, bytes: &[u8]| match self.fresh {
            Some((folder, compile)) if file.path.starts_with(folder) => Some(compile.clone()),
            _ => Compile::from_trailer(bytes),
        };
        let resolution = Resolution::new(call, files, &scripts, plain, compile_of);
        if let Some(first) = resolution.edited.first() {
            (self.remark)(&format!(
                "{first} was changed after it was compiled, and so is linked as it is, without LTO"
            ));
        }
        Ok(resolution)
    }
}
