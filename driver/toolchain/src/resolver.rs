//! Expands the arguments of a plan into command-line arguments, and creates the cache files that
//! they name.

use crate::cache::{Cache, PRELOAD_FILE};
use crate::runtime::Runtime;
use crate::{c_interface, stage};
use anyhow::{Context, Result, ensure};
use pgokit_objfile::Target;
use pgokit_plan::{Argument, CacheFile, Compiler, Plan, Stage};
use pgokit_protocol::settings::{LtoPhase, PLUGIN_FILE};
use pgokit_system::files;
use pgokit_system::process::joined;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

pub struct Resolver<'a> {
    pub cache: &'a Cache,
    pub stage: &'a Stage,
    pub compiler: Option<&'a Compiler>,
    pub target: &'a Target,
    pub plan: &'a Plan,
}

impl Resolver<'_> {
    pub fn arguments(&self, planned: &[Argument]) -> Result<Vec<OsString>> {
        let mut arguments = Vec::new();
        for argument in planned {
            match argument {
                Argument::Text(text) => arguments.push(text.clone()),
                Argument::File(flag, file) => arguments.push(joined(flag, self.path(*file)?)),
                Argument::RuntimeImports(prefix) => {
                    let flags = self.runtime()?.import_flags()?;
                    arguments.extend(flags.iter().map(|flag| joined(prefix, flag)));
                }
            }
        }
        Ok(arguments)
    }

    pub fn path(&self, file: CacheFile) -> Result<PathBuf> {
        let settings = || self.plan.settings.as_ref().context("the call runs no passes of ours");
        let compiler = || self.compiler.context("the call is not one of clang or rustc");
        let plugin_folder = |settings: &_| stage::plugin_folder(self.cache, self.stage, settings);
        Ok(match file {
            CacheFile::PluginFolder => plugin_folder(settings()?)?,
            CacheFile::Plugin => plugin_folder(settings()?)?.join(PLUGIN_FILE),
            CacheFile::LinkerPlugin => {
                plugin_folder(&settings()?.in_phase(LtoPhase::Linker))?.join(PLUGIN_FILE)
            }
            CacheFile::CInterface => c_interface::library(self.cache, compiler()?),
            CacheFile::Profile => stage::profile_for(self.stage, compiler()?.llvm)?,
            CacheFile::Runtime(file) => self.runtime()?.file(file)?,
        })
    }

    /// The variable that loads the plugin into rustc, which has no stable flag for that.
    pub fn preload(&self) -> Result<Option<(&'static str, OsString)>> {
        if self.plan.settings.is_none() || !self.compiler.is_some_and(Compiler::is_rustc) {
            return Ok(None);
        }
        let folder = preloadable_path(&self.path(CacheFile::PluginFolder)?)?;
        let mut libraries = folder.join(PRELOAD_FILE).into_os_string();
        libraries.extend(std::env::var_os("LD_PRELOAD").map(|others| joined(":", others)));
        Ok(Some(("LD_PRELOAD", libraries)))
    }

    fn runtime(&self) -> Result<Runtime> {
        let runtime = self.cache.runtime_for(self.target);
        runtime.with_context(|| format!("there is no runtime for {}", self.target.triple))
    }
}

/// The dynamic loader splits `LD_PRELOAD` at spaces and colons and expands `$`. For a folder with
/// one of those in its path, this returns a symbolic link with a harmless path.
pub fn preloadable_path(folder: &Path) -> Result<PathBuf> {
    let path = folder.as_os_str().as_bytes();
    if !path.iter().any(|byte| b" :$".contains(byte)) {
        return Ok(folder.to_owned());
    }
    let user = rustix::process::geteuid().as_raw();
    let aliases = PathBuf::from(format!("/tmp/pgokit-{user}"));
    std::fs::DirBuilder::new().mode(0o700).recursive(true).create(&aliases)?;
    let found = std::fs::symlink_metadata(&aliases)?;
    ensure!(
        found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0,
        "libraries cannot be preloaded from {}, and {} is not yours alone; \
         set PGOKIT_CACHE_DIR to a path without spaces, `:` or `$`",
        folder.display(),
        aliases.display()
    );
    let alias = aliases.join(files::digest([path]));
    files::link_once(folder, &alias)?;
    Ok(alias)
}
